// One verified run of a driver against a fresh model.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { withModel } from './model.mjs';

const HOOKS = 5;
const TIMEOUT_SECONDS = 600;

/** GNU time gives peak RSS; bash gives CPU time to 1 ms, where GNU time gives 10. */
async function timed(command, env) {
  const script = `TIMEFORMAT='%3U %3S %3R'; time timeout --foreground -k 2 ${TIMEOUT_SECONDS} "$@"`;
  const child = spawn('/usr/bin/time', ['-q', '-f', '%M', 'bash', '-c', script, 'bash', ...command.map(String)], {
    // A bare environment keeps API keys, proxies and tracing switches away from the drivers.
    env: { PATH: process.env.PATH, ...env },
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  const [stdout, stderr, [status]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, 'close')]);
  if (status !== 0) throw new Error(`${command.join(' ')} ${status === 124 ? 'timed out' : `failed: ${stderr.slice(0, 1000)}`}`);
  const [user, system, wall, rssKiB] = stderr.trim().split(/\s+/).slice(-4).map(Number);
  return { counts: JSON.parse(stdout.trim().split('\n').at(-1)), cpuMs: (user + system) * 1000, wallMs: wall * 1000, rssKiB };
}

/** With `gather`, the model answers a step only once every session has asked for it. */
export function trial(bin, command, { sessions, steps, gapMs = 0, gather = false, tls }) {
  return withModel(bin, { steps, 'gap-ms': gapMs, gather: gather ? sessions : 1, tls: tls?.server }, async (model) => {
    const run = await timed([...command, '--base-url', model.url, '--sessions', sessions, '--steps', steps, '--hooks', HOOKS],
      tls && { SSL_CERT_FILE: tls.authority, NODE_EXTRA_CA_CERTS: tls.authority });
    const stats = await model.stats();
    const expected = {
      rejected: 0,
      requests: sessions * (steps + 1),
      finals: sessions,
      sessions,
      tool_calls: sessions * steps,
      hook_calls: sessions * steps * HOOKS * 2,
      ...(gather && { peak_in_flight: sessions }),
    };
    const actual = { ...run.counts, ...stats };
    for (const [key, value] of Object.entries(expected)) {
      assert.equal(actual[key], value, `${command.join(' ')}: ${key} is ${actual[key]}, not ${value}. ${stats.first_error}`);
    }
    return { sessions, steps, ...run, model: stats };
  });
}
