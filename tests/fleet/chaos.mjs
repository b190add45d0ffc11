// Takes three nodes through kill -9, SIGSTOP, drains and database restarts, and then checks every promise.
// The seed fixes the plans and the order of the faults. Usage: chaos.mjs [--sessions 1000] [--seed 1]
import assert from 'node:assert/strict';
import { setMaxListeners } from 'node:events';
import { writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { contentOf, Fleet, ofType, prompt, until } from './fleet.mjs';
import { Cluster } from './postgres.mjs';
import { Receiver } from './receiver.mjs';

const { values } = parseArgs({ options: { sessions: { type: 'string', default: '1000' }, seed: { type: 'string', default: '1' } } });
const SESSIONS = Number(values.sessions);
const MESSAGES = 2;
const LEASE_MS = 2000;
/** The sessions start evenly over this time, so that every fault meets some. */
const ARRIVAL_MS = Math.max(20_000, 100 * SESSIONS);

/** Gives whole numbers below `bound`. */
function generator(seed) {
  let state = seed;
  return (bound) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return Math.floor((state / 2 ** 32) * bound);
  };
}

const cluster = await Cluster.create();
const fleet = await Fleet.on(cluster, { 'lease-seconds': LEASE_MS / 1000, 'heartbeat-seconds': 1 });
const receiver = await Receiver.start();
const settings = `${fleet.folder}/settings.json`;
writeFileSync(settings, JSON.stringify({ ...JSON.parse(contentOf(settings)), webhooks: [receiver.setting()] }));
const agent = { client_tools: [{ name: 'lookup', input_schema: { type: 'object' } }] };

/** As behind a load balancer: any node, and another if that fails or is silent. */
async function insist(random, line, body, more) {
  for (;; await sleep(50 + random(200))) {
    const answer = await fleet.nodes[random(3)].ask(line, body, { more, signal: AbortSignal.timeout(3000) }).catch(() => null);
    if (answer?.status < 300 || answer?.body.error.code === 'already_settled') return answer.body;
    assert(!answer || answer.status === 503, `${line}: ${JSON.stringify(answer)}`);
  }
}

// Only webhooks tell of the client's calls, so one that is lost leaves its session waiting. A few are refused.
const chance = generator(Number(values.seed) + 1);
receiver.respond = ({ event: { type, session_id, call_id, args } }) => {
  if (chance(20) === 0) return 503;
  if (type === 'tool_result_requested') insist(chance, `POST /v1/sessions/${session_id}/tool_results`, { call_id, text: `found ${args.tag}` });
  return 204;
};

/** Follows a session from node to node, with `Last-Event-ID`. */
async function follow(random, session) {
  const events = [];
  while (ofType(events, 'run_finished').length < MESSAGES) {
    try {
      for await (const event of await fleet.nodes[random(3)].open(session, events.length, AbortSignal.timeout(8000))) {
        if (event.id) assert.equal(event.id, events.push(event), `a gap in the events of ${session.id}`);
        if (ofType(events, 'run_finished').length === MESSAGES) break;
      }
    } catch (error) {
      if (error instanceof assert.AssertionError) throw error;
      await sleep(100);
    }
  }
  return events;
}

async function useSession(number) {
  const random = generator(values.seed * 1_000_003 + number * 7919);
  await sleep((number * ARRIVAL_MS) / SESSIONS);
  const session = await insist(random, 'POST /v1/sessions', { workspace: `w${number}`, agent }, { 'idempotency-key': `w${number}` });
  const following = follow(generator(random(2 ** 30)), session);
  const accepted = [];
  for (let i = 0; i < MESSAGES; i++) {
    const tag = `s${number}m${i}`;
    const steps = [`echo ${tag} >>effects; sleep 0.${random(6)}`, ['lookup', { tag }], ['read_file', { path: 'effects' }]];
    const text = prompt(tag, { steps, answer: ['a', 'b'], pause: 50 + random(200) });
    const receipt = await insist(random, `POST /v1/sessions/${session.id}/messages`, { text }, { 'idempotency-key': tag });
    accepted.push(receipt.message_id);
  }
  return { ...session, accepted, events: await following };
}

const faults = {
  async kill(node) {
    await node.stop('SIGKILL');
    await sleep(LEASE_MS / 2);
    await node.start();
  },
  async pause(node, random) {
    node.child.kill('SIGSTOP');
    await sleep(LEASE_MS / 2 + random(2 * LEASE_MS));
    node.child.kill('SIGCONT');
  },
  async restart(_, random) {
    await cluster.stop({ crash: random(2) === 0 });
    await sleep(random(1.5 * LEASE_MS));
    await cluster.start();
  },
  async drain(node) {
    assert.equal(await node.stop('SIGTERM'), 0);
    await node.start();
  },
};

/** Each round has every kind of fault, in an order of its own. */
async function makeTrouble() {
  const random = generator(Number(values.seed));
  const counts = {};
  for (const end = performance.now() + ARRIVAL_MS; performance.now() < end;) {
    for (const left = Object.keys(faults); left.length > 0;) {
      const [name] = left.splice(random(left.length), 1);
      await sleep(500 + random(2000));
      await faults[name](fleet.nodes[random(3)], random);
      counts[name] = (counts[name] ?? 0) + 1;
    }
  }
  return counts;
}

async function check({ id, workspace, accepted, events }) {
  const [node] = fleet.nodes;
  await node.awaitStatus({ id }, 'idle');
  assert.deepEqual(ofType(events, 'run_started').map((event) => event.message_id), accepted);
  assert.deepEqual(events, (await node.finish({ id }, MESSAGES)), 'a later reader gets other events');
  const effects = contentOf(`${workspace}/effects`).split('\n').filter(Boolean);
  assert.equal(new Set(effects).size, effects.length, `a side effect happened twice in ${id}`);
  const commands = ofType(events, 'tool_finished').filter(({ tool }) => tool === 'run_command');
  assert.equal(new Set(commands.map(({ args }) => args.command)).size, commands.length);
  for (const tag of effects) assert(commands.some(({ args }) => args.command.includes(` ${tag} `)), `${tag} is in no trail`);
  for (const { args, outcome, result } of commands)
    assert(outcome === 'unknown' || (outcome === 'ok' && effects.includes(args.command.split(' ')[1])), `${id}: ${result}`);
  for (const { status, error } of ofType(events, 'run_finished'))
    assert(status === 'completed' || error.includes('was given up'), `${id}: ${error}`);
  for (const { args, outcome, result } of ofType(events, 'tool_finished').filter(({ tool }) => tool === 'lookup'))
    assert.deepEqual([outcome, result], ['ok', `found ${args.tag}`]);
  const summary = (list) => list.filter(({ type }) => /^(run_finished|tool_result_requested)$/.test(type))
    .map(({ type, message_id, call_id }) => `${type} ${message_id ?? call_id}`).sort();
  assert.deepEqual(summary(receiver.eventsOf({ id })), summary(events), 'each event has one webhook, with one id');
  const { code, out } = await fleet.tenter('audit', id, '--verify');
  assert.equal(code, 0, out);
}

setMaxListeners(0);
const watchdog = setTimeout(() => {
  console.error('the sessions did not finish', ...fleet.nodes.map((node) => node.log().slice(-2000)));
  for (const { child } of fleet.nodes) child.kill('SIGKILL');
  cluster.remove().finally(() => process.exit(1));
}, 4 * ARRIVAL_MS + 120_000);
try {
  await fleet.addSeveral(3);
  const [counts, ...sessions] = await Promise.all([makeTrouble(), ...Array.from({ length: SESSIONS }, (_, i) => useSession(i))]);
  const sql = (text) => cluster.sql(fleet.database, `SET search_path = tenter; ${text}`);
  await until(async () => await sql('SELECT count(*) FROM outbox') === '0');
  for (const session of sessions) await check(session);

  assert.equal(await sql('SELECT count(*) FROM hosted'), String(SESSIONS));
  const finished = String.raw`SELECT count(*) FROM records WHERE body ~ '^\{"type":"run_finished"' AND body !~ '"waiting"'`;
  assert.equal(await sql(finished), String(SESSIONS * MESSAGES));
  assert.equal(await sql('SELECT count(*) FROM messages'), String(SESSIONS * MESSAGES));
  assert.equal(await sql('SELECT sum(abs(sum)) FROM (SELECT sum(count) FROM tallies GROUP BY kind) sums'), '0');
  await until(async () => await sql('SELECT count(node) FROM hosted') === '0');
  assert.doesNotMatch(cluster.log(), /deadlock/);

  const events = sessions.flatMap((session) => session.events);
  const takenOver = fleet.nodes.flatMap((node) => [...node.log().matchAll(/taking over (\d+)/g)]).reduce((sum, match) => sum + Number(match[1]), 0);
  assert(takenOver > 0, 'no fault met a running session');
  console.log(`seed ${values.seed}: ${SESSIONS} sessions and ${SESSIONS * MESSAGES} messages through ${JSON.stringify(counts)}; `
    + `${takenOver} sessions taken over, ${events.filter(({ outcome }) => outcome === 'unknown').length} calls unknown, `
    + `${events.filter(({ status }) => status === 'failed').length} runs given up, ${receiver.attempts.length} webhook attempts; every promise held`);
} finally {
  clearTimeout(watchdog);
  receiver.close();
  await fleet.close().finally(() => cluster.remove());
}
