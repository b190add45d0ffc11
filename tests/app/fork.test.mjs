// Forks, made by the command and by the server, of sessions that ran real commands.
import assert from 'node:assert/strict';
import { execFile, execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, readlinkSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { after, describe, test } from 'node:test';
import { ofType, program, prompt, until } from '../fleet/fleet.mjs';
import { startModel } from '../fleet/model.mjs';
import { cluster, outcomeOf, serve } from './hosted.mjs';

const model = await startModel();
after(() => model.close());
const write = (path, content) => ['write_file', { path, content }];

/** Every path with its kind, mode and content; then what git has, if this is a working tree. */
const picture = `find . -name .git -prune -o -printf '%p %y %m %l\\n' | sort; find . -name .git -prune -o -type f -exec sha1sum {} + | sort
  test ! -e .git || { git --no-optional-locks status -sb; git log --all --format='%H %D'; git ls-files -s; git reflog; }`;

function rig(t, setup, sandbox = 'off') {
  const home = realpathSync(mkdtempSync(`${tmpdir()}/tenter-fork-`));
  t.after(() => rmSync(home, { recursive: true, force: true }));
  const env = { PATH: process.env.PATH, HOME: home, TENTER_STATE_DIR: `${home}/state`, OPENAI_BASE_URL: model.urlFor('fork'), TENTER_MODEL: 'openai:m' };
  const sh = (script, folder = 'work') => execFileSync('bash', ['-ec', script], { cwd: `${home}/${folder}`, env, encoding: 'utf8', stdio: 'pipe' });
  const tenter = (...args) => new Promise((resolve) => {
    execFile(program, args, { cwd: home, env }, (error, out, err) => resolve({ code: error?.code ?? 0, out, err })).stdin.end();
  });
  const ok = async (...args) => {
    const { code, out, err } = await tenter(...args);
    assert.equal(code, 0, err);
    return out.trim();
  };
  const configure = (more) => writeFileSync(`${home}/settings.json`, JSON.stringify({ sandbox: { mode: sandbox }, riskGuard: false, ...more }));
  const run = async (steps, ...flags) => JSON.parse(await ok('run', prompt(t.name, { steps }), '--settings', 'settings.json', '--output', 'json',
    '--permission-mode', 'bypassPermissions', ...flags.length ? flags : ['--workspace', 'work'])).session_id;
  const fork = (id, step, folder) => ok('fork', id, '--to-step', `${step}`, '--workspace', folder);
  writeFileSync(`${home}/.gitconfig`, '[user]\nname = A\nemail = a@example.com\n[init]\ndefaultBranch = main\n');
  configure();
  mkdirSync(`${home}/work`);
  sh(setup);
  return { home, sh, tenter, ok, run, fork, configure, look: (folder) => sh(picture, folder), read: (path) => readFileSync(`${home}/${path}`, 'utf8') };
}

const repository = `git init -q; mkdir src empty; echo one >src/a; echo old >src/gone; echo doc >README; echo '*.log' >.gitignore; echo x >removed
  git add .; git commit -qm first; echo dirty >>README; rm removed; echo log >run.log; echo mine >untracked; chmod 600 untracked; ln -s src/a link`;

describe('the command', { skip: cluster !== undefined, concurrency: 2 }, () => {
  for (const sandbox of ['off', 'auto']) {
    test(`a fork has each step's files and commits, with the sandbox ${sandbox}`, async (t) => {
      const { sh, ok, run, fork, look } = rig(t, repository, sandbox);
      const pictures = [look('work')];
      const id = await run(['echo two >src/a; chmod +x src/a; echo more >>run.log; git commit -qm second src/a']);
      pictures.push(look('work'));
      await run(['rm -r src/gone untracked empty; ln -sf README link; touch README; mkdir -p new/deep; echo n >new/deep/n',
        'mv src lib; git switch -qc later; git add -A; git commit -qm third; git tag v1'], '--resume', id);
      const latest = look('work');

      await fork(id, 1, 'first');
      assert.equal(look('first'), pictures[0]);
      const second = await fork(id, 3, 'second');
      assert.equal(look('second'), pictures[1]);
      sh('git fsck --no-dangling; git diff-files --quiet .gitignore', 'second');
      assert.equal(look('work'), latest);

      await ok('sessions', '--delete', id);
      sh('rm -r work', '.');
      assert.match(await ok('diff', second), /-one\n\+two/);
      await fork(second, 1, 'third');
      assert.equal(look('third'), pictures[0]);
      await ok('undo', second);
      assert.equal(look('second'), pictures[0]);
    });
  }

  test("a fork's virtualenv names the fork", async (t) => {
    const { home, run, fork, read } = rig(t, `mkdir -p .venv/{bin,lib/python3/site-packages}; cd .venv; touch pyvenv.cfg
      echo "#!$PWD/bin/python" >bin/pip; printf '%s\\n' "$OLDPWD/src" "$OLDPWD-other" >lib/python3/site-packages/own.pth`);
    await fork(await run([write('a', '')]), 1, 'work2');
    assert.equal(read('work2/.venv/bin/pip'), `#!${home}/work2/.venv/bin/python\n`);
    assert.equal(read('work2/.venv/lib/python3/site-packages/own.pth'), `${home}/work2/src\n${home}/work-other\n`);
    assert.equal(read('work/.venv/bin/pip'), `#!${home}/work/.venv/bin/python\n`);
  });

  test('a fork goes on from its step, and its audit says where it came from', async (t) => {
    const { home, ok, run, fork, read } = rig(t, 'echo one >a; ln -s "$PWD/a" absolute');
    const id = await run([['read_file', { path: `${home}/work/a` }], write('b', 'b'), write('c', 'c')]);
    const copy = await fork(id, 3, 'copy');
    assert.equal(readlinkSync(`${home}/copy/absolute`), `${home}/copy/a`);
    assert.match(await ok('sessions', '--workspace', 'copy', '--json'), /"status":"new","steps":2/);

    await run([['patch_file', { path: 'a', old_string: 'one', new_string: 'two' }]], '--resume', copy);
    const { messages } = model.bodiesOf(t.name).at(-1);
    assert.equal(messages.filter(({ role }) => role === 'assistant').length, 3);
    assert.match(messages.findLast(({ role }) => role === 'user').content, new RegExp(`now in ${home}/copy`));
    assert.deepEqual([read('copy/a'), read('work/a'), existsSync(`${home}/copy/c`)], ['two\n', 'one\n', false]);
    const calls = (await ok('audit', copy, '--json')).split('\n').map(JSON.parse);
    assert.deepEqual(calls.map((call) => [call.step, call.inherited_from]), [[1, id], [2, id], [3, undefined]]);
    assert.match(await ok('audit', copy), new RegExp(`forked: from ${id} before step 3`));
    await ok('audit', copy, '--verify');

    await ok('sessions', '--delete', copy);
    await ok('undo', id);
    await fork(id, 4, 'before-undo');
    await ok('fork', id, '--workspace', 'after-undo');
    assert.deepEqual(['before-undo', 'after-undo'].map((name) => readdirSync(`${home}/${name}`).join()), ['a,absolute,b,c', 'a,absolute']);
  });

  test('a fork has the work of subagents, and says who did it', async (t) => {
    const { home, ok, run, fork } = rig(t, 'true');
    const spawn = (name) => ['spawn_agent', { prompt: prompt(name, { steps: [write(name, name)] }) }];
    const id = await run([spawn('early'), spawn('late')]);
    const copy = await fork(id, 2, 'copy');
    await run([spawn('next')], '--resume', copy);
    assert.deepEqual(readdirSync(`${home}/copy`), ['early', 'next']);
    const calls = (await ok('audit', copy, '--json')).split('\n').map(JSON.parse);
    assert.deepEqual(calls.map((call) => [call.session_id, call.inherited_from]), [[copy, id], [`${copy}-1`, `${id}-1`], [copy, undefined], [`${copy}-2`, undefined]]);
    await ok('undo', copy);
    assert.deepEqual(readdirSync(`${home}/copy`), []);
  });

  test('what the user and other sessions did later is taken back, and named', async (t) => {
    const { sh, tenter, run, look, read } = rig(t, `${repository}; echo c >clean; echo d >deleted; git add clean deleted; git commit -qm more`);
    const id = await run([write('made', 'by the session')]);
    const then = look('work');
    await run([write('later', 'x')], '--resume', id);
    await run(['echo other >>untracked; touch README']);
    sh(`sleep 0.02; echo edit >>made; echo edit >>clean; rm deleted; echo x >removed; mkdir docs; echo new >docs/new
      git switch -qc mine; git add -A; git commit -qm mine; git tag v2; echo edit >>src/a; echo new >fresh; rm removed`);
    const { err } = await tenter('fork', id, '--to-step', '3', '--workspace', 'copy');
    assert.match(err, /last version known from before: clean, deleted, made, removed, src\/a\.\n.*left out: docs\/new, fresh\.\n.*as they are now.*: README\.\n$/);
    sh('rm removed', 'copy');
    assert.equal(look('copy'), then);

    sh('echo edit >>run.log');
    assert.match((await tenter('fork', id, '--to-step', '3', '--workspace', 'again')).err, /as they are now.*: README, run\.log/);
    assert.equal(read('again/run.log'), 'log\nedit\n');
  });

  test('no git command in a fork reaches the original', async (t) => {
    const { home, sh, run, fork } = rig(t, `${repository}; git worktree add -q ../linked; git worktree add -q inner`, 'auto');
    const linked = await run(['echo two >src/a; git commit -qam second', 'echo three >src/a; git commit -qam third'], '--workspace', 'linked');
    await fork(linked, 2, 'of-linked');
    await fork(await run([]), 1, 'of-main');
    const before = sh('find work linked -type f -exec sha1sum {} +', '.');

    assert.equal(sh('git status -sb; git log --format=%s; git rev-parse --absolute-git-dir', 'of-linked'), `## linked\nsecond\nfirst\n${home}/of-linked/.git\n`);
    assert.deepEqual(sh('git worktree list --porcelain', 'of-main').match(/\/.*/g).filter((line) => line.startsWith(home)), [`${home}/of-main`, `${home}/of-main/inner`]);
    for (const folder of ['of-linked', 'of-main/inner']) sh('git commit -qm fork --allow-empty; git gc -q', folder);
    assert.equal(sh('find work linked -type f -exec sha1sum {} +', '.'), before);
  });

  test('a session is forked while its command is writing', async (t) => {
    const { home, sh, ok, run, look } = rig(t, 'echo one >a; echo b >b');
    const id = await run([write('c', 'c')]);
    const then = look('work');
    const running = run(['echo half >a; rm b; mkdir d; touch d/started; until test -e ../go; do sleep 0.02; done'], '--resume', id);
    await until(() => existsSync(`${home}/work/d/started`));
    await ok('fork', id, '--workspace', 'copy').finally(() => sh('touch ../go'));
    await running;
    assert.equal(look('copy'), then);
    assert.equal(sh('cat a'), 'half\n');
  });

  test('a fork that cannot be made says why, and leaves nothing', async (t) => {
    const { home, sh, tenter, ok, run, fork, configure } = rig(t, 'echo one >a; mkdir ../full ../empty; touch ../full/x; ln -s work ../alias');
    const id = await run([write('b', 'b'), 'echo two >a']);
    const refusal = async (step, folder) => {
      const { code, out, err } = await tenter('fork', id, '--to-step', `${step}`, '--workspace', folder);
      assert.deepEqual([code, out], [2, ''], err);
      return err;
    };
    assert.match(await refusal(5, 'new'), /choose one from 1 to 4/);
    assert.match(await refusal(1, 'full'), /is not empty/);
    assert.match(await refusal(1, 'full/x'), /is not a folder/);
    assert.match(await refusal(1, 'alias/inside'), /a folder outside it/);
    sh(`rm ../state/snapshots/*/files/$(echo one | git hash-object --stdin)`);
    assert.match(await refusal(1, 'new/deeper'), /what a held before step 2 is no longer kept.*fork at a step after 2/);
    assert.match(await refusal(2, 'empty'), /no longer kept/);
    await fork(id, 3, 'kept');
    configure({ snapshots: false });
    await run([write('c', 'c')], '--resume', id);
    assert.match(await refusal(3, 'new'), /step 4 has no snapshot/);

    assert.deepEqual([existsSync(`${home}/new`), readdirSync(`${home}/empty`), readdirSync(`${home}/work`)], [false, [], ['a', 'b', 'c']]);
    assert.equal(readdirSync(`${home}/state/snapshots`).filter((name) => name.endsWith('.git')).length, 2);
    assert.equal((await ok('sessions', '--json')).split('\n').length, 2);
  });
});

test('a server forks a session once, for its tenant, and counts nothing twice', async (t) => {
  const { fleet, node, create, asOther } = await serve(t);
  const original = await create({ max_steps: 7 }, { metadata: { order: '12' } });
  await node.send(original, prompt('first', { steps: [write('a', 'a'), write('b', 'b')] }));
  await node.finish(original);
  writeFileSync(`${original.workspace}/.git`, `gitdir: ${fleet.folder}/elsewhere.git\n`);
  execFileSync('git', ['init', '-q', '--bare', `${fleet.folder}/elsewhere.git`]);
  const usage = await node.call('GET /v1/usage');

  const line = `POST /v1/sessions/${original.id}/fork`;
  const ask = (body) => node.ask(line, body, { more: { 'idempotency-key': 'k' } });
  const [made, repeat] = await Promise.all([ask({ to_step: 2 }), ask({ to_step: 2 })]);
  const fork = made.body;
  assert.deepEqual([made.status, fork.status, fork.steps, fork.forked_from, fork.metadata, fork.usage.input_tokens], [201, 'idle', 1, original.id, { order: '12' }, 0]);
  assert.deepEqual(repeat, made);
  assert.match(fork.notes.join(), /outside the workspace.*\.git/);
  assert.deepEqual(readdirSync(fork.workspace), ['a']);
  assert.deepEqual(await node.call(`GET /v1/sessions/${fork.id}/agent`), await node.call(`GET /v1/sessions/${original.id}/agent`));
  assert.equal((await node.call('GET /v1/sessions?metadata.order=12')).data.length, 2);
  assert.deepEqual(await node.call('GET /v1/usage'), usage);
  assert.deepEqual([await ask({ to_step: 1 }), await asOther(line, {}), await node.ask(line, { to_step: 9 })].map(({ status }) => status), [409, 404, 400]);
  assert.equal(outcomeOf(await ask({})), '409 key_reused');
  assert.equal(readdirSync(`${fork.workspace}/..`).length, 2);

  if (cluster) {
    const byCommand = (folder) => fleet.tenter('fork', original.id, '--to-step', '2', '--workspace', folder);
    assert.match((await byCommand(`${fleet.folder}/away`)).err, /same volume/);
    const { out } = await byCommand(`${original.workspace}-copy`);
    assert.match((await fleet.tenter('diff', out.trim())).out, /^\+a$/m);
  }

  await node.awaitStatus(original, 'idle');
  await node.call(`DELETE /v1/sessions/${original.id}?workspace=true`);
  assert.deepEqual(await ask({ to_step: 2 }), made);
  const { message_id: message } = await node.send(fork, prompt('second', { steps: [write('c', 'c')] }));
  const events = await node.finish(fork, 2);
  assert.deepEqual(ofType(events, 'run_finished').map((run) => [run.status, run.message_id]), [['cancelled', undefined], ['completed', message]]);
  assert.deepEqual(ofType(events, 'forked').map((event) => [event.forked_from, event.step]), [[original.id, 2]]);
  assert.equal((await node.awaitStatus(fork, 'idle')).usage.input_tokens, 180);
  assert.deepEqual((await node.call(`POST /v1/sessions/${fork.id}/undo`, {})).removed, ['a', 'c']);
});
