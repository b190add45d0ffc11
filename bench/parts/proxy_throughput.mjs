// How much of a direct download's speed a sandboxed command gets through the proxy.
// Usage: proxy_throughput.mjs TENTER
import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { resolve } from 'node:path';
import { promisify } from 'node:util';

const tenter = resolve(process.argv[2]);
const scratch = mkdtempSync(`${tmpdir()}/tenter-proxy-`);
const MEBIBYTES = 2048;
const ROUNDS = 5;

const run = async (program, words) => (await promisify(execFile)(program, words, { cwd: `${scratch}/work` })).stdout;
const median = (values) => values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];

const block = Buffer.alloc(1 << 20);
const server = createServer(async (_, response) => {
  response.setHeader('content-length', MEBIBYTES * block.length);
  for (let sent = 0; sent < MEBIBYTES; sent++) if (!response.write(block)) await once(response, 'drain');
  response.end();
});
await once(server.listen(0, '127.0.0.1'), 'listening');
const host = `127.0.0.1:${server.address().port}`;

/** In MB a second, as curl has it. */
const curl = (options) => `curl -fsS -o /dev/null -w 'speed=%{speed_download}' ${options} http://${host}`;
const speedIn = (output) => Number(/speed=(\d+)/.exec(output)[1]) / 1e6;

async function sandboxed(options) {
  writeFileSync(`${scratch}/script.json`, JSON.stringify([{ calls: [{ tool: 'run_command', args: { command: curl(options) } }] }, { text: 'Done.' }]));
  return speedIn(await run(tenter, ['run', 'Go.', '--model', `script:${scratch}/script.json`, '--settings', `${scratch}/settings.json`,
    '--state-dir', `${scratch}/state`, '--permission-mode', 'acceptEdits', '--output', 'stream-json']));
}

const ways = {
  direct: async () => speedIn(await run('bash', ['-c', curl("--noproxy '*'")])),
  HTTP: () => sandboxed("--noproxy ''"),
  CONNECT: () => sandboxed("--noproxy '' --proxytunnel"),
  SOCKS5: () => sandboxed("--noproxy '' --proxy $SOCKS_PROXY"),
  'a forwarded port': () => sandboxed(''),
};

try {
  mkdirSync(`${scratch}/work`);
  writeFileSync(`${scratch}/settings.json`, JSON.stringify({ sandbox: { network: { allow: [host] } } }));
  const speeds = Object.fromEntries(Object.keys(ways).map((name) => [name, []]));
  for (let round = 0; round < ROUNDS; round++) {
    for (const [name, measure] of Object.entries(ways)) speeds[name].push(await measure());
  }
  for (const [name, all] of Object.entries(speeds)) {
    console.log(`${name}: ${median(all).toFixed(0)} MB/s, ${(median(all) / median(speeds.direct)).toFixed(2)} of direct`);
  }
} finally {
  server.close();
  rmSync(scratch, { recursive: true });
}
