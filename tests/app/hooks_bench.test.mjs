// `tenter hooks bench` on hooks of known cost. Load can only add time, so every bound is a lower one.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { linkSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { describe, test } from 'node:test';

const on = (handler, matcher = '') => [{ matcher, hooks: [{ type: 'command', ...handler }] }];
/** It runs `work` for each request, which has that request as `request` and its number as `id`. */
const worker = (name, work, start = '') => ({
  name, type: 'worker', command: process.execPath, args: ['-e', `
    const sleep = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms); ${start};
    require('readline').createInterface(process.stdin).on('line', (line) => {
      const { id, ...request } = JSON.parse(line); ${work}; console.log(JSON.stringify({ id }));
    });`],
});

function rig(t) {
  const home = realpathSync(mkdtempSync(`${tmpdir()}/tenter-bench-`));
  t.after(() => rmSync(home, { recursive: true, force: true }));
  mkdirSync(`${home}/work`);
  const tenter = (...args) => new Promise((resolve) => {
    execFile(process.env.TENTER_PROGRAM, args, { cwd: `${home}/work`, env: { PATH: process.env.PATH, HOME: home } },
      (error, out, err) => resolve({ code: error?.code ?? 0, out, err })).stdin.end();
  });
  const bench = async (hooks, ...args) => {
    writeFileSync(`${home}/hooks.json`, JSON.stringify({ hooks }));
    const result = await tenter('hooks', 'bench', '--json', '--settings', `${home}/hooks.json`, ...args);
    const rows = result.out.split('\n').filter(Boolean).map((line) => JSON.parse(line));
    return { ...result, rows, row: (name, timing) => rows.find((row) => row.name === name && (!timing || row.timing === timing)) };
  };
  return { home, tenter, bench, read: (name) => readFileSync(`${home}/${name}`, 'utf8') };
}

describe('hooks bench', { concurrency: 3 }, () => {
  test('neither a cache nor the warm-up hides a cost', async (t) => {
    const caches = worker('caches', 'const key = JSON.stringify(request.tool_input); if (!seen.has(key)) sleep(5); seen.add(key)', 'const seen = new Set()');
    const spiky = worker('spiky', 'if (id === 15) sleep(100)', 'sleep(200)');
    const { code, row, out } = await rig(t).bench({ PreToolUse: [...on(caches), ...on(spiky)] }, '--calls', '20');
    assert.equal(code, 0);
    assert(row('caches').p50_us >= 5000 && row('caches').alone.mean_us >= 5000);
    assert(row('spiky').first_us >= 200_000 && row('spiky').max_us >= 100_000);
    assert(row('spiky').total.mean_us >= 10_000);
    assert.doesNotMatch(out, /\dE-?\d+[,}\]]/);
  });

  test('every timing is timed, and a worker\'s CPU is counted', async (t) => {
    const events = ['PreToolUse', 'PermissionRequest', 'PreConnect', 'PreApply', 'PostToolUse', 'PostToolUseFailure', 'UserPromptSubmit', 'Stop',
      'SessionStart', 'SessionEnd', 'Notification', 'PreCompact', 'PostCompact', 'SubagentStart', 'SubagentStop'];
    const spins = worker('spins', 'for (const from = process.cpuUsage(); Object.values(process.cpuUsage(from)).reduce((a, b) => a + b) < 2000;);');
    const hooks = Object.fromEntries(events.map((name) => [name, on({ name, command: 'true', timeout: 60 })]));
    hooks.PreToolUse.push(...on(spins), ...on({ name: 'unused', command: 'true #' }, 'mcp__none__.*'),
      ...on({ name: 'tried', command: 'sleep 0.02; exit 2', shadow: true }, 'Grep'), ...on({ name: 'ships', command: 'sleep 0.02', async: true }, 'Grep'));
    const { home, bench } = rig(t);
    const { code, err, row } = await bench(hooks, '--calls', '10');
    assert.equal(code, 0, err);
    for (const name of events) assert(row(name).calls > 0 && row(name).p50_us > 0, name);
    assert(row('spins').alone.child_cpu_us >= 1900);
    assert.deepEqual([row('unused').calls, row('unused').p50_us, row('unused').p99_us], [0, null, null]);
    assert.match(err, /unused \(before_tool\) was not timed/);
    assert(row('tried').shadow && row('tried').p50_us >= 20_000 && row('tried').share === 0);
    assert(row('ships').async && row('ships').p50_us >= 20_000);
    assert.deepEqual(readdirSync(`${home}/work`), []);
  });

  test('a broken hook, a p99 over budget and a regression fail the build', async (t) => {
    const { home, bench, read } = rig(t);
    const broken = await bench({ PreToolUse: on({ name: 'gone', command: './gone' }) }, '--calls', '10');
    assert.equal(broken.code, 1);
    assert.match(broken.err, /gone \(before_tool\) failed 10 times/);

    const file = `${home}/baseline.json`;
    const load = ['--calls', '10', '--concurrency', '2'];
    assert.equal((await bench({}, ...load, '--save', file, '--budget-ms', '60000')).code, 0);
    const saved = read('baseline.json');
    const slow = await bench({ PreToolUse: on({ command: 'sleep 0.2' }) }, ...load, '--compare', file, '--save', file, '--budget-ms', '199.5');
    assert.equal(slow.code, 1);
    assert.match(slow.err, /regression: the mean of a call's hooks.*over the budget of 200 ms/s);
    assert.equal(read('baseline.json'), saved);

    for (const [args, message] of [[['--compare', file], /timed samples 2 at a time/], [['--compare', `${home}/hooks.json`], /not a saved benchmark/],
      [['--rate', 'nan'], /--rate takes a number/], [['--rate', '5', '--concurrency', '2'], /excludes/], [['--html', `${home}/no/a.html`], /cannot write/]]) {
      const { code, err } = await bench({}, ...args);
      assert.equal(code, 2);
      assert.match(err, message);
    }
  });

  test('a rate that cannot be held is said so, and the page and the trace keep names as text', async (t) => {
    const { home, bench, read } = rig(t);
    const name = '<script>"a\\b';
    const { code, err, row } = await bench({ PreToolUse: on(worker(name, 'sleep(10)')) },
      '--calls', '20', '--rate', '1000', '--html', `${home}/a.html`, '--trace', `${home}/a.json`);
    assert.equal(code, 0);
    assert(row(name).total.max_us >= 20 * 10_000 - 19_000);
    assert.match(err, /rate of 1000 a second could not be held/);
    assert.match(read('a.html'), /<svg.*&#60;script/s);
    assert.doesNotMatch(read('a.html'), /<script|https?:/);

    const slices = JSON.parse(read('a.json')).traceEvents.filter(({ ph }) => ph === 'X');
    assert.equal(slices.filter((slice) => slice.name === name).length, 20);
    const end = ({ ts, dur }) => Math.round((ts + dur) * 1000) / 1000;
    for (const one of slices) assert(!slices.some((other) => other.tid === one.tid && other.ts > one.ts && other.ts < end(one) && end(other) > end(one)));
  });

  test('a stored session gives its calls, changes and prompt, and stays as it was', async (t) => {
    const { home, tenter, bench, read } = rig(t);
    writeFileSync(`${home}/script.json`, JSON.stringify([{ calls: [{ tool: 'write_file', args: { path: 'a.txt', content: 'stored text' } }] }, { text: 'Done.' }]));
    const run = await tenter('run', 'My prompt.', '--model', `script:${home}/script.json`, '--permission-mode', 'acceptEdits', '--output', 'json');
    const id = JSON.parse(run.out).session_id;
    rmSync(`${home}/work/a.txt`);
    const audit = await tenter('audit', id, '--json');
    const notes = worker('notes', `fs.appendFileSync('${home}/seen', (request.prompt ?? fs.readFileSync(request.changes[0].after)) + '\\n')`);
    const { code, err, row } = await bench({ PreApply: on(notes), UserPromptSubmit: on(notes) }, '--session', id, '--calls', '3');
    assert.equal(code, 0, err);
    assert.equal(row('notes', 'before_apply').calls, 3);
    assert.deepEqual(new Set(read('seen').trim().split('\n')), new Set(['stored text', 'My prompt.']));
    assert.deepEqual(readdirSync(`${home}/work`), []);
    assert.deepEqual(await tenter('audit', id, '--json'), audit);
  });

  test('a hook is slower only if a second run agrees, and a new Stop hook counts', async (t) => {
    const { home, bench } = rig(t);
    const compare = ['--calls', '5', '--compare', `${home}/baseline.json`];
    await bench({}, '--calls', '5', '--save', `${home}/baseline.json`);
    const added = await bench({ Stop: on({ command: 'sleep 0.1' }) }, ...compare);
    assert.equal(added.code, 1);
    assert.match(added.err, /regression: the mean of the stop chain went from 0/);

    // Each run starts the worker anew, and only in the first is it slow.
    const once = { Stop: on(worker('once', 'if (slow) sleep(100)', `const slow = !fs.existsSync('${home}/ran'); fs.writeFileSync('${home}/ran', '')`)) };
    const baseline = JSON.parse(readFileSync(`${home}/baseline.json`, 'utf8'));
    const steady = { p50_us: 30_000, p99_us: 30_000, mean_us: 30_000, block_means_us: Array(5).fill(30_000), block_medians_us: Array(5).fill(30_000) };
    baseline.rows.unshift({ kind: 'chain', timing: 'stop', ...steady });
    writeFileSync(`${home}/baseline.json`, JSON.stringify(baseline));
    const fluke = await bench(once, ...compare);
    assert.equal(fluke.code, 0, fluke.err);
    assert.equal(fluke.row('once').chain.baseline.verdict, 'unclear');
  });

  test('a gate does not pass on hooks that did not run', async (t) => {
    const { home, tenter, bench } = rig(t);
    const hooks = { PreToolUse: on({ name: 'lint', command: 'true' }) };
    const compare = ['--calls', '5', '--compare', `${home}/baseline.json`];
    await bench(hooks, '--calls', '5', '--save', `${home}/baseline.json`);
    const forgotten = await bench({}, ...compare, '--html', `${home}/a.html`, '--trace', `${home}/a.json`);
    assert.equal(forgotten.code, 1);
    assert.match(forgotten.err, /lint \(before_tool\) is in the baseline/);
    const denied = await bench({ PreToolUse: [...on({ name: 'wall', command: 'exit 2' }), ...hooks.PreToolUse] }, ...compare);
    assert.equal(denied.code, 1);
    assert.match(denied.err, /wall denied 5 of the 5 calls.*lint \(before_tool\) is in the baseline/s);

    mkdirSync(`${home}/work/.tenter`);
    writeFileSync(`${home}/work/.tenter/settings.json`, JSON.stringify({ hooks: { Stop: on({ command: 'true' }) } }));
    const gate = ['hooks', 'bench', '--calls', '5', '--budget-ms', '60000'];
    const untrusted = await tenter(...gate);
    assert.equal(untrusted.code, 2);
    assert.match(untrusted.err, /not trusted and so is left out; add --trust/);
    assert.equal((await tenter(...gate, '--trust')).code, 0);
  });

  test('made-up events have the fields of real ones', async (t) => {
    const needs = (name, check) => worker(name, `if (!(${check})) process.exit(1)`);
    const { code, err, row } = await rig(t).bench({
      SubagentStart: on(needs('start', 'request.agent_id && request.agent_type === "tester"'), '^tester$'),
      SubagentStop: on(needs('stop', 'request.agent_id && request.agent_type'), 'review.*|tester'),
      Notification: on(needs('asks', 'request.tool_name === "Bash" && request.tool_input.command && request.tool_use_id')),
    }, '--calls', '4');
    assert.equal(code, 0, err);
    for (const name of ['start', 'stop', 'asks']) assert.equal(row(name).calls, 4, name);
  });

  test('no error quotes a secret that was only in a call\'s changes', async (t) => {
    const { home, tenter, bench, read } = rig(t);
    const secret = 'ghp_' + 'a1B2c3D4e5F6'.repeat(3);
    writeFileSync(`${home}/work/a.txt`, `${secret}\nhello\n`);
    const calls = [{ tool: 'patch_file', args: { path: 'a.txt', old_string: 'hello', new_string: 'bye' } }];
    writeFileSync(`${home}/script.json`, JSON.stringify([{ calls: [{ tool: 'read_file', args: { path: 'a.txt' } }] }, { calls }, { text: 'Done.' }]));
    const run = await tenter('run', 'Go.', '--model', `script:${home}/script.json`, '--permission-mode', 'acceptEdits', '--output', 'json');
    const quotes = on({ name: 'quotes', command: `cut -c5-20 ${home}/work/a.txt >&2; exit 1` });
    const { out, err, row } = await bench({ PreApply: quotes, PostToolUse: quotes }, '--session', JSON.parse(run.out).session_id, '--calls', '2',
      '--save', `${home}/a.json`, '--html', `${home}/a.html`);
    for (const timing of ['before_apply', 'after_tool']) assert.match(row('quotes', timing).error, /withheld/);
    assert.doesNotMatch(out + err + read('a.json') + read('a.html'), /a1B2c3/);
  });

  test('a baseline is replaced whole, and never by a page', async (t) => {
    const { home, bench, read } = rig(t);
    writeFileSync(`${home}/old`, 'old');
    linkSync(`${home}/old`, `${home}/baseline.json`);
    for (const flag of ['--save', '--compare']) {
      const { code, err } = await bench({}, flag, `${home}/baseline.json`, '--html', '../baseline.json');
      assert.equal(code, 2);
      assert.match(err, /named twice/);
    }
    assert.equal((await bench({}, '--calls', '1', '--save', '../baseline.json')).code, 0);
    assert.equal(read('old'), 'old');
    assert.match(read('baseline.json'), /tenter_bench/);
  });

  test('Ctrl-C does not wait for an async hook', async (t) => {
    const { home } = rig(t);
    const command = `kill -INT $(cat ${home}/pid); sleep 5; touch ${home}/waited`;
    writeFileSync(`${home}/hooks.json`, JSON.stringify({ hooks: { Stop: on({ command, async: true }) } }));
    const code = await new Promise((resolve) => {
      execFile('sh', ['-c', `echo $$ > ../pid; exec "$0" hooks bench --settings ../hooks.json`, process.env.TENTER_PROGRAM],
        { cwd: `${home}/work`, env: { PATH: process.env.PATH, HOME: home } }, (error) => resolve(error?.code));
    });
    assert.equal(code, 130);
    assert(!readdirSync(home).includes('waited'));
  });
});
