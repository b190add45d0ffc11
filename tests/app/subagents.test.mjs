// Subagents and questions, through the built tenter serve.
import assert from 'node:assert/strict';
import { chmodSync, existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { describe, test } from 'node:test';
import { contentOf, ofType, prompt, until } from '../fleet/fleet.mjs';
import { lookup, outcomeOf, serve } from './hosted.mjs';

const spawn = (tag, plan, agent) => ['spawn_agent', { prompt: prompt(tag, plan), agent }];
const write = (path) => ['write_file', { path, content: `${path}\n` }];
const toolsOf = (body) => body.tools.map((tool) => tool.function.name);
const pending = (node, count) => until(async () => {
  const { data } = await node.call('GET /v1/approvals');
  return data.length === count && data;
});
const answer = (node, { id }, body = { decision: 'allow' }) => node.call(`POST /v1/approvals/${id}`, body);
const auditOf = async (node, { id }) => (await node.call(`GET /v1/sessions/${id}/audit`)).data;

describe('subagents', { concurrency: 3 }, () => {
  test('the events, the audit, the usage, the diff and an undo cover the tree', async (t) => {
    const { node, model, run } = await serve(t);
    const { session, events, calls, result } = await run({ client_tools: [lookup] }, 'root', { steps: [
      write('own'),
      [write('first'), spawn('a', { steps: [write('a'), spawn('b', { steps: [write('b')] })], answer: ['from a'] }), spawn('c', { steps: [write('c')] })],
    ] });
    assert.deepEqual([result.status, result.steps, result.usage.input_tokens], ['completed', 3, 90 * 10]);
    assert.deepEqual(calls.filter(({ agent }) => !agent).map((call) => call.result).filter((text) => text.startsWith('from')), ['from a']);
    assert(events.every(({ session_id: id }) => id === session.id));
    assert.equal(new Set(calls.map(({ step, call_id: id }) => `${step} ${id}`)).size, 8);
    assert.deepEqual([ofType(events, 'message').length, ofType(events, 'subagent_message').length], [3, 7]);

    assert.equal(model.bodiesOf('a')[0].messages.length, 2);
    const offered = (tag) => ['spawn_agent', 'ask_user', 'lookup'].filter((name) => toolsOf(model.bodiesOf(tag)[0]).includes(name));
    assert.deepEqual(['root', 'a', 'b'].map(offered), [['spawn_agent', 'ask_user', 'lookup'], ['spawn_agent'], []]);

    const audit = await auditOf(node, session);
    assert.deepEqual(audit.map(({ session_id: id, args, root_step: step }) => [id.slice(session.id.length), args.path, step]), [
      ['', 'own', undefined], ['', 'first', undefined], ['', undefined, undefined], ['-1', 'a', 2], ['-1', undefined, 2], ['-3', 'b', 2],
      ['', undefined, undefined], ['-2', 'c', 2]]);
    assert.deepEqual([audit[5].parent_session_id, audit[5].parent_call_id], [audit[4].session_id, audit[4].call_id]);
    assert.match((await node.call(`GET /v1/sessions/${session.id}/diff?step=2`)).patch, /\+a\n[^]*\+b\n[^]*\+c\n/);
    await node.awaitStatus(session, 'idle');
    assert.deepEqual((await node.call(`POST /v1/sessions/${session.id}/undo`, { to_step: 2 })).removed, ['a', 'b', 'c', 'first']);
  });

  test('the approvals of two children, and their held changes, last through a restart', async (t) => {
    const { node, create } = await serve(t, { permissions: { defaultMode: 'bypassPermissions' } });
    const session = await create();
    for (const name of ['a', 'b']) {
      writeFileSync(`${session.workspace}/${name}.sh`, `echo x >> ${name}.ran; echo 'use ${name}' > ${name}/.envrc`);
      mkdirSync(`${session.workspace}/${name}`);
    }
    await node.send(session, prompt('root', { steps: [['a', 'b'].map((name) => spawn(name, { steps: [`sh ${name}.sh`] }))] }));
    const asked = await pending(node, 2);
    assert.deepEqual(asked.map(({ session_id: id, agent, diff }) => [id, agent, diff.includes('.envrc')]), Array(2).fill([session.id, 'general-purpose', true]));
    await node.stop('SIGTERM');
    await node.start();
    for (const approval of asked) await answer(node, approval, { decision: approval.args.command === 'sh a.sh' ? 'allow' : 'deny' });
    assert.equal((await node.finish(session)).at(-1).status, 'completed');
    assert.deepEqual(['a/.envrc', 'a.ran', 'b/.envrc'].map((name) => contentOf(`${session.workspace}/${name}`)), ['use a\n', 'x\n', '']);
  });

  test('a child gets its answer while a sibling works, and a cancellation ends both', async (t) => {
    const { node, begin } = await serve(t);
    const session = await begin({}, 'root', { steps: [[spawn('slow', { pause: 600_000 }), spawn('asks', { steps: ['touch a', 'touch b'] })]] });
    await answer(node, (await pending(node, 1))[0]);
    await until(async () => (await node.call('GET /v1/approvals')).data[0]?.args.command === 'touch b');
    await node.call(`POST /v1/sessions/${session.id}/cancel`, {});
    assert.equal((await node.finish(session)).at(-1).status, 'cancelled');
    assert.deepEqual((await auditOf(node, session)).map(({ outcome }) => outcome), ['cancelled', 'cancelled', 'ok', 'cancelled']);
    assert.deepEqual([existsSync(`${session.workspace}/b`), (await node.call('GET /v1/approvals')).data], [false, []]);
  });

  test('after a crash a child goes on, and its command is not repeated', async (t) => {
    const { node, begin } = await serve(t, { permissions: { defaultMode: 'bypassPermissions' } });
    const session = await begin({}, 'root', { steps: [spawn('a', { steps: ['echo x >> ran; sleep 600', write('after')] })] });
    await until(() => contentOf(`${session.workspace}/ran`));
    await node.stop('SIGKILL');
    await node.start();
    assert.equal((await node.finish(session)).at(-1).status, 'completed');
    assert.deepEqual((await auditOf(node, session)).map(({ outcome }) => outcome), ['ok', 'unknown', 'ok']);
    assert.equal(contentOf(`${session.workspace}/ran`), 'x\n');
  });

  test("Claude Code's definitions and hooks work unchanged", async (t) => {
    const { fleet, node, model, configure, create } = await serve(t);
    const script = `${fleet.folder}/hook.sh`;
    writeFileSync(script, `#!/bin/sh
      event=$(cat); printf '%s\\n' "$event" >> ${fleet.folder}/events
      case $event in
        *'"SubagentStart"'*) echo '{"hookSpecificOutput": {"hookEventName": "SubagentStart", "additionalContext": "Be kind."}}' ;;
        *'"stop_hook_active":false'*) echo 'Look again.' >&2; exit 2 ;;
      esac`);
    chmodSync(script, 0o755);
    const hook = (matcher) => [{ matcher, hooks: [{ type: 'command', command: script }] }];
    configure({ hooks: { PreToolUse: hook('Task|Write'), SubagentStart: hook('Reviewer'), SubagentStop: hook('Reviewer') } });
    await node.stop('SIGTERM');
    await node.start();
    const session = await create();
    mkdirSync(`${session.workspace}/.claude/agents/team`, { recursive: true });
    writeFileSync(`${session.workspace}/.claude/agents/team/r.md`,
      '\uFEFF---\r\nname: Reviewer\r\ndescription: Use when: code changed\r\ntools: Read, Grep, Bash(git log, git diff)\r\nmodel: opus\r\n---\r\nYou review.\r\n');
    await node.send(session, prompt('root', { steps: [spawn('a', { steps: [write('a')] }, 'reviewer'), spawn('b', {}, 'nobody')] }));
    const calls = ofType(await node.finish(session), 'tool_finished');
    assert.deepEqual(calls.map(({ outcome }) => outcome), ['denied', 'ok', 'error']);
    assert.match(calls[2].result, /Reviewer, general-purpose, explore/);
    const [first, , last] = model.bodiesOf('a');
    assert.deepEqual(toolsOf(first), ['read_file', 'search', 'run_command']);
    assert.match(JSON.stringify(first.messages), /You review\..*Be kind\./);
    assert.match(last.messages.at(-1).content, /Look again/);

    const events = readFileSync(`${fleet.folder}/events`, 'utf8').trim().split('\n').map((line) => JSON.parse(line));
    assert.deepEqual(events.map((event) => [event.hook_event_name, event.agent_type ?? event.tool_input.subagent_type]), [
      ['PreToolUse', 'reviewer'], ['SubagentStart', 'Reviewer'], ['PreToolUse', 'Reviewer'], ['SubagentStop', 'Reviewer'], ['SubagentStop', 'Reviewer'], ['PreToolUse', 'nobody']]);
    assert.deepEqual([events[3].session_id, events[3].agent_id], [session.id, `${session.id}-1`]);
    assert.match(contentOf(events[3].agent_transcript_path), /Be kind/);
    await node.awaitStatus(session, 'idle');
    await node.call(`DELETE /v1/sessions/${session.id}`);
    assert(!existsSync(events[3].agent_transcript_path));
  });

  test('a question waits as an approval does', async (t) => {
    const { node, model, begin, run } = await serve(t);
    const question = ['ask_user', { question: 'Which?', options: ['red', 'blue'] }];
    const session = await begin({}, 'root', { steps: [question, 'touch a', question] });
    const [asked] = await pending(node, 1);
    assert.deepEqual([asked.tool, asked.reason, asked.args.options], ['ask_user', 'Which?', ['red', 'blue']]);
    await node.stop('SIGTERM');
    await node.start();
    await answer(node, asked, { answer: 'green' });
    const [approval] = await pending(node, 1);
    assert.match(outcomeOf(await node.ask(`POST /v1/approvals/${approval.id}`, { answer: 'no' })), /^400/);
    await answer(node, approval);
    await answer(node, (await pending(node, 1))[0], { decision: 'deny' });
    const calls = ofType(await node.finish(session), 'tool_finished');
    assert.deepEqual(calls.map(({ outcome }) => outcome), ['ok', 'ok', 'denied']);
    assert.equal(calls[0].result, 'The user answered: green');

    await run({ permission_mode: 'dontAsk' }, 'unattended');
    assert(!toolsOf(model.bodiesOf('unattended')[0]).includes('ask_user'));
  });
});
