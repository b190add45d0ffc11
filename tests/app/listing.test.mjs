// Finding sessions and messages, and joining a reply that is under way.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { headers, prompt, until } from '../fleet/fleet.mjs';
import { cluster, outcomeOf, serve } from './hosted.mjs';

describe('lists and late readers', { concurrency: true }, () => {
  test('sessions are found by how their last run ended, and by their words in any case', async (t) => {
    const { node, create, asOther } = await serve(t);
    const finished = async (words, agent, more) => {
      const session = await create(agent, more);
      await node.send(session, `${words}\n${prompt('p')}`);
      await node.finish(session);
      return session.id;
    };
    const failed = await finished('Übersetze die Rechnung', { output_schema: { type: 'object' } });
    const done = await finished('Round 100% of the Rechnung', undefined, { workspace: 'Billing', metadata: { ticket: 'OPS-17' } });
    const empty = await create();
    const find = async (query) => (await node.call(`GET /v1/sessions?${new URLSearchParams(query)}`)).data.map(({ id }) => id);

    assert.deepEqual(await find({ last_run: 'failed' }), [failed]);
    assert.deepEqual(await find({ last_run: 'completed', status: 'idle', 'metadata.ticket': 'OPS-17' }), [done]);
    assert.deepEqual(await find({ last_run: 'limit' }), []);
    for (const text of ['üBERSETZE', 'u\u0308bersetze', ' rechnung  die ', 'schema', failed]) assert.deepEqual(await find({ text }), [failed], text);
    for (const text of ['billing', 'ops-17', '%']) assert.deepEqual(await find({ text }), [done], text);
    for (const text of ['.*', 'tenter-fleet', 'ticket', 'R_chnung']) assert.deepEqual(await find({ text }), [], text);
    assert.deepEqual(await find({ text: ' ' }), [empty.id, done, failed]);
    assert.deepEqual((await asOther('GET /v1/sessions?text=rechnung')).body, { data: [] });

    const first = await node.call('GET /v1/sessions?text=rechnung&limit=1');
    const second = await node.call(`GET /v1/sessions?text=rechnung&limit=1&after=${first.next}`);
    assert.deepEqual([first.data.length, first.data[0].id, second.data[0].id, second.next], [1, done, failed, undefined]);
    assert(first.data[0].updated > first.data[0].created);
    assert.equal(empty.updated, empty.created);

    for (const query of ['last_run=waiting', `text=${'x'.repeat(501)}`, 'text=a&limit=0', 'text=a&after=x'])
      assert.equal(outcomeOf(await node.ask(`GET /v1/sessions?${query}`)), '400 invalid_request', query);
    assert.deepEqual(await node.call('GET /v1/sessions?text=%FF%00'), { data: [] });
  });

  test('messages are listed by their status', async (t) => {
    const { node, run } = await serve(t);
    const { session } = await run(undefined, 'first');
    await node.send(session, prompt('second', { steps: ['touch when'] }));
    await node.awaitStatus(session, 'waiting');
    await node.send(session, 'Third.');
    const list = async (status) => (await node.call(`GET /v1/sessions/${session.id}/messages?status=${status}`)).data
      .map((message) => [message.message_id, message.status, message.text]);
    assert.deepEqual([await list('finished'), await list('running'), await list('queued')],
      [[[1, 'finished', undefined]], [[2, 'running', undefined]], [[3, 'queued', 'Third.']]]);
  });

  test('a reader that asks for it gets the start of the reply under way, on any node', async (t) => {
    const { fleet, node, begin } = await serve(t);
    const words = Array.from({ length: 6000 }, (_, i) => `w${i} `);
    const session = await begin(undefined, 'long', { steps: [['list_files', {}]], answer: words.slice(0, 3), pause: 1 });
    await node.finish(session);
    const early = await node.open(session);
    await node.send(session, prompt('longer', { answer: words, pause: 20 }));
    while ((await early.next()).value.text !== 'w5 ');

    for (const asked of cluster ? [node, await fleet.add()] : [node]) {
      const response = await fetch(`${asked.url}/v1/sessions/${session.id}/events?partial=1`, { headers });
      const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
      let text = '';
      await until(async () => /event: reply_so_far[^]*event: text_delta\n.*\n\n$/.test(text += (await reader.read()).value));
      await reader.cancel();
      const events = [...text.matchAll(/^data: (.*)/gm)].map(([, json]) => JSON.parse(json));
      const reply = events.slice(events.findLastIndex(({ type }) => type === 'reply_so_far'));
      assert(reply[0].text.startsWith(words.slice(0, 6).join('')));
      assert(words.join('').startsWith(reply.map((event) => event.text).join('')));
      assert.deepEqual([...new Set(reply.map(({ step }) => step))], [3]);
    }

    await node.call(`POST /v1/sessions/${session.id}/cancel`);
    for await (const { type } of early) {
      if (type === 'run_finished') break;
      assert.equal(type, 'text_delta');
    }
  });
});
