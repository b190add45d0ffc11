// Anthropic's SDKs against /anthropic. Run by ./dev interop, which installs them under build/.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { readdirSync } from 'node:fs';
import { after, before, describe, test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { ofType, program, until } from '../../fleet/fleet.mjs';
import { Cluster } from '../../fleet/postgres.mjs';
import { Anthropic, build, installed, Service } from './service.mjs';

const { betaTool } = installed('@anthropic-ai/sdk/helpers/beta/json-schema');
const { accumulateManagedAgentsEvent } = installed('@anthropic-ai/sdk/lib/sessions/accumulate');

const TOOLSET = { type: 'agent_toolset_20260401' };
const ASKS = { permission_policy: { type: 'always_ask' } };
const CITY = { type: 'object', properties: { city: { type: 'string' } }, required: ['city'] };
const WEATHER = { type: 'custom', name: 'get_weather', description: 'The weather in a city.', input_schema: CITY };

const blocks = (text) => [{ type: 'text', text }];
const say = (text) => ({ type: 'user.message', content: blocks(text) });
const plan = (...steps) => say(JSON.stringify({ steps }));
const weatherIn = (city) => ['get_weather', { city }];
const run = (command) => ['run_command', { command }];
const result = (id, text) => ({ type: 'user.custom_tool_result', custom_tool_use_id: id, content: blocks(text) });
const confirm = (id, answer, more) => ({ type: 'user.tool_confirmation', tool_use_id: id, result: answer, ...more });
const answerIn = (events) => ofType(events, 'agent.message').at(-1).content[0].text;
const typesOf = (events) => events.map(({ type }) => type).filter((type) => !type.startsWith('span.'));
const waitsFor = (events) => events.at(-1).stop_reason.event_ids;

async function all(pages) {
  const items = [];
  for await (const item of pages) items.push(item);
  return items;
}

function refused(request, kind, message) {
  return assert.rejects(request, (error) => {
    assert(error instanceof kind, error);
    assert.match(error.error.error.message, message);
    return true;
  });
}

function workflows(start) {
  let service;
  let beta;
  let environment;

  before(async () => {
    service = await start();
    ({ beta } = service.client());
    environment = await beta.environments.create({ name: 'tests', config: { type: 'cloud', networking: { type: 'unrestricted' } } });
  });
  after(async () => assert.doesNotMatch(await service.close(), /refused a statement|Sanitizer|runtime error/));

  async function begin(tools, more) {
    const agent = await beta.agents.create({ name: 'Helper', model: 'claude-opus-5-6', system: 'Be brief.', tools });
    return beta.sessions.create({ agent: agent.id, environment_id: environment.id, ...more });
  }

  const send = ({ id }, ...events) => beta.sessions.events.send(id, { events });

  async function readToIdle(stream, each) {
    const events = [];
    for await (const event of stream) {
      events.push(event);
      await each?.(event);
      if (event.type === 'session.status_idle') break;
    }
    service.answers.push(...events);
    return events;
  }

  /** Opens a stream, sends, and reads until the session is idle. */
  async function turn(session, ...events) {
    const stream = await beta.sessions.events.stream(session.id);
    await send(session, ...events);
    return readToIdle(stream);
  }

  test('agents have versions, and are listed, changed and archived', async () => {
    const first = await beta.agents.create({ name: 'One', model: 'claude-opus-5-6', metadata: { a: '1', b: '2' }, tools: [TOOLSET] });
    assert.match(first.model.id, /:scripted$/, 'it names the model that will really answer');
    assert.deepEqual(first.tools[0].configs.map(({ name, enabled }) => [name, enabled]), [['web_search', false]]);
    const second = await beta.agents.update(first.id, { version: 1, system: 'New.', metadata: { a: null }, tools: first.tools });
    assert.deepEqual([second.version, second.system, second.metadata, second.tools], [2, 'New.', { b: '2' }, first.tools]);
    assert.equal((await beta.agents.update(first.id, { system: 'New.' })).version, 2);
    await refused(beta.agents.update(first.id, { version: 1, name: 'Stale' }), Anthropic.ConflictError, /version 2/);
    await Promise.all(['x', 'y', 'z'].map((key) => beta.agents.update(first.id, { metadata: { [key]: key } })));
    const versions = await all(beta.agents.versions.list(first.id, { limit: 2 }));
    assert.deepEqual(versions.map(({ version }) => version), [5, 4, 3, 2, 1]);
    assert.deepEqual(versions[0].metadata, { b: '2', x: 'x', y: 'y', z: 'z' });
    assert.deepEqual(await beta.agents.retrieve(first.id, { version: 1 }), first);

    const pinned = await beta.sessions.create({
      agent: { type: 'agent_with_overrides', id: first.id, version: 2, tools: [] }, environment_id: environment.id });
    assert.deepEqual([pinned.agent.version, pinned.agent.system, pinned.agent.tools], [2, 'New.', []]);

    const other = await beta.agents.create({ name: 'Two', model: { id: 'scripted' } });
    const listed = async (query) => (await all(beta.agents.list({ limit: 1, ...query }))).map(({ id }) => id);
    assert.deepEqual(await listed(), [other.id, first.id]);
    assert.deepEqual(await listed({ 'created_at[lte]': first.created_at }), [first.id]);
    await beta.agents.archive(first.id);
    assert.deepEqual(await listed(), [other.id]);
    assert.deepEqual(await listed({ include_archived: true }), [other.id, first.id]);
    await refused(beta.sessions.create({ agent: first.id, environment_id: environment.id }), Anthropic.BadRequestError, /archived/);
  });

  test('environments are changed, archived and deleted', async () => {
    const { id } = await beta.environments.create({ name: 'old', metadata: { a: '1' } });
    const changed = await beta.environments.update(id, { name: 'new', metadata: { a: '', b: '2' } });
    assert.deepEqual([changed.name, changed.metadata], ['new', { b: '2' }]);
    assert.deepEqual(await all(beta.environments.list()), [changed, environment]);
    await beta.environments.archive(id);
    await assert.rejects(beta.environments.update(id, { name: 'x' }), { status: 400, errorCode: 'environment_archived' });
    await beta.environments.delete(id);
    await assert.rejects(beta.environments.retrieve(id), Anthropic.NotFoundError);
  });

  test('a conversation has the same events in the stream and in the list', async () => {
    const session = await begin([TOOLSET], { title: 'Chat', metadata: { ticket: '7' } });
    assert.equal(session.status, 'idle');
    const first = await turn(session, plan([['write_file', { path: 'a.txt', content: 'hello' }]], [run('cat a.txt'), run('rm a.txt')]));
    const uses = ofType(first, 'agent.tool_use');
    assert.deepEqual(uses.map((use) => [use.name, use.evaluated_permission]), [['write', 'allow'], ['bash', 'allow'], ['bash', 'deny']]);
    assert.deepEqual(uses[0].input, { file_path: 'a.txt', content: 'hello' });
    assert.deepEqual(ofType(first, 'agent.tool_result').map((event) => event.tool_use_id), uses.map(({ id }) => id));
    assert.match(answerIn(first), /hello.*Permission denied/s);
    assert.match(JSON.stringify(service.model.requests.at(-1)), /Be brief\./);

    const stream = await beta.sessions.events.stream(session.id);
    const { data: [sent] } = await send(session, say('Again'));
    const second = await readToIdle(stream);
    assert.deepEqual(typesOf(second), ['user.message', 'session.status_running', 'agent.message', 'session.status_idle']);
    assert.equal(second[0].id, sent.id);

    const events = [...first, ...second];
    const list = (query) => all(beta.sessions.events.list(session.id, query));
    assert.equal(new Set(events.map(({ id }) => id)).size, events.length);
    assert.deepEqual(await list({ limit: 7 }), events);
    assert.deepEqual(await list({ limit: 7, order: 'desc' }), events.toReversed());
    assert.deepEqual(await list({ types: ['agent.tool_use', 'agent.thinking'] }), uses);
    assert.deepEqual(await list({ 'created_at[gt]': first.at(-1).processed_at }), second);
    const resumed = await beta.sessions.events.stream(session.id, {}, { headers: { 'last-event-id': first.at(-1).id } });
    assert.deepEqual(await readToIdle(resumed), second);

    const { usage, title, metadata } = await beta.sessions.update(session.id, { title: 'Done' });
    assert.deepEqual([usage.input_tokens, usage.output_tokens, usage.list_cost.amount], [360, 40, '4']);
    assert.deepEqual([title, metadata], ['Done', { ticket: '7' }]);
  });

  test('a stream that is opened after sending gives the turn, once', async () => {
    const session = await begin([], { initial_events: [say('One')] });
    const native = (id) => fetch(`${service.nodes[0].url}/v1/sessions/${id}`, { headers: { authorization: `Bearer ${service.keys.full}` } });
    await until(async () => (await (await native(session.id)).json()).last_run);
    assert.equal(answerIn(await readToIdle(await beta.sessions.events.stream(session.id))), 'You said: One');
    assert.equal(service.model.requests.at(-1).tools?.length ?? 0, 0, 'an agent without tools gets none');
    await send(session, say('Two'));
    assert.equal(answerIn(await readToIdle(await beta.sessions.events.stream(session.id))), 'You said: Two');
    await send(session, say('Three'));
    await until(async () => (await beta.sessions.retrieve(session.id)).status === 'idle');
    assert.equal(answerIn(await turn(session, say('Four'))), 'You said: Four');
  });

  test('previews add up to the message', async () => {
    const session = await begin();
    const stream = await beta.sessions.events.stream(session.id, { event_deltas: ['agent.message'] });
    await send(session, say('Hello'));
    const events = await readToIdle(stream);
    const preview = events.filter(({ type }) => type.startsWith('event_')).reduce(accumulateManagedAgentsEvent, undefined);
    const [message] = ofType(events, 'agent.message');
    assert.deepEqual([preview.id, preview.content], [message.id, message.content]);
  });

  test('custom calls wait together, and a repeated result reaches no later call', async () => {
    const session = await begin([WEATHER, TOOLSET]);
    const asked = await turn(session, plan([weatherIn('Oslo'), ['list_files', {}], weatherIn('Rome')], [weatherIn('Lima')]));
    const uses = ofType(asked, 'agent.custom_tool_use');
    assert.deepEqual(uses.map(({ input }) => input.city).sort(), ['Oslo', 'Rome']);
    assert.deepEqual(waitsFor(asked).toSorted(), uses.map(({ id }) => id).sort());
    assert.equal((await beta.sessions.retrieve(session.id)).status, 'idle');

    const [oslo, rome] = waitsFor(asked);
    assert.deepEqual(waitsFor(await turn(session, result(oslo, 'cold'))), [rome]);
    const [lima] = waitsFor(await turn(session, result(rome, 'warm')));
    await send(session, result(oslo, 'cold'));
    await refused(send(session, result(oslo, 'hot')), Anthropic.BadRequestError, /another result/);
    await refused(send(session, result('sevt_unknown', '')), Anthropic.BadRequestError, /no custom call/);
    assert.match(answerIn(await turn(session, { ...result(lima, 'mild'), is_error: true })), /cold.*warm.*mild/s);
    const events = await all(beta.sessions.events.list(session.id));
    assert.deepEqual(ofType(events, 'user.custom_tool_result').map((event) => [event.custom_tool_use_id, event.is_error]),
      [[oslo, false], [rome, false], [lima, true]]);
    assert.deepEqual(ofType(events, 'session.status_idle').map(({ stop_reason: reason }) => reason.event_ids),
      [[oslo, rome], [rome], [lima], undefined]);
  });

  test('the tool runner answers custom calls, and none that the operator denies', async () => {
    const session = await begin([WEATHER, { ...WEATHER, name: 'launch' }]);
    const ran = [];
    const tools = ['get_weather', 'launch'].map((name) => betaTool({
      name, description: '', inputSchema: CITY, run: ({ city }) => `sunny in ${city} #${ran.push(name)}` }));
    await send(session, plan([weatherIn('Oslo'), weatherIn('Rome')], [['launch', { city: 'Lima' }]]));
    const calls = await all(beta.sessions.events.toolRunner(session.id, { tools, maxIdleMs: 100 }));
    assert.deepEqual(ran, ['get_weather', 'get_weather']);
    assert.deepEqual(calls.map(({ posted }) => posted), [true, true, false]);
    assert.match(answerIn(await all(beta.sessions.events.list(session.id))), /sunny in Oslo.*sunny in Rome/);
  });

  test('a confirmation needs the approve role, and settles one call', async () => {
    const session = await begin([{ ...TOOLSET, configs: [{ name: 'bash', ...ASKS }, { name: 'edit', ...ASKS }, { name: 'grep', enabled: false }] }]);
    const asked = await turn(session, plan([['write_file', { path: 'a', content: '' }], run('echo one')], [run('echo two')]));
    assert.doesNotMatch(JSON.stringify(service.model.requests.at(-1).tools), /"name":"search"/);
    const [, use] = ofType(asked, 'agent.tool_use');
    assert.deepEqual([use.evaluated_permission, use.input, waitsFor(asked)], ['ask', { command: 'echo one' }, [use.id]]);
    const sendAs = (key, event) => service.client(key).beta.sessions.events.send(session.id, { events: [event] });
    await refused(sendAs('user', confirm(use.id, 'allow')), Anthropic.PermissionDeniedError, /role approve/);
    await refused(sendAs('approver', say('Hello')), Anthropic.PermissionDeniedError, /role use/);

    const stream = await beta.sessions.events.stream(session.id);
    const { data: [sent] } = await sendAs('approver', confirm(use.id, 'allow'));
    await send(session, confirm(use.id, 'allow'));
    await refused(send(session, confirm(use.id, 'deny')), Anthropic.BadRequestError, /other answer|allowed already/);
    const next = await readToIdle(stream);
    assert.equal(next[0].id, sent.id);
    assert.match(answerIn(await turn(session, confirm(waitsFor(next)[0], 'deny', { deny_message: 'Not that.' }))), /one.*Not that\./s);
  });

  test('a custom tool that asks takes its confirmation and its result in one request', async () => {
    const session = await begin([{ ...WEATHER, ...ASKS }]);
    const [id] = waitsFor(await turn(session, plan([weatherIn('Oslo')])));
    await refused(send(session, result(id, 'cold')), Anthropic.BadRequestError, /user.tool_confirmation first/);
    await send(session, confirm(id, 'allow'), result(id, 'cold'));
    await until(async () => (await beta.sessions.retrieve(session.id)).status === 'idle');
    const events = await all(beta.sessions.events.list(session.id));
    assert.deepEqual([ofType(events, 'agent.custom_tool_use').length, answerIn(events)], [1, 'Results: cold']);
  });

  test('a connection is a question of its own, and a limited environment has none', async () => {
    const reach = plan([run(`curl -s http://localhost:${service.model.port}/ || echo closed`)]);
    const session = await begin([TOOLSET]);
    const asked = await turn(session, reach);
    const [command, question] = ofType(asked, 'agent.tool_use');
    assert.deepEqual([question.name, question.input.tool_use_id, waitsFor(asked)], ['permission', command.id, [question.id]]);
    assert.match(answerIn(await turn(session, confirm(question.id, 'allow'))), /reached/);

    const closed = await beta.environments.create({ name: 'closed', config: { type: 'cloud', networking: { type: 'limited' } } });
    assert.match(answerIn(await turn(await begin([TOOLSET], { environment_id: closed.id }), reach)), /closed/);
  });

  test('web_fetch gets a page once it is confirmed, and none in a limited environment', async () => {
    const fetching = plan([['web_fetch', { url: `http://localhost:${service.model.port}/` }]]);
    const session = await begin([TOOLSET]);
    const [use] = ofType(await turn(session, fetching), 'agent.tool_use');
    assert.deepEqual([use.name, use.evaluated_permission], ['web_fetch', 'ask']);
    assert.match(answerIn(await turn(session, confirm(use.id, 'allow'))), /reached/);

    const closed = await beta.environments.create({ name: 'closed', config: { type: 'cloud', networking: { type: 'limited' } } });
    assert.match(answerIn(await turn(await begin([TOOLSET], { environment_id: closed.id }), fetching)), /denies this/);
  });

  test('an interrupt ends a run that is working or waiting, and a queued message follows', async () => {
    const session = await begin([WEATHER]);
    const stream = await beta.sessions.events.stream(session.id, { event_deltas: ['agent.message'] });
    await send(session, plan('hang'));
    let sent;
    const stopped = await readToIdle(stream, async ({ type }) => {
      if (type !== 'event_delta') return;
      await refused(beta.sessions.delete(session.id), Anthropic.ConflictError, /user.interrupt/);
      await send(session, plan([weatherIn('Oslo')]));
      assert.equal((await all(beta.sessions.events.list(session.id))).at(-1).processed_at, null);
      [sent] = (await send(session, { type: 'user.interrupt' })).data;
    });
    assert.deepEqual([stopped.at(-2).id, stopped.at(-1).stop_reason.type], [sent.id, 'end_turn']);

    const use = await until(async () => (await all(beta.sessions.events.list(session.id, { types: ['agent.custom_tool_use'] })))[0]);
    await beta.sessions.retrieve(session.id);
    assert.deepEqual(typesOf(await turn(session, { type: 'user.interrupt' })), ['user.interrupt', 'session.status_idle']);
    await refused(send(session, result(use.id, 'late')), Anthropic.BadRequestError, /no custom call/);
    await send(session, { type: 'user.interrupt' });
    assert.equal(answerIn(await turn(session, say('Still there?'))), 'You said: Still there?');
  });

  test('a failure and a spent budget say why the session stopped', async () => {
    const failed = await turn(await begin(), plan('fail'));
    assert.deepEqual([failed.at(-2).error.type, failed.at(-1).stop_reason.type], ['model_request_failed_error', 'retries_exhausted']);
    const budget = { type: 'limit', max_list_cost: { amount: '1', currency: 'USD' } };
    const spent = await turn(await begin([TOOLSET], { budget }), plan([['list_files', {}]]));
    assert.equal(spent.at(-1).stop_reason.type, 'budget_reached');
  });

  test('files go in as resources, and what the session makes comes out', async () => {
    const bytes = Buffer.concat([randomBytes(300_000), Buffer.from('\r\n--\r\n\r\n')]);
    const file = await beta.files.upload({ file: await Anthropic.toFile(bytes, 'données.bin') });
    assert.deepEqual([file.filename, file.size_bytes], ['données.bin', bytes.length]);
    const download = async ({ id }) => Buffer.from(await (await beta.files.download(id)).arrayBuffer());
    assert.deepEqual(await download(file), bytes);

    const mount = (path) => ({ type: 'file', file_id: file.id, mount_path: path });
    const session = await begin([TOOLSET], { resources: [mount('/workspace/in/a.bin'), mount()] });
    const added = await beta.sessions.resources.add(session.id, mount('b.bin'));
    assert.deepEqual(await all(beta.sessions.resources.list(session.id, { limit: 2 })), [...session.resources, added]);
    await refused(beta.sessions.resources.add(session.id, mount('/workspace/b.bin')), Anthropic.BadRequestError, /another resource/);
    await refused(beta.sessions.resources.add(session.id, mount('../c.bin')), Anthropic.BadRequestError, /mount_path/);

    const made = () => all(beta.files.list({ scope_id: session.id, limit: 1 }));
    await turn(session, plan([run(`cmp b.bin uploads/${file.id} && echo same > notes.txt`)]));
    assert.deepEqual((await made()).map(({ filename }) => filename), ['notes.txt']);
    await turn(session, plan([run('mkdir outputs && cp in/a.bin notes.txt outputs && ln -s ../b.bin outputs/link')]));
    const [copy, notes, ...others] = await made();
    assert.deepEqual([await download(copy), String(await download(notes)), others], [bytes, 'same\n', []]);
    assert.deepEqual(await beta.files.retrieveMetadata(notes.id), notes);
    await beta.files.delete(notes.id);
    assert.deepEqual(await all(beta.files.list({ ids: [notes.id, file.id] })), [file]);

    await beta.sessions.resources.delete(added.id, { session_id: session.id });
    assert.match(answerIn(await turn(session, plan([run('ls b.bin')]))), /No such file/);
    await beta.files.delete(file.id);
    await refused(beta.files.upload({ file: await Anthropic.toFile(bytes, 'a'), expires_in_seconds: 3600 }),
      Anthropic.BadRequestError, /expires_in_seconds/);
    assert.deepEqual([await all(beta.files.list()), readdirSync(`${service.folder}/work/.tenter/files/acme`)], [[], []]);
  });

  test('sessions are listed both ways, archived, and deleted with their workspaces', async () => {
    const first = await begin([WEATHER]);
    const another = () => beta.sessions.create({ agent: first.agent.id, environment_id: environment.id });
    const ids = [first.id, (await another()).id, (await another()).id];
    const list = (query) => beta.sessions.list({ agent_id: first.agent.id, limit: 2, order: 'asc', ...query });
    const idsOf = async (query) => (await all(list(query))).map(({ id }) => id);
    assert.deepEqual([await idsOf(), await idsOf({ order: 'desc' })], [ids, ids.toReversed()]);
    const last = await (await list()).getNextPage();
    assert.deepEqual((await list({ page: last.prev_page })).data.map(({ id }) => id), ids.slice(0, 2));
    await beta.sessions.archive(ids[1]);
    assert.deepEqual(await idsOf({ include_archived: true, statuses: ['terminated', 'running'] }), [ids[1]]);
    await refused(send({ id: ids[1] }, say('Hello')), Anthropic.BadRequestError, /archived/);

    await turn(first, plan([weatherIn('Oslo')]));
    const stream = await beta.sessions.events.stream(first.id);
    const workspaces = () => readdirSync(`${service.folder}/work/acme`).length;
    const count = workspaces();
    await beta.sessions.delete(first.id);
    assert.equal((await all(stream)).at(-1).type, 'session.deleted');
    assert.deepEqual([await idsOf(), workspaces()], [[ids[2]], count - 1]);
  });

  test('a request that is repeated with its Idempotency-Key takes effect once', async () => {
    const twice = async (request) => {
      const options = { headers: { 'idempotency-key': 'once' } };
      const first = await request(options);
      assert.equal((await request(options)).id, first.id);
      return first;
    };
    const agent = await twice((options) => beta.agents.create({ name: 'Once', model: 'scripted' }, options));
    const session = await twice((options) => beta.sessions.create(
      { agent: agent.id, environment_id: environment.id, initial_events: [say('One')] }, options));
    await twice(async (options) => (await beta.sessions.events.send(session.id, { events: [say('Two')] }, options)).data[0]);
    assert.equal((await all(beta.sessions.events.list(session.id, { types: ['user.message'] }))).length, 2);
    const upload = (name) => async (options) => beta.files.upload({ file: await Anthropic.toFile(Buffer.from('x'), name) }, options);
    await twice(upload('one.txt'));
    await refused(twice(upload('two.txt')), Anthropic.ConflictError, /another file/);
  });

  test('a custom tool may have a common name, and a result with a secret may be repeated', async () => {
    const session = await begin([{ ...WEATHER, name: 'search' }]);
    const events = await turn(session, plan([['search', { city: 'Oslo' }]]));
    assert.deepEqual(ofType(events, 'agent.custom_tool_use').map(({ name }) => name), ['search']);
    const answer = result(waitsFor(events)[0], `ghp_${'a1B2'.repeat(9)}`);
    await turn(session, answer);
    assert.equal((await send(session, answer)).data[0].type, 'user.custom_tool_result');
  });

  test('what is not supported is refused by name', async () => {
    const session = await begin();
    const agent = (more) => beta.agents.create({ name: 'x', model: 'scripted', ...more });
    const cloud = (more) => beta.environments.create({ name: 'x', config: { type: 'cloud', ...more } });
    const cases = {
      mcp_servers: () => agent({ mcp_servers: [{ type: 'url', name: 'a', url: service.baseURL }] }),
      mcp_toolset: () => agent({ tools: [{ type: 'mcp_toolset', mcp_server_name: 'a' }] }),
      skills: () => agent({ skills: [{ type: 'anthropic', skill_id: 'xlsx' }] }),
      multiagent: () => agent({ multiagent: { type: 'coordinator', agents: [] } }),
      web_search: () => agent({ tools: [{ ...TOOLSET, configs: [{ name: 'web_search' }] }] }),
      effort: () => agent({ model: { id: 'scripted', effort: 'high' } }),
      'gpt-1.*:scripted': () => agent({ model: 'gpt-1' }),
      colour: () => agent({ colour: 'red' }),
      workspace_id: () => agent({ workspace_id: 'wrkspc_1' }),
      self_hosted: () => cloud({ type: 'self_hosted' }),
      'packages.pip': () => cloud({ packages: { pip: ['pandas'] } }),
      allowed_hosts: () => cloud({ networking: { type: 'limited', allowed_hosts: ['localhost'] } }),
      vault_ids: () => begin([], { vault_ids: ['vlt_1'] }),
      async_tools: () => begin([], { async_tools: { type: 'enabled' } }),
      github_repository: () => begin([], { resources: [{ type: 'github_repository', url: service.baseURL }] }),
      'user.define_outcome': () => send(session, say('Not this either'), { type: 'user.define_outcome', description: '' }),
      'file.*base64': () => send(session, { type: 'user.message', content: [{ type: 'image', source: { type: 'file', file_id: 'a' } }] }),
    };
    for (const [name, request] of Object.entries(cases)) await refused(request(), Anthropic.BadRequestError, new RegExp(name));
    await refused(beta.vaults.list(), Anthropic.NotFoundError, /does not support \/v1\/vaults/);
    await refused(service.client('wrong').beta.agents.list(), Anthropic.AuthenticationError, /x-api-key/);
    assert.deepEqual(await all(beta.sessions.events.list(session.id)), []);
  });

  test('another tenant finds nothing', async () => {
    const file = await beta.files.upload({ file: await Anthropic.toFile(Buffer.from('a'), 'a.txt') });
    const session = await begin([TOOLSET]);
    await turn(session, plan([run('touch made')]));
    const [made] = await all(beta.files.list({ scope_id: session.id }));
    const other = service.client('stranger').beta;
    for (const kind of ['agents', 'environments', 'sessions', 'files']) assert.deepEqual(await all(other[kind].list()), []);
    for (const request of [
      () => other.agents.retrieve(session.agent.id), () => other.environments.delete(environment.id),
      () => other.sessions.retrieve(session.id), () => other.sessions.events.stream(session.id),
      () => other.sessions.events.send(session.id, { events: [say('Hello')] }), () => other.files.list({ scope_id: session.id }),
      () => other.files.download(file.id), () => other.files.download(made.id),
    ]) await assert.rejects(request(), Anthropic.NotFoundError);
  });

  test('a waiting session and its event ids survive kill -9', async () => {
    const session = await begin([WEATHER]);
    const asked = await turn(session, plan([weatherIn('Oslo')]));
    for (const node of service.nodes) await node.stop('SIGKILL');
    for (const node of service.nodes) await node.start();
    assert.deepEqual(await all(beta.sessions.events.list(session.id)), asked);
    assert.equal(answerIn(await turn(session, result(waitsFor(asked)[0], 'cold'))), 'Results: cold');
  });

  return () => service;
}

describe('on SQLite, with a Chat Completions model', { timeout: 300_000 }, () => {
  const service = workflows(() => Service.start({ provider: 'openai' }));

  test('every answer has the type that the SDK gives it', () => service().checkTypes());

  test('the Python SDK runs the workflows, and validates every answer', async () => {
    const env = { ANTHROPIC_BASE_URL: service().baseURL, ANTHROPIC_API_KEY: service().keys.stranger };
    await promisify(execFile)(`${build}/python-sdk/bin/python`, ['-B', fileURLToPath(new URL('workflows.py', import.meta.url))], { env });
  });
});

describe('on two nodes with PostgreSQL, with a Messages model', { timeout: 300_000 }, () => {
  let cluster;
  workflows(async () => {
    cluster = await Cluster.create();
    return Service.start({ provider: 'anthropic', database: cluster.url(await cluster.newDatabase()), nodeCount: 2 });
  });
  after(() => cluster.remove());
});

test('tenter import takes agents, files and sessions along', { timeout: 60_000 }, async (t) => {
  const [cluster, service] = await Promise.all([Cluster.create(), Service.start({ provider: 'openai' })]);
  t.after(() => service.close().finally(() => cluster.remove()));
  const { beta } = service.client();
  const agent = await beta.agents.create({ name: 'One', model: 'scripted' });
  const session = await beta.sessions.create({ agent: agent.id, environment_id: (await beta.environments.create({ name: 'One' })).id });
  const file = await beta.files.upload({ file: await Anthropic.toFile(Buffer.from('bytes'), 'a.txt') });
  const read = async () => (await Promise.all([beta.agents, beta.environments, beta.sessions, beta.files].map((kind) => all(kind.list()))))
    .flat().map((item) => ({ ...item, stats: 'has the age' }));
  const onSqlite = await read();

  const [node] = service.nodes;
  await node.stop('SIGTERM');
  node.flags.database = cluster.url(await cluster.newDatabase());
  await promisify(execFile)(program, ['import', '--database', node.flags.database, '--workspace-root', node.flags['workspace-root']],
    { env: { HOME: `${service.folder}/${node.name}` } });
  await node.start();
  assert.deepEqual(await read(), onSqlite);
  assert.equal((await beta.sessions.retrieve(session.id)).agent.id, agent.id);
  assert.equal(await (await beta.files.download(file.id)).text(), 'bytes');
});
