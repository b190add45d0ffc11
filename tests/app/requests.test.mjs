// Requests to the built tenter serve are safe to retry, and their answers say what happened.
import assert from 'node:assert/strict';
import { existsSync, readdirSync } from 'node:fs';
import { describe, test } from 'node:test';
import { headers, ofType, prompt, until } from '../fleet/fleet.mjs';
import { lookup, outcomeOf, serve } from './hosted.mjs';

const keyed = (key) => ({ more: { 'idempotency-key': key } });
const waits = (tag) => prompt(tag, { steps: ['touch a'] });

describe('requests', { concurrency: 3 }, () => {
  test('one key creates one session', async (t) => {
    const { fleet, node, asOther } = await serve(t);
    const body = { metadata: { a: 'b' }, agent: { max_steps: 3 } };
    const answers = await Promise.all(Array.from({ length: 8 }, () => node.ask('POST /v1/sessions', body, keyed('k'))));
    assert.deepEqual(answers, Array(8).fill({ status: 201, body: answers[0].body }));
    assert.equal(readdirSync(`${fleet.root}/default`).length, 1);
    for (const change of [{ metadata: {} }, { agent: {} }, { workspace: 'w' }])
      assert.equal(outcomeOf(await node.ask('POST /v1/sessions', { ...body, ...change }, keyed('k'))), '409 key_reused');
    assert.equal((await node.call('GET /v1/sessions')).data.length, 1);
    assert.equal((await node.ask('GET /healthz')).status, 200);
    assert.equal(outcomeOf(await asOther(`GET /v1/sessions/${answers[0].body.id}/agent`)), '404 not_found');
  });

  test('repeats that share a commit with the first request get its session', async (t) => {
    const { node } = await serve(t);
    for (let round = 0; round < 20; ++round) {
      const answers = await Promise.all(Array.from({ length: 16 }, () => node.ask('POST /v1/sessions', {}, keyed(`k${round}`))));
      assert.deepEqual(answers, Array(16).fill({ status: 201, body: answers[0].body }));
    }
  });

  test('one key cancels one run, and a queued message can be withdrawn', async (t) => {
    const { node, model, create, asOther } = await serve(t);
    const session = await create();
    const path = `/v1/sessions/${session.id}`;
    const listed = async () => (await node.call(`GET ${path}/messages`)).data;
    for (const tag of ['a', 'b', 'c']) await node.send(session, waits(tag));
    await node.send(session, prompt('d'));
    await node.awaitStatus(session, 'waiting');
    assert.deepEqual((await listed()).map(({ status, text }) => [status, text]),
      [['running', undefined], ['queued', waits('b')], ['queued', waits('c')], ['queued', prompt('d')]]);

    assert.deepEqual((await node.ask(`POST ${path}/cancel`, {}, keyed('k'))).body, { cancelled: true });
    await until(async () => (await listed())[1].status === 'running');
    assert.deepEqual((await node.ask(`POST ${path}/cancel`, {}, keyed('k'))).body, { cancelled: true });
    assert.equal(outcomeOf(await node.ask(`POST ${path}/cancel`, { message_id: 2 }, keyed('k'))), '409 key_reused');
    assert.deepEqual(await node.call(`POST ${path}/cancel`, { message_id: 1 }), { cancelled: false });
    assert.deepEqual(await node.call(`POST ${path}/cancel`, { message_id: 3 }), { cancelled: true });
    assert.equal(outcomeOf(await node.ask(`POST ${path}/cancel`, { message_id: 9 })), '404 not_found');
    for (const line of [`POST ${path}/cancel`, `GET ${path}/messages`]) assert.equal(outcomeOf(await asOther(line)), '404 not_found');
    assert.deepEqual((await listed()).map(({ cancelled }) => cancelled), [true, false, true, false]);

    await node.send(session, 'also this', 'steer');
    const approval = await until(async () => (await node.call('GET /v1/approvals')).data[0]);
    await node.call(`POST /v1/approvals/${approval.id}`, { decision: 'allow' });
    const endings = ofType(await node.finish(session, 4), 'run_finished').map(({ message_id, status }) => `${message_id} ${status}`);
    assert.deepEqual(endings, ['1 cancelled', '2 completed', '3 cancelled', '4 completed']);
    assert.deepEqual(model.bodiesOf('c'), []);
    assert.equal((await node.awaitStatus(session, 'idle')).last_run.message_id, 4);
    assert.deepEqual((await listed()).map(({ result }) => result.message_id), [1, 2, 3, 4, 2]);
    const { next } = await node.call(`GET ${path}/messages?limit=3`);
    assert.deepEqual((await node.call(`GET ${path}/messages?after=${next}`)).data.map(({ message_id }) => message_id), [4, 5]);
  });

  test('a withdrawn message makes room in the queue', async (t) => {
    const { node, create } = await serve(t, {}, { 'max-queued-per-session': 1 });
    const session = await create();
    await node.send(session, waits('a'));
    await node.awaitStatus(session, 'waiting');
    const { message_id } = await node.send(session, prompt('b'));
    await node.call(`POST /v1/sessions/${session.id}/cancel`, { message_id });
    assert.equal((await node.send(session, prompt('c'))).message_id, 3);
  });

  test('a repeated creation finds its session after the operator has withdrawn its model', async (t) => {
    const { node, configure } = await serve(t, { models: ['openai:large'] });
    const create = () => node.ask('POST /v1/sessions', { agent: { model: 'openai:large' } }, keyed('k'));
    const first = await create();
    configure({});
    await until(async () => (await node.ask('POST /v1/sessions', { agent: { model: 'openai:large' } })).status === 400);
    assert.deepEqual(await create(), first);
  });

  test('each conflict and limit has a code of its own, which the OpenAPI document lists', async (t) => {
    const { node, create } = await serve(t, {}, { 'max-queued-per-session': 1, 'tokens-per-tenant': 250 });
    const session = await create();
    const send = async (body, key = '') => outcomeOf(await node.ask(`POST /v1/sessions/${session.id}/messages`, body, keyed(key)));
    await send({ text: waits('a') }, 'k');
    const { id } = await until(async () => (await node.call('GET /v1/approvals')).data[0]);
    const outcomes = [await send({ text: 'b' }, 'k'), await send({ text: 'b', if_busy: 'reject' }),
      outcomeOf(await node.ask(`DELETE /v1/sessions/${session.id}`))];
    await send({ text: prompt('b') });
    outcomes.push(await send({ text: 'c' }));
    await node.call(`POST /v1/approvals/${id}`, { decision: 'deny' });
    outcomes.push(outcomeOf(await node.ask(`POST /v1/approvals/${id}`, { decision: 'deny' })));
    await node.finish(session, 2);
    outcomes.push(await send({ text: 'c' }));
    assert.deepEqual(outcomes, ['409 key_reused', '409 session_busy', '409 session_busy', '429 queue_full', '409 already_settled', '429 tenant_tokens']);
    const { schemas } = (await node.call('GET /openapi.json')).components;
    for (const outcome of outcomes) assert(schemas.Error.properties.error.properties.code.enum.includes(outcome.slice(4)));
  });

  test('an approval can be read alone, and listed by its session', async (t) => {
    const { node, begin, asOther } = await serve(t);
    const sessions = [await begin(undefined, 'a', { steps: ['touch a'] }), await begin(undefined, 'b', { steps: ['touch b'] })];
    const [allowed, withdrawn] = await Promise.all(sessions.map(async (session) => {
      await node.awaitStatus(session, 'waiting');
      const { data } = await node.call(`GET /v1/approvals?session_id=${session.id}`);
      assert.deepEqual(data.map(({ session_id, status }) => [session_id, status]), [[session.id, 'pending']]);
      assert.deepEqual(await node.call(`GET /v1/approvals/${data[0].id}`), data[0]);
      return `/v1/approvals/${data[0].id}`;
    }));
    assert.equal(outcomeOf(await asOther(`GET ${allowed}`)), '404 not_found');
    assert.deepEqual((await asOther(`GET /v1/approvals?session_id=${sessions[0].id}`)).body.data, []);
    await node.call(`POST ${allowed}`, { decision: 'allow' });
    await node.call(`POST /v1/sessions/${sessions[1].id}/cancel`);
    assert.equal((await node.call(`GET ${allowed}`)).status, 'allowed');
    assert.equal((await node.call(`GET ${withdrawn}`)).status, 'withdrawn');
  });

  test('nothing in a request is ignored', async (t) => {
    const { node, run } = await serve(t);
    const { session, events } = await run(undefined, 'a', { steps: [['list_files', {}], ['list_files', { path: '.' }]] });
    const path = `/v1/sessions/${session.id}`;
    const statusAfter = async (id) => {
      const response = await fetch(`${node.url}${path}/events`, { headers: { ...headers, 'last-event-id': id } });
      await response.body.cancel();
      return response.status;
    };
    assert.deepEqual([await statusAfter(events.at(-1).id), await statusAfter(events.at(-1).id + 1)], [200, 400]);
    assert.match((await node.ask('GET /v1/sessions?stauts=running')).body.error.message, /"stauts".*status/);
    assert.match((await node.ask(`POST ${path}/cancel`, { a: 1 })).body.error.message, /the keys here are message_id$/);
    const first = await node.call(`GET ${path}/audit?limit=1`);
    const second = await node.call(`GET ${path}/audit?limit=1&after=${first.next}`);
    assert.deepEqual([first.data, second.data, second.next].flat().map((call) => call?.step), [1, 2, undefined]);
  });
});

test('an SDK\'s retry of a message that is under way is not a second message', async (t) => {
  const { node } = await serve(t, { permissions: { defaultMode: 'default' } });
  const post = (route, body) => node.call(`POST /anthropic/v1/${route}`, body);
  const agent = await post('agents', { name: 'a', model: 'claude-opus-5-6', tools: [{ type: 'custom', ...lookup }] });
  const session = await post('sessions', { agent: agent.id, environment_id: (await post('environments', { name: 'e' })).id });
  const send = async (tag, tries) => {
    const text = JSON.stringify({ tag, steps: [['lookup', { order: '1' }]] });
    const { body } = await node.ask(`POST /anthropic/v1/sessions/${session.id}/events`,
      { events: [{ type: 'user.message', content: [{ type: 'text', text }] }] }, { more: { 'x-stainless-retry-count': tries } });
    return body.data[0].id;
  };
  const first = await send('a', '0');
  await node.awaitStatus(session, 'waiting');
  assert.equal(await send('a', '1'), first);
  const second = await send('b', '1');
  assert.equal(await send('b', '2'), second);
  assert.equal(new Set([first, second, await send('b', '0')]).size, 3);
});

test('a PreApply hook that fails keeps the change out', async (t) => {
  const { run } = await serve(t, { hooks: { PreApply: [{ hooks: [{ type: 'command', command: 'exit 1' }] }] } });
  const { session } = await run({}, 'a', { steps: [['write_file', { path: 'a', content: 'x' }]] });
  assert(!existsSync(`${session.workspace}/a`));
});
