// What an operator relies on in the built tenter serve, on SQLite and on a real PostgreSQL.
import assert from 'node:assert/strict';
import { execFileSync, spawnSync } from 'node:child_process';
import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { get } from 'node:http';
import { connect } from 'node:net';
import { dirname } from 'node:path';
import { text } from 'node:stream/consumers';
import { after, test } from 'node:test';
import { connect as connectSecurely } from 'node:tls';
import { contentOf, Fleet, headers, ofType, program, prompt, readRuns, until } from './fleet.mjs';
import { Cluster } from './postgres.mjs';

const cluster = await Cluster.create({ fsync: 'off' });
after(() => cluster.remove());

const HANGING = `${dirname(program)}/tenter-hanging-command`;
const SQLITE = { database: '' };
/** Notes its process, and lasts until the test lets go. */
const HOLD = 'echo $$ >>started; until [ -e go ]; do sleep 0.02; done; echo over >>ended';
const started = (session) => until(() => contentOf(`${session.workspace}/started`).trim());
const letGo = (session) => writeFileSync(`${session.workspace}/go`, '');
const outcomes = (events) => ofType(events, 'tool_finished').map(({ outcome }) => outcome);
const ending = (events) => ofType(events, 'run_finished')[0];
const several = (count, make) => Promise.all(Array.from({ length: count }, (_, i) => make(i)));
const isAlive = (pid) => /\) [^Z]/.test(contentOf(`/proc/${pid}/stat`));
const isGone = async (node, { id }) => (await node.ask(`GET /v1/sessions/${id}`)).status === 404;

/** On a new connection, which the next loop takes. */
async function askAnew(node, path) {
  const [response] = await once(get(node.url + path, { headers, agent: false }), 'response');
  return { status: response.statusCode, body: await text(response) };
}

const health = async (node) => (await askAnew(node, '/healthz')).status;
const metric = async (node, name) => Number((await askAnew(node, '/metrics')).body.split(`\ntenter_${name} `)[1].split('\n')[0]);

function changeSettings({ folder }, more) {
  const file = `${folder}/settings.json`;
  writeFileSync(file, JSON.stringify({ ...JSON.parse(contentOf(file)), ...more }));
}

function serverTest(name, flags, body) {
  test(name, { timeout: 60_000 }, async (t) => {
    const fleet = await Fleet.on(cluster, { loops: 3, ...flags });
    t.after(() => fleet.close());
    await body(fleet);
  });
}

function onBoth(name, flags, body) {
  serverTest(`${name}, on SQLite`, { ...flags, ...SQLITE }, body);
  serverTest(`${name}, on PostgreSQL`, flags, body);
}

onBoth('readers on every loop get the live text and every event', {}, async (fleet) => {
  const node = await fleet.add();
  const answer = [...'one, two and three'];
  await several(6, async (i) => {
    const session = await node.begin();
    const streams = await several(4, () => node.open(session));
    await node.send(session, prompt(`s${i}`, { steps: ['true'], answer, pause: 2 }));
    for (const events of await Promise.all(streams.map((stream) => readRuns(stream)))) {
      assert.deepEqual(ofType(events, 'text_delta').map((delta) => delta.text), answer);
      assert.deepEqual(outcomes(events), ['ok']);
    }
  });
  assert.equal(await metric(node, 'runs_total{status="completed"}'), 6);
  assert.equal(await metric(node, 'loops'), 3);
});

onBoth('steering, cancels and approvals reach the loop that has the session', {}, async (fleet) => {
  const node = await fleet.add();
  await several(12, async (i) => {
    const session = await node.begin(prompt(`s${i}`, { steps: [HOLD, 'date'] }));
    await started(session);
    if (i % 2) {
      await node.call(`POST /v1/sessions/${session.id}/cancel`);
      assert.equal(ending(await node.finish(session)).status, 'cancelled');
      return;
    }
    await node.send(session, 'and this', 'steer');
    letGo(session);
    await node.awaitStatus(session, 'waiting');
    const { id } = (await node.call('GET /v1/approvals')).data.find((approval) => approval.session_id === session.id);
    await node.call(`POST /v1/approvals/${id}`, { decision: 'allow' });
    assert.equal(ending(await node.finish(session)).text, 'doneand this');
  });
});

onBoth('a session that waits keeps its background command', {}, async (fleet) => {
  const node = await fleet.add();
  await several(6, async (i) => {
    const steps = [['run_command', { command: HOLD, background: true }], 'date', 'touch go; until [ -e ended ]; do sleep 0.02; done'];
    const session = await node.begin(prompt(`s${i}`, { steps }));
    await node.awaitStatus(session, 'waiting');
    const { id } = (await node.call('GET /v1/approvals')).data.find((approval) => approval.session_id === session.id);
    await node.call(`POST /v1/approvals/${id}`, { decision: 'allow' });
    assert.deepEqual(outcomes(await node.finish(session)), ['ok', 'ok', 'ok']);
  });
});

for (const limit of ['max-running', 'max-processes']) {
  onBoth(`--${limit} counts all loops together`, { [limit]: 1 }, async (fleet) => {
    const node = await fleet.add();
    const alone = `mkdir ${fleet.folder}/place && sleep 0.03 && rmdir ${fleet.folder}/place`;
    const runs = await several(9, async (i) => node.finish(await node.begin(prompt(`s${i}`, { steps: [alone] }))));
    assert.deepEqual(runs.flatMap(outcomes), Array(9).fill('ok'));
  });
}

serverTest('--max-connections counts all loops together, and closes an idle one of any', { ...SQLITE, 'max-connections': 4 }, async (fleet) => {
  const node = await fleet.add();
  const sockets = [];
  while (sockets.length < 4) await once(sockets[sockets.push(connect(new URL(node.url).port, '127.0.0.1')) - 1], 'connect');
  assert.equal(await health(node), 503);
  sockets[0].write('GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n');
  await once(sockets[0], 'data');
  const closed = once(sockets[0], 'close');
  await until(async () => await health(node) === 200);
  await closed;
  for (const socket of sockets) socket.destroy();
});

onBoth('a drain lets the readers on all loops see the runs of all loops end', {}, async (fleet) => {
  const node = await fleet.add();
  const sessions = await several(6, (i) => node.begin(prompt(`s${i}`, { steps: [HOLD] })));
  await Promise.all(sessions.map(started));
  const streams = await Promise.all(sessions.map((session) => several(3, () => node.open(session))));
  node.child.kill('SIGTERM');
  await until(async () => await health(node) === 503);
  for (const [i, session] of sessions.entries()) {
    letGo(session);
    for (const stream of streams[i]) assert.equal(ending(await readRuns(stream)).status, 'completed');
  }
  assert.equal((await node.exit)[0], 0);
});

serverTest('a node has six connections, however many loops', { loops: 5 }, async (fleet) => {
  await fleet.add();
  const count = () => cluster.sql(fleet.database, 'SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() '
    + "AND application_name LIKE 'tenter %'");
  await until(async () => await count() === '6');
  assert.equal(await cluster.sql(fleet.database, 'SELECT count(*) FROM tenter.nodes'), '1');
});

serverTest('hooks in C++, workers and settings from a pipe keep one loop', { ...SQLITE, loops: 0 }, async (fleet) => {
  assert.equal(await metric(await fleet.add({ program: HANGING }), 'loops'), 1);
  changeSettings(fleet, { hooks: { PreToolUse: [{ hooks: [{ type: 'worker', command: '/bin/cat' }] }] } });
  assert.equal(await metric(await fleet.add(), 'loops'), 1);
  assert.equal(await metric(await fleet.add({ loops: 2 }), 'loops'), 2);
  const { status, stderr } = spawnSync('bash', ['-c', 'exec "$0" serve --loops 2 --listen 127.0.0.1:0 --workspace-root work '
    + '--model openai:a --base-url "$1" --settings <(cat settings.json)', program, fleet.model.urlFor('none')],
  { cwd: fleet.folder, env: { PATH: process.env.PATH, HOME: fleet.folder }, encoding: 'utf8', timeout: 30_000 });
  assert.equal(status, 2);
  assert.match(stderr, /a pipe can be read only once/);
});

serverTest('a node whose loop hangs loses its lease and its tools, and works again when it wakes', { 'lease-seconds': 2 }, async (fleet) => {
  const hang = fleet.environment.HANG_WHILE = `${fleet.folder}/hang`;
  writeFileSync(hang, '');
  const hung = await fleet.add({ program: HANGING, loops: 1 });
  const session = await hung.begin(prompt('a', { steps: [HOLD, 'echo last >>log'] }));
  const pid = await started(session);
  const blocker = await hung.begin();
  hung.send(blocker, prompt('b', { steps: [['list_files', {}]] })).catch(() => {});
  await until(() => !isAlive(pid));
  const other = await fleet.add();
  assert.deepEqual(outcomes(await other.finish(session)), ['unknown', 'ok']);
  assert.equal(ending(await other.finish(blocker)).status, 'completed');

  rmSync(hang);
  await until(async () => await health(hung) === 200);
  await other.stop('SIGTERM');
  assert.equal(ending(await hung.finish(await hung.begin(prompt('c')))).status, 'completed');
  assert.deepEqual(outcomes(await hung.finish(session)), ['unknown', 'ok']);
  assert.equal(contentOf(`${session.workspace}/log`), 'last\n');
});

serverTest('a server whose loop stays hung exits, and the next start finishes the run', { ...SQLITE, 'hang-seconds': 1 }, async (fleet) => {
  const hang = fleet.environment.HANG_WHILE = `${fleet.folder}/hang`;
  writeFileSync(hang, '');
  const node = await fleet.add({ program: HANGING, loops: 1 });
  const session = await node.begin(prompt('a', { steps: [['list_files', {}]], pause: 100 }));
  assert.equal((await node.exit)[0], 1);
  assert.match(node.log(), /an event loop has hung/);
  rmSync(hang);
  await node.start();
  assert.deepEqual(outcomes(await node.finish(session)), ['ok']);
});

serverTest('/v1/hooks counts all loops, through a change of the settings', SQLITE, async (fleet) => {
  const failing = { type: 'command', name: 'failing', command: 'exit 1', onFailure: 'continue' };
  changeSettings(fleet, { hooks: { PreToolUse: [{ hooks: [failing] }] } });
  const node = await fleet.add();
  await several(6, async (i) => node.finish(await node.begin(prompt(`s${i}`, { steps: ['true'] }))));
  changeSettings(fleet, { hooks: { PreToolUse: [{ hooks: [{ name: 'new', type: 'command', command: 'true' }, failing] }] } });
  for (let loop = 0; loop < 3; loop++) {
    const hooks = await until(async () => {
      const { data } = JSON.parse((await askAnew(node, '/v1/hooks')).body);
      return data.some(({ name }) => name === 'new') && data;
    });
    const counts = (wanted) => hooks.filter(({ name }) => name === wanted).map(({ calls, failures }) => [calls, failures]);
    assert.deepEqual([counts('failing'), counts('new')], [[[6, 6]], [[0, 0]]]);
  }
});

onBoth('/healthz gives 503 while the journal cannot be written', {}, async (fleet) => {
  const node = await fleet.add();
  const limitFiles = (bytes) => execFileSync('prlimit', [`--pid=${node.child.pid}`, `--fsize=${bytes}:`]);
  const [fill, free] = node.flags.database ? [
    () => cluster.sql(fleet.database, `
      CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';
      CREATE TRIGGER fail BEFORE INSERT ON tenter.records EXECUTE FUNCTION fail()`),
    () => cluster.sql(fleet.database, 'DROP TRIGGER fail ON tenter.records'),
  ] : [() => limitFiles(4096), () => limitFiles('unlimited')];
  await fill();
  assert.equal((await node.ask('POST /v1/sessions')).status, 503);
  for (let loop = 0; loop < 3; loop++) assert.match((await askAnew(node, '/healthz')).body, /cannot be written/);
  assert.equal(await health(node), 503);
  await free();
  assert.equal(await health(node), 200);
  assert.equal(ending(await node.finish(await node.begin(prompt('a')))).status, 'completed');
});

serverTest('a renewed certificate is taken up, and a bad one is not', SQLITE, async (fleet) => {
  const [old, renewed] = ['old', 'renewed'].map((name) => {
    const [cert, key] = ['pem', 'key'].map((suffix) => `${fleet.folder}/${name}.${suffix}`);
    execFileSync('openssl', ['req', '-x509', '-newkey', 'ed25519', '-nodes', '-subj', `/CN=${name}`,
      '-addext', 'subjectAltName=IP:127.0.0.1', '-out', cert, '-keyout', key], { stdio: 'ignore' });
    return { cert, key, pem: readFileSync(cert, 'utf8') };
  });
  const node = await fleet.add({ 'tls-cert': old.cert, 'tls-key': old.key });
  const open = async () => {
    const socket = connectSecurely({ host: '127.0.0.1', port: new URL(node.url).port, ca: [old.pem, renewed.pem] });
    await once(socket, 'secureConnect');
    return socket;
  };
  const serves = async ({ pem }) => {
    const socket = await open();
    const { fingerprint256 } = socket.getPeerCertificate();
    socket.destroy();
    return fingerprint256 === new X509Certificate(pem).fingerprint256;
  };
  const earlier = await open();
  writeFileSync(old.key, readFileSync(renewed.key));
  writeFileSync(old.cert, renewed.pem.slice(0, 200));
  await until(() => node.log().includes('the last good certificate stays in force'));
  assert(await serves(old));
  writeFileSync(old.cert, renewed.pem);
  await until(() => serves(renewed));
  earlier.write('GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n');
  assert.match(String(await once(earlier, 'data')), /^HTTP\/1.1 200/);
  earlier.destroy();
});

onBoth('idle sessions expire and leave their workspaces, and busy ones stay', { 'session-seconds': 2 }, async (fleet) => {
  const nodes = await fleet.addSeveral(fleet.flags.database === '' ? 1 : 2);
  const [node] = nodes;
  const running = await node.begin(prompt('a', { steps: [HOLD] }));
  const waiting = await node.begin(prompt('b', { steps: ['date'] }));
  const used = await node.begin(prompt('c', { steps: ['echo kept >file'] }));
  const unused = await several(120, () => node.begin());
  await until(async () => (await node.call('GET /v1/sessions')).data.length === 2);
  assert(await isGone(node, used) && await isGone(node, unused[0]));
  assert.equal(contentOf(`${used.workspace}/file`), 'kept\n');
  await node.awaitStatus(waiting, 'waiting');
  const stream = await node.open(running);
  letGo(running);
  assert.equal(ending(await readRuns(stream)).status, 'completed');
  await until(() => isGone(node, running));
  for (const each of nodes) assert.doesNotMatch(each.log(), /"error"/);
});

onBoth('an expired session takes its workspace along if asked to, unless another has it', { 'session-seconds': 2, 'remove-expired-workspaces': true }, async (fleet) => {
  const node = await fleet.add();
  await node.begin(prompt('a', { steps: ['date'] }), 'shared');
  const [sharing, alone] = [await node.begin('', 'shared'), await node.begin()];
  await until(async () => await isGone(node, sharing) && !existsSync(alone.workspace));
  assert(existsSync(sharing.workspace));
});
