// Runs a command, whose tests find a cluster of their own in TENTER_TEST_CLUSTER.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { Cluster } from './postgres.mjs';

const [command, ...args] = process.argv.slice(2);
const cluster = await Cluster.create({ fsync: 'off' });
try {
  const env = { ...process.env, TENTER_TEST_CLUSTER: cluster.url('') };
  const [code] = await once(spawn(command, args, { env, stdio: 'inherit' }), 'exit');
  process.exitCode = code ?? 1;
} finally {
  await cluster.remove();
}
