// Edits and searches under tenter serve, where the files around them make the quick way the wrong one.
import assert from 'node:assert/strict';
import { execFileSync, spawnSync } from 'node:child_process';
import { readdirSync, writeFileSync } from 'node:fs';
import { after, before, test } from 'node:test';
import { Fleet, ofType, program, prompt } from '../fleet/fleet.mjs';
import { startModel } from '../fleet/model.mjs';

const skip = spawnSync('bwrap', ['--unshare-all', '--ro-bind', '/', '/', 'true']).status !== 0 && 'bubblewrap cannot run';
const fleet = new Fleet();
const env = { PATH: process.env.PATH, HOME: fleet.folder };
let node;

before(async () => {
  fleet.model = await startModel();
  writeFileSync(`${fleet.folder}/settings.json`, JSON.stringify({
    sandbox: { mode: skip ? 'off' : 'on' }, permissions: { defaultMode: 'acceptEdits' }, protect: [{ path: 'locked.txt' }],
  }));
  node = await fleet.add();
});
after(() => fleet.close());

async function workspaceWith(setup) {
  const session = await node.begin();
  let runs = 0;
  async function call(...step) {
    await node.send(session, prompt(session.id, { steps: [step] }));
    return ofType(await node.finish(session, ++runs), 'tool_finished')[runs - 1];
  }
  await call('write_file', { path: `${session.id}.txt`, content: 'first\n' });
  const marker = readdirSync(fleet.root, { recursive: true }).find((path) => path.endsWith(`${session.id}.txt`));
  const root = `${fleet.root}/${marker.slice(0, marker.lastIndexOf('/'))}`;
  const sh = (command) => execFileSync('bash', ['-ec', command], { cwd: root, env, encoding: 'utf8' });
  sh(setup);
  return { session, call, sh };
}

test('a link that appears between two edits protects its target at once', async () => {
  const { call, sh } = await workspaceWith('git init -q --template=; mkdir src; echo 0 >src/a.txt');
  let version = 0;
  const edit = () => call('patch_file', { path: 'src/a.txt', old_string: `${version}`, new_string: `${version + 1}` });
  const links = [
    ['ln -s src/a.txt locked.txt', 'locked.txt'],
    ['ln -s a.txt src/locked.txt', 'src/locked.txt'],
    ['ln -s src/a.txt .mcp.json', '.mcp.json'],
    ['ln -s ../src .git/hooks', '.git/hooks'],
    ['mkdir -p .git/modules/m; touch .git/modules/m/HEAD; ln -s ../../../src .git/modules/m/hooks', '.git/modules'],
  ];
  for (const [command, made] of links) {
    assert.equal((await edit()).outcome, 'ok');
    version++;
    sh(command);
    assert.match((await edit()).result, /is protected/, command);
    assert.equal(sh(`rm -r ${made}; cat src/a.txt`), `${version}\n`);
  }
  sh('ln src/a.txt locked.txt');
  assert.equal((await edit()).outcome, 'ok');
  assert.equal(sh('cat locked.txt src/a.txt'), `${version}\n${version + 1}\n`);
});

test('edits keep a mode, leave only private versions in the store, and can be undone', async () => {
  const { session, call, sh } = await workspaceWith('echo one >run.sh; chmod 750 run.sh');
  await call('patch_file', { path: 'run.sh', old_string: 'one', new_string: 'two' });
  await call('write_file', { path: 'new/deep/b.txt', content: 'b\n' });
  assert.equal(sh('cat run.sh new/deep/b.txt; stat -c "%a %h" run.sh'), 'two\nb\n750 1\n');
  const stored = sh(`find ${fleet.folder} -path '*.git/files/*' -printf '%m %n %f\\n'`).trim().split('\n');
  assert.deepEqual(stored.filter((line) => !/^600 1 [0-9a-f]{40}$/.test(line)), []);
  await node.call(`POST /v1/sessions/${session.id}/undo`, { to_step: 1 });
  assert.equal(sh('ls; cat run.sh; stat -c %a run.sh'), 'run.sh\none\n750\n');
});

test('a search reads no rules from outside its workspace, and gets through a huge line', { skip }, async () => {
  const { call, sh } = await workspaceWith(`echo a.txt >../.gitignore; echo b.txt >${fleet.folder}/rules; ln -s ${fleet.folder}/rules .ignore
    echo c.txt >.gitignore; mkdir src; echo needle | tee src/{a,b,c}.txt`);
  const found = 'src/a.txt:1:needle\nsrc/b.txt:1:needle\n';
  assert.equal((await call('search', { pattern: 'needle', path: 'src' })).result, found);
  sh('echo needle >z.txt; head -c 70M /dev/zero | tr "\\0" x >src/huge.txt');
  assert.equal((await call('search', { pattern: 'needle' })).result, `${found}z.txt:1:needle\n`);
});

test('a search leaves out what the strict sandbox hides inside the workspace', { skip }, () => {
  const root = `${fleet.folder}/alone`;
  execFileSync('bash', ['-ec', `mkdir -p ${root}/state; echo strict | tee ${root}/{notes,state/hidden}.txt`]);
  writeFileSync(`${fleet.folder}/strict.json`, JSON.stringify({ sandbox: { mode: 'on', strict: true } }));
  writeFileSync(`${fleet.folder}/script.json`, JSON.stringify([{ calls: [{ tool: 'search', args: { pattern: 'strict' } }] }, { text: 'Done.' }]));
  const events = execFileSync(program, ['run', 'Go.', '--model', `script:${fleet.folder}/script.json`, '--workspace', root,
    '--settings', `${fleet.folder}/strict.json`, '--state-dir', `${root}/state`, '--output', 'stream-json'], { env, encoding: 'utf8' }).trim().split('\n').map((line) => JSON.parse(line));
  assert.equal(ofType(events, 'tool_finished')[0].result, 'notes.txt:1:strict\n');
});
