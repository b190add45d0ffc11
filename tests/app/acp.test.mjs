// Drives the built `tenter acp`. With ACP_SCHEMA set, all that it sends is validated too.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { test } from 'node:test';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { Editor, folders } from '../support/editor.mjs';

const schema = process.env.ACP_SCHEMA && await import('../support/acp_schema.mjs');
const SERVER = fileURLToPath(new URL('../support/mcp_server.py', import.meta.url));
const BYPASS = ['--permission-mode', 'bypassPermissions'];

const step = (tool, args) => ({ calls: [{ tool, args }] });
const choose = (kind) => ({ options }) => ({ outcome: { outcome: 'selected', optionId: options.find((one) => one.kind === kind).optionId } });
const endings = (editor) => editor.updates('tool_call_update').filter(({ content }) => content);
const isUpdate = (kind) => ({ params }) => params?.update?.sessionUpdate === kind;

function start(t, place, script, ...flags) {
  const editor = new Editor(place.env, script ? ['--model', `script:${place.save('script.json', script)}`, ...flags] : flags);
  t.after(async () => {
    await editor.leave();
    schema?.validate(editor.traffic, ['agent']);
  });
  return editor;
}

/** A Chat Completions server. Gives the flags that reach it. */
async function model(t, answer) {
  const server = createServer((request, response) => request.resume().on('end', () => answer(response))).listen(0, '127.0.0.1');
  await once(server, 'listening');
  t.after(() => {
    server.close();
    server.closeAllConnections();
  });
  return ['--model', 'openai:m', '--base-url', `http://127.0.0.1:${server.address().port}`, '--max-retries', '0'];
}

const delta = (fields, finish) => `data: ${JSON.stringify({ choices: [{ delta: fields, finish_reason: finish }] })}\n\n`;

test('text and reasoning stream before the reply ends', async (t) => {
  const place = folders(t);
  let reply;
  const editor = start(t, place, null, ...await model(t, (response) => {
    reply = response;
    response.write(delta({ reasoning: 'Hm.' }) + delta({ content: '你' }));
  }));
  const turn = editor.prompt(await editor.open(place.cwd));
  await editor.next(isUpdate('agent_message_chunk'));
  reply.end(delta({ content: '好' }, 'stop'));
  assert.deepEqual(await turn, { stopReason: 'end_turn' });
  assert.deepEqual([editor.text('agent_thought_chunk'), editor.text()], ['Hm.', '你好']);
  assert.equal(await editor.leave(), 0);
});

test('edits come with diffs, and run only if the editor allows them', async (t) => {
  const place = folders(t);
  const path = `${place.cwd}/a.txt`;
  const editor = start(t, place, [
    step('write_file', { path: 'a.txt', content: 'one\ntwo\n' }),
    step('patch_file', { path: 'a.txt', old_string: 'one', new_string: 'no' }),
    step('patch_file', { path: 'a.txt', old_string: 'one', new_string: 'never' }),
    step('patch_file', { path: 'a.txt', old_string: 'two', new_string: '2' }),
    step('patch_file', { path: 'a.txt', old_string: 'one', new_string: '1' }),
    { text: 'Done.' }]);
  const answers = [choose('allow_once'), choose('reject_once'), () => ({ outcome: { outcome: 'selected', optionId: 'made-up' } }), choose('allow_always')];
  const shown = [];
  editor.onQuestion = (question) => (shown.push(question.toolCall.content.at(-1)), answers.shift()(question));
  await editor.prompt(await editor.open(place.cwd));

  assert.equal(readFileSync(path, 'utf8'), '1\n2\n');
  assert.deepEqual(shown[0], { type: 'diff', path, oldText: null, newText: 'one\ntwo\n' });
  assert.deepEqual(endings(editor).map(({ status }) => status), ['completed', 'failed', 'failed', 'completed', 'completed']);
  assert.deepEqual(endings(editor)[4].content[0], { type: 'diff', path, oldText: 'one\n2\n', newText: '1\n2\n' });
  assert.equal(new Set(editor.updates('tool_call').map(({ toolCallId }) => toolCallId)).size, 5);
});

test('check knows that a call which the editor allowed was a question', async (t) => {
  const place = folders(t);
  const editor = start(t, place, [step('write_file', { path: 'a.txt', content: '' }), { text: 'Done.' }]);
  editor.onQuestion = choose('allow_once');
  const sessionId = await editor.open(place.cwd);
  await editor.prompt(sessionId);
  await editor.leave();
  const line = execFileSync(process.env.TENTER_PROGRAM, ['check', '--session', sessionId], { env: place.env, encoding: 'utf8' });
  const { was, changed } = JSON.parse(line);
  assert.deepEqual([was, changed], ['ask', false]);
});

test('a cancellation ends a command or a question, and the session goes on', async (t) => {
  for (const flags of [BYPASS, []]) {
    const place = folders(t);
    const editor = start(t, place, [step('run_command', { command: 'sleep 600; touch late' }), { text: 'Next.' }], ...flags);
    editor.onQuestion = () => undefined;
    const sessionId = await editor.open(place.cwd);
    const turn = editor.prompt(sessionId);
    await editor.next(flags.length ? isUpdate('tool_call') : ({ method }) => method === 'session/request_permission');
    assert.match((await editor.prompt(sessionId)).message, /under way/);
    editor.send({ method: 'session/cancel', params: { sessionId } });
    const next = editor.prompt(sessionId);

    assert.deepEqual(await turn, { stopReason: 'cancelled' });
    assert.equal(endings(editor)[0].status, 'failed');
    assert.deepEqual([await next, editor.text()], [{ stopReason: 'end_turn' }, 'Next.']);
  }
});

test('a prompt that follows a cancellation at once can be cancelled or closed too', async (t) => {
  const place = folders(t);
  const editor = start(t, place, Array(3).fill(step('run_command', { command: 'sleep 600' })), ...BYPASS);
  const sessionId = await editor.open(place.cwd);
  const cancel = () => editor.send({ method: 'session/cancel', params: { sessionId } });
  for (const stop of [cancel, () => editor.ask('session/close', { sessionId })]) {
    const turns = [editor.prompt(sessionId)];
    await editor.next(isUpdate('tool_call'));
    cancel();
    turns.push(editor.prompt(sessionId));
    assert.deepEqual(await stop() ?? {}, {});
    assert.deepEqual((await Promise.all(turns)).map(({ stopReason }) => stopReason), ['cancelled', 'cancelled']);
  }
});

test('an editor\'s MCP server has its keys redacted, and ends with its last session', async (t) => {
  const place = folders(t);
  const editor = start(t, place, [step('mcp__s__python', { code: 'os.getpid(), os.environ["API_KEY"]' }), { text: 'Done.' }], ...BYPASS);
  await editor.open(place.cwd);
  const sessionId = await editor.open(place.cwd, [
    { name: 's', command: '/usr/bin/python3', args: [SERVER], env: [{ name: 'API_KEY', value: 'correct-horse' }] },
    { name: 'old', type: 'sse', url: 'http://127.0.0.1:1', headers: [] }]);
  await editor.prompt(sessionId);
  await editor.ask('session/close', { sessionId });

  const [, pid] = endings(editor)[0].content[0].content.text.match(/\((\d+), '\[REDACTED/);
  assert(!existsSync(`/proc/${pid}`));
  assert.match(editor.text(), /old is left out/);
});

test('a session that is loaded by another process is replayed first', async (t) => {
  const place = folders(t);
  const script = [{ text: 'Writing.', ...step('write_file', { path: 'a.txt', content: 'x' }) }, { text: 'Done.' }, { text: 'Again.' }];
  const context = place.save('hooks.json', { hooks: { UserPromptSubmit: [{ hooks: [{ type: 'command', command: 'echo From a hook.' }] }] } });
  const first = start(t, place, script, ...BYPASS, '--settings', context);
  const sessionId = await first.open(place.cwd);
  await first.prompt(sessionId, { type: 'text', text: 'See ' }, { type: 'resource_link', name: 'b', uri: `${pathToFileURL(`${place.cwd}/b c.txt`)}#L1:2` },
    { type: 'resource', resource: { uri: 'zed:note', text: 'A note.' } });
  const second = start(t, place, script);
  const params = { sessionId, cwd: place.cwd, mcpServers: [] };
  assert.equal((await second.ask('session/load', params)).code, -32603);
  assert.deepEqual(await first.ask('session/close', { sessionId }), {});

  assert.deepEqual((await second.ask('session/list', { cwd: place.cwd })).sessions.map((one) => one.sessionId), [sessionId]);
  assert.match((await second.ask('session/load', { ...params, cwd: place.home })).message, /belongs to/);
  assert.deepEqual(await second.ask('session/load', params), {});
  assert.deepEqual(second.updates().map(({ sessionUpdate }) => sessionUpdate), ['user_message_chunk', 'agent_message_chunk', 'tool_call', 'agent_message_chunk']);
  assert.match(second.text('user_message_chunk'), /^See \[b c.txt#L1:2\]\n.*zed:note.*\nA note.\n/);
  assert.doesNotMatch(second.text('user_message_chunk'), /From a hook/);
  assert.equal(second.updates('tool_call')[0].toolCallId, first.updates('tool_call')[0].toolCallId);
  assert.deepEqual(await second.ask('session/resume', params), {});
  await second.prompt(sessionId);
  assert.equal(second.text(), 'Writing.Done.Again.');
});

test('the editor\'s MCP servers meet the policy, are shared, and end with Tenter', async (t) => {
  const place = folders(t);
  const settings = place.save('settings.json', { permissions: { allow: ['mcp__s'], deny: ['Bash(touch *)'], ask: ['Bash(mkdir *)'] } });
  const editor = start(t, place, [step('mcp__s__python', { code: 'os.environ["WHO"], os.getpid()' }), { text: 'Done.' }], '--settings', settings);
  editor.onQuestion = choose('reject_once');
  const own = { name: 's', command: '/usr/bin/python3', args: [SERVER], env: [{ name: 'WHO', value: 'editor' }] };
  const refused = ['touch', 'mkdir', 'no-such-program'].map((command) => ({ name: command, command, args: ['ran'], env: [] }));
  await editor.prompt(await editor.open(place.cwd, [own, ...refused]));
  await editor.prompt(await editor.open(place.cwd, [own]));

  const [, one, two] = endings(editor).map(({ content }) => content[0].content.text);
  assert.equal(one, two);
  assert.match(editor.text(), /touch is left out: The rule[^]*mkdir is left out: the user declined[^]*no-such-program failed/);
  assert(!existsSync(`${place.cwd}/ran`));
  await editor.leave();
  assert(!existsSync(`/proc/${one.match(/'editor', (\d+)/)[1]}`));
});

test('limits and failures have their stop reasons', async (t) => {
  const place = folders(t);
  const outcome = async (script, ...flags) => {
    const editor = start(t, place, script, ...flags);
    const result = await editor.prompt(await editor.open(place.cwd));
    return result.stopReason ?? result.message;
  };
  const hooked = (event, command) => ['--settings', place.save('hooks.json', { hooks: { [event]: [{ hooks: [{ type: 'command', command }] }] } })];
  const busy = [step('list_files', {}), step('list_files', {})];
  assert.equal(await outcome(busy, '--max-steps', '1'), 'max_turn_requests');
  assert.equal(await outcome(busy, '--token-budget', '1'), 'max_tokens');
  assert.equal(await outcome(Array(6).fill(step('count_tokens', {}))), 'max_turn_requests');
  assert.equal(await outcome(null, ...await model(t, (response) => response.end(delta({ content: 'a' }, 'length')))), 'max_tokens');
  assert.equal(await outcome(busy, ...hooked('UserPromptSubmit', 'exit 2')), 'refusal');
  assert.equal(await outcome(busy, ...hooked('PreToolUse', 'echo \'{"continue": false}\'')), 'end_turn');
  assert.match(await outcome(null, ...await model(t, (response) => response.writeHead(401).end())), /401/);
});

test('bad requests get errors, and the conversation goes on', async (t) => {
  const place = folders(t);
  const editor = start(t, place, [{ text: 'Fine.' }]);
  const complaint = (line) => (editor.child.stdin.write(line), editor.next(({ id }) => id === null).then(({ error }) => error.code));
  assert.equal(await complaint('\r\n{oops\n'), -32700);
  assert.equal(await complaint('[]\n'), -32600);
  assert.equal((await editor.ask('initialize', { protocolVersion: 9 })).protocolVersion, 1);
  assert.equal((await editor.ask('session/dance', {})).code, -32601);
  assert.match((await editor.ask('session/new', { cwd: 'here', mcpServers: [] })).message, /absolute/);
  assert.equal((await editor.ask('session/new', { cwd: `${place.cwd}/none`, mcpServers: [] })).code, -32602);
  assert.equal((await editor.ask('session/load', { sessionId: 'none', cwd: place.cwd, mcpServers: [] })).code, -32002);
  assert.equal((await editor.prompt('none')).code, -32002);
  const sessionId = await editor.open(place.cwd);
  assert.equal((await editor.prompt(sessionId, { type: 'text', text: ' ' })).code, -32602);
  assert.deepEqual(await editor.prompt(sessionId), { stopReason: 'end_turn' });
});

test('when the editor goes or a signal comes, the turn is cancelled and the session ends', async (t) => {
  for (const leave of [({ child }) => child.stdin.end(), ({ child }) => child.kill()]) {
    const place = folders(t);
    const hooks = { SessionEnd: [{ hooks: [{ type: 'command', command: 'touch ended' }] }] };
    const editor = start(t, place, [step('run_command', { command: 'sleep 600' })], ...BYPASS, '--settings', place.save('settings.json', { hooks }));
    const turn = editor.prompt(await editor.open(place.cwd));
    await editor.next(isUpdate('tool_call'));
    leave(editor);
    assert.deepEqual(await turn, { stopReason: 'cancelled' });
    assert.equal((await editor.ended)[0], 0);
    assert(existsSync(`${place.cwd}/ended`));
  }
});

test('a question is a form, or else a choice of buttons', async (t) => {
  const place = folders(t);
  const script = [step('ask_user', { question: 'Which?', options: ['red', 'blue'] }), { text: 'Done.' }];
  const plain = start(t, place, script);
  plain.onQuestion = ({ options }) => ({ outcome: { outcome: 'selected', optionId: options.find(({ name }) => name === 'blue').optionId } });
  await plain.prompt(await plain.open(place.cwd));
  assert.match(JSON.stringify(endings(plain)), /answered: blue/);

  const editor = start(t, place, script);
  await editor.ask('initialize', { protocolVersion: 1, clientCapabilities: { elicitation: { form: {} } } });
  const turn = editor.prompt((await editor.ask('session/new', { cwd: place.cwd, mcpServers: [] })).sessionId);
  const { id, params } = await editor.next(({ method }) => method === 'elicitation/create');
  assert.deepEqual([params.message, params.requestedSchema.properties.choice.enum], ['Which?', ['red', 'blue']]);
  editor.send({ id, result: { action: 'accept', content: { answer: 'green' } } });
  await turn;
  assert.match(JSON.stringify(endings(editor)), /answered: green/);
});

test("a child's approval reaches the editor", async (t) => {
  const place = folders(t);
  // A child follows the same script as its parent.
  const editor = start(t, place, [step('spawn_agent', { prompt: 'Work.' }), step('write_file', { path: 'a', content: 'x' }), { text: 'Done.' }]);
  const titles = [];
  editor.onQuestion = (question) => (titles.push(question.toolCall.title), choose('reject_once')(question));
  await editor.prompt(await editor.open(place.cwd));
  assert.deepEqual(titles.map((title) => title.startsWith('general-purpose: write_file')), [true, true, false]);
  assert.equal(editor.text(), 'Done.');
});
