// Which key exchange groups Tenter offers under a system's OpenSSL configuration, as a server sees them.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import test from 'node:test';

const NAMES = { 23: 'P-256', 24: 'P-384', 25: 'P-521', 29: 'X25519' };
const SUPPORTED_GROUPS = 10;

function groupsIn(hello) {
  let at = 43;
  for (const size of [1, 2, 1]) at += size + hello.readUIntBE(at, size);
  for (at += 2; hello.readUInt16BE(at) !== SUPPORTED_GROUPS;) at += 4 + hello.readUInt16BE(at + 2);
  return Array.from({ length: hello.readUInt16BE(at + 4) / 2 }, (_, i) => NAMES[hello.readUInt16BE(at + 6 + 2 * i)]).join(':');
}

for (const [allowed, offered] of [
  ['P-384:P-521:P-256:X25519', 'X25519:P-384:P-521:P-256'],
  ['P-384:P-256', 'P-384:P-256'],
  ['P-256:X25519', 'P-256:X25519'],
]) {
  test(`where the system allows ${allowed}, Tenter offers ${offered}`, async (t) => {
    const home = mkdtempSync(`${tmpdir()}/tenter-tls-`);
    t.after(() => rmSync(home, { recursive: true }));
    mkdirSync(`${home}/project`);
    writeFileSync(`${home}/openssl.cnf`, `openssl_conf = init\n[init]\nssl_conf = ssl\n[ssl]\nsystem_default = tls\n[tls]\nGroups = ${allowed}\n`);
    const hellos = [];
    const server = createServer((socket) => socket.once('data', (hello) => {
      hellos.push(hello);
      socket.destroy();
    })).listen(0, '127.0.0.1');
    t.after(() => server.close());
    await once(server, 'listening');

    await once(spawn(process.env.TENTER_PROGRAM,
      ['run', '--model', 'openai:m', '--base-url', `https://127.0.0.1:${server.address().port}`, '--max-retries', '0', 'Hello'],
      { cwd: `${home}/project`, env: { PATH: process.env.PATH, HOME: home, OPENSSL_CONF: `${home}/openssl.cnf` }, stdio: 'ignore' }), 'exit');
    assert.deepEqual(hellos.map(groupsIn), [offered]);
  });
}
