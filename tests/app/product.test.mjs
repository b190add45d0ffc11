// The example product, against the built tenter serve and a scripted model.
import assert from 'node:assert/strict';
import { execFile, execFileSync } from 'node:child_process';
import { createHmac, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, readFileSync, readdirSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { Fleet, headers, until } from '../fleet/fleet.mjs';
import { startModel } from '../fleet/model.mjs';

const example = fileURLToPath(new URL('../../examples/product/fix_ticket.py', import.meta.url));

async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

test('the example product turns a repository and a ticket into a patch', async (t) => {
  const fleet = new Fleet();
  t.after(() => fleet.close());
  fleet.model = await startModel({ steps: [
    ['read_ticket', { id: 'T-1' }],
    ['read_file', { path: 'greet.py' }],
    'touch unwanted',
    ['patch_file', { path: 'greet.py', old_string: 'Helo', new_string: 'Hello' }],
  ] });
  const [port, key] = [await freePort(), randomBytes(32)];
  const [url, secret] = [`http://127.0.0.1:${port}/`, `whsec_${key.toString('base64')}`];
  writeFileSync(`${fleet.folder}/settings.json`,
    JSON.stringify({ sandbox: { mode: 'off' }, webhooks: [{ url, secret }] }));
  const node = await fleet.add();

  const repository = `${fleet.folder}/repository`;
  mkdirSync(repository);
  writeFileSync(`${repository}/greet.py`, 'def greet():\n    return "Helo"\n');
  execFileSync('sh', ['-c', 'git init -q && git add -A && git -c user.name=a -c user.email=a@b commit -qm first'], { cwd: repository });

  // The server is paused, so that the example is sure to be listening for the forgeries.
  node.child.kill('SIGSTOP');
  const run = promisify(execFile)('python3', [example, repository, 'T-1', '--port', port], {
    env: { PATH: process.env.PATH, TENTER_URL: node.url, TENTER_KEY: headers.authorization.split(' ')[1], WEBHOOK_SECRET: secret },
  });
  t.after(() => run.child.kill());
  const deliver = async (signingKey, age) => {
    const [time, body] = [Math.floor(Date.now() / 1000) - age, '{"type":"run_finished","session_id":"other"}'];
    const signature = createHmac('sha256', signingKey).update(`id.${time}.${body}`).digest('base64');
    const signed = { 'webhook-id': 'id', 'webhook-timestamp': time, 'webhook-signature': `v1,${signature}` };
    return (await fetch(url, { method: 'POST', headers: signed, body })).status;
  };
  assert.equal(await until(() => deliver(randomBytes(32), 0).catch(() => run.child.exitCode)), 401);
  assert.equal(await deliver(key, 3600), 401);
  assert.equal(await deliver(key, 0), 204);
  node.child.kill('SIGCONT');

  const { stdout, stderr } = await run;
  assert.equal(stderr, 'deny: run_command\nallow: patch_file\ndone\n');
  execFileSync('git', ['apply'], { cwd: repository, input: stdout });
  assert.equal(readFileSync(`${repository}/greet.py`, 'utf8'), 'def greet():\n    return "Hello"\n');
  assert.deepEqual(readdirSync(repository).sort(), ['.git', 'greet.py']);
  assert.deepEqual(readdirSync(`${fleet.root}/default`), []);
});
