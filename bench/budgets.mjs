// Holds instructions, allocations and heap to budgets. Valgrind's DHAT counts them, so the machine's speed
// plays no part. Each is a difference between two runs, which leaves out start-up.
// Usage: budgets.mjs BIN
import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { makeCertificates } from './harness/model.mjs';
import { trial } from './harness/trial.mjs';

const [bin] = process.argv.slice(2);
const scratch = mkdtempSync(`${tmpdir()}/tenter-budgets-`);
const dhat = ['valgrind', '-q', '--tool=dhat', '--num-callers=1', `--dhat-out-file=${scratch}/counts.json`];

function counts() {
  const { te: instructions, pps: sites } = JSON.parse(readFileSync(`${scratch}/counts.json`, 'utf8'));
  const sum = (key) => sites.reduce((total, site) => total + site[key], 0);
  return { instructions, allocations: sum('tbk'), heap: sum('gb') };
}

/** What each unit adds, between `from` and `to` of them. */
async function each(from, to, run) {
  await run(from);
  const few = counts();
  await run(to);
  return Object.fromEntries(Object.entries(counts()).map(([key, many]) => [key, (many - few[key]) / (to - from)]));
}

const agents = (options, ...flags) => trial(bin, [...dhat, `${bin}/tenter-bench-driver`, ...flags], options);
const steps = (from, to, options, ...flags) => each(from, to, (count) => agents({ sessions: 1, steps: count, ...options }, ...flags));
const sessions = (options) => each(10, 30, (count) => agents({ sessions: count, gather: true, ...options }));
const chains = (kind, length) => each(1000, 2000, (calls) => execFileSync(dhat[0],
  [...dhat.slice(1), `${bin}/tenter-bench-hooks`, '--only', kind, '--length', length, '--calls', calls].map(String)));

try {
  const tls = makeCertificates(scratch);
  // Each is about an eighth above its count with clang 19 on Debian 12, on x86-64.
  const budgets = [
    ['a step', await steps(10, 30), { instructions: 265_000, allocations: 48 }],
    ['a step near the 200th', await steps(170, 220), { instructions: 265_000, allocations: 48 }],
    ['a step in the Messages API', await steps(10, 30, {}, '--api', 'messages'), { instructions: 256_000, allocations: 73 }],
    ['a step in the Responses API', await steps(10, 30, {}, '--api', 'responses'), { instructions: 375_000, allocations: 102 }],
    ['a step with SQLite', await steps(10, 30, {}, '--journal', 'sqlite'), { instructions: 700_000, allocations: 200 }],
    ['a session', await sessions({ steps: 1 }), { heap: 26_000 }],
    ['a session at step 20, over TLS', await sessions({ steps: 20, tls }), { heap: 158_000 }],
    ['one immediate hook', await chains('immediate', 1), { instructions: 3100, allocations: 0 }],
    ['ten immediate hooks', await chains('immediate', 10), { instructions: 8800, allocations: 0 }],
    ['ten suspending hooks', await chains('suspending', 10), { instructions: 32_000, allocations: 0 }],
  ];
  for (const [name, counted, limits] of budgets) {
    for (const [key, limit] of Object.entries(limits)) {
      const count = Math.round(counted[key]);
      console.log(`${name}: ${key} ${count}, ${count <= limit ? 'within' : 'OVER'} ${limit}`);
      if (!(count <= limit)) process.exitCode = 1;
    }
  }
} finally {
  rmSync(scratch, { recursive: true });
}
