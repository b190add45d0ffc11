// Shadow hooks from settings, and the report of hooks, in the command and on a server.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { after, describe, test } from 'node:test';
import { ofType, program, prompt, until } from '../fleet/fleet.mjs';
import { startModel } from '../fleet/model.mjs';
import { cluster, serve } from './hosted.mjs';

const model = await startModel();
after(() => model.close());
const write = (path, content = 'x') => ['write_file', { path, content }];
const on = (...handlers) => [{ hooks: handlers.map((handler) => ({ type: 'command', ...handler })) }];
const denies = (reason) => `echo ${reason} >&2; exit 2`;
const once = (file) => `until [ -e ${file} ]; do sleep 0.02; done;`;
const figures = ({ hooks }, name, timing) => hooks.filter((hook) => hook.name === name && (!timing || hook.timing === timing))
  .map(({ shadow, runs, stops, asks, failures }) => ({ shadow, runs, stops, asks, failures }));

function rig(t, settings) {
  const home = realpathSync(mkdtempSync(`${tmpdir()}/tenter-shadow-`));
  t.after(() => rmSync(home, { recursive: true, force: true }));
  mkdirSync(`${home}/work/.tenter`, { recursive: true });
  writeFileSync(`${home}/work/.tenter/settings.json`, JSON.stringify(settings));
  const env = { PATH: process.env.PATH, HOME: home, OPENAI_BASE_URL: model.urlFor('shadow'), TENTER_MODEL: 'openai:m' };
  const tenter = (...args) => new Promise((resolve) => {
    execFile(program, args, { cwd: `${home}/work`, env }, (error, out, err) => resolve({ code: error?.code ?? 0, out, err })).stdin.end();
  });
  const ok = async (...args) => {
    const { code, out, err } = await tenter(...args);
    assert.equal(code, 0, err);
    return out;
  };
  const lines = async (...args) => (await ok(...args, '--json')).trim().split('\n').map((line) => JSON.parse(line));
  const run = async (steps) => JSON.parse(await ok('run', prompt(t.name, { steps }), '--output', 'json', '--permission-mode', 'acceptEdits'));
  return { home, tenter, ok, lines, run, has: (path) => existsSync(`${home}/work/${path}`) };
}

describe('the command', { skip: cluster !== undefined, concurrency: 2 }, () => {
  test('shadow hooks decide nothing, and the audit and the report say what they would have done', async (t) => {
    const { home, ok, lines, run, has } = rig(t, {
      protect: [{ path: 'b', shadow: true }, { path: 'c' }],
      hooks: {
        UserPromptSubmit: on({ name: 'prompts', shadow: true, command: denies('Rude.') }),
        // It answers only when the session has ended.
        PreToolUse: on({ name: 'slow', shadow: true, command: `${once('~/ended')} ${denies('Never.')}` }, { name: 'broken', command: 'exit 1' }),
        PreApply: on({ name: 'reads', shadow: true, command: `f=$(jq -r '.changes[0].after'); ${once('~/ended')} ${denies('"$(cat "$f")"')}` }),
        PostToolUseFailure: on({ name: 'idle', command: 'true' }),
        SessionEnd: on({ name: 'ends', command: 'touch ~/ended' }),
      },
    });
    await ok('trust');
    const result = await run([write('a', 'first'), write('b', 'second'), write('c')]);
    assert.equal(result.status, 'completed');
    assert.deepEqual(['a', 'b', 'c'].map(has), [true, true, false]);
    assert.doesNotMatch(JSON.stringify(model.bodiesOf(t.name)), /Rude\.|Never\./);

    const calls = await lines('audit');
    const shadows = (call) => call.hooks.filter(({ shadow }) => shadow).map(({ name, verdict, reason = '' }) => `${name} ${verdict} ${reason}`.trim()).sort();
    assert.deepEqual(shadows(calls[0]), ['protect_paths proceed', 'protect_paths proceed', 'reads skip first', 'slow skip Never.']);
    assert.deepEqual(shadows(calls[2]), []);
    assert.match(await ok('audit'), /prompts \(user_prompt_submit\): would block \[shadow\]: Rude\..*slow: would skip \[shadow\] \(.*?\) Never\./s);
    assert.deepEqual((await lines('hooks', 'list')).filter(({ name }) => /slow|broken/.test(name)).map(({ shadow }) => shadow), [true, false]);

    await ok('fork', result.session_id, '--to-step', '3', '--workspace', `${home}/fork`);
    const [report] = await lines('hooks', 'report');
    assert.deepEqual([report.sessions, report.calls], [1, 3]);
    assert.deepEqual(figures(report, 'slow'), [{ shadow: true, runs: 2, stops: 2, asks: 0, failures: 0 }]);
    assert.deepEqual(figures(report, 'prompts'), [{ shadow: true, runs: 1, stops: 1, asks: 0, failures: 0 }]);
    assert.deepEqual(figures(report, 'broken'), [{ shadow: false, runs: 2, stops: 0, asks: 0, failures: 2 }]);
    assert.deepEqual(figures(report, 'protect_paths', 'before_tool').map(({ runs, stops }) => [runs, stops]), [[3, 1], [2, 1]]);
    assert.deepEqual(['ends', 'idle'].map((name) => figures(report, name)[0].runs), [1, 0]);
    const { timestamp, ...example } = report.hooks.find(({ name }) => name === 'reads').examples[0];
    assert.deepEqual(example, { kind: 'stop', session_id: result.session_id, step: 2, call_id: calls[1].call_id, tool: 'write_file', summary: 'b', text: 'second' });
    assert.equal(timestamp, calls[1].timestamp);
    assert.match(await ok('hooks', 'report'), /^3 calls in 1 session.*slow \[shadow\] +2 +2 .*step 2 {2}would have stopped: write_file b\n +Never\./s);
    for (const flags of [['--since', '2099-01-01'], ['--workspace', `${home}/fork`]])
      assert.equal((await lines('hooks', 'report', ...flags))[0].calls, 0);
  });

  test('the report has what a hook would allow, rewrite or say, and the calls that the exit cut off', async (t) => {
    const says = (hookEventName, more) => `echo '${JSON.stringify({ hookSpecificOutput: { hookEventName, ...more } })}'`;
    const shadow = (name, command) => ({ name, command, shadow: true });
    const { tenter, ok, lines } = rig(t, {
      permissions: { ask: ['Read(a)'] },
      hooks: {
        PreToolUse: on(shadow('rewrites', says('PreToolUse', { updatedInput: { path: 'b' } })), shadow('hangs', 'sleep 600')),
        PermissionRequest: on(shadow('allows', says('PermissionRequest', { decision: { behavior: 'allow' } }))),
        PostToolUse: on(shadow('blocks', `echo '{"decision": "block", "reason": "Lint failed."}'`), shadow('exits', denies('Bad.')), shadow('hangs', 'sleep 600')),
      },
    });
    await ok('trust');
    const { err } = await tenter('run', prompt(t.name, { steps: [write('c'), ['read_file', { path: 'a' }]] }), '--permission-mode', 'acceptEdits');
    assert.doesNotMatch(err, /still at work|failed/);
    const hooks = (await lines('hooks', 'report'))[0].hooks.filter((hook) => hook.shadow);
    const counts = (hook) => ['stops', 'allows', 'rewrites', 'feedback', 'failures', 'cut_off'].filter((key) => hook[key]).map((key) => `${hook.name} ${hook[key]} ${key}`);
    assert.deepEqual(hooks.flatMap(counts).sort(),
      ['allows 1 allows', 'blocks 1 feedback', 'exits 1 feedback', 'hangs 1 cut_off', 'hangs 2 cut_off', 'rewrites 2 rewrites']);
    const text = await ok('hooks', 'report');
    for (const part of [/would have told the model: write_file c\n +Lint failed\./, /would have allowed: read_file a/, /no verdict on 2 calls, as it was cut off/])
      assert.match(text, part);
  });

  test('an untrusted workspace cannot make the risk guard a shadow', async (t) => {
    const { home, ok, lines, run } = rig(t, { riskGuard: { shadow: true } });
    writeFileSync(`${home}/work/.env`, 'A=1\n');
    const read = async () => {
      await run([['read_file', { path: '.env' }]]);
      return (await lines('audit'))[0].outcome;
    };
    assert.equal(await read(), 'denied');
    await ok('trust');
    assert.equal(await read(), 'ok');
    assert.deepEqual(figures((await lines('hooks', 'report'))[0], 'risk_guard', 'before_tool').map(({ shadow, asks }) => [shadow, asks]), [[false, 1], [true, 1]]);
  });

  test('hooks in one deep folder have short names that differ', async (t) => {
    const folder = '/srv/company/platform/agent policies/production/hooks';
    const commands = ['no-secrets.sh', 'no-push.sh', 'size limit.sh'].map((script) => ({ command: `'${folder}/${script}'` }));
    const { lines } = rig(t, { hooks: { PreToolUse: on(...commands) } });
    const names = (await lines('hooks', 'list', '--trust')).filter(({ event }) => event).map(({ name }) => name);
    assert.deepEqual(names, ['no-secrets.sh', 'no-push.sh', 'size limit.sh']);
  });
});

test('a server stores a verdict after the session has left memory, and reports to its tenant alone', async (t) => {
  const { fleet, node, run, asOther } = await serve(t, {
    hooks: { PreToolUse: on({ name: 'slow', shadow: true, command: `${once('go')} ${denies('Never.')}` }, { name: 'broken', shadow: true, command: 'exit 1' }) },
  });
  const { session, events, calls } = await run(undefined, 'shadow', { steps: [write('a')] });
  assert.equal(calls[0].outcome, 'ok');
  assert.deepEqual(ofType(events, 'hook_failed'), []);
  await node.awaitStatus(session, 'idle');
  writeFileSync(`${session.workspace.startsWith('/') ? '' : `${fleet.root}/default/`}${session.workspace}/go`, '');

  const report = await until(async () => {
    const latest = await node.call('GET /v1/hooks/report?since=1h');
    return figures(latest, 'slow').length && figures(latest, 'broken').length && latest;
  });
  assert.deepEqual([report.calls, report.truncated], [1, false]);
  assert.deepEqual(figures(report, 'slow'), [{ shadow: true, runs: 1, stops: 1, asks: 0, failures: 0 }]);
  assert.equal(report.hooks.find(({ name }) => name === 'broken').examples[0].text, "the operator's log has the cause");
  assert.deepEqual((await asOther('GET /v1/hooks/report')).body.hooks, []);
  assert.equal((await node.call('GET /v1/hooks/report?since=2099-01-01')).calls, 0);
  assert.equal((await node.ask('GET /v1/hooks/report?since=soon')).status, 400);
  assert.equal((await node.call('GET /v1/hooks')).data.find(({ name }) => name === 'slow').shadow, true);
});

test("a verdict that comes after its subagent has ended is an event of the spawning call's step", async (t) => {
  const { fleet, node, run } = await serve(t, {
    hooks: { PreToolUse: [{ matcher: 'Write', ...on({ name: 'slow', shadow: true, command: `${once('go')} ${denies('Never.')}` })[0] }] },
  });
  const { session, calls } = await run(undefined, 'late', { steps: [['spawn_agent', { prompt: prompt('child', { steps: [write('a')] }) }], 'true'] });
  writeFileSync(`${session.workspace.startsWith('/') ? '' : `${fleet.root}/default/`}${session.workspace}/go`, '');
  for await (const { type, step, call_id: id, parent_call_id: parent, agent } of await node.open(session)) {
    if (type !== 'shadow_verdict') continue;
    return assert.deepEqual([step, id, parent, agent], [1, calls[0].call_id, calls[1].call_id, 'general-purpose']);
  }
  assert.fail('The stream ended.');
});
