// The nginx front of examples/fleet, with only its addresses and certificate changed.
import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { test } from 'node:test';
import { Fleet, Node, prompt, until } from './fleet.mjs';
import { Cluster, freePort } from './postgres.mjs';

async function startNginx({ folder, nodes }) {
  const port = await freePort();
  const addresses = nodes.map(({ url }) => new URL(url).host);
  const site = readFileSync(new URL('../../examples/fleet/nginx.conf', import.meta.url), 'utf8')
    .replace(/node\d\.example\.com:\d+/g, () => addresses.pop())
    .replace('listen 443', `listen 127.0.0.1:${port}`)
    .replaceAll('/etc/tenter', folder);
  execFileSync('openssl', ['req', '-x509', '-newkey', 'rsa:2048', '-nodes', '-subj', '/CN=front', '-keyout', 'key.pem', '-out', 'chain.pem'],
    { cwd: folder, stdio: 'ignore' });
  const paths = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map((kind) => `${kind}_temp_path ${kind};`).join(' ');
  writeFileSync(`${folder}/nginx.conf`,
    `daemon off; master_process off; pid nginx.pid; events {} http { access_log off; ${paths}\n${site} }`);
  const child = spawn('/usr/sbin/nginx', ['-p', folder, '-c', 'nginx.conf', '-e', 'nginx.log']);
  return Object.assign(new Node(), { child, exit: once(child, 'exit'), url: `https://127.0.0.1:${port}` });
}

test('nginx passes text live, and goes round a dead node', { timeout: 60_000 }, async (t) => {
  process.env.NODE_TLS_REJECT_UNAUTHORIZED = '0';
  const cluster = await Cluster.create({ fsync: 'off' });
  const fleet = await Fleet.on(cluster);
  const [dead] = await fleet.addSeveral(3);
  const front = await startNginx(fleet);
  t.after(async () => {
    await front.stop('SIGTERM');
    await fleet.close().finally(() => cluster.remove());
  });
  await dead.stop('SIGKILL');
  await until(() => front.call('GET /healthz').catch(() => false));

  for (let i = 0; i < 3; i++) {
    const { status, body: session } = await front.ask('POST /v1/sessions', {}, { more: { origin: front.url } });
    assert.equal(status, 201);
    const stream = await front.open(session);
    // The answer takes minutes, and would fill no buffer in this test's time.
    await front.send(session, prompt('slow', { answer: Array(100).fill('.'), pause: 1000 }));
    for await (const { type } of stream) {
      assert.notEqual(type, 'message');
      if (type === 'text_delta') break;
    }
  }
});
