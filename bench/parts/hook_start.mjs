// `tenter hook` beside /bin/true: each is started in turns, with the same event on its input.
// bash starts them, since Node's own time for a spawn would flatter the ratio. Usage: hook_start.mjs TENTER
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { resolve } from 'node:path';

const ROUNDS = 9;
const STARTS = 100;
const TARGET = 3;

const home = mkdtempSync(`${tmpdir()}/tenter-hook-start-`);
writeFileSync(`${home}/event.json`, JSON.stringify({
  hook_event_name: 'PreToolUse', cwd: home, tool_name: 'Bash', tool_input: { command: 'git status --short && npm test' },
}));

/** The CPU time of one start, in ms. The last line of `times` is that of the children. */
function cpuMs(program) {
  const script = `set -e; for ((i = 0; i < ${STARTS}; i++)); do "$0" hook <event.json; done; times`;
  const output = execFileSync('bash', ['-c', script, program], { cwd: home, env: { PATH: process.env.PATH, HOME: home }, encoding: 'utf8' });
  const [user, system] = [...output.trim().split('\n').at(-1).matchAll(/m([\d.]+)s/g)].map((match) => Number(match[1]));
  return 1000 * (user + system) / STARTS;
}

try {
  const rounds = Array.from({ length: ROUNDS }, () => ({ bare: cpuMs('/bin/true'), ours: cpuMs(resolve(process.argv[2])) }));
  const median = (of) => rounds.map(of).sort((a, b) => a - b)[ROUNDS >> 1];
  const ratio = median(({ bare, ours }) => ours / bare);
  console.table([{
    '/bin/true, ms': median(({ bare }) => bare).toFixed(2),
    'tenter hook, ms': median(({ ours }) => ours).toFixed(2),
    ratio: ratio.toFixed(2),
    'at most': TARGET,
    met: ratio <= TARGET,
  }]);
} finally {
  rmSync(home, { recursive: true });
}
