// The CPU time of a tree of processes, living and dead.
import { readdirSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

const TICK_MS = 10;

/** Goes before a command. It adopts orphans, such as bubblewrap leaves, whose time would otherwise reach no parent. */
export const REAPER = ['tini', '-s', '-g', '--'];

function statusOf(pid) {
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, 'utf8');
    const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ').map(Number);
    const [user, system, childrenUser, childrenSystem] = fields.slice(11);
    return [{ pid: Number(pid), parent: fields[1], ticks: user + system + childrenUser + childrenSystem }];
  } catch {
    return []; // It has just ended.
  }
}

function ticksOf(root) {
  const all = readdirSync('/proc').filter((name) => /^\d+$/.test(name)).flatMap(statusOf);
  const sum = ({ pid, ticks }) => all.filter(({ parent }) => parent === pid).reduce((total, child) => total + sum(child), ticks);
  return sum(all.find(({ pid }) => pid === root));
}

/** Milliseconds so far. It waits for the tree to come to rest, so that work which was put off counts too. */
export async function cpuOf(root) {
  let ticks = ticksOf(root);
  for (let before, tries = 0; ticks !== before && tries < 20; tries++) {
    await sleep(50);
    [before, ticks] = [ticks, ticksOf(root)];
  }
  return ticks * TICK_MS;
}

/** Repeats `session`, which gives its number of steps, so many times or for so much CPU. Gives milliseconds a step. */
export async function cpuPerStep(root, { sessions, seconds }, session) {
  const start = await cpuOf(root);
  const isEnough = (done) => (sessions ? done >= sessions : ticksOf(root) * TICK_MS - start >= 1000 * seconds);
  let steps = 0;
  for (let done = 0; !isEnough(done); done++) steps += await session(done);
  return (await cpuOf(root) - start) / steps;
}
