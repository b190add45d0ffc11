// What a session of the built tenter serve can choose for itself, and what it costs.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { mkdirSync, readdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { describe, test } from 'node:test';
import { headers, ofType, prompt, until } from '../fleet/fleet.mjs';
import { cluster, lookup, outcomeOf, serve } from './hosted.mjs';

const prices = { 'openai:scripted': { input: 100, output: 1000 }, 'OpenAI:large': { input: 1000, output: 10_000 } };
const write = (path) => ['write_file', { path, content: 'x' }];
const reads = (count) => Array.from({ length: count }, (_, i) => ['list_files', { path: './'.repeat(i + 1) }]);

describe('an agent for each session', { concurrency: 3 }, () => {
  test('it has its own model, prompt and tools, also after a restart', async (t) => {
    const { node, model, create, run } = await serve(t, { models: ['openai:large'], appendSystemPrompt: 'Be lawful.' });
    assert.deepEqual((await node.call('GET /v1/models')).data.map(({ id }) => id), ['openai:scripted', 'openai:large']);
    const agent = { model: 'openai:large', system: 'You review code.', tools: ['Read', 'list_files'], max_steps: 5 };
    const session = await create(agent);
    await node.stop('SIGKILL');
    await node.start();
    assert.deepEqual(await node.call(`GET /v1/sessions/${session.id}/agent`), agent);
    await node.send(session, prompt('own', { steps: [write('a')] }));
    assert.equal(ofType(await node.finish(session), 'tool_finished')[0].outcome, 'denied');
    const [request] = model.bodiesOf('own');
    assert.equal(request.model, 'large');
    assert.equal(request.messages[0].content, 'Be lawful.\n\nYou review code.');
    assert.deepEqual(request.tools.map((tool) => tool.function.name).sort(), ['list_files', 'read_file']);

    assert.equal((await run(undefined, 'usual', { steps: [write('a')] })).calls[0].outcome, 'ok');
    assert.equal(model.bodiesOf('usual')[0].model, 'scripted');
  });

  test('its fetches wait side by side for one answer about their host', async (t) => {
    const site = createServer((request, response) => response.end(`page ${request.url}`)).listen(0, '127.0.0.1');
    await once(site, 'listening');
    t.after(() => site.close());
    const handler = { type: 'command', command: `echo '{"hookSpecificOutput": {"hookEventName": "PreConnect", "permissionDecision": "ask"}}'` };
    const { node, begin } = await serve(t, {
      permissions: { allow: ['WebFetch(domain:localhost)'] }, hooks: { PreConnect: [{ hooks: [handler] }] },
    });
    const fetches = ['a', 'b'].map((path) => ['web_fetch', { url: `http://localhost:${site.address().port}/${path}` }]);
    const session = await begin({ tools: ['WebFetch'] }, 'fetch', { steps: [fetches] });
    const question = await until(async () => (await node.call('GET /v1/approvals')).data[0]);
    assert.match(question.reason, /connects to localhost/);
    await node.call(`POST /v1/approvals/${question.id}`, { decision: 'allow' });
    const events = await node.finish(session);
    assert.deepEqual(ofType(events, 'tool_finished').map(({ result }) => result).sort(), ['page /a', 'page /b']);
    assert.equal(ofType(events, 'approval_requested').length, 1);
  });

  test('it cannot loosen the policy, and a refusal leaves nothing behind', async (t) => {
    const { fleet, node } = await serve(t, {}, { 'max-steps': 10, 'token-budget': 5000 });
    const withSchema = (schema) => ({ client_tools: [{ ...lookup, input_schema: schema }] });
    for (const [agent, message] of [
      [{ model: 'openai:other' }, /one of openai:scripted/],
      [{ permission_mode: 'bypassPermissions' }, /only tighten/],
      [{ permissions: { allow: ['Bash'] } }, /only tighten/],
      [{ permissions: { deny: ['Bash(ls'] } }, /Bash\(ls/],
      [{ client_tools: [lookup], permissions: { ask: ['lokup'] } }, /lokup names no tool/],
      [{ permissions: { deny: ['WebFetch(domain:*)'] } }, /rules for hosts cannot hold/],
      [{ max_steps: 11 }, /operator's 10/],
      [{ token_budget: 5001 }, /operator's 5000/],
      [{ max_cost_usd: 1 }, /needs a price/],
      [{ max_cost_usd: 0 }, /above 0/],
      [{ tools: ['rm'] }, /the tools are .*read_file/],
      [{ sytem: 'x' }, /unknown key/],
      [{ client_tools: [lookup, lookup] }, /another tool/],
      [{ client_tools: [{ ...lookup, name: 'Bash' }] }, /another tool/],
      [{ client_tools: [{ ...lookup, name: 'bash' }], tools: ['run_command'] }, /another tool/],
      [{ client_tools: [{ ...lookup, name: 'a b' }] }, /no name/],
      [withSchema({ type: 'thing' }), /input_schema of lookup/],
      [withSchema({ $ref: 'http://localhost:1/schema' }), /leads to no part/],
      [{ output_schema: { $ref: '#/const', const: { pattern: '(a+)+$' } } }, /leads to no part/],
      [{ output_schema: { anyOf: Array(1001).fill({}) } }, /1,000 parts/],
      [{ output_schema: { patternProperties: { a: {} } } }, /patternProperties cannot be checked/],
      [{ output_schema: { pattern: '(?=a)' } }, /a pattern cannot be checked/],
      [{ output_schema: { anyOf: Array(25).fill({ pattern: '\\pL{100}' }) } }, /too complex/],
    ]) {
      const { status, body } = await node.ask('POST /v1/sessions', { agent });
      assert.equal(status, 400, JSON.stringify(agent));
      assert.match(body.error.message, message);
    }
    assert.deepEqual((await node.call('GET /v1/sessions')).data, []);
    assert.deepEqual(readdirSync(`${fleet.root}/default`), []);
  });

  test('its mode, rules and limits hold beside those of the operator', async (t) => {
    const { node, configure, create, begin, run } = await serve(t, { permissions: { defaultMode: 'acceptEdits', deny: ['Edit(theirs)'] } });
    const { calls } = await run({ permissions: { deny: ['Edit(ours)', 'Edit(!theirs)'] } }, 'rules', { steps: ['ours', 'theirs', 'free'].map(write) });
    assert.deepEqual(calls.map(({ outcome }) => outcome), ['denied', 'denied', 'ok']);
    assert.equal((await run({ permission_mode: 'plan' }, 'plan', { steps: [write('a')] })).calls[0].decided_by, 'mode:plan');
    await node.awaitStatus(await begin({ permissions: { ask: ['Edit'] } }, 'ask', { steps: [write('a')] }), 'waiting');
    assert.equal((await run({ max_steps: 2 }, 'steps', { steps: reads(4) })).result.reason, 'max_steps');
    assert.equal((await run({ token_budget: 150 }, 'tokens', { steps: reads(4) })).result.steps, 2);

    const sessions = [await create({ permission_mode: 'acceptEdits' }), await create({ permission_mode: 'plan' })];
    configure({ permissions: { defaultMode: 'dontAsk', allow: ['Edit(allowed)'] } });
    await until(async () => (await run(undefined, 'probe', { steps: [write('a')] })).calls[0].outcome === 'denied');
    for (const session of sessions) {
      await node.send(session, prompt('later', { steps: ['a', 'allowed'].map(write) }));
      await node.finish(session);
    }
    assert.deepEqual(sessions.map(({ workspace }) => readdirSync(workspace)), [['allowed'], []]);
  });

  test('an answer must fit the output schema', async (t) => {
    const { node, model, run } = await serve(t);
    const agent = { output_schema: { type: 'object', properties: { n: { $ref: '#/$defs/n' } }, required: ['n'], $defs: { n: { type: 'integer' } } } };
    const steps = ['Three.', '{"n": "3"}', 'Here:\n```json\n{"n": 3}\n```'].map((say) => ({ say }));
    const { session, result } = await run(agent, 'fits', { steps });
    assert.deepEqual([result.status, result.steps, result.output], ['completed', 3, { n: 3 }]);
    assert.deepEqual((await node.awaitStatus(session, 'idle')).last_run.output, { n: 3 });
    const last = model.bodiesOf('fits').at(-1).messages;
    assert.match(last[0].content, /"required":\["n"\]/);
    assert.match(last.at(-1).content, /does not fit the schema/);
    const never = (await run(agent, 'never', {})).result;
    assert.deepEqual([never.status, never.reason, never.output], ['failed', 'invalid_output', undefined]);
  });

  test('tuples and patterns are checked, and a number must be finite', async (t) => {
    const { node, run } = await serve(t);
    const output_schema = { type: 'array', prefixItems: [{ type: 'number' }, { pattern: '^a+$' }], items: false };
    const steps = ['["1", "a"]', '[1, "b"]', '[1, "a", 2]', '[1e400, "a"]', '[1, "aa"]'].map((say) => ({ say }));
    const { result } = await run({ output_schema }, 'a', { steps });
    assert.deepEqual([result.steps, result.output], [5, [1, 'aa']]);
    const { calls } = await run({ client_tools: [lookup] }, 'b', { steps: [['lookup', '{"order": "a", "n": 1e400}']] });
    assert.equal(calls[0].decider, 'validation');
    const refusal = await fetch(`${node.url}/v1/sessions`, { method: 'POST', headers, body: '{"agent": {"output_schema": {"maximum": 1e400}}}' });
    assert.match((await refusal.json()).error.message, /a number is too large/);
  });

  test("its rules tell it nothing of another tenant's files", async (t) => {
    const { fleet, node, create } = await serve(t, { sandbox: {} });
    const theirs = `${fleet.root}/other/project`;
    mkdirSync(theirs, { recursive: true });
    for (let i = 0; i <= 1000; i++) writeFileSync(`${theirs}/plan${i}`, '');
    const deny = ['Read(../../other/project/plan*)', `Read(/${theirs}/plan*)`, 'Read(/link/plan*)'];
    const session = await create({ permissions: { deny } });
    symlinkSync(theirs, `${session.workspace}/link`);
    await node.call(`PUT /v1/sessions/${session.id}/files/.tenter/settings.json`, { permissions: { deny } });
    await node.send(session, prompt('a', { steps: ['echo fine'] }));
    assert.match(ofType(await node.finish(session), 'tool_finished')[0].result, /fine/);
  });

  test('no schema takes the server down', async (t) => {
    const { node, run } = await serve(t);
    const chain = (length, link) => Object.fromEntries(Array.from({ length }, (_, i) => [i, i < length - 1 ? link({ $ref: `#/$defs/${i + 1}` }) : {}]));
    const nested = (inner, depth) => (depth ? { not: { not: nested(inner, depth - 1) } } : inner);
    const agentWith = (schema) => ({ client_tools: [{ ...lookup, input_schema: schema }] });
    for (const schema of [{ $ref: '#' }, { $ref: '#/$defs/0', $defs: chain(7, (next) => ({ allOf: Array(30).fill(next) })) }]) {
      const { calls } = await run(agentWith(schema), 'schema', { steps: [['lookup', {}]] });
      assert.match(calls[0].result, /refers to itself without end, or is too slow/);
    }
    const deep = agentWith({ $ref: '#/$defs/0', $defs: chain(90, (next) => nested(next, 5)) });
    assert.match((await node.ask('POST /v1/sessions', { agent: deep })).body.error.message, /nest too deeply/);
  });

  test('hooks see its metadata, and lists filter by it', async (t) => {
    const hook = { type: 'command', command: 'cat >seen.json' };
    const { node, create, asOther } = await serve(t, { hooks: { PreToolUse: [{ hooks: [hook] }] } });
    const made = [];
    for (const metadata of [{ user: 'a b', plan: 'pro' }, { user: 'a b' }, { user: 'c', plan: 'pro' }, { user: 'a b', plan: 'pro' }])
      made.push(await create(undefined, { metadata }));
    const listed = async (query) => (await node.call(`GET /v1/sessions?${query}`)).data.map(({ id }) => made.findIndex((one) => one.id === id));
    assert.deepEqual(await listed('metadata.user=a%20b'), [3, 1, 0]);
    assert.deepEqual(await listed('metadata.user=a+b&metadata.plan=pro&status=idle'), [3, 0]);
    assert.deepEqual(await listed('metadata.plan=pro&status=running'), []);
    assert.deepEqual(await listed('status=waiting'), []);
    const { next, data } = await node.call('GET /v1/sessions?metadata.plan=pro&limit=2');
    assert.deepEqual(data[1].metadata, { user: 'c', plan: 'pro' });
    assert.deepEqual(await listed(`metadata.plan=pro&after=${next}`), [0]);
    assert.deepEqual((await asOther('GET /v1/sessions?metadata.plan=pro')).body.data, []);
    await node.call(`DELETE /v1/sessions/${made[3].id}`);
    assert.deepEqual(await listed('metadata.user=a%20b'), [1, 0]);

    await node.send(made[2], prompt('hook', { steps: [['read_file', { path: 'seen.json' }]] }));
    assert.match(ofType(await node.finish(made[2]), 'tool_finished')[0].result, /"metadata":\{"plan":"pro","user":"c"\}/);
  });

  test('a changed model needs no restart, and a bad one changes nothing', async (t) => {
    const { node, model, configure, create, run } = await serve(t, { model: 'openai:first', models: ['openai:large'] }, { model: '' });
    const session = await create({ model: 'openai:large' });
    const usedModel = async () => (await run(undefined, 'model', {}), model.bodiesOf('model').at(-1).model);
    assert.equal(await usedModel(), 'first');
    configure({ model: 'openai:second' });
    await until(async () => await usedModel() === 'second');
    await until(async () => {
      await node.send(session, prompt('gone'));
      return /does not offer the model "openai:large"/.test((await node.awaitStatus(session, 'idle')).last_run.error);
    });
    configure({ model: 'third' });
    await until(() => node.log().includes('the last good models stay in use'));
    assert.equal(await usedModel(), 'second');
  });
});

describe('money', { concurrency: 3 }, () => {
  test('each run has its cost, and the usage of a tenant outlasts its sessions', async (t) => {
    const { node, run, asOther } = await serve(t, { prices, models: ['openai:large', 'openai:free'] });
    const { session, result } = await run(undefined, 'a', { steps: reads(1) });
    assert.deepEqual(result.usage, { input_tokens: 180, output_tokens: 20, cost_usd: 0.038 });
    await node.send(session, prompt('b'));
    await node.finish(session, 2);
    assert.equal((await node.awaitStatus(session, 'idle')).usage.cost_usd, 0.057);
    assert.equal((await run({ model: 'openai:large' }, 'c')).result.usage.cost_usd, 0.19);
    assert.equal((await run({ model: 'openai:free' }, 'd')).result.usage.cost_usd, undefined);
    await node.call(`DELETE /v1/sessions/${session.id}`);

    const { data, ...total } = await node.call('GET /v1/usage');
    assert.deepEqual(total, { input_tokens: 450, output_tokens: 50, cost_usd: 0.247 });
    assert.deepEqual([...new Set(data.map(({ model }) => model))].sort(), ['openai:free', 'openai:large', 'openai:scripted']);
    assert.deepEqual((await node.call(`GET /v1/usage?from=${data[0].day}&to=${data.at(-1).day}`)).data, data);
    assert.deepEqual((await node.call('GET /v1/usage?to=2020-02-29')).data, []);
    assert.equal(outcomeOf(await node.ask('GET /v1/usage?from=2021-02-29')), '400 invalid_request');
    assert.deepEqual((await asOther('GET /v1/usage')).body, { input_tokens: 0, output_tokens: 0, cost_usd: 0, data: [] });
  });

  test('a reply that is cancelled counts, by an estimate', async (t) => {
    const { node, create } = await serve(t, { prices });
    const session = await create();
    const stream = await node.open(session);
    await node.send(session, prompt('a', { answer: Array(500).fill('word'), pause: 100 }));
    for await (const { type } of stream) if (type === 'text_delta') break;
    await node.call(`POST /v1/sessions/${session.id}/cancel`);
    const { status, usage } = (await node.finish(session)).at(-1);
    assert.equal(status, 'cancelled');
    assert(usage.cost_usd > 0.15, 'it covers the prompt and the tools, too');
    assert.equal((await node.call('GET /v1/usage')).cost_usd, usage.cost_usd);
  });

  test("a session's cap counts all of its runs, through a restart", async (t) => {
    const { node, model, run } = await serve(t, { prices }, { 'max-cost-usd': 0.5 });
    assert.match((await node.ask('POST /v1/sessions', { agent: { max_cost_usd: 0.6 } })).body.error.message, /operator's 0.5/);
    const { session } = await run({ max_cost_usd: 0.05 }, 'a', { steps: reads(1) });
    await node.awaitStatus(session, 'idle');
    await node.stop('SIGKILL');
    await node.start();
    await node.send(session, prompt('b', { steps: reads(5) }));
    await node.send(session, prompt('c'));
    const endings = ofType(await node.finish(session, 3), 'run_finished').map(({ reason, steps }) => `${reason} ${steps}`);
    assert.deepEqual(endings, ['answered 2', 'max_cost 1', 'max_cost 0']);
    assert.equal(model.bodiesOf('c').length, 0);
  });

  test("a tenant's cap holds on every node, and for no other tenant", async (t) => {
    const { fleet, run, asOther } = await serve(t, { prices, models: ['openai:free'] }, { 'cost-usd-per-tenant': 0.05 });
    const second = cluster ? await fleet.add() : fleet.nodes[0];
    assert.match((await run({ model: 'openai:free' }, 'free')).result.error, /needs a price for openai:free/);
    const { session, result } = await run(undefined, 'a', { steps: reads(9) });
    assert.deepEqual([result.reason, result.steps], ['tenant_cost', 3]);
    assert.equal(outcomeOf(await second.ask(`POST /v1/sessions/${session.id}/messages`, { text: 'more' })), '429 tenant_cost');
    const other = (await asOther('POST /v1/sessions', {})).body;
    assert.equal((await asOther(`POST /v1/sessions/${other.id}/messages`, { text: prompt('o') })).status, 202);
  });
});
