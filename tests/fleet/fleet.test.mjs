// Several nodes of the built tenter serve, on a real PostgreSQL.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { after, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { contentOf, Fleet, headers, ofType, program, prompt, readRuns, until } from './fleet.mjs';
import { Cluster } from './postgres.mjs';

const cluster = await Cluster.create({ fsync: 'off' });
after(() => cluster.remove());

/** Notes its process, and lasts until the test lets go. */
const HOLD = 'echo $$ >>started; until [ -e go ]; do sleep 0.02; done; echo over >>ended';
const started = (session) => until(() => contentOf(`${session.workspace}/started`).trim());
const letGo = (session) => writeFileSync(`${session.workspace}/go`, '');
const outcomes = (events) => ofType(events, 'tool_finished').map(({ outcome }) => outcome);
const endings = (events) => ofType(events, 'run_finished').map(({ status }) => status);
const liveText = (events) => ofType(events, 'text_delta').map(({ text }) => text).join('');
const health = async (node) => (await node.ask('GET /healthz')).status;

function fleetTest(name, flags, body) {
  test(name, { timeout: 60_000 }, async (t) => {
    const fleet = await Fleet.on(cluster, flags);
    t.after(() => fleet.close());
    await body(fleet);
  });
}

fleetTest('among several hosts, a node finds the primary', {}, async (fleet) => {
  const standby = await Cluster.create({ fsync: 'off' });
  try {
    await standby.sql('postgres', `CREATE DATABASE ${fleet.database}`);
    await standby.becomeStandby();
    const node = await fleet.add({ database: cluster.url(fleet.database, `${standby.port},127.0.0.1:${cluster.port}`) });
    assert.deepEqual(endings(await node.finish(await node.begin(prompt('a')))), ['completed']);
  } finally {
    await standby.remove();
  }
});

fleetTest('every node streams a session\'s text live, whole and in its place', {}, async (fleet) => {
  const nodes = await fleet.addSeveral(3);
  const session = await nodes[0].begin();
  const streams = await Promise.all(nodes.map((node) => node.open(session)));
  const answer = ['same', 'same', '\0\u0001\n', '汉'.repeat(9000), 'end'];
  await nodes[1].send(session, prompt('a', { steps: ['true'], answer }));
  for (const stream of streams) {
    const events = await readRuns(stream);
    assert.equal(liveText(events), answer.join(''));
    assert.deepEqual(events.slice(-8).map(({ type }) => type),
      ['tool_finished', ...answer.map(() => 'text_delta'), 'message', 'run_finished']);
  }
});

for (const lossy of [false, true]) {
  fleetTest(`another node steers, cancels and approves${lossy ? ', though every notification is lost' : ''}`, {}, async (fleet) => {
    for (const { wire } of await fleet.addSeveral(2, { wired: true })) wire.dropsNotifications = lossy;
    const steered = await fleet.nodes[0].begin(prompt('steered', { steps: [HOLD], answer: ['1', '2'], pause: 100 }));
    let [, other] = await fleet.byOwnerOf('steered');
    const stream = await other.open(steered);
    await other.send(steered, 'left', 'steer');
    await sleep(lossy ? 3000 : 500);
    letGo(steered);
    const events = await readRuns(stream);
    assert.equal(events.at(-1).text, '12left');
    assert.equal(liveText(events), lossy ? '' : '12left');

    const cancelled = await other.begin(prompt('cancelled', { steps: [HOLD] }));
    [, other] = await fleet.byOwnerOf('cancelled');
    const pid = await started(cancelled);
    assert.deepEqual(await other.call(`POST /v1/sessions/${cancelled.id}/cancel`, {}), { cancelled: true });
    assert.deepEqual(endings(await other.finish(cancelled)), ['cancelled']);
    assert(!existsSync(`/proc/${pid}`));

    const asking = await other.begin(prompt('asking', { steps: ['date'] }));
    await other.awaitStatus(asking, 'waiting');
    const [{ id }] = (await other.call('GET /v1/approvals')).data;
    const answers = await Promise.all(fleet.nodes.map((node) => node.ask(`POST /v1/approvals/${id}`, { decision: 'allow' })));
    assert.deepEqual(answers.map(({ status }) => status).sort(), [200, 409]);
    assert.deepEqual(outcomes(await other.finish(asking)), ['ok']);
  });
}

fleetTest('any node and the commands show, undo and delete what one node did', {}, async (fleet) => {
  await fleet.addSeveral(2);
  const session = await fleet.nodes[0].begin(prompt('a', { steps: ['printf "x\\0\\351" | tee made'] }));
  const [owner, other] = await fleet.byOwnerOf('a');
  await other.finish(session);
  const path = `/v1/sessions/${session.id}`;
  assert.match((await other.call(`GET ${path}/diff`)).patch, /made/);
  assert.deepEqual((await other.call(`POST ${path}/undo`, {})).removed, ['made']);
  assert.equal((await fleet.tenter('undo', session.id, '--redo')).code, 0);
  assert(existsSync(`${session.workspace}/made`));
  assert.match((await fleet.tenter('diff', session.id)).out, /made/);
  assert.equal(JSON.parse((await fleet.tenter('sessions', '--json')).out).session_id, session.id);
  assert.deepEqual([JSON.parse((await fleet.tenter('audit', session.id, '--json')).out)], (await owner.call(`GET ${path}/audit`)).data);

  const stream = await owner.open(session);
  await other.call(`DELETE ${path}`);
  await readRuns(stream, Infinity);
  assert.match((await fleet.tenter('audit', session.id, '--verify')).out, /deleted on/);
});

fleetTest('limits and idempotency keys hold for all nodes together', {
  'max-running-per-tenant': 2, 'max-queued-per-tenant': 5, 'tokens-per-tenant': 1400, 'token-window-seconds': 2e9,
}, async (fleet) => {
  const nodes = await fleet.addSeveral(3);
  const sessions = await Promise.all(Array.from({ length: 14 }, (_, i) => nodes[i % 3].begin()));
  const post = (i, { id }, more) => nodes[i % 3].ask(`POST /v1/sessions/${id}/messages`, { text: prompt(id, { steps: [HOLD] }) }, { more });
  const repeats = await Promise.all(sessions.map((_, i) => post(i, sessions[0], { 'idempotency-key': 'once' })));
  assert.deepEqual(new Set(repeats.map(({ body }) => body.message_id)), new Set([1]));
  await post(1, sessions[1]);
  await Promise.all(sessions.slice(0, 2).map(started));
  const statuses = await Promise.all(sessions.slice(2).map(async (session, i) => (await post(i, session)).status));
  assert.deepEqual(statuses.sort(), [...Array(5).fill(202), ...Array(7).fill(429)]);
  await sleep(700);
  assert.equal(fleet.model.requests.length, 2);

  sessions.forEach(letGo);
  await Promise.all(sessions.map((session) => nodes[0].awaitStatus(session, 'idle')));
  for (const i of [0, 1, 2]) assert.match((await post(i, sessions[0])).body.error.message, /used its 1400 tokens/);
});

fleetTest('work that comes to one node spreads by free capacity', {}, async (fleet) => {
  const [small, large] = [await fleet.add({ 'max-running': 10 }), await fleet.add({ 'max-running': 30 })];
  const count = (node) => fleet.model.requests.filter((request) => request.node === node.name).length;
  for (let i = 1; i <= 42; i++) {
    await small.begin(prompt('long', { pause: 600_000 }));
    await until(() => fleet.model.requests.length === Math.min(i, 40));
    if (i === 20) assert(Math.abs(count(small) - 5) <= 2, `${count(small)} of 20`);
  }
  assert.deepEqual([count(small), count(large)], [10, 30]);
});

fleetTest('a lease outlasts a long tool, and a dead node\'s session goes on elsewhere', { 'lease-seconds': 2 }, async (fleet) => {
  await fleet.addSeveral(2);
  const session = await fleet.nodes[0].begin(prompt('a', { steps: ['echo first >>log', HOLD, 'echo last >>log'] }));
  const pid = await started(session);
  const [owner, other] = await fleet.byOwnerOf('a');
  const stream = await other.open(session);
  await sleep(4500);
  assert.deepEqual(fleet.model.nodesOf('a'), [owner.name, owner.name]);
  await owner.stop('SIGKILL');
  assert.deepEqual(outcomes(await readRuns(stream)), ['ok', 'unknown', 'ok']);
  assert.equal(contentOf(`${session.workspace}/log`) + contentOf(`${session.workspace}/started`), `first\nlast\n${pid}\n`);
});

fleetTest('a paused node loses its session and its workspace, and stores nothing when it wakes', { 'lease-seconds': 2 }, async (fleet) => {
  await fleet.addSeveral(2);
  const session = await fleet.nodes[0].begin(prompt('a', { steps: [HOLD, 'echo last >>log'] }));
  await started(session);
  const [owner, other] = await fleet.byOwnerOf('a');
  owner.child.kill('SIGSTOP');
  assert.deepEqual(outcomes(await other.finish(session)), ['unknown', 'ok']);
  const trail = async () => [(await fleet.tenter('audit', session.id, '--verify')).out, (await fleet.tenter('diff', session.id)).out];
  const before = await trail();
  owner.child.kill('SIGCONT');
  await until(() => owner.log().includes('ended this one\'s lease'));
  await other.stop('SIGTERM');
  assert.deepEqual(endings(await owner.finish(await owner.begin(prompt('b')))), ['completed']);
  assert.deepEqual(await trail(), before);
  assert.equal(contentOf(`${session.workspace}/log`), 'last\n');
});

fleetTest('a node that is cut off stops its tools by itself', { 'lease-seconds': 2 }, async (fleet) => {
  const node = await fleet.add({ wired: true });
  const session = await node.begin(prompt('a', { steps: [HOLD] }));
  const pid = await started(session);
  node.wire.cut();
  await until(() => !existsSync(`/proc/${pid}`));
  assert.equal(await health(node), 503);
  assert.deepEqual(outcomes(await (await fleet.add()).finish(session)), ['unknown']);
  node.wire.mend();
  await until(async () => await health(node) === 200);
});

fleetTest('a node that is cut off still shows its metrics, and stops when it is told to', { 'drain-seconds': 1 }, async (fleet) => {
  const node = await fleet.add({ wired: true });
  await started(await node.begin(prompt('a', { steps: [HOLD] })));
  node.wire.cut();
  await until(async () => await health(node) === 503);
  assert.equal((await fetch(`${node.url}/metrics`, { headers })).status, 200);
  assert.equal(await node.stop('SIGTERM'), 0); // Waiting out each connection in turn outlasts the test.
});

fleetTest('a node starts only with all of its connections, and a command sets nothing up', {}, async (fleet) => {
  assert.match((await fleet.tenter('sessions')).err, /holds no sessions of Tenter's/);
  await cluster.sql(fleet.database, `CREATE ROLE few LOGIN CONNECTION LIMIT 5; GRANT CREATE ON DATABASE ${fleet.database} TO few`);
  const database = fleet.url.replace('tenter@', 'few@');
  await assert.rejects(fleet.add({ database }), /too many connections/);
  await cluster.sql(fleet.database, 'ALTER ROLE few CONNECTION LIMIT 6');
  await until(async () => await cluster.sql(fleet.database, "SELECT count(*) FROM pg_stat_activity WHERE usename = 'few'") === '0');
  const node = await fleet.add({ database });
  assert.deepEqual(endings(await node.finish(await node.begin(prompt('a')))), ['completed']);
});

fleetTest('a node that stalls inside a transaction loses its locks with its lease', { 'lease-seconds': 2 }, async (fleet) => {
  const node = await fleet.add();
  const session = await node.begin();
  const stalled = cluster.sql(fleet.database, `SET application_name = 'stalled';
    INSERT INTO tenter.nodes VALUES ('s-1', 'stalled', tenter.clock() + 1000000); COMMIT;
    SELECT FROM tenter.sessions FOR UPDATE; SELECT pg_sleep(600)`);
  await assert.rejects(stalled, /terminating connection/);
  await node.send(session, prompt('a'));
  assert.deepEqual(endings(await node.finish(session)), ['completed']);
});

fleetTest('a draining node hands a run over at the end of its step', { 'drain-seconds': 600 }, async (fleet) => {
  await fleet.addSeveral(2);
  const session = await fleet.nodes[0].begin(prompt('a', { steps: [HOLD, 'echo last >>log'] }));
  await started(session);
  const [owner, other] = await fleet.byOwnerOf('a');
  const exit = owner.stop('SIGTERM');
  await until(async () => await cluster.sql(fleet.database, 'SELECT count(*) FROM tenter.nodes WHERE places = 0') === '1');
  await sleep(200);
  letGo(session);
  const events = await other.finish(session);
  assert.deepEqual([await exit, outcomes(events), events.at(-1).steps], [0, ['ok', 'ok'], 3]);
  assert.deepEqual(fleet.model.nodesOf('a'), [owner.name, other.name, other.name]);
});

fleetTest('a draining node hands over a child at the end of its step, and the approval of its sibling', { 'drain-seconds': 600 }, async (fleet) => {
  await fleet.addSeveral(2);
  const spawn = (tag, steps) => ['spawn_agent', { prompt: prompt(tag, { steps }) }];
  const session = await fleet.nodes[0].begin(prompt('a', { steps: [[spawn('b', [HOLD, 'true']), spawn('c', ['date'])]] }));
  await started(session);
  const [owner, other] = await fleet.byOwnerOf('a');
  const approval = await until(async () => (await other.call('GET /v1/approvals')).data[0]);
  const exit = owner.stop('SIGTERM');
  await until(async () => await cluster.sql(fleet.database, 'SELECT count(*) FROM tenter.nodes WHERE places = 0') === '1');
  await sleep(200);
  letGo(session);
  await until(() => fleet.model.nodesOf('b').length === 3);
  await other.call(`POST /v1/approvals/${approval.id}`, { decision: 'allow' });
  assert.deepEqual([await exit, outcomes(await other.finish(session))], [0, Array(5).fill('ok')]);
  assert.deepEqual(fleet.model.nodesOf('b'), [owner.name, other.name, other.name]);
});

for (const lease of [60, 3]) {
  fleetTest(`a call that ends while the database is down is stored later, with a lease of ${lease} s`, { 'lease-seconds': lease }, async (fleet) => {
    const nodes = await fleet.addSeveral(2);
    const session = await nodes[0].begin(prompt('a', { steps: [HOLD, 'true'] }));
    const streams = await Promise.all(nodes.map((node) => node.open(session)));
    await started(session);
    await cluster.stop({ crash: true });
    try {
      letGo(session);
      for (const node of nodes) {
        await until(async () => await health(node) === 503);
        assert.match((await node.ask('GET /healthz')).body.error.message, /database/);
        for (const line of ['POST /v1/sessions', `POST /v1/sessions/${session.id}/messages`])
          assert.equal((await node.ask(line, line.endsWith('messages') ? { text: 'x' } : {})).status, 503);
      }
      await sleep(3500);
    } finally {
      await cluster.start();
    }
    for (const stream of streams) assert.deepEqual(outcomes(await readRuns(stream)), ['ok', 'ok']);
    await until(async () => await health(nodes[0]) === 200);
  });
}

fleetTest('a commit whose answer is lost counts once', { 'tokens-per-tenant': 1e6 }, async (fleet) => {
  const node = await fleet.add({ wired: true });
  const session = await node.begin();
  let losses = 0;
  node.wire.losesAnswer = () => ++losses;
  await node.send(session, prompt('a', { steps: ['echo once >>log'] }));
  assert.deepEqual(outcomes(await node.finish(session)), ['ok']);
  assert.deepEqual([contentOf(`${session.workspace}/log`), fleet.model.requests.length, losses > 5], ['once\n', 2, true]);
  assert.equal(await cluster.sql(fleet.database, 'SELECT sum(tokens) FROM tenter.spending'), '200');
});

fleetTest('a node that cannot see a workspace leaves its session to one that can', {}, async (fleet) => {
  const seeing = await fleet.add();
  const session = await seeing.begin(null, 'shop');
  const post = (node) => node.ask(`POST /v1/sessions/${session.id}/messages`, { text: prompt('a', { steps: ['echo x >made'] }) });

  // The mount fails under one node, and another starts on the empty folder and makes a workspace of the same name.
  renameSync(fleet.root, `${fleet.root}.away`);
  assert.equal((await seeing.ask('POST /v1/sessions', {})).status, 503);
  await until(async () => await health(seeing) === 503);
  await assert.rejects(fleet.add(), /volume is missing. Mount the volume/);
  mkdirSync(`${fleet.root}/.tenter`);
  writeFileSync(`${fleet.root}/.tenter/volume`, 'afresh');
  const blind = await fleet.add();
  await blind.begin(null, 'shop');
  assert.equal((await blind.ask(`GET /v1/sessions/${session.id}/diff`)).status, 503);
  await until(async () => await cluster.sql(fleet.database, 'SELECT count(*) FROM tenter.nodes JOIN tenter.hosted USING (volume)') === '1');
  for (const node of [blind, seeing]) assert.match((await post(node)).body.error.message, /no node can see/);
  await sleep(700);
  assert.deepEqual([fleet.model.requests, readdirSync(session.workspace)], [[], []]);

  rmSync(fleet.root, { recursive: true });
  renameSync(`${fleet.root}.away`, fleet.root);
  await until(async () => (await post(seeing)).status === 202);
  assert.deepEqual(outcomes(await blind.finish(session)), ['ok']);
  rmSync(session.workspace, { recursive: true });
  await post(blind);
  assert.deepEqual([endings(await blind.finish(session, 2)), existsSync(session.workspace)], [['completed', 'failed'], false]);
});

fleetTest('a role with a password and one right is enough, and no command or hook learns the password', {}, async (fleet) => {
  await cluster.sql(fleet.database, `CREATE ROLE plain LOGIN PASSWORD 'open sesame'; GRANT CREATE ON DATABASE ${fleet.database} TO plain`);
  const database = fleet.url.replace('tenter@', 'plain@');
  fleet.environment.PGPASSWORD = 'open barley';
  await assert.rejects(fleet.add({ database }), ({ message }) => /password authentication failed/.test(message) && !message.includes('barley'));

  fleet.environment.PGPASSWORD = 'open sesame';
  const settings = `${fleet.folder}/settings.json`;
  const hooks = { PreToolUse: [{ hooks: [{ type: 'command', command: 'env >hooked' }] }] };
  writeFileSync(settings, JSON.stringify({ ...JSON.parse(contentOf(settings)), hooks }));
  const node = await fleet.add({ database });
  await cluster.stop();
  await cluster.start();
  const session = await until(() => node.begin().catch(() => null));
  const text = prompt('a', { steps: ['cat /proc/$$/environ /proc/$PPID/environ >seen'] });
  await until(() => node.send(session, text).catch(() => null));
  const { id } = await until(async () => (await node.ask('GET /v1/approvals')).body.data?.[0]);
  await node.call(`POST /v1/approvals/${id}`, { decision: 'allow' });
  assert.deepEqual(outcomes(await node.finish(session)), ['ok']);
  assert.match(contentOf(`${session.workspace}/seen`), /PGPASSWORD=\0/);
  assert.doesNotMatch(contentOf(`${session.workspace}/seen`), /sesame/);
  assert.match(contentOf(`${session.workspace}/hooked`), /CLAUDECODE/);
  assert.doesNotMatch(contentOf(`${session.workspace}/hooked`), /sesame/);
});

function stallVolume(fleet) {
  execFileSync('mkfifo', [`${fleet.root}/stalled`]);
  renameSync(`${fleet.root}/stalled`, `${fleet.root}/.tenter/volume`);
}

fleetTest('a node whose volume stalls says so, takes no work, and still stops', {}, async (fleet) => {
  const node = await fleet.add();
  stallVolume(fleet);
  await until(async () => await health(node) === 503);
  assert.equal((await node.ask('POST /v1/sessions', {})).status, 503);
  assert.equal(await node.stop('SIGTERM'), 0);
});

fleetTest('requests that hang on the volume hold up neither a list nor a key\'s revocation', {}, async (fleet) => {
  const keys = `${fleet.folder}/keys.json`;
  const change = (verb) => String(execFileSync(program, ['keys', verb, '--keys', keys, '--tenant', 'a', '--name', 'ann'], { stdio: 'pipe' }));
  const more = { authorization: `Bearer ${change('create').trim()}` };
  const node = await fleet.add({ keys });
  const list = async () => (await node.ask('GET /v1/sessions', undefined, { more })).status;
  stallVolume(fleet);
  await Promise.all(Array.from({ length: 4 },
    () => assert.rejects(node.ask('POST /v1/sessions', {}, { signal: AbortSignal.timeout(300) }))));
  assert.equal(await list(), 200);
  change('revoke');
  await until(async () => await list() === 401);
});

fleetTest('an import moves a server\'s sessions with their trails, queues, approvals and snapshots', {}, async (fleet) => {
  const state = `${fleet.folder}/state`;
  const old = await fleet.add({ database: null, 'state-dir': state });
  const done = await old.begin();
  const keyed = (node) => node.ask(`POST /v1/sessions/${done.id}/messages`, { text: prompt('done', { steps: ['echo x >made'] }) },
    { more: { 'idempotency-key': 'once' } });
  await keyed(old);
  const events = (await old.finish(done)).filter(({ id }) => id);
  const waiting = await old.begin(prompt('waiting', { steps: ['date'] }));
  const data = readFileSync(new URL('../data/images/small.png', import.meta.url), 'base64');
  await old.call(`POST /v1/sessions/${waiting.id}/messages`, { text: prompt('queued'), images: [{ data }] });
  await old.awaitStatus(waiting, 'waiting');
  const running = await old.begin(prompt('running', { steps: [HOLD] }));
  await started(running);

  const move = () => fleet.tenter('import', '--state-dir', state, '--workspace-root', fleet.root);
  assert.match((await move()).err, /another host is using/);
  await old.stop('SIGKILL');
  for (const flags of [[], ['--workspace-root', `${fleet.root}/default`]])
    assert((await fleet.tenter('import', '--state-dir', state, ...flags)).err.includes(`pass --workspace-root ${fleet.root}\n`));
  assert.match((await move()).out, /Imported 3 sessions; 0 were/);
  const node = await fleet.add();
  assert.deepEqual(await node.finish(done), events);
  assert.equal((await keyed(node)).body.message_id, 1);
  assert.deepEqual((await node.call(`POST /v1/sessions/${done.id}/undo`, {})).removed, ['made']);
  await node.call(`POST /v1/approvals/${(await node.call('GET /v1/approvals')).data[0].id}`, { decision: 'allow' });
  assert.deepEqual(endings(await node.finish(waiting, 2)), ['completed', 'completed']);
  assert(JSON.stringify(fleet.model.bodiesOf('queued')).includes(data));
  assert.deepEqual(outcomes(await node.finish(running)), ['unknown']);
  assert.match((await move()).out, /Imported 0 sessions; 3 were/);
  for (const { id } of [done, waiting, running]) assert.match((await fleet.tenter('audit', id, '--verify')).out, /signed by key \w+\n/);
});

fleetTest('a run reads no more rows in a long queue, though the planner saw every session idle', { 'max-running': 20 }, async (fleet) => {
  const SESSIONS = 1000;
  const node = await fleet.add();
  const inTens = (work) => Promise.all(Array.from({ length: 10 }, async (_, i) => {
    for (let next = i; next < SESSIONS; next += 10) await work(next);
  }));
  const sessions = [];
  await inTens(async (i) => { sessions[i] = await node.begin(); });
  await cluster.sql(fleet.database, 'ANALYZE');
  const blockers = await Promise.all(Array.from({ length: 20 }, () => node.begin(prompt('blocker', { pause: 600_000 }))));
  await inTens((i) => node.send(sessions[i], prompt('queued')));
  for (const { id } of blockers) await node.call(`POST /v1/sessions/${id}/cancel`, {});
  await until(async () => (await node.call('GET /v1/sessions?status=queued&limit=1')).data.length === 0);
  await node.stop('SIGTERM');

  // A backend hands in its counts as it ends.
  await until(async () => await cluster.sql(fleet.database, 'SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()') === '1');
  const rows = await cluster.sql(fleet.database, 'SELECT sum(idx_tup_fetch + seq_tup_read) FROM pg_stat_user_tables');
  assert(rows / SESSIONS < 300, `${rows / SESSIONS} rows a run`);
});
