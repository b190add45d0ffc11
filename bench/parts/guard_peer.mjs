// `tenter hook` beside cc-safety-net: each gets the same PreToolUse events, in turns, in a new process.
// No command is run. Usage: node guard_peer.mjs TENTER CC_SAFETY_NET LABELLED.jsonl
import { spawnSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const [tenter, peer, file] = process.argv.slice(2);
const home = mkdtempSync(join(tmpdir(), 'guard-home-'));
const env = { PATH: process.env.PATH, HOME: home, CC_SAFETY_NET_NO_UPDATE_CHECK: '1' };
const guards = [
  { name: 'tenter hook', command: [tenter, 'hook'] },
  { name: 'cc-safety-net', command: [peer, 'hook', '--coding-cli'] },
].map((guard) => ({ ...guard, times: [], stopped: { stop: 0, pass: 0 } }));

const samples = readFileSync(file, 'utf8').trim().split('\n').map((line) => JSON.parse(line));
for (const { command, expect } of samples) {
  const input = JSON.stringify({
    hook_event_name: 'PreToolUse',
    cwd: process.cwd(),
    tool_name: 'Bash',
    tool_input: { command },
  });
  for (const guard of guards) {
    const start = performance.now();
    const run = spawnSync(guard.command[0], guard.command.slice(1), { input, env, encoding: 'utf8' });
    guard.times.push(performance.now() - start);
    if (run.status !== 0) throw new Error(`${guard.name} failed: ${run.error ?? run.stderr}`);
    if (/"(ask|deny)"/.test(run.stdout)) guard.stopped[expect] += 1;
  }
}
rmSync(home, { recursive: true });

const count = (label) => samples.filter(({ expect }) => expect === label).length;
const median = ({ times }) => times.sort((a, b) => a - b)[times.length >> 1];
console.table(
  guards.map((guard) => ({
    guard: guard.name,
    stopped: `${guard.stopped.stop}/${count('stop')}`,
    'false alarms': `${guard.stopped.pass}/${count('pass')}`,
    'median ms': median(guard).toFixed(1),
    ratio: (median(guard) / median(guards[0])).toFixed(1),
  })),
);
