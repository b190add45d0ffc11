// Git repositories of made-up JavaScript, whose every file's text is known without reading it.
import { execFile, execFileSync } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { promisify } from 'node:util';
import { inParallel } from '../serve/rig.mjs';

const NOUNS = ['order', 'invoice', 'customer', 'shipment', 'payment', 'account', 'product', 'refund', 'coupon', 'address', 'report'];
const VERBS = ['load', 'validate', 'update', 'archive', 'merge', 'publish', 'format'];
const FILES_A_FOLDER = 20;
/** A file imports those that are so far ahead of it. */
const IMPORTS = [1, 7, 31];

const pick = (words, n) => words[n % words.length];
const capital = (word) => word[0].toUpperCase() + word.slice(1);

function functionText(n) {
  const [noun, other, verb] = [pick(NOUNS, n), pick(NOUNS, 3 * n + 1), pick(VERBS, n)];
  return `/** Returns the ${noun} after its ${other} entries have been checked against the store. */
export async function ${verb}${capital(noun)}(store, ${noun}Id, { limit = ${10 + n % 90} } = {}) {
  const ${noun} = await store.find('${noun}s', ${noun}Id);
  if (!${noun}) {
    throw new RangeError(\`There is no ${noun} with the id \${${noun}Id}.\`);
  }
  const entries = ${noun}.${other}Entries.filter((entry) => entry.total > ${n % 997}).slice(0, limit);
  for (const entry of entries) {
    await store.${verb}('${other}s', entry.id, { ...entry, updatedAt: Date.now() });
  }
  return { ...${noun}, entries };
}
`;
}

class Repository {
  #revisions = new Map();

  constructor(root, files) {
    this.root = root;
    this.files = files;
  }

  static create(root, files) {
    const repository = new Repository(root, files);
    const write = (path, text) => {
      mkdirSync(dirname(`${root}/${path}`), { recursive: true });
      writeFileSync(`${root}/${path}`, text);
    };
    for (let file = 0; file < files; file++) write(repository.path(file), repository.text(file));
    write('check.sh', 'wc -l "$1" | tee check.log\n');
    write('.gitignore', '*.log\nnode_modules/\n');
    repository.#git('init -q --template= -b main', 'add -A', 'commit -qm Start', 'repack -adq --window=0');
    return repository;
  }

  async copyTo(root) {
    await promisify(execFile)('cp', ['-a', this.root, root]);
    return new Repository(root, this.files);
  }

  reset() {
    this.#git('reset -q --hard', 'clean -qdfx');
    this.#revisions.clear();
  }

  #git(...commands) {
    const env = { PATH: process.env.PATH, GIT_CONFIG_NOSYSTEM: '1' };
    const flags = ['user.name=Bench', 'user.email=bench@example.invalid', 'gc.auto=0', 'core.compression=1'].flatMap((pair) => ['-c', pair]);
    for (const command of commands) execFileSync('git', [...flags, ...command.split(' ')], { cwd: this.root, env });
  }

  path(file) {
    const folder = Math.floor(file / FILES_A_FOLDER);
    return `src/${pick(NOUNS, folder)}/part${folder}/${pick(VERBS, file)}_${file}.js`;
  }

  /** A name that this file defines. */
  symbol(file) {
    return `${pick(NOUNS, file)}${file}Defaults`;
  }

  /** The files that have that name, each on one line. */
  filesWithSymbol(file) {
    return [0, ...IMPORTS].map((distance) => (file + this.files - distance) % this.files);
  }

  /** The line that edits change. */
  revisionLine(file) {
    return `export const revision = ${this.#revisions.get(file) ?? 0};`;
  }

  noteEdit(file) {
    this.#revisions.set(file, (this.#revisions.get(file) ?? 0) + 1);
  }

  /** From 2 to 7 kB. */
  text(file) {
    const imports = IMPORTS.map((distance) => (file + distance) % this.files)
      .map((other) => `import { ${this.symbol(other)} } from '../../../${this.path(other)}';\n`);
    const functions = Array.from({ length: 3 + file % 9 }, (_, i) => functionText(13 * file + i));
    return [imports.join(''), `${this.revisionLine(file)}\nexport const ${this.symbol(file)} = { retries: 3 };\n`, ...functions].join('\n');
  }
}

/** Makes `count` equal repositories, at `root` and beside it. */
export async function makeRepositories(root, files, count) {
  const first = Repository.create(root, files);
  const copies = await inParallel(count - 1, (i) => first.copyTo(`${root}-${i}`));
  // Or a server's first flushes would wait for all of these.
  execFileSync('sync', ['--file-system', root]);
  return [first, ...copies];
}
