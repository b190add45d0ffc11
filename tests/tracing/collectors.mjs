// Where the tests send spans: a receiver that decodes with OpenTelemetry's own definitions, or the real Collector.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { createServer as createSecureServer } from 'node:https';
import { createRequire } from 'node:module';
import { buffer } from 'node:stream/consumers';
import { gunzipSync } from 'node:zlib';
import { contentOf, until } from '../fleet/fleet.mjs';
import { freePort } from '../fleet/postgres.mjs';
import { folders } from '../support/editor.mjs';

const definitions = createRequire(new URL('../../build/otlp/', import.meta.url))('@opentelemetry/otlp-proto-exporter-base/build/src/generated/root.js');
export const { ExportTraceServiceRequest, ExportTraceServiceResponse } = definitions.opentelemetry.proto.collector.trace.v1;

const valueOf = ({ stringValue, intValue, doubleValue, boolValue, arrayValue }) => (
  stringValue ?? doubleValue ?? boolValue ?? arrayValue?.values.map(valueOf) ?? Number(intValue));
const attributesOf = ({ attributes = [] }) => Object.fromEntries(attributes.map(({ key, value }) => [key, valueOf(value)]));
const hex = (id) => (Buffer.isBuffer(id) ? id.toString('hex') : id || undefined);

/** A span's attributes are among its own fields. */
function spansIn({ resourceSpans }) {
  return resourceSpans.flatMap(({ resource, scopeSpans }) => scopeSpans.flatMap(({ spans }) => spans.map((span) => ({
    name: span.name,
    kind: span.kind,
    flags: span.flags,
    trace: hex(span.traceId),
    id: hex(span.spanId),
    parent: hex(span.parentSpanId),
    state: span.traceState,
    start: BigInt(span.startTimeUnixNano),
    end: BigInt(span.endTimeUnixNano),
    failed: span.status?.code === 2,
    message: span.status?.message,
    events: (span.events ?? []).map(attributesOf),
    resource: attributesOf(resource),
    ...attributesOf(span),
  }))));
}

/** `answer` may take a request over, by returning true. */
export async function startReceiver(t, { answer, tls } = {}) {
  const requests = [];
  const spans = [];
  const server = (tls ? createSecureServer : createServer)(tls ?? {}, async (request, response) => {
    const sent = await buffer(request);
    const body = request.headers['content-encoding'] === 'gzip' ? gunzipSync(sent) : sent;
    const batch = spansIn(ExportTraceServiceRequest.toObject(ExportTraceServiceRequest.decode(body), { longs: String }));
    requests.push({ url: request.url, headers: request.headers, batch });
    if (answer?.(response, requests.length)) return;
    spans.push(...batch);
    response.end();
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  t.after(() => {
    server.close();
    server.closeAllConnections();
  });
  return { url: `http${tls ? 's' : ''}://127.0.0.1:${server.address().port}`, requests, spans: () => spans };
}

async function startRealCollector(t) {
  const { home, save } = folders(t);
  const endpoint = `127.0.0.1:${await freePort()}`;
  const child = spawn(process.env.TENTER_COLLECTOR, ['--config', save('collector.yaml', {
    receivers: { otlp: { protocols: { http: { endpoint } } } },
    exporters: { file: { path: `${home}/spans.jsonl`, flush_interval: '10ms' } },
    service: { telemetry: { metrics: { level: 'none' } }, pipelines: { traces: { receivers: ['otlp'], exporters: ['file'] } } },
  })], { stdio: ['ignore', 'ignore', 'pipe'] });
  t.after(() => child.kill('SIGKILL'));
  let log = '';
  child.stderr.on('data', (text) => { log += text; });
  await until(() => {
    if (child.exitCode !== null) throw new Error(log);
    return log.includes('Everything is ready');
  });
  const spans = () => contentOf(`${home}/spans.jsonl`).split('\n').slice(0, -1).flatMap((line) => spansIn(JSON.parse(line)));
  return { url: `http://${endpoint}`, spans };
}

export const startCollector = process.env.TENTER_COLLECTOR ? startRealCollector : startReceiver;
