// What the built command keeps of the user's work, and what its undo and its audit then say.
import assert from 'node:assert/strict';
import { execFile, execFileSync, spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { after, describe, test } from 'node:test';
import { program, prompt, until } from '../fleet/fleet.mjs';
import { startModel } from '../fleet/model.mjs';

const model = await startModel();
after(() => model.close());
const overlay = ['--unshare-all', '--ro-bind', '/', '/', '--overlay-src', '/usr', '--tmp-overlay', '/usr', 'true'];
const skip = spawnSync('bwrap', overlay).status !== 0 && 'bubblewrap has no overlay';
const write = (path, content) => ['write_file', { path, content }];
const lines = (text) => text.split('\n').filter(Boolean).map((line) => JSON.parse(line));

function rig(t, setup, settings = {}) {
  const home = realpathSync(mkdtempSync(`${tmpdir()}/tenter-losses-`));
  t.after(() => rmSync(home, { recursive: true, force: true }));
  const env = { PATH: process.env.PATH, HOME: home, TENTER_STATE_DIR: `${home}/state`, OPENAI_BASE_URL: model.urlFor('losses'), TENTER_MODEL: 'openai:m' };
  const cwd = `${home}/work`;
  const sh = (script) => execFileSync('bash', ['-ec', script], { cwd, env, encoding: 'utf8', stdio: 'pipe' });
  const tenter = (...args) => new Promise((resolve) => {
    execFile(program, args, { cwd, env }, (error, out, err) => resolve({ code: error?.code ?? 0, out, err })).stdin.end();
  });
  const run = async (steps, ...flags) => {
    const { out } = await tenter('run', prompt(t.name, { steps }), '--settings', '../settings.json', '--output', 'stream-json',
      '--permission-mode', 'bypassPermissions', ...flags);
    return { id: lines(out).at(-1).session_id, results: lines(out).filter(({ type }) => type === 'tool_finished').map(({ result }) => result) };
  };
  const audit = async (...args) => lines((await tenter('audit', ...args, '--json')).out);
  writeFileSync(`${home}/settings.json`, JSON.stringify({ sandbox: { mode: 'off' }, ...settings }));
  mkdirSync(cwd);
  sh(setup);
  return { cwd, sh, tenter, run, audit };
}

const output = `git init -q; printf 'out\\ndist\\n' >.gitignore; mkdir -p out/run; echo 'TOKEN=abc' >out/.env; echo rows >out/app.db
  echo 1,2 >out/run/results.csv; echo code >out/a.js`;
const sandboxed = { sandbox: { mode: 'on' } };

test("a new folder's name that is too long is reported by the model's own path", async (t) => {
  const path = `new/${'n'.repeat(300)}/a`;
  const { results: [result] } = await rig(t, '').run([write(path, '')]);
  assert(result.includes(`${path}: File name too long`) && !result.includes('snapshots'), result);
});

describe("the user's work", { concurrency: 3 }, () => {
  for (const [how, settings] of [['a scan', {}], ['an overlay', sandboxed]]) {
    const options = { skip: settings === sandboxed && skip };
    test(`secrets and databases in an output folder are not deleted unasked, with ${how}`, options, async (t) => {
      const { sh, run } = rig(t, `${output}; echo 'rm -r out' >clean.sh`, settings);
      const { results } = await run(['sh clean.sh']);
      assert.equal(sh('cat out/.env out/app.db'), 'TOKEN=abc\nrows\n', results[0]);
    });

    test(`a build may make, rewrite and delete its own files, with ${how}`, options, async (t) => {
      const { sh, run } = rig(t, `${output}; echo TOKEN=1 >.env; mkdir dist; cp .env dist; echo a >dist/a.csv; echo 'rm -r dist' >clean.sh
        echo 'mkdir -p dist; echo TOKEN=$$$1 >dist/.env; echo $1 >dist/made.db' >build.sh`, settings);
      const { results } = await run(['sh clean.sh', 'sh build.sh a', 'sh build.sh b', 'sh clean.sh']);
      assert.equal(sh('ls -d dist 2>/dev/null || true'), '', results.join('\n'));
      assert.doesNotMatch(results.join('\n'), /denied|rolled back|not applied/);
    });
  }

  test('undo restores documents in an output folder without an overlay', async (t) => {
    const { sh, run, tenter } = rig(t, `${output}; echo 'rm -r out' >clean.sh`, { riskGuard: false });
    const { id } = await run(['sh clean.sh']);
    assert.equal((await tenter('undo', id)).code, 0);
    assert.equal(sh('cat out/.env out/app.db out/run/results.csv'), 'TOKEN=abc\nrows\n1,2\n');
  });

  test("a background command's loss of them is stopped, or undone", { skip }, async (t) => {
    const { sh, run, tenter } = rig(t, `${output}; echo 'rm -r out/app.db out/run' >clean.sh`, sandboxed);
    const { id, results } = await run([['run_command', { command: 'sh clean.sh', background: true }], ['use_process', { id: 'p1', wait_ms: 20_000 }]]);
    assert.match(results.join('\n'), /deleted out\/app.db/);
    assert.equal(sh('cat out/app.db'), 'rows\n');
    await tenter('undo', id);
    assert.equal(sh('cat out/run/results.csv'), '1,2\n');
  });

  test('what the user saves while a command runs is not overwritten', { skip }, async (t) => {
    const { cwd, sh, run } = rig(t, `echo one | tee a >b; echo 'echo two >>b; until grep -q mine a; do sleep 0.02; done' >wait.sh`, sandboxed);
    const running = run([['read_file', { path: 'a' }], ['read_file', { path: 'b' }], 'sh wait.sh', write('a', 'new'), write('b', 'new')]);
    await until(() => spawnSync('find', [`${cwd}/../state`, '-path', '*/upper/b']).stdout.length > 0);
    sh('echo mine >>a');
    assert.match((await running).results[3], /has changed since you last saw it/);
    assert.equal(sh('cat a b'), 'one\nmine\nnew');
  });

  test('an edit and its undo keep extended attributes', async (t) => {
    const { sh, run, tenter } = rig(t, 'echo one >a');
    const python = (code) => sh(`python3 -c "import os; ${code}"`);
    try {
      python("os.setxattr('a', 'user.x', b'kept')");
    } catch {
      return t.skip('no Python, or no extended attributes');
    }
    const look = () => python("print(open('a').read().strip(), os.getxattr('a', 'user.x').decode())");
    const { id } = await run([['read_file', { path: 'a' }], write('a', 'two')]);
    assert.equal(look(), 'two kept\n');
    await tenter('undo', id);
    assert.equal(look(), 'one kept\n');
  });

  test("a subfolder's call shuts out the repository's root, but not other subfolders", async (t) => {
    const { sh, run } = rig(t, 'git init -q; mkdir web');
    await run([write('a', '')]);
    const lock = sh('ls $TENTER_STATE_DIR/snapshots/*.lock').trim();
    sh(`echo 'for kind in -x -s; do flock -n $kind ${lock} echo free || echo held; done' >web/look.sh`);
    assert.match((await run(['sh look.sh'], '--workspace', 'web')).results[0], /^held\nfree/);
  });

  test('a call that filled a dependency folder does not match every path', { skip }, async (t) => {
    const { run, audit } = rig(t, "echo 'mkdir node_modules; cd node_modules; seq 20001 | xargs touch' >install.sh", sandboxed);
    const { id } = await run(['sh install.sh']);
    assert.equal((await audit(id, '--path', 'package.json')).length, 0);
    assert.equal((await audit(id, '--path', 'node_modules/9999')).length, 1);
  });

  test('a search finds a line in Latin-1', async (t) => {
    const { run } = rig(t, "printf 'caf\\351 bar\\n' >old; echo 'thé bar' >new");
    const { results } = await run([['search', { pattern: 'caf. bar' }], ['search', { pattern: 'th.. bar' }]]);
    assert.match(results[0], /^old:1:caf. bar/);
    assert.match(results[1], /No matches/);
  });

  test('an undo that leaves a file alone fails, and the audit follows undo and redo', async (t) => {
    const { sh, run, tenter, audit } = rig(t, '');
    const { id } = await run([write('a', ''), write('b', ''), write('c', '')]);
    const undone = async (...args) => (await audit(...args)).filter((call) => call.step_undone).map(({ step }) => step).sort();
    assert.deepEqual(await undone('--all'), []);
    sh('echo mine >c');
    assert.equal((await tenter('undo', id, '--to-step', '2')).code, 1);
    assert.deepEqual([await undone(id), await undone('--all')], [[2, 3], [2, 3]]);
    await tenter('undo', id, '--redo');
    assert.deepEqual([await undone(id), await undone('--all')], [[], []]);
  });

  test('the audit finds a call by the hook that allowed it, though another decided its changes', async (t) => {
    const allow = JSON.stringify({ hookSpecificOutput: { hookEventName: 'PermissionRequest', decision: { behavior: 'allow' } } });
    const { run, audit } = rig(t, "echo 'echo x >locked' >run.sh", {
      permissions: { ask: ['Bash(sh *)'] },
      protect: [{ path: 'locked' }],
      hooks: { PermissionRequest: [{ hooks: [{ type: 'command', name: 'gate', command: `echo '${allow}'` }] }] },
    });
    const { id } = await run(['sh run.sh']);
    for (const scope of [id, '--all']) {
      const [call] = await audit(scope, '--decided-by', 'gate');
      assert.notEqual(call.decided_by, 'gate');
    }
  });
});
