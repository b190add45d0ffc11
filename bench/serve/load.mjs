// Loads tenter serve through its HTTP API, with SQLite and the default guards, against the scripted model.
// Usage: load.mjs BIN [crowd] [pace] [idle] [soak] [--scale 0.1]
import assert from 'node:assert/strict';
import { writeFile } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { inParallel, percentile, withServer } from './rig.mjs';

const { values, positionals: [bin, ...chosen] } = parseArgs({
  allowPositionals: true,
  options: { scale: { type: 'string', default: '1' } },
});
const scaled = (count) => Math.ceil(count * Number(values.scale));
const STEPS = 5;

const secondsSince = (start) => ((performance.now() - start) / 1000).toFixed(1);

/** A session with a workspace of its own, whose file the model checks against the prompt. */
async function newSession(server) {
  const { id, workspace } = await server.call('POST', '/v1/sessions', {}, 201);
  await writeFile(`${workspace}/notes.txt`, `${id}\n${'lorem ipsum dolor\n'.repeat(57)}`);
  return id;
}

const send = (server, id, text = id) => server.call('POST', `/v1/sessions/${id}/messages`, { text }, 202);

function checkEvents(events) {
  const stored = events.filter((event) => event.id);
  assert.deepEqual(stored.map((event) => event.id), stored.map((_, i) => i + 1));
  assert.deepEqual(stored.filter((event) => event.outcome).map((event) => event.outcome), Array(STEPS).fill('ok'));
  assert.equal(stored.at(-1).status, 'completed');
}

async function checkAllCompleted(server, ids) {
  await inParallel(ids.length, async (i) => {
    let session;
    while ((session = await server.call('GET', `/v1/sessions/${ids[i]}`)).status !== 'idle') await sleep(200);
    const { status, steps, text, error } = session.last_run;
    assert.deepEqual([status, steps, text.endsWith('done'), error], ['completed', STEPS + 1, true, undefined]);
  });
  const { rejected, first_error: error, lost_text: lost } = await server.model.stats();
  assert.deepEqual([rejected, error, lost], [0, '', 0]);
}

/** The model answers no step until every session has asked for it. */
function crowd() {
  const count = scaled(10_000);
  return withServer(bin, { model: { gather: count } }, async (server) => {
    const ids = await inParallel(count, () => newSession(server));
    const streams = await inParallel(scaled(1000), (i) => server.watch(ids[i]));
    const start = performance.now();
    await inParallel(count, (i) => send(server, ids[i]));
    for (const stream of streams) checkEvents(await stream.events);
    await checkAllCompleted(server, ids);
    const model = await server.model.stats();
    assert.deepEqual([model.peak_in_flight, model.requests], [count, count * (STEPS + 1)]);
    const { peakMiB, cpuSeconds } = await server.usage();
    return `${count} sessions in flight, ${streams.length} of them streamed, all correct in ${secondsSince(start)} s; `
      + `peak ${peakMiB} MiB, ${cpuSeconds} s of CPU`;
  });
}

/** Each reply takes about 4 s, in 30 pieces. The sessions start within one reply's time. */
function pace() {
  const count = scaled(2000);
  const hang = { type: 'command', command: 'sleep 600', if: 'Bash(echo hang)' };
  const settings = { hooks: { PreToolUse: [{ hooks: [hang] }] }, permissions: { allow: ['Bash'] } };
  return withServer(bin, { model: { 'think-ms': 1000, 'gap-ms': 100 }, settings }, async (server) => {
    const [hanging, flooding, ...ids] = await inParallel(count + 2, () => newSession(server));
    const streams = await inParallel(scaled(200), (i) => server.watch(ids[i]));
    await send(server, hanging, 'run: echo hang');
    let isOver = false;
    let floods = 0;
    const flood = (async () => {
      for (let after = 0; !isOver; floods++) {
        const stream = await server.watch(flooding, after);
        await send(server, flooding, 'run: yes');
        const events = await stream.events;
        assert.match(events.find((event) => event.outcome).result, /256 MiB of output/);
        after = events.at(-1).id;
      }
    })();
    const probe = server.probe('/healthz');
    await inParallel(count, async (i) => {
      await sleep(400_000 * Math.random() / count);
      await send(server, ids[i]);
    });
    for (const stream of streams) checkEvents(await stream.events);
    while ((await server.model.stats()).finals < count) await sleep(200);
    const times = await probe.stop();
    isOver = true;
    await flood;
    await checkAllCompleted(server, ids);
    assert.equal((await server.call('GET', `/v1/sessions/${hanging}`)).status, 'running');
    return `${count} paced sessions, a hook that hangs and ${floods} floods of 256 MiB: /healthz p50 ${percentile(times, 0.5).toFixed(1)}, `
      + `p99 ${percentile(times, 0.99).toFixed(1)}, max ${percentile(times, 1).toFixed(1)} ms over ${times.length} requests`;
  });
}

/** Each has had a run, with one reply. */
function idle() {
  const count = scaled(100_000);
  return withServer(bin, { model: { steps: 0 } }, async (server) => {
    const store = (many) => inParallel(many, async () => {
      const { id } = await server.call('POST', '/v1/sessions', { workspace: 'shared' }, 201);
      const stream = await server.watch(id);
      await send(server, id);
      assert.equal((await stream.events).at(-1).status, 'completed');
    });
    const atRest = async () => {
      await sleep(2500);
      return (await server.usage()).residentMiB;
    };
    await store(1);
    const before = await atRest();
    await store(count);
    const after = await atRest();
    await server.restart();
    await store(1);
    return `${count} stored idle sessions: ${before} MiB before, ${after} MiB after, ${await atRest()} MiB after a restart`;
  });
}

/** 200 clients each create a session, stream its run, and delete every other one. */
function soak() {
  const seconds = scaled(600);
  return withServer(bin, { model: { 'think-ms': 200, 'gap-ms': 10 } }, async (server) => {
    let runs = 0;
    let isOver = false;
    const clients = Array.from({ length: 200 }, async () => {
      while (!isOver) {
        const id = await newSession(server);
        const stream = await server.watch(id);
        await send(server, id);
        checkEvents(await stream.events);
        if (++runs % 2) await server.call('DELETE', `/v1/sessions/${id}`);
      }
    });
    const samples = [];
    while (samples.length < 10) {
      await Promise.race([sleep(100 * seconds), ...clients]);
      samples.push(await server.usage());
    }
    isOver = true;
    await Promise.all(clients);
    return `${runs} runs in ${seconds} s, sampled ten times\n  MiB: ${samples.map((sample) => sample.residentMiB).join(' ')}`
      + `\n  descriptors: ${samples.map((sample) => sample.descriptors).join(' ')}`;
  });
}

const scenarios = { crowd, pace, idle, soak };
for (const name of chosen.length > 0 ? chosen : ['crowd', 'pace', 'idle']) {
  assert(Object.hasOwn(scenarios, name), `choose from ${Object.keys(scenarios).join(', ')}`);
  console.log(`${name}: ${await scenarios[name]()}`);
}
