// tenter check: policy tests in files, and stored sessions put to another policy.
import assert from 'node:assert/strict';
import { execFile, execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { after, describe, test } from 'node:test';
import { program, prompt, until } from '../fleet/fleet.mjs';
import { startModel } from '../fleet/model.mjs';
import { cluster, lookup, serve } from './hosted.mjs';

const model = await startModel();
after(() => model.close());

const write = (path, content = `${path}\n`) => ['write_file', { path, content }];
const spawn = (steps, agent) => ['spawn_agent', { prompt: prompt('child', { steps }), agent }];
const hooks = (event, command, more = {}, matcher = '') => ({ [event]: [{ matcher, hooks: [{ type: 'command', command, ...more }] }] });
const refusing = (text) => `! grep -q '${text}' || { echo 'not that' >&2; exit 2; }`;
const outline = ({ step, stage, was, decision }) => `${step} ${stage} ${was}>${decision}`;

/** Changes every part of a policy and no decision, so that nothing is taken from the journal unjudged. */
const disturbed = ({ permissions = {}, hooks: own, ...rest }) => ({
  ...rest,
  protect: [...rest.protect ?? [], { path: 'unused' }],
  riskGuard: { disable: ['publish'] },
  permissions: { ...permissions, deny: [...permissions.deny ?? [], 'Edit(unused)'] },
  hooks: { ...hooks('PreApply', 'true'), ...own },
});

function commandIn(home, variables = {}) {
  const env = { PATH: process.env.PATH, HOME: home, OPENAI_BASE_URL: model.urlFor('check'), TENTER_MODEL: 'openai:m', ...variables };
  const tenter = (args, input = '') => new Promise((resolve) => {
    execFile(program, args, { cwd: home, env }, (error, out, err) => {
      const lines = out.split('\n').filter((line) => line.startsWith('{')).map((line) => JSON.parse(line));
      resolve({ code: error?.code ?? 0, out, err, lines });
    }).stdin.end(input);
  });
  const replay = async (settings, ...flags) => {
    writeFileSync(`${home}/new.json`, JSON.stringify(settings));
    const run = await tenter(['check', '--json', '--settings', 'new.json', ...flags.includes('--session') ? [] : ['--all'], ...flags]);
    const { summary } = run.lines.pop() ?? assert.fail(run.err);
    return { ...run, summary, changed: run.lines.filter(({ changed }) => changed) };
  };
  return { env, tenter, replay };
}

function rig(t, setup = '') {
  const home = realpathSync(mkdtempSync(`${tmpdir()}/tenter-check-`));
  t.after(() => rmSync(home, { recursive: true, force: true }));
  const { env, tenter, replay } = commandIn(home, { TENTER_STATE_DIR: `${home}/state` });
  const sh = (script) => execFileSync('bash', ['-ec', script], { cwd: `${home}/work`, env, encoding: 'utf8', stdio: 'pipe' });
  const run = async (settings, steps, ...flags) => {
    writeFileSync(`${home}/old.json`, JSON.stringify(settings));
    const { lines, err } = await tenter(['run', prompt(t.name, { steps }), '--settings', 'old.json', '--output', 'json',
      ...flags.includes('--workspace') ? [] : ['--workspace', 'work'], ...flags]);
    return (lines[0] ?? assert.fail(err)).session_id;
  };
  const check = (settings, ...lines) => {
    writeFileSync(`${home}/new.json`, JSON.stringify(settings));
    writeFileSync(`${home}/t.jsonl`, lines.map((line) => `${typeof line === 'string' ? line : JSON.stringify(line)}\n`).join(''));
    return tenter(['check', '--settings', 'new.json', '--workspace', 'work', 't.jsonl']);
  };
  writeFileSync(`${home}/.gitconfig`, '[user]\nname = A\nemail = a@example.com\n');
  mkdirSync(`${home}/work`);
  sh(setup);
  return { home, env, sh, tenter, run, replay, check };
}

const edits = ['--permission-mode', 'acceptEdits'];
const bypass = ['--permission-mode', 'bypassPermissions'];

describe('policy tests', { skip: cluster !== undefined, concurrency: 2 }, () => {
  const bash = (command, expect, more) => ({ tool: 'Bash', args: { command }, expect, ...more });

  test('a mismatch names its line, and fails', async (t) => {
    const { check, tenter } = rig(t);
    const policy = { hooks: hooks('PreToolUse', refusing('npm'), {}, 'Bash') };
    const passing = await check(policy, `\uFEFF${JSON.stringify(bash('ls', 'Allow'))}\r`, '', '// why', bash('npm i', 'deny'),
      { tool: 'Edit', args: { file_path: 'a', old_string: 'a', new_string: 'b' }, expect: 'ask', expect_by: 'mode:default' });
    assert.equal(passing.code, 0, passing.err);
    assert.deepEqual(passing.lines.map(({ line, passed }) => [line, passed]), [[1, true], [4, true], [5, true]]);
    assert(passing.lines[1].hooks.at(-1).verdict === 'skip' && passing.lines[1].hooks.at(-1).duration_us > 0);

    const failing = await check(policy, bash('ls', 'allow'), bash('touch a', 'deny', { name: 'no touching' }), bash('npm i', 'deny', { expect_by: 'x' }));
    assert.equal(failing.code, 1);
    assert.match(failing.err, /t\.jsonl:2: no touching: expected deny, but got ask by mode:default.*\n.*t\.jsonl:3: expected deny by x.*\nTests: 1 passed, 2 failed/s);
    assert.equal((await tenter(['check'], JSON.stringify(bash('ls', 'deny')))).code, 1);
  });

  test('no test passes for the wrong reason', async (t) => {
    const { check, tenter } = rig(t);
    const flawed = [
      { tool: 'Bahs', args: {}, expect: 'deny' }, { tool: 'Bash', args: { comand: 'ls' }, expect: 'deny' }, bash('ls', 'denied'), bash('ls', null),
      bash('ls', undefined, { expcet: 'deny' }), bash('ls', undefined, { Expect: 'deny' }), { tool: 'mcp__a__b', args: { expect: 'deny' } },
      { connect: 'https://a.test/', expect: 'deny' }, { changes: [], expect: 'allow' }, { changes: [{ path: '../a', after: '' }], expect: 'allow' },
      { tool: 'Bahs', connect: 'a.test', expect: 'deny' }, { tool: 'Read', args: { file_path: 'a' }, expect: 'deny' },
      { tool: 'Write', args: { file_path: '/home/other/work/a', content: '' }, expect: 'deny' },
    ];
    const run = await check({ hooks: hooks('PreToolUse', 'exit 1', { onFailure: 'block' }, 'Read') }, ...flawed);
    assert.equal(run.code, 2);
    assert.deepEqual(run.err.match(/(?<=error: t\.jsonl:)\d+/g), flawed.map((_, index) => `${index + 1}`));
    assert.doesNotMatch(run.err, /Give one \{/);
    assert.match((await check({}, 'ls', '{"args": {}}')).err, /Give one \{.*\n.*Give one \{/);
    assert.equal((await check({}, { ...flawed.at(-1), expect_by: 'workspace' })).code, 0);
    assert.match((await check({}, '', '// nothing')).err, /t\.jsonl has no calls/);
    assert.equal((await tenter(['check', 'missing.jsonl'])).code, 2);
    assert.equal((await tenter(['check'], JSON.stringify(bash('ls', undefined, { expcet: 'deny' })))).code, 2);
    assert.equal((await tenter(['check'], JSON.stringify(bash('ls', undefined, { id: 7 })))).code, 0);
  });

  test("no test counts without the project's policy, and shadow hooks decide on request", async (t) => {
    const { home, tenter } = rig(t, 'mkdir .tenter');
    const project = (settings) => writeFileSync(`${home}/work/.tenter/settings.json`, JSON.stringify(settings));
    const check = (line, ...flags) => tenter(['check', '--workspace', 'work', ...flags], JSON.stringify(line));
    project({ model: 'openai:other', permissions: { deny: ['Bash(date)'] }, hooks: hooks('PostToolUse', 'true') });
    assert.equal((await check(bash('date', 'deny'))).code, 0);

    project({ hooks: hooks('PreToolUse', 'exit 2', { name: 'trial', shadow: true }) });
    const untrusted = await check(bash('ls', 'allow'));
    assert.deepEqual([untrusted.code, untrusted.lines[0].passed], [2, false]);
    assert.match(untrusted.err, /no test counts.*add --trust/);
    assert.equal((await check(bash('ls'))).code, 0);
    const trusted = await check(bash('ls', 'allow'), '--trust');
    assert.equal(trusted.code, 0, trusted.err);
    assert.match(trusted.err, /shadow hooks were left out: trial; add --shadow/);
    assert.equal((await check(bash('ls', 'deny', { expect_by: 'trial' }), '--trust', '--shadow')).code, 0);
  });

  test('a line tests a connection, or changes with their contents', async (t) => {
    const { check } = rig(t);
    const run = await check({
      protect: [{ path: 'kept' }],
      permissions: { deny: ['WebFetch(domain:rule.test)', 'Edit(ruled)'] },
      sandbox: { network: { allow: ['*.good.test'], deny: ['bad.good.test'] } },
      hooks: { ...hooks('PreConnect', refusing('"port":25')), ...hooks('PreApply', `cat $(grep -o '"before":"[^"]*' | cut -c11-) /dev/null | { ${refusing('LICENSE')}; }`) },
    },
    ...Object.entries({ 'a.good.test': 'allow', 'A.good.test:25': 'deny', 'bad.good.test': 'deny', 'rule.test': 'deny', 'other.test': 'ask' })
      .map(([connect, expect]) => ({ connect, expect })),
    bash('npm ci', 'allow', { connect: 'registry.npmjs.org', expect_by: 'registry' }),
    { changes: [{ path: 'a', before: 'a', after: 'b' }], expect: 'allow' },
    { changes: [{ path: 'a', before: 'LICENSE', after: 'b' }], expect: 'deny' },
    { changes: [{ path: 'ruled', after: '' }], expect: 'deny', expect_by: 'rule:Edit(ruled)' },
    { changes: [{ path: 'z', after: '' }, { path: './src/kept', before: 'a', after: 'b' }], expect: 'deny', expect_by: 'protect_paths' });
    assert.equal(run.code, 0, run.err);
    assert.deepEqual(run.lines.at(-1).rejected, ['src/kept']);
  });
});

describe('stored calls of the command', { skip: cluster !== undefined, concurrency: 2 }, () => {
  test('nothing is listed unless the policy would decide otherwise', async (t) => {
    const { home, sh, run, tenter, replay } = rig(t, `git init -q; echo 1 >a; echo 'rm a' >s.sh; git add .; git commit -qm a; mkdir -p .claude/agents
      printf -- '---\\nname: reader\\ndescription: d\\ntools: Read\\n---\\n' >.claude/agents/reader.md`);
    const rewrite = `grep -q rewritten && echo '{"hookSpecificOutput": {"hookEventName": "PreToolUse", "updatedInput": {"command": "echo other"}}}'; true`;
    const policy = { protect: [{ path: 'kept' }], permissions: { deny: ['Bash(date)'] }, hooks: hooks('PreToolUse', rewrite, {}, 'Bash'),
      mcpServers: { s: { command: 'python3', args: [new URL('../support/mcp_server.py', import.meta.url).pathname] } } };
    const first = await run(policy, [write('b'), 'echo rewritten', 'date', write('kept'), ['Bash', { command: 'ls' }], ['read_file', { file_path: 'a' }],
      spawn([write('c')]), spawn([write('d'), ['read_file', { path: 'a' }]], 'reader'),
      ['run_command', { command: 'sh', background: true }], ['use_process', { id: 'p1', input: 'echo 2 >e; exit\n', wait_ms: 5000 }],
      ['mcp__s__echo', { text: 5 }]], ...bypass);
    await run(policy, [write('f'), 'ls']);
    await run(policy, [write('g')], '--permission-mode', 'dontAsk');
    await run(policy, [write('h')], '--resume', first, '--permission-mode', 'plan');
    assert.equal((await tenter(['fork', first, '--workspace', 'fork'])).code, 0);
    sh('rm b c');

    const state = () => sh(`find . ${home}/state/snapshots -type f -exec sha1sum {} + | sort`);
    const before = [state(), (await tenter(['audit', first, '--verify'])).out];
    for (const settings of [policy, disturbed(policy)]) {
      const { lines, summary } = await replay(settings, '--changed');
      assert.deepEqual(lines, []);
      assert.deepEqual([summary.calls, summary.unchanged, summary.inherited], [18, 18, 15], JSON.stringify(summary));
    }
    const stricter = { ...policy, permissions: { deny: ['Edit(c)', 'Bash(echo 2*)'], defaultMode: 'acceptEdits' }, hooks: {} };
    const { changed, err } = await replay(stricter);
    assert.deepEqual(changed.map(outline), ['2 call allow>allow', '3 call deny>allow', '1 call allow>deny', '10 call allow>deny', '1 call ask>allow']);
    assert.deepEqual([changed[0].args, changed[2].agent, changed[2].session_id], [{ command: 'echo rewritten' }, 'general-purpose', `${first}-1`]);
    assert.match(err, /5 of 18 calls/);
    assert.deepEqual((await replay(stricter, '--session', first)).changed.map(outline), changed.slice(0, 4).map(outline));
    assert.equal((await replay(stricter, '--since', '2100-01-01')).summary.calls, 0);
    assert.equal((await replay(stricter, '--workspace', 'fork')).summary.sessions, 1);
    assert.deepEqual([state(), (await tenter(['audit', first, '--verify'])).out], before);
  });

  test('files that have changed since change no decision', async (t) => {
    const { sh, run, replay } = rig(t, 'git init -q; echo 1 >a; echo ls >s.sh; git add .; git commit -qm a');
    const policy = { sandbox: { mode: 'off' }, permissions: { deny: ['Bash(date)'] } };
    await run(policy, ['git reset --hard', 'sh s.sh'], ...bypass);
    sh('echo 2 >a; echo date >s.sh');
    const { changed, summary } = await replay({ ...policy, hooks: hooks('PreToolUse', 'true') });
    assert.deepEqual([changed, summary.unchanged], [[], 2]);
  });

  test("a guard's stored verdict does not outlive a setting that it shares", async (t) => {
    const { sh, run, replay } = rig(t, 'git init -q; echo 1 >a; git add .; git commit -qm a');
    const off = { sandbox: { mode: 'off' } };
    await run(off, ['git reset --hard'], ...bypass);
    sh('echo 2 >a');
    for (const other of [{}, { sandbox: { mode: 'off', strict: true } }, { ...off, snapshots: false }])
      assert.deepEqual((await replay(other)).changed.map(({ decided_by: by }) => by), ['risk_guard'], JSON.stringify(other));
    assert.deepEqual((await replay({ ...off, model: 'openai:other', protect: [{ path: 'b' }] })).changed, []);
  });

  test('dontAsk, and what a failure leads to, are changes', async (t) => {
    const { run, replay } = rig(t);
    const failing = (onFailure) => ({ hooks: hooks('PreToolUse', 'exit 1', { onFailure }, 'Bash') });
    const lenient = await run(failing('continue'), [write('a'), 'ls']);
    const strict = await run(failing('block'), ['ls']);
    const changes = async (...args) => (await replay(...args)).changed.map(outline);
    assert.deepEqual(await changes({ permissions: { defaultMode: 'dontAsk' } }, '--session', lenient), ['1 call ask>deny']);
    assert.deepEqual(await changes(failing('block')), ['2 call allow>skip']);
    assert.deepEqual(await changes(failing('continue'), '--session', strict), ['1 call skip>allow']);
  });

  test('a command that names the signing key is judged as in a run', async (t) => {
    const { home, run, replay, check } = rig(t);
    const off = { sandbox: { mode: 'off' } };
    const command = `wc -c ${home}/state/journal-keys/private.tenter-key`;
    await run(off, [command], ...bypass);
    for (const settings of [off, disturbed(off)]) {
      const [{ was_by: wasBy, decided_by: by, changed }] = (await replay(settings)).lines;
      assert.deepEqual([wasBy, by, changed], ['workspace', 'workspace', false]);
    }
    assert.equal((await check(off, { tool: 'Bash', args: { command }, expect: 'deny', expect_by: 'workspace' })).code, 0);
  });

  test('hooks get stored changes and connections, and no host is contacted', async (t) => {
    let requests = 0;
    const server = createServer((_, response) => response.end(`${++requests}`)).listen(0, '127.0.0.1');
    await once(server, 'listening');
    t.after(() => server.close());
    const host = `127.0.0.1:${server.address().port}`;
    const { sh, run, replay } = rig(t, 'echo old >a');
    const policy = { sandbox: { network: { allow: [host] } } };
    await run(policy, ['sed -i s/old/new/ a', write('b'), ['web_fetch', { url: `http://${host}/` }]], ...bypass);
    sh('rm a');

    const contents = `cat $(grep -oE '"(before|after)":"[^"]*' | cut -d'"' -f4) | tr -d '\\n' | { ${refusing('oldnew')}; }`;
    const both = { ...hooks('PreApply', contents), ...hooks('PreConnect', refusing(`"port":${server.address().port}`)) };
    const { changed } = await replay({ ...policy, hooks: both });
    assert.deepEqual(changed.map(outline), ['1 changes allow>deny', '3 connection allow>deny']);
    assert.deepEqual([changed[0].rejected, changed[0].reason, changed[1].host], [['a'], 'not that', host]);
    assert.deepEqual((await replay({})).changed.map(({ decided_by: by }) => by), ['address']);
    const shadowed = { ...policy, protect: [{ path: 'b', shadow: true }], hooks: hooks('PreApply', contents, { name: 'trial', shadow: true }) };
    const without = await replay(shadowed);
    assert.deepEqual(without.changed, []);
    assert.match(without.err, /left out: protect_paths, trial;/);
    assert.deepEqual((await replay(shadowed, '--shadow')).changed.map(outline), ['1 changes allow>deny', '2 call allow>skip']);
    assert.equal(requests, 1);
  });

  test('what cannot be judged is counted by its cause', async (t) => {
    const { home, sh, run, replay } = rig(t, 'mkdir ../gone');
    const policy = { hooks: hooks('PreApply', refusing('refused')) };
    await run(policy, [write('refused'), write('lost', 'lost contents'), write('fine'), 'ls'], ...edits);
    await run(policy, [write('a')], '--workspace', 'gone', ...edits);
    const damaged = await run(policy, ['echo one', 'echo two']);
    sh(`rm -r ../gone $(grep -rl 'lost contents' ${home}/state/snapshots)
      python3 -c "import sqlite3; db = sqlite3.connect('${home}/state/journal.db')
db.execute(\\"UPDATE records SET body = replace(body, 'echo two', 'echo six') WHERE body LIKE '%replied%'\\"); db.commit()"`);

    const { code, err, lines, summary } = await replay({ hooks: { ...policy.hooks, ...hooks('PreToolUse', 'grep -q echo', {}, 'Bash') } });
    assert.deepEqual(summary.causes.map(({ cause, calls }) => `${calls} ${cause}`), ['1 a hook failed',
      '1 changes that were rejected were never kept', '1 its workspace is gone', '1 the snapshots do not hold its changes']);
    assert.deepEqual([code, summary.unchanged, summary.damaged_sessions, lines.filter(({ changed }) => changed === null).length], [1, 2, 1, 4]);
    assert.match(err, new RegExp(`${damaged} is damaged.*4 could not be judged`, 's'));
  });

  test("a project's hooks need trust, start once, and show no secret", async (t) => {
    const { home, env, sh, run, tenter, replay } = rig(t, 'mkdir ../other .tenter');
    env.OPENAI_API_KEY = 'a-key-of-that-day';
    for (const workspace of ['work', 'other', 'work']) await run({}, ['echo a-key-of-that-day'], '--workspace', workspace);
    delete env.OPENAI_API_KEY;
    writeFileSync(`${home}/worker.mjs`, `import { createInterface } from 'node:readline'; import { appendFileSync } from 'node:fs';
      appendFileSync('${home}/starts', '.');
      for await (const line of createInterface(process.stdin)) console.log(JSON.stringify({ id: JSON.parse(line).id, decision: 'block', reason: line }));`);
    writeFileSync(`${home}/work/.tenter/settings.json`, JSON.stringify({ hooks: hooks('PreToolUse', `node ${home}/worker.mjs`, { type: 'worker' }) }));

    assert.deepEqual([(await replay({})).changed, existsSync(`${home}/starts`)], [[], false]);
    assert.match((await tenter(['check', '--all', '--trust'])).err, /add --workspace/);
    sh(`${program} trust </dev/null`);
    const { changed, out, err } = await replay({});
    assert.deepEqual([changed.length, readFileSync(`${home}/starts`, 'utf8')], [2, '.']);
    assert.doesNotMatch(out + err, /a-key-of/);
    assert.equal((await tenter(['check', '--all', '--settings', 'missing.json'])).code, 2);
  });
});

test("a server's sessions have their tenant, agent and answers", async (t) => {
  const policy = { sandbox: { mode: 'off' }, permissions: { defaultMode: 'default' } };
  const { fleet, node, create } = await serve(t, policy);
  const session = await create({ client_tools: [lookup], permissions: { deny: ['Bash(date)'] } }, { workspace: 'w', metadata: { plan: 'gold' } });
  await node.send(session, prompt('hosted', {
    steps: ['touch a', 'ls', write('b'), 'date', ['ask_user', { question: 'Which?' }], spawn([write('c')]), ['lookup', { order: '1' }]],
  }));
  for (const answer of [{ decision: 'allow' }, { decision: 'deny' }, { decision: 'allow', answer: 'That' }, { decision: 'allow' }]) {
    const { id } = await until(async () => (await node.call('GET /v1/approvals')).data[0]);
    await node.call(`POST /v1/approvals/${id}`, answer);
  }
  for await (const { type } of await node.open(session)) if (type === 'tool_result_requested') break;
  mkdirSync(`${fleet.root}/default/w/.tenter`);
  writeFileSync(`${fleet.root}/default/w/.tenter/settings.json`, JSON.stringify({ hooks: hooks('PreToolUse', 'exit 2') }));

  const { replay } = commandIn(fleet.folder);
  const store = cluster ? ['--database', fleet.url] : ['--state-dir', `${fleet.folder}/node0/.local/state/tenter`];
  for (const settings of [policy, disturbed(policy)]) {
    const { lines, summary } = await replay(settings, ...store, '--workspace', `${fleet.root}/default/w`, '--trust');
    assert.deepEqual(lines.map(({ was }) => was), ['ask', 'allow', 'ask', 'deny', 'ask', 'allow', 'ask', 'allow']);
    assert.equal(summary.unchanged, 8, JSON.stringify(lines));
  }
  const { changed } = await replay({ ...policy, hooks: hooks('PreToolUse', refusing('"tenant":"default".*"plan":"gold"'), {}, 'lookup') }, ...store);
  assert.deepEqual(changed.map(outline), ['7 call allow>skip']);
});
