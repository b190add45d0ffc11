// The steps of a session, in no agent's terms, each with a check of its result.
import assert from 'node:assert/strict';
import { readFileSync, readlinkSync } from 'node:fs';

/** Ten reads, three searches, four edits and three commands. */
const MIX = ['search', 'read', 'read', 'edit', 'read', 'command', 'read', 'search', 'read', 'edit',
  'read', 'edit', 'command', 'read', 'search', 'read', 'read', 'edit', 'read', 'command'];
const EDITED_FILES = 4;

export const KINDS = ['read', 'search', 'edit', 'command', 'mix'];
export const STEPS = 40;

function assertHasInOrder(result, parts) {
  parts.reduce((from, part) => {
    const at = result.indexOf(part, from);
    assert(at >= 0, `the result lacks "${part}"`);
    return at + part.length;
  }, 0);
}

const STEP_MAKERS = {
  read(repository, file) {
    const lines = repository.text(file).split('\n');
    return { path: repository.path(file), check: (result) => assertHasInOrder(result, lines) };
  },

  search(repository, file) {
    const pattern = repository.symbol(file);
    const paths = repository.filesWithSymbol(file).map((other) => repository.path(other)).sort();
    const pathsIn = (result) => result.split('\n').filter((line) => line.includes(pattern)).map((line) => line.match(/src\/[^:]+(?=:\d+:)/)?.[0]);
    return { pattern, check: (result) => assert.deepEqual(pathsIn(result).sort(), paths) };
  },

  edit(repository, file) {
    const path = repository.path(file);
    const before = repository.revisionLine(file);
    repository.noteEdit(file);
    const text = repository.text(file);
    return { path, before, after: repository.revisionLine(file), check: () => assert.equal(readFileSync(`${repository.root}/${path}`, 'utf8'), text) };
  },

  command(repository, file) {
    const path = repository.path(file);
    const output = `${repository.text(file).split('\n').length - 1} ${path}`;
    return {
      command: `sh check.sh ${path}`,
      check(result) {
        assertHasInOrder(result, [output]);
        assert.equal(readFileSync(`${repository.root}/check.log`, 'utf8'), `${output}\n`);
      },
    };
  },
};

/** A command in a sandbox has mounts of its own. */
const sandboxCheck = (isSandboxed) => ({
  kind: 'command',
  command: 'readlink /proc/self/ns/mnt',
  check: (result) => assert.equal(result.match(/mnt:\[\d+\]/)[0] !== readlinkSync('/proc/self/ns/mnt'), isSandboxed),
});

/**
 * Makes a session's steps as they are taken, so that each expects what the earlier ones left. Its edits go to a few
 * files, and its other steps each to a different one, since an agent may skip the second read of a file.
 */
export class Script {
  #others = 0;
  #edits = 0;

  constructor(repository, session) {
    this.repository = repository;
    this.session = session;
  }

  /** 37 has no factor in common with the usual sizes, so this visits every file. */
  #file(n) {
    return 37 * (53 * this.session + n) % this.repository.files;
  }

  #step(kind, n) {
    return { kind, ...STEP_MAKERS[kind](this.repository, this.#file(n)) };
  }

  /** Sessions start at different places in the mix. */
  * steps(kind, count = STEPS) {
    for (let i = 0; i < count; i++) {
      const next = kind === 'mix' ? MIX[(this.session + i) % MIX.length] : kind;
      yield this.#step(next, next === 'edit' ? this.#edits++ % EDITED_FILES : EDITED_FILES + this.#others++);
    }
  }

  /** Reads the files that will be edited, as some agents demand, and takes one step of each kind that is to come. */
  * warmUp(kind, { isSandboxed }) {
    const kinds = new Set(kind === 'mix' ? MIX : [kind]);
    if (kinds.has('edit')) for (let n = 0; n < EDITED_FILES; n++) yield this.#step('read', n);
    if (kinds.has('command')) yield sandboxCheck(isSandboxed);
    for (const each of kinds) yield* this.steps(each, 1);
  }
}
