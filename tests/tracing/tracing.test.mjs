// The traces of the built command. With TENTER_COLLECTOR, they go through the real OpenTelemetry Collector.
import assert from 'node:assert/strict';
import { execFile, execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { describe, test } from 'node:test';
import { promisify } from 'node:util';
import { cluster, serve } from '../app/hosted.mjs';
import { contentOf, headers, program, prompt, until } from '../fleet/fleet.mjs';
import { startModel } from '../fleet/model.mjs';
import { freePort } from '../fleet/postgres.mjs';
import { Editor, folders } from '../support/editor.mjs';
import { ExportTraceServiceResponse, startCollector, startReceiver } from './collectors.mjs';

const TRACE = '4bf92f3577b34da6a3ce929d0e0e4736';
const PARENT = '00f067aa0ba902b7';
const traceparent = `00-${TRACE}-${PARENT}-01`;
const SECRET = ['ghp', 'Zq8x3LmT0vB7nK2cR5yW9dF4hJ6sA1eG8uP0'].join('_');

const sendTo = ({ url }, more) => ({ OTEL_EXPORTER_OTLP_ENDPOINT: url, ...more });
const named = (spans, name) => spans.filter((span) => span.name === name);
const pick = (span, ...keys) => keys.map((key) => span[key]);
const hook = (name, command, more) => ({ hooks: [{ type: 'command', name, command, ...more }] });
const spawnAgent = (tag, plan) => ['spawn_agent', { prompt: prompt(tag, plan) }];

/** All spans, once `count` root sessions' runs have ended. */
const spansOf = (collector, count = 1) => until(() => {
  const spans = collector.spans();
  return named(spans, 'invoke_agent').length >= count && spans;
});

/** Each span has an id of its own, and lies within its parent, but for the hooks named in `late`. */
function assertWhole(spans, late = []) {
  const byId = new Map(spans.map((span) => [span.id, span]));
  assert.equal(byId.size, spans.length);
  for (const span of spans.filter(({ name }) => name !== 'invoke_agent' && name !== 'compact')) {
    const parent = byId.get(span.parent);
    assert.equal(parent?.trace, span.trace, `${span.name} has no parent`);
    assert(parent.start <= span.start && span.start <= span.end, `${span.name} starts outside ${parent.name}`);
    assert(span.end <= parent.end || late.includes(span['tenter.hook.name']), `${span.name} ends after ${parent.name}`);
  }
}

/** The names of the spans below `parent`, without hooks, in the order of their starts. */
const treeOf = (spans, parent) => spans.filter((span) => span.parent === parent && !span['tenter.hook.name'])
  .sort((a, b) => Number(a.start - b.start)).flatMap((span) => [span.name, ...treeOf(spans, span.id).map((name) => `  ${name}`)]);

/** `tenter run` and the interactive session, in a folder of their own. */
async function commandIn(t, settings = {}) {
  const place = folders(t);
  const model = await startModel();
  t.after(() => model.close());
  const flags = ['--settings', place.save('settings.json', { sandbox: { mode: 'off' }, ...settings }), '--model', 'openai:m', '--permission-mode', 'bypassPermissions'];
  const start = (args, variables, input) => {
    const running = promisify(execFile)(program, [...args, ...flags],
      { cwd: place.cwd, env: { ...place.env, OPENAI_BASE_URL: model.urlFor('n'), ...variables } });
    running.child.stdin.end(input);
    return running;
  };
  return { ...place, model, start, run: (variables, plan, ...more) => start(['run', prompt('task', plan), '--output', 'json', ...more], variables) };
}

describe('the command', { concurrency: 3, timeout: 120_000 }, () => {
  test('a run is one trace of its requests, calls, hooks and subagents, with no content', async (t) => {
    const collector = await startCollector(t);
    const { run, cwd } = await commandIn(t, {
      prices: { 'openai:m': { input: 1000, output: 2000 } },
      permissions: { deny: ['Read(private-rule.txt)'] },
      hooks: {
        PreToolUse: [
          { matcher: 'Write', ...hook('refuses', 'echo private-reason >&2; exit 2') },
          { matcher: 'Bash', ...hook('breaks', 'env > seen; cat /proc/$PPID/environ >> seen; echo private-error >&2; exit 1') }],
        PostToolUseFailure: [{ matcher: 'Bash', ...hook('late', 'sleep 0.3', { async: true }) }],
        SessionEnd: [hook('ends', 'true')],
      },
    });
    const { stdout } = await run(sendTo(collector, {
      TRACEPARENT: traceparent, TRACESTATE: 'vendor=a', OTEL_SERVICE_NAME: 'ci', OTEL_EXPORTER_OTLP_COMPRESSION: 'gzip',
      OTEL_RESOURCE_ATTRIBUTES: 'team=a%2Cb, service.name=other,odd=%FF', OTEL_EXPORTER_OTLP_HEADERS: 'x-key=collector-key',
    }), { answer: ['private-answer'], steps: [
      'echo private-output; exit 3', ['write_file', { path: 'private-path', content: '' }], ['read_file', { path: 'private-rule.txt' }],
      ['private_tool', {}], spawnAgent('child', { steps: [['list_files', {}]] })] });
    await until(() => named(collector.spans(), 'hook late').length && named(collector.spans(), 'hook ends').length);
    const spans = await spansOf(collector);
    assertWhole(spans, ['late', 'ends']);
    assert.deepEqual(treeOf(spans, PARENT), ['invoke_agent',
      ...['run_command', 'write_file', 'read_file', 'unknown', 'spawn_agent'].flatMap((tool) => ['  chat m', `  execute_tool ${tool}`]),
      '    invoke_agent general-purpose', '      chat m', '      execute_tool list_files', '      chat m', '  chat m']);
    assert(spans.every((span) => span.trace === TRACE && span.state === 'vendor=a'));

    const [root] = named(spans, 'invoke_agent');
    assert.deepEqual(pick(root, 'gen_ai.conversation.id', 'tenter.run.status', 'tenter.run.steps', 'gen_ai.usage.input_tokens', 'failed'),
      [JSON.parse(stdout).session_id, 'completed', 6, 8 * 90, false]);
    // Sampled, with a remote parent. The receiver's definitions are older than this field.
    if (process.env.TENTER_COLLECTOR) assert.equal(root.flags, 0x301);
    assert.deepEqual(pick(root.resource, 'service.name', 'team', 'odd'), ['ci', 'a,b', '\uFFFD']);
    assert.deepEqual(pick(named(spans, 'chat m')[0], 'kind', 'gen_ai.provider.name', 'gen_ai.request.model', 'server.address',
      'gen_ai.response.finish_reasons', 'gen_ai.usage.output_tokens', 'tenter.usage.cost_usd'), [3, 'openai', 'm', '127.0.0.1', ['tool_call'], 10, 0.11]);
    const [command, write, read] = ['run_command', 'write_file', 'read_file'].map((tool) => named(spans, `execute_tool ${tool}`)[0]);
    assert.deepEqual([command, write, read].map((span) => pick(span, 'tenter.call.outcome', 'tenter.call.decider', 'tenter.call.decided_by', 'process.exit.code', 'failed')),
      [['error', 'mode', 'mode:bypassPermissions', 3, true], ['skipped', 'hook', 'refuses', undefined, false], ['denied', 'rule', undefined, undefined, false]]);
    const [refuses, breaks, late] = ['refuses', 'breaks', 'late'].map((name) => named(spans, `hook ${name}`));
    assert.deepEqual([...refuses, ...breaks, ...late].map((span) => pick(span, 'parent', 'tenter.hook.timing', 'tenter.hook.verdict', 'error.type')), [
      [write.id, 'before_tool', 'skip', undefined], [command.id, 'before_tool', 'failed', 'hook_error'], [command.id, 'after_tool', 'proceed', undefined]]);
    assert(late[0].end - late[0].start >= 300_000_000n);

    assert.doesNotMatch(JSON.stringify(spans, (_, value) => (typeof value === 'bigint' ? 0 : value)), /private|my work/);
    assert.match(contentOf(`${cwd}/seen`), /OTEL_SERVICE_NAME=ci/);
    assert.doesNotMatch(contentOf(`${cwd}/seen`), /collector-key/);
  });

  test('content comes when asked for, redacted and bounded', async (t) => {
    const collector = await startCollector(t);
    const { run, cwd } = await commandIn(t);
    writeFileSync(`${cwd}/a.txt`, `${SECRET}\n`);
    // The secret lies across the cut.
    const long = `${'你'.repeat(5425)} ${SECRET} ${'x '.repeat(20_000)}`;
    await run(sendTo(collector, { OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT: 'SPAN_ONLY' }),
      { steps: [`cat a.txt # ${SECRET}`, ['write_file', { path: 'b.txt', content: long }]], answer: [long] });
    const spans = await spansOf(collector);
    const texts = spans.flatMap(Object.values).filter((value) => typeof value === 'string');
    assert(texts.every((text) => !text.includes(SECRET.slice(0, 8)) && Buffer.byteLength(text) < 20_000));
    const [command] = named(spans, 'execute_tool run_command');
    assert.match(JSON.parse(command['gen_ai.tool.call.arguments']).command, /^cat a.txt # \[REDACTED/);
    assert.match(command['gen_ai.tool.call.result'], /REDACTED/);
    const [first, second, last] = named(spans, 'chat m');
    assert.equal(JSON.parse(first['gen_ai.system_instructions'])[0].type, 'text');
    assert.deepEqual(JSON.parse(second['gen_ai.input.messages']).map(({ role, parts }) => `${role} ${parts[0].type}`),
      ['user text', 'assistant tool_call', 'tool tool_call_response']);
    assert.match(JSON.parse(last['gen_ai.output.messages'])[0].parts[0].content, /^你+ .*\[cut]$/);
  });

  test('a request that fails has its attempts, and fails the run', async (t) => {
    const collector = await startCollector(t);
    const { run } = await commandIn(t);
    const statuses = [429, 400];
    const model = createServer((request, response) => response.writeHead(statuses.shift(), { 'retry-after': 0 }).end('private')).listen(0, '127.0.0.1');
    await once(model, 'listening');
    t.after(() => model.close());
    await assert.rejects(run(sendTo(collector, { OPENAI_BASE_URL: `http://127.0.0.1:${model.address().port}` })), { code: 1 });
    const [request, root] = await spansOf(collector);
    assert.deepEqual(pick(request, 'failed', 'message', 'error.type', 'tenter.request.retries', 'events'),
      [true, undefined, '400', 1, [{ 'error.type': '429' }, { 'error.type': '400' }]]);
    assert.deepEqual(pick(root, 'failed', 'message', 'error.type', 'parent'), [true, undefined, 'model_error', undefined]);
  });

  test('the interactive session and an editor have a trace for each run', async (t) => {
    const collector = await startCollector(t);
    const { start, env, cwd, model } = await commandIn(t);
    await start([], sendTo(collector), `${prompt('one')}\n/compact\n!true\n`);
    const editor = new Editor({ ...env, ...sendTo(collector) }, ['--model', 'openai:e', '--base-url', model.urlFor('n')]);
    await editor.prompt(await editor.open(cwd), { type: 'text', text: prompt('two') });
    assert.equal(await editor.leave(), 0);
    const spans = await spansOf(collector, 3);
    assertWhole(spans);
    assert.deepEqual(treeOf(spans), ['invoke_agent', '  chat m', 'compact', '  chat m', 'invoke_agent', '  execute_tool run_command', 'invoke_agent', '  chat e']);
    assert.equal(new Set(spans.map(({ trace }) => trace)).size, 4);
  });

  test('a run that was killed is ended in its own trace, but not by a fork', async (t) => {
    const collector = await startCollector(t);
    const { start, run, cwd, home, env } = await commandIn(t);
    const killed = run(sendTo(collector, { TRACEPARENT: traceparent }), { steps: ['touch began; sleep 600'] });
    await until(() => existsSync(`${cwd}/began`));
    killed.child.kill('SIGKILL');
    await assert.rejects(killed);
    execFileSync(program, ['fork', '--to-step', '1', '--workspace', `${home}/fork`], { cwd, env, stdio: 'pipe' });
    await start(['run', '--continue'], sendTo(collector));
    await start(['run', '--continue', '--workspace', `${home}/fork`, prompt('fork')], sendTo(collector));
    const spans = await spansOf(collector, 2);
    assertWhole(spans);
    assert.deepEqual(treeOf(spans, PARENT), ['invoke_agent', '  execute_tool run_command', '  chat m']);
    assert.deepEqual(treeOf(spans), ['invoke_agent', '  chat m']);
    assert.equal(named(spans, 'execute_tool run_command')[0]['error.type'], 'interrupted');
  });

  test('the variables say whether a run is exported, and where', async (t) => {
    const { run } = await commandIn(t);
    const unsampled = `00-${TRACE}-${PARENT}-00`;
    for (const [variables, expected, warning] of [
      [{ OTEL_SDK_DISABLED: 'TRUE' }, 'none'],
      [{ OTEL_TRACES_EXPORTER: 'none' }, 'none'],
      [{ OTEL_TRACES_EXPORTER: 'zipkin' }, 'none', /lacks the exporter "zipkin"/],
      [{ OTEL_EXPORTER_OTLP_PROTOCOL: 'grpc' }, 'none', /is grpc. Set it to http\/protobuf/],
      [{ OTEL_EXPORTER_OTLP_PROTOCOL: 'grpc', OTEL_EXPORTER_OTLP_TRACES_PROTOCOL: 'http/protobuf' }, 'new'],
      [{ OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: 'ftp://user:key@' }, 'none', /no traces are exported: .* not an http or https URL/],
      [{ OTEL_EXPORTER_OTLP_HEADERS: 'Authorization: Bearer key=' }, 'new', /^warning: OTEL_EXPORTER_OTLP_HEADERS is ignored; set it to a list[^:]*$/],
      [{ OTEL_BSP_MAX_QUEUE_SIZE: '-1', OTEL_EXPORTER_OTLP_TIMEOUT: '0', OTEL_TRACES_SAMPLER: '' }, 'new', /QUEUE_SIZE is ignored/],
      [{ TRACEPARENT: unsampled }, 'none'],
      [{ TRACEPARENT: unsampled, OTEL_TRACES_SAMPLER: 'always_on' }, 'continued'],
      [{ TRACEPARENT: traceparent, OTEL_TRACES_SAMPLER: 'parentbased_always_off' }, 'continued'],
      [{ OTEL_TRACES_SAMPLER: 'parentbased_traceidratio', OTEL_TRACES_SAMPLER_ARG: '0' }, 'none'],
      // The end of this trace's id is 0.807 of the greatest.
      [{ TRACEPARENT: unsampled, OTEL_TRACES_SAMPLER: 'traceidratio', OTEL_TRACES_SAMPLER_ARG: '0.2' }, 'continued'],
      [{ TRACEPARENT: traceparent, OTEL_TRACES_SAMPLER: 'traceidratio', OTEL_TRACES_SAMPLER_ARG: '0.19' }, 'none'],
      [{ TRACEPARENT: `01-${TRACE}-${PARENT}-01-more` }, 'continued'],
      [{ TRACEPARENT: `00-${TRACE}-${'0'.repeat(16)}-01` }, 'new'],
      [{ TRACEPARENT: traceparent.toUpperCase() }, 'new'],
    ]) {
      const receiver = await startReceiver(t);
      const { stderr } = await run(sendTo(receiver, variables));
      const [span] = receiver.spans();
      assert.equal(span ? (span.trace === TRACE ? 'continued' : 'new') : 'none', expected, JSON.stringify(variables));
      assert.match(stderr, warning ?? /^$/);
    }
  });

  test('a request has its path, its headers and its certificate', async (t) => {
    const { run, home } = await commandIn(t);
    execFileSync('openssl', ['req', '-x509', '-newkey', 'ed25519', '-nodes', '-subj', '/CN=collector', '-addext', 'subjectAltName=IP:127.0.0.1',
      '-out', 'cert', '-keyout', 'key'], { cwd: home, stdio: 'ignore' });
    const { url, requests } = await startReceiver(t, { tls: { cert: readFileSync(`${home}/cert`), key: readFileSync(`${home}/key`) } });
    assert.match((await run(sendTo({ url }))).stderr, /tracing has dropped 2 spans: .*certificate/);
    const variables = { OTEL_EXPORTER_OTLP_CERTIFICATE: `${home}/cert`, OTEL_EXPORTER_OTLP_HEADERS: 'a=1, Authorization = Basic%20a2V5== ,' };
    await run(sendTo({ url: `${url}/base/` }, variables));
    await run(sendTo({ url }, { ...variables, OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: `${url}/own?x=1`, OTEL_EXPORTER_OTLP_TRACES_HEADERS: 'a=2' }));
    assert.deepEqual(requests.map((request) => [request.url, ...pick(request.headers, 'content-type', 'a', 'authorization')]),
      [['/base/v1/traces', 'application/x-protobuf', '1', 'Basic a2V5=='], ['/own?x=1', 'application/x-protobuf', '2', undefined]]);
  });

  test('a collector that is dead, hangs or refuses gets one warning, and the command succeeds', async (t) => {
    const { run } = await commandIn(t);
    const partly = ExportTraceServiceResponse.encode({ partialSuccess: { rejectedSpans: 1, errorMessage: 'no' } }).finish();
    for (const [answer, warning] of [
      [null, /2 spans: cannot connect/],
      [() => true, /2 spans: the collector did not answer in time/],
      [(response) => response.writeHead(401).end('bad key: collector-key'), /2 spans: the collector answered HTTP 401; check the key in \w+\n$/],
      [(response) => response.end(partly), /1 span: the collector rejected them/],
    ]) {
      const receiver = answer ? await startReceiver(t, { answer }) : { url: `http://127.0.0.1:${await freePort()}` };
      const { stderr } = await run(sendTo(receiver, { OTEL_EXPORTER_OTLP_TIMEOUT: '0', OTEL_BSP_EXPORT_TIMEOUT: '0' }));
      assert.match(stderr, /^warning: tracing has dropped [^\n]*\n$/);
      assert.match(stderr, warning);
      assert.equal(receiver.requests?.length ?? 1, 1);
    }
  });
});

describe('the server', { concurrency: 3, timeout: 120_000 }, () => {
  const quickly = { OTEL_BSP_SCHEDULE_DELAY: '10' };
  const post = async (node, route, body, more) => assert((await node.ask(`POST ${route}`, body, { more })).status < 300);
  const metricsOf = async (node) => Object.fromEntries([...(await (await fetch(`${node.url}/metrics`, { headers })).text())
    .matchAll(/^tenter_trace_spans_(?:total{outcome=")?(\w+)\S* (\d+)/gm)].map(([, name, count]) => [name, Number(count)]));

  test('a trace outlasts the queue, an approval, a restart and a move to another node', async (t) => {
    const collector = await startCollector(t);
    const { fleet, node, create } = await serve(t, {}, {}, sendTo(collector, { TRACEPARENT: `00-${'9'.repeat(32)}-${PARENT}-01` }));
    const session = await create();
    const send = (text, more) => post(node, `/v1/sessions/${session.id}/messages`, { text }, more);
    await send(prompt('waits', { steps: [spawnAgent('child', { steps: ['touch a'] })] }), { traceparent, tracestate: 'vendor=a' });
    await send(prompt('queued'), { traceparent: `00-${'1'.repeat(32)}-${PARENT}-01` });
    await send(prompt('unsampled'), { traceparent: `00-${'2'.repeat(32)}-${PARENT}-00` });
    await send(prompt('own'), { traceparent: 'nonsense' });
    await node.awaitStatus(session, 'waiting');
    assert.equal(await node.stop('SIGTERM'), 0);

    const next = cluster ? await fleet.add() : await node.start();
    const { data: [approval] } = await next.call('GET /v1/approvals');
    await next.call(`POST /v1/approvals/${approval.id}`, { decision: 'allow' });
    await next.finish(session, 4);
    assert.equal(await next.stop('SIGTERM'), 0);

    const spans = await spansOf(collector, 3);
    assertWhole(spans);
    const runs = named(spans, 'invoke_agent');
    assert.deepEqual(runs.map((span) => pick(span, 'tenter.message.id', 'parent', 'state')), [[1, PARENT, 'vendor=a'], [2, PARENT, undefined], [4, undefined, undefined]]);
    assert.deepEqual(runs.slice(0, 2).map(({ trace }) => trace), [TRACE, '1'.repeat(32)]);
    assert.equal(new Set(spans.map(({ trace }) => trace)).size, 3);
    assert.deepEqual(treeOf(spans, runs[0].id), ['chat scripted', 'execute_tool spawn_agent', '  invoke_agent general-purpose',
      '    chat scripted', '    execute_tool run_command', '    chat scripted', 'chat scripted']);
    assert.equal(named(spans, 'execute_tool run_command')[0]['tenter.call.decider'], 'approver');
    assert.equal(new Set(spans.map(({ resource }) => resource['service.instance.id'])).size, 2);
  });

  test('the routes under /anthropic continue a trace, and a cancellation ends it', async (t) => {
    const collector = await startCollector(t);
    const { node } = await serve(t, {}, {}, sendTo(collector, quickly));
    const agent = await node.call('POST /anthropic/v1/agents', { name: 'a', model: 'claude-opus-5-6' });
    const environment = await node.call('POST /anthropic/v1/environments', { name: 'e' });
    const session = await node.call('POST /anthropic/v1/sessions', { agent: agent.id, environment_id: environment.id });
    const send = (event) => post(node, `/anthropic/v1/sessions/${session.id}/events`, { events: [event] }, { traceparent });
    await send({ type: 'user.message', content: [{ type: 'text', text: prompt('slow', { pause: 600_000 }) }] });
    await until(() => node.fleet.model.requests.length);
    await send({ type: 'user.interrupt' });
    const [request, root] = await spansOf(collector);
    assert.deepEqual([request['error.type'], ...pick(root, 'trace', 'parent', 'tenter.run.status', 'failed')], ['cancelled', TRACE, PARENT, 'cancelled', false]);
  });

  test('only what may pass is retried, and the metrics count the rest', async (t) => {
    const answers = [(response) => response.writeHead(503, { 'retry-after': 0 }).end(), null, (response) => response.writeHead(500).end()];
    const receiver = await startReceiver(t, { answer: (response, count) => answers[count - 1]?.(response) });
    const { node, run } = await serve(t, {}, {}, sendTo(receiver, { OTEL_BSP_MAX_EXPORT_BATCH_SIZE: '2', OTEL_BSP_SCHEDULE_DELAY: '600000' }));
    for (const tag of ['retried', 'lost', 'exported']) await run({}, tag);
    await until(async () => (await metricsOf(node)).exported === 4);
    assert.deepEqual(await metricsOf(node), { exported: 4, dropped: 2, queued: 0 });
    assert.deepEqual([receiver.requests.length, receiver.requests[1].batch], [4, receiver.requests[0].batch]);
  });

  test('runs go on while the collector hangs, and the queue is bounded', async (t) => {
    const receiver = await startReceiver(t, { answer: () => true });
    const { node, run } = await serve(t, {}, {}, sendTo(receiver, { OTEL_BSP_MAX_QUEUE_SIZE: '2', OTEL_BSP_SCHEDULE_DELAY: '600000', OTEL_EXPORTER_OTLP_TIMEOUT: '0' }));
    await run({}, 'first');
    await until(() => receiver.requests.length);
    for (const tag of ['a', 'b', 'c', 'd']) assert.equal((await run({}, tag)).result.status, 'completed');
    await until(async () => (await metricsOf(node)).dropped === 6);
    assert.deepEqual(await metricsOf(node), { exported: 0, dropped: 6, queued: 4 });
    assert.equal(await node.stop('SIGTERM'), 0);
    assert.deepEqual(node.log().match(/dropped \d+ spans?: the \w+/g), ['dropped 1 span: the queue', 'dropped 9 spans: the collector']);
  });
});
