// Runs a command, whose tests find a cluster of their own in TENTER_TEST_CLUSTER.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { Cluster } from './postgres.mjs';

const [command, ...args] = process.argv.slice(2);
const cluster = await Cluster.create({ fsync: 'off' });
// A program that names no folder has its signing key made there.
const state = mkdtempSync(`${tmpdir()}/tenter-state-`);
try {
  const env = { ...process.env, XDG_STATE_HOME: state, TENTER_TEST_CLUSTER: cluster.url('') };
  const [code] = await once(spawn(command, args, { env, stdio: 'inherit' }), 'exit');
  process.exitCode = code ?? 1;
} finally {
  rmSync(state, { recursive: true });
  await cluster.remove();
}
