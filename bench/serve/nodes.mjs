// What a step costs on one and two nodes, beside SQLite, and how long a takeover takes. TENTER_PROGRAM names tenter.
// Usage: nodes.mjs [--sessions 2000] [--repeats 3]
import assert from 'node:assert/strict';
import { readdirSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { contentOf, Fleet, program, prompt, until } from '../../tests/fleet/fleet.mjs';
import { Cluster } from '../../tests/fleet/postgres.mjs';
import { withModel } from '../harness/model.mjs';
import { inParallel } from './rig.mjs';

const { values } = parseArgs({ options: { sessions: { type: 'string', default: '2000' }, repeats: { type: 'string', default: '3' } } });
const SESSIONS = Number(values.sessions);
const CALLS = 19;
const STEPS = SESSIONS * (CALLS + 1);

const median = (numbers) => [...numbers].sort((a, b) => a - b)[Math.floor(numbers.length / 2)];
const statOf = (pid) => contentOf(`/proc/${pid}/stat`).replace(/.*\) /s, '').split(' ').map(Number);

/** Of the processes and their children, living or not. */
function cpuMicroseconds(pids) {
  const family = readdirSync('/proc').filter((pid) => pids.includes(Number(pid)) || pids.includes(statOf(pid)[1]));
  return family.flatMap((pid) => statOf(pid).slice(11, 15)).reduce((sum, ticks) => sum + ticks * 10_000, 0);
}

async function withFleet(cluster, flags, work) {
  const fleet = await Fleet.on(cluster, flags);
  try {
    return await work(fleet);
  } finally {
    await fleet.close();
  }
}

function measureSteps(cluster, count, flags) {
  return withModel(dirname(program), { tool: 'read_file', steps: CALLS }, (model) => (
    withFleet(cluster, { 'base-url': model.url, ...flags }, async (fleet) => {
      const nodes = await fleet.addSeveral(count);
      const sessions = await inParallel(SESSIONS, async (i) => {
        const session = await nodes[i % count].begin();
        writeFileSync(`${session.workspace}/notes.txt`, `${session.id}\n${'lorem ipsum dolor\n'.repeat(57)}`);
        return session;
      });
      const sample = async () => [
        performance.now(), cpuMicroseconds(nodes.map(({ child }) => child.pid)), cpuMicroseconds([cluster.server.pid]),
        ...(await cluster.sql(fleet.database, `SELECT pg_current_xact_id(), pg_current_wal_lsn() - '0/0',
          pg_database_size(current_database())`)).split('|').map(Number)];
      const before = await sample();
      await inParallel(SESSIONS, (i) => nodes[i % count].send(sessions[i], sessions[i].id));
      while ((await model.stats()).finals < SESSIONS) await sleep(50);
      await until(async () => (await nodes[0].call('GET /v1/sessions?status=running&limit=1')).data.length === 0);
      const [ms, node, database, commits, wal, stored] = (await sample()).map((value, i) => value - before[i]);
      await inParallel(SESSIONS, async (i) => {
        const { status, steps } = (await nodes[0].awaitStatus(sessions[i], 'idle')).last_run;
        assert.deepEqual([status, steps], ['completed', CALLS + 1]);
      });
      assert.equal((await model.stats()).rejected, 0);
      return [1000 * STEPS / ms, node / STEPS, database / STEPS, 1000 * commits / ms, wal / STEPS, stored / STEPS];
    })));
}

/** From the signal until the other node has asked the model for every session of the first. */
function measureTakeover(cluster, lease, signal) {
  return withFleet(cluster, { 'lease-seconds': lease }, async (fleet) => {
    const first = await fleet.add();
    await inParallel(500, (i) => first.begin(prompt(`s${i}`, { pause: 600_000 })));
    await fleet.add();
    await until(() => fleet.model.requests.length === 500);
    await sleep(1000 * lease / 2 + Math.random() * 1000);
    const start = performance.now();
    first.child.kill(signal);
    await until(() => fleet.model.requests.length === 1000);
    return (fleet.model.requests.at(-1).time - start) / 1000;
  });
}

const cluster = await Cluster.create();
try {
  const setups = { 'SQLite': [1, { database: null }], 'PostgreSQL, one node': [1], 'PostgreSQL, two nodes': [2] };
  const results = {};
  for (let repeat = 0; repeat < values.repeats; repeat++) {
    for (const [name, [count, flags]] of Object.entries(setups)) (results[name] ??= []).push(await measureSteps(cluster, count, flags));
  }
  console.log('| | Steps a second | Nodes\' CPU a step, µs | Database\'s CPU a step, µs | Commits a second | WAL a step, B | Stored a step, B |');
  for (const [name, runs] of Object.entries(results))
    console.log(`| ${name} | ${runs[0].map((_, i) => Math.round(median(runs.map((run) => run[i])))).join(' | ')} |`);
  for (const [lease, signal] of [[2, 'SIGKILL'], [2, 'SIGSTOP'], [15, 'SIGKILL']]) {
    const times = [];
    while (times.length < values.repeats) times.push((await measureTakeover(cluster, lease, signal)).toFixed(1));
    console.log(`500 sessions taken over after ${signal}, with a lease of ${lease} s: ${times.join(', ')} s`);
  }
} finally {
  await cluster.remove();
}
