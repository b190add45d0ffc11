// MCP and ACP against programs from npm. Run by ./dev interop, in a network namespace of its own,
// because the conformance suite's servers listen on every interface.
import assert from 'node:assert/strict';
import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { networkInterfaces } from 'node:os';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { validate } from '../support/acp_schema.mjs';
import { folders } from '../support/editor.mjs';

assert.deepEqual(Object.keys(networkInterfaces()), ['lo'], 'run this through ./dev interop');

const root = fileURLToPath(new URL('../..', import.meta.url));
const bin = `${root}build/release/bin`;
const outside = (name) => `${root}build/interop/node_modules/.bin/${name}`;
const step = (tool, args = {}) => ({ calls: [{ tool, args }] });
const jsonLines = (text) => text.trim().split('\n').map((line) => JSON.parse(line));
const run = ({ cwd, env }, program, ...args) => spawnSync(program, args, { cwd, env, encoding: 'utf8', timeout: 120_000 });

/** Gives the audit records of a run of `steps`, each with its whole result. */
function audit(place, settings, steps) {
  const ran = run(place, `${bin}/tenter`, 'run', 'Go.', '--permission-mode', 'bypassPermissions', '--output', 'stream-json',
    '--settings', place.save('settings.json', settings), '--model', `script:${place.save('script.json', [...steps, { text: 'Done.' }])}`);
  assert.equal(ran.status, 0, ran.stderr);
  assert.doesNotMatch(ran.stderr, /warning/);
  const results = jsonLines(ran.stdout).filter(({ type }) => type === 'tool_finished');
  return jsonLines(run(place, `${bin}/tenter`, 'audit', '--json').stdout).map((record, i) => ({ ...record, result: results[i].result }));
}

function checkEverything(place, server) {
  const [sum, invalid, image, structured, links, slow, after] = audit(place, { mcpServers: { all: { ...server, timeout: 2 } } }, [
    step('mcp__all__get-sum', { a: 2, b: 3 }),
    step('mcp__all__get-sum', { a: 'two' }),
    step('mcp__all__get-tiny-image'),
    step('mcp__all__get-structured-content', { location: 'Chicago' }),
    step('mcp__all__get-resource-links', { count: 1 }),
    step('mcp__all__trigger-long-running-operation', { duration: 60, steps: 60 }),
    step('mcp__all__echo', { message: '你好' })]);
  assert.match(sum.result, /is 5/);
  assert.equal(invalid.decided_by, 'validation');
  assert.match(image.result, /Image 1: image\/png, \d+ x \d+ pixels/);
  assert.equal(image.images.length, 1);
  assert('temperature' in JSON.parse(structured.result));
  assert.match(links.result, /A link to .*demo:/);
  assert.match(slow.result, /did not answer in 2 s/);
  assert.equal(after.result, 'Echo: 你好');
}

test('server-everything on stdio', (t) => checkEverything(folders(t), { command: outside('mcp-server-everything') }));

test('server-everything on HTTP', async (t) => {
  const server = spawn(outside('mcp-server-everything'), ['streamableHttp'], { env: { ...process.env, PORT: 3001 }, stdio: ['ignore', 'ignore', 'pipe'] });
  t.after(() => server.kill());
  for (let said = ''; !said.includes('listening');) said += await once(server.stderr, 'data');
  checkEverything(folders(t), { url: 'http://127.0.0.1:3001/mcp' });
});

test('server-filesystem, behind an external hook', (t) => {
  const place = folders(t);
  const hooks = { PreToolUse: [{ matcher: 'mcp__files__move_file', hooks: [{ type: 'command', name: 'no_moves', command: 'echo Leave it. >&2; exit 2' }] }] };
  const [, read, moved, outsider] = audit(place, { hooks, mcpServers: { files: { command: outside('mcp-server-filesystem'), args: ['.'] } } }, [
    step('mcp__files__write_file', { path: 'a.txt', content: 'Hello.' }),
    step('mcp__files__read_text_file', { path: 'a.txt' }),
    step('mcp__files__move_file', { source: 'a.txt', destination: 'b.txt' }),
    step('mcp__files__read_text_file', { path: `${place.home}/settings.json` })]);
  assert.equal(read.result, 'Hello.');
  assert.deepEqual([moved.tool, moved.outcome, moved.decided_by], ['mcp__files__move_file', 'skipped', 'no_moves']);
  assert(existsSync(`${place.cwd}/a.txt`));
  assert.equal(outsider.outcome, 'error');
});

test('a stateless server of the official SDK on stdio, whose tools change', (t) => {
  const place = folders(t);
  writeFileSync(`${place.home}/server.cjs`, `
    const load = require('node:module').createRequire(${JSON.stringify(`${root}build/interop/`)});
    const says = (text) => ({ content: [{ type: 'text', text }] });
    load('@modelcontextprotocol/server/stdio').serveStdio(() => {
      const server = new (load('@modelcontextprotocol/server').McpServer)({ name: 's', version: '1' });
      server.registerTool('unlock', {}, async () => {
        server.registerTool('more', {}, () => says('More.'));
        await new Promise((resolve) => setTimeout(resolve, 100));
        return says('Unlocked.');
      });
      return server;
    });`);
  const settings = { mcpServers: { s: { command: process.execPath, args: [`${place.home}/server.cjs`] } } };
  assert.equal(audit(place, settings, [step('mcp__s__unlock'), step('mcp__s__more')])[1].result, 'More.');
  assert.match(run(place, `${bin}/tenter`, 'mcp', 'list', '--settings', `${place.home}/settings.json`).stdout, /MCP 2026-07-28/);
});

const SCENARIOS = {
  '2025-11-25': ['initialize', 'tools_call', 'sse-retry', 'json-schema-2020-12-preservation'],
  '2026-07-28': ['tools_call', 'request-metadata', 'sep-2322-client-request-state', 'http-standard-headers', 'http-custom-headers',
    'http-invalid-tool-headers', 'json-schema-ref-no-deref', 'json-schema-2020-12-preservation'],
};

for (const [version, scenarios] of Object.entries(SCENARIOS)) {
  for (const scenario of scenarios) {
    test(`conformance of ${version}: ${scenario}`, (t) => {
      const { status, stdout, stderr } = run(folders(t), outside('conformance'), 'client',
        '--command', `${bin}/tenter-mcp-conformance`, '--scenario', scenario, '--spec-version', version);
      assert.equal(status, 0, stdout + stderr);
      assert.match(stdout + stderr, /Passed: ([1-9]\d*)\/\1, 0 failed, 0 warnings/);
      assert.doesNotMatch(stdout + stderr, /was kept/);
    });
  }
}

for (const [flag, status] of [['--approve-all', 0], ['--deny-all', 5]]) {
  test(`acpx ${flag}`, (t) => {
    const place = folders(t);
    const script = place.save('script.json', [{ text: 'Writing.', ...step('write_file', { path: 'a.txt', content: 'Hello.' }) }, { text: 'Done.' }]);
    writeFileSync(`${place.home}/agent`, `#!/bin/sh\ntee ~/client | '${bin}/tenter' acp --model script:${script} | tee ~/agent.out\n`, { mode: 0o755 });
    const ran = run(place, outside('acpx'), '--agent', `${place.home}/agent`, flag, 'exec', 'Go.');
    assert.equal(ran.status, status, ran.stdout + ran.stderr);
    assert.match(ran.stdout, /Done\./);
    assert.equal(existsSync(`${place.cwd}/a.txt`), status === 0);

    const sent = (from, file) => jsonLines(readFileSync(`${place.home}/${file}`, 'utf8')).map((message) => ({ from, message }));
    const traffic = [...sent('client', 'client'), ...sent('agent', 'agent.out')];
    assert(traffic.some(({ message }) => message.method === 'session/request_permission'));
    validate([...traffic.filter(({ message }) => message.method), ...traffic.filter(({ message }) => !message.method)]);
  });
}

test('the validation of ACP traffic refuses a malformed update', () => {
  const params = { sessionId: 'a', update: { sessionUpdate: 'tool_call', title: 'No id' } };
  assert.throws(() => validate([{ from: 'agent', message: { jsonrpc: '2.0', method: 'session/update', params } }]), /toolCallId/);
});
