// Client tools and webhooks of the built tenter serve.
import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { describe, test } from 'node:test';
import { ofType, prompt, until } from '../fleet/fleet.mjs';
import { Receiver } from '../fleet/receiver.mjs';
import { lookup, outcomeOf, serve } from './hosted.mjs';

const agent = { client_tools: [lookup] };
const look = (order) => ['lookup', { order }];
const results = ({ id }) => `POST /v1/sessions/${id}/tool_results`;
const pendingCalls = (node, { id }, count) => until(async () => {
  const session = await node.call(`GET /v1/sessions/${id}`);
  return session.status === 'waiting' && session.pending_calls?.length === count && session.pending_calls;
});

async function receiverFor(t) {
  const receiver = await Receiver.start();
  t.after(() => receiver.close());
  return receiver;
}

describe('client tools', { concurrency: 3 }, () => {
  test('the calls of a reply wait together, through a crash, and are answered once in any order', async (t) => {
    const { node, model, begin, asOther } = await serve(t);
    const orders = Array.from({ length: 18 }, (_, i) => `o${i}`);
    const session = await begin(agent, 'a', { steps: [[...orders.map(look), ['write_file', { path: 'after', content: 'x' }]]] });
    const calls = await pendingCalls(node, session, orders.length);
    assert.deepEqual(calls.map(({ tool, args }) => [tool, args]), orders.map(look));
    assert.deepEqual(model.bodiesOf('a')[0].tools.at(-1).function, { name: 'lookup', description: lookup.description, parameters: lookup.input_schema });
    assert.deepEqual((await node.call('GET /v1/approvals')).data, []);
    await node.stop('SIGKILL');
    await node.start();

    const [first, ...rest] = calls;
    assert.equal(outcomeOf(await asOther(results(session), { call_id: first.call_id, text: 'x' })), '404 not_found');
    assert.equal(outcomeOf(await node.ask(results(session), { call_id: 'none', text: 'x' })), '404 not_found');
    for (const { call_id, args } of rest.reverse()) await node.call(results(session), { call_id, text: `${args.order}\0é` });
    assert.deepEqual(await pendingCalls(node, session, 1), [first]);
    assert(!existsSync(`${session.workspace}/after`));
    const rivals = await Promise.all([1, 2].map(() => node.ask(results(session), { call_id: first.call_id, text: 'down', is_error: true })));
    assert.deepEqual(rivals.map(outcomeOf).sort(), ['200', '409 already_settled']);

    const events = await node.finish(session);
    assert.deepEqual(['run_started', 'tool_result_requested', 'tool_finished'].map((type) => ofType(events, type).length), [1, 18, 19]);
    assert.deepEqual(ofType(events, 'tool_result_requested').map(({ args }) => args.order), orders);
    const told = model.bodiesOf('a')[1].messages.filter(({ role }) => role === 'tool').map(({ content }) => content);
    assert.match(told[0], /down/);
    assert.deepEqual(told.slice(1, -1), orders.slice(1).map((order) => `${order}\0é`));
    assert.deepEqual((await node.call(`GET /v1/sessions/${session.id}/audit?limit=2`)).data.map(({ outcome }) => outcome), ['error', 'ok']);
    assert.equal(outcomeOf(await node.ask(results(session), { call_id: first.call_id, text: 'x' })), '409 already_settled');
  });

  test('a call crosses validation, the hooks and the guard, once', async (t) => {
    const output = (fields) => `echo '${JSON.stringify({ hookSpecificOutput: { hookEventName: 'PreToolUse', ...fields } })}'`;
    const hooked = (command) => [{ matcher: 'lookup', hooks: [{ type: 'command', name: 'ours', command }] }];
    const { node, begin } = await serve(t, { hooks: {
      PreToolUse: hooked(`grep -q forbidden && exit 2; ${output({ updatedInput: { order: 'amended' }, additionalContext: 'Mind the tax.' })}`),
      PostToolUse: hooked('true'),
    } });
    const session = await begin({ ...agent, tools: [], permissions: { ask: ['lookup'] } }, 'a', { steps: [['lookup', {}], look('forbidden'), look('fine')] });
    const approval = await until(async () => (await node.call('GET /v1/approvals')).data[0]);
    assert.equal(outcomeOf(await node.ask(results(session), { call_id: approval.call_id, text: 'early' })), '404 not_found');
    await node.call(`POST /v1/approvals/${approval.id}`, { decision: 'allow' });
    const [{ call_id, args }] = await pendingCalls(node, session, 1);
    assert.deepEqual(args, { order: 'amended' });
    const secret = `ghp_${'a1B2'.repeat(9)}`;
    await node.call(results(session), { call_id, text: `shipped ${secret}` });

    const calls = ofType(await node.finish(session), 'tool_finished');
    assert.deepEqual(calls.map(({ outcome, decider }) => `${outcome} ${decider}`), ['error validation', 'skipped hook', 'ok approver']);
    assert.match(calls[2].result, /^shipped [^]*Mind the tax/);
    assert(!calls[2].result.includes(secret));
    assert.deepEqual(calls[2].hooks.filter(({ name }) => name === 'ours').map(({ timing }) => timing), ['before_tool', 'after_tool']);
  });

  test('a result that is sent twice answers no later call, even if the model repeats an id', async (t) => {
    const { node, begin } = await serve(t);
    const session = await begin(agent, 'a', { steps: [look('a'), look('b')], callId: 'same' });
    await pendingCalls(node, session, 1);
    await node.call(results(session), { call_id: 'same', text: 'for a' });
    const [second] = await pendingCalls(node, session, 1);
    assert.equal(outcomeOf(await node.ask(results(session), { call_id: 'same', text: 'for a' })), '409 already_settled');
    await node.call(results(session), { call_id: second.call_id, text: 'for b' });
    assert.deepEqual(ofType(await node.finish(session), 'tool_finished').map(({ result }) => result), ['for a', 'for b']);
  });

  test('one that has the name of a standard tool takes its place, and does not turn it on', async (t) => {
    const { node, model, begin } = await serve(t);
    const client_tools = ['bash', 'write', 'search'].map((name) => ({ ...lookup, name }));
    const session = await begin({ client_tools, tools: ['read_file', 'bash'], permissions: { ask: ['bash'] } }, 'a',
      { steps: ['touch a', ['search', { order: 'a' }], ['bash', { order: 'b' }]] });
    const [{ call_id, tool, args }] = await pendingCalls(node, session, 1);
    assert.deepEqual([tool, args], ['search', { order: 'a' }]);
    assert.deepEqual(model.bodiesOf('a')[0].tools.map((one) => one.function.name).sort(), ['bash', 'read_file', 'search', 'write']);
    assert(!existsSync(`${session.workspace}/a`));
    await node.call(results(session), { call_id, text: 'found' });
    assert.equal((await until(async () => (await node.call('GET /v1/approvals')).data[0])).tool, 'bash');
  });

  test('a result that no hook can check is dropped', async (t) => {
    const { node, begin } = await serve(t);
    const session = await begin(agent, 'a', { steps: [look('a')] });
    const [{ call_id }] = await pendingCalls(node, session, 1);
    await node.call(`PUT /v1/sessions/${session.id}/files/.tenter/settings.json`, { permissions: 1 });
    await node.call(results(session), { call_id, text: 'unchecked' });
    const events = await node.finish(session);
    assert.equal(events.at(-1).status, 'failed');
    assert.doesNotMatch(JSON.stringify(events), /unchecked/);
  });

  test('an unanswered call expires, and a cancelled one takes no result', async (t) => {
    const brief = await serve(t, {}, { 'approval-seconds': 1 });
    const expired = await brief.run(agent, 'a', { steps: [look('a')] });
    assert.deepEqual([expired.calls[0].outcome, expired.result.status], ['error', 'completed']);
    assert.match((await brief.node.ask(results(expired.session), { call_id: expired.calls[0].call_id, text: '' })).body.error.message, /expired/);

    const { node, begin } = await serve(t);
    const session = await begin(agent, 'a', { steps: [look('a')] });
    const [{ call_id }] = await pendingCalls(node, session, 1);
    await node.send(session, prompt('b'), 'interrupt');
    const events = await node.finish(session, 2);
    assert.equal(ofType(events, 'tool_finished')[0].outcome, 'cancelled');
    assert.deepEqual(ofType(events, 'run_finished').map(({ status }) => status), ['cancelled', 'completed']);
    assert.match((await node.ask(results(session), { call_id, text: '' })).body.error.message, /cancelled/);
  });
});

describe('webhooks', { concurrency: 3 }, () => {
  test("a product can work from them alone, and hears only of its tenant's sessions", async (t) => {
    const [own, other] = [await receiverFor(t), await receiverFor(t)];
    const replaced = { ...own.setting('default'), secret: other.secret };
    const { node, begin } = await serve(t, { webhooks: [replaced, own.setting('Default'), other.setting('other')] });
    own.respond = async ({ event }) => {
      if (event.type === 'approval_requested') await node.call(`POST /v1/approvals/${event.approval_id}`, { decision: 'allow' });
      if (event.type === 'tool_result_requested') await node.call(results({ id: event.session_id }), { call_id: event.call_id, text: 'found' });
      return 200;
    };
    const write = (path) => ['write_file', { path, content: 'x' }];
    const session = await begin({ ...agent, permission_mode: 'default' }, 'a', { steps: [look('é'), write('a'), ['spawn_agent', { prompt: prompt('b', { steps: [write('b')] }) }]] });
    await until(() => own.eventsOf(session).length === 4);
    const streamed = (await node.finish(session)).filter(({ type }) => /_requested|run_finished/.test(type));
    assert.deepEqual(own.eventsOf(session).map((event, i) => ({ ...event, id: streamed[i].id, time: streamed[i].time })),
      streamed.map((event) => ({ ...event, tenant: 'default' })));
    assert.deepEqual(other.attempts, []);
  });

  test('a delivery is repeated with its id until it is accepted, also after a crash and a deletion', async (t) => {
    const receiver = await receiverFor(t);
    const { node, run } = await serve(t, { webhooks: [receiver.setting()] });
    const statuses = [500, 302];
    receiver.respond = () => statuses.shift() ?? new Promise(() => {});
    const { session } = await run(undefined, 'a');
    await until(() => receiver.attempts.length === 3);
    await node.call(`DELETE /v1/sessions/${session.id}`);
    await node.stop('SIGKILL');
    statuses.push(204);
    await node.start();
    await until(() => receiver.eventsOf(session).length === 1);
    assert.equal(new Set(receiver.attempts.map(({ id }) => id)).size, 1);
    const { type, session_id, tenant, message_id, status, usage, text } = receiver.attempts[0].event;
    assert(text);
    assert.deepEqual(receiver.eventsOf(session), [{ type, session_id, tenant, message_id, status, usage, deleted: true }]);
    assert.match(node.log(), /the webhook at http:..127.0.0.1:\d+ fails/);
    assert.doesNotMatch(node.log(), /hush|whsec/);
  });

  test('a receiver that hangs delays no run and no other receiver', async (t) => {
    const [slow, quick] = [await receiverFor(t), await receiverFor(t)];
    let release;
    const held = new Promise((resolve) => { release = resolve; });
    slow.respond = () => held;
    const { run } = await serve(t, { webhooks: [slow.setting(), quick.setting()] });
    const runs = await Promise.all(Array.from({ length: 40 }, () => run(undefined, 'a')));
    await until(() => runs.every(({ session }) => quick.eventsOf(session).length === 1));
    assert(slow.attempts.every(({ status }) => !status));
    release(204);
    await until(() => runs.every(({ session }) => slow.eventsOf(session).length === 1));
  });

  test('bad settings are refused without showing the secret', async (t) => {
    const secret = `whsec_${'A'.repeat(32)}`;
    for (const [webhook, message] of [
      [{ url: 'example.com/hook', secret }, /starts with https/],
      [{ url: 'http://localhost:1', secret: 'whsec_short' }, /at least 16 bytes/],
      [{ url: 'http://localhost:1', secret: `${secret}!!!!` }, /base64/],
    ]) {
      await assert.rejects(serve(t, { webhooks: [webhook] }), (error) => message.test(error.message) && !error.message.includes(webhook.secret));
    }
  });
});
