// How tenter serve answers while it is busy with real work.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { availableParallelism, cpus } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { number } from '../harness/tables.mjs';
import { percentile } from '../serve/rig.mjs';
import { cpuOf } from './cpu.mjs';
import { makeRepositories } from './repository.mjs';
import { Script } from './script.mjs';
import { runSession, withTenter } from './tenter.mjs';

const FILES = 100;
const THINK_MS = 4000;
const CROWD_STEPS = 20;
const BUSY_SESSIONS_A_CORE = 4;

const spread = (times) => `p50 ${number(percentile(times, 0.5))}, p99 ${number(percentile(times, 0.99))}, longest ${number(percentile(times, 1))} ms`;

/** Each session has a repository of its own, and they start within one reply's time. */
export async function crowd(options) {
  const count = options.crowd;
  const repositories = await makeRepositories(`${options.workspaces}/default/crowd`, FILES, count);
  return withTenter(options, async (server) => {
    const { id } = await server.call('POST', '/v1/sessions', {}, 201);
    const probe = server.probe(`/v1/sessions/${id}`);
    const [start, startOwn, startCpu] = [performance.now(), process.cpuUsage(), await cpuOf(server.process.child.pid)];
    const runs = await Promise.allSettled(repositories.map(async (repository, i) => {
      await sleep(THINK_MS * i / count);
      return runSession(server, repository, new Script(repository, i).steps('mix', CROWD_STEPS), { thinkMs: THINK_MS });
    }));
    const answers = await probe.stop();
    const seconds = (performance.now() - start) / 1000;
    const cpu = await cpuOf(server.process.child.pid) - startCpu;
    const { user, system } = process.cpuUsage(startOwn);
    const failures = runs.filter(({ status }) => status === 'rejected');
    if (failures.length > 0) {
      console.error(failures[0].reason);
      process.exitCode = 1;
    }
    const times = runs.flatMap(({ value }) => value ?? []);
    const perStep = (ms) => number(ms / count / CROWD_STEPS);
    console.log(`crowd: ${number(count)} sessions of ${CROWD_STEPS} steps in ${number(seconds)} s, of which the model took ${(CROWD_STEPS + 1) * THINK_MS / 1000}
  CPU a step: ${perStep(cpu)} ms, and ${perStep((user + system) / 1000)} ms in the model and the load generator
  a step: ${spread(times)}
  the API: ${spread(answers)}\n`);
    return [
      { name: `Sessions with a failed call, of ${number(count)}`, value: failures.length, limit: 0 },
      { name: 'The API\'s p99 among them, ms', value: percentile(answers, 0.99), limit: 50 },
    ];
  });
}

/** Gives what `work` gives, and the share of the cores' time that was in use meanwhile. */
async function withBusyShare(work) {
  const idle = () => cpus().reduce((sum, { times }) => sum + times.idle, 0) / cpus().length;
  const [start, startIdle] = [performance.now(), idle()];
  const result = await work();
  return [result, 1 - (idle() - startIdle) / (performance.now() - start)];
}

/** Gives what `work` gives, while a session in each repository spins. */
async function whileSpinning(tenant, repositories, work) {
  let isOver = false;
  function* spins() {
    while (!isOver) yield { kind: 'command', command: 'bash spin.sh', check: (result) => assert.match(result, /spun/) };
  }
  const sessions = repositories.map((repository) => runSession(tenant, repository, spins()));
  const [result] = await Promise.all([sleep(1500).then(work).finally(() => { isOver = true; }), ...sessions]);
  return result;
}

/** One tenant's edits, by turns alone and beside another whose commands keep every core busy. */
export async function neighbour(options) {
  const keys = `${options.scratch}/keys.json`;
  const key = execFileSync(options.program, ['keys', 'create', '--keys', keys, '--tenant', 'busy', '--name', 'bench', '--role', 'use'],
    { encoding: 'utf8', stdio: 'pipe' }).trim();
  const busy = await makeRepositories(`${options.workspaces}/busy/spin`, FILES, BUSY_SESSIONS_A_CORE * availableParallelism());
  for (const { root } of busy) writeFileSync(`${root}/spin.sh`, 'while ((SECONDS < 4)); do :; done; echo spun\n');
  const [repository] = await makeRepositories(`${options.workspaces}/default/edits`, FILES, 1);
  return withTenter({ ...options, flags: ['--keys', keys] }, async (server) => {
    let sessions = 0;
    const edit = () => runSession(server, repository, new Script(repository, sessions++).steps('edit'), { thinkMs: 50 });
    const [alone, beside, shares] = [[], [], []];
    await edit();
    for (let round = 0; round < options.rounds; round++) {
      alone.push(...await edit());
      const [times, share] = await whileSpinning(server.withKey(key), busy, () => withBusyShare(edit));
      beside.push(...times);
      shares.push(share);
    }
    assert(Math.min(...shares) > 0.85, 'the busy tenant left the cores idle');
    console.log(`neighbour: ${busy.length} commands that spin kept the cores at least ${Math.floor(100 * Math.min(...shares))}% busy\n`
      + `  an edit alone: ${spread(alone)}\n  beside them: ${spread(beside)}\n`);
    return [{ name: 'An edit beside a busy tenant, to one alone', value: percentile(beside, 0.5) / percentile(alone, 0.5), limit: 2 }];
  });
}
