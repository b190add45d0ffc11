// Holds this build to what each release promised.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { after, test } from 'node:test';
import { contentOf, Fleet, ofType } from '../fleet/fleet.mjs';
import { Cluster } from '../fleet/postgres.mjs';
import { flagsAndRoutes, jsonLines, readSessions, serverFlags, source, tenter } from './release.mjs';

assert.deepEqual(readdirSync('/srv'), [], 'this test needs an empty /srv of its own; see ./dev interop');
const cluster = await Cluster.create({ fsync: 'off' });
after(() => cluster.remove());

/** A later release may add fields. */
function asIn(expected, actual) {
  if (Array.isArray(actual)) return actual.map((item, i) => asIn(expected?.[i], item));
  if (!actual || typeof actual !== 'object') return actual;
  return Object.fromEntries(Object.keys(expected ?? {}).map((key) => [key, asIn(expected[key], actual[key])]));
}

for (const release of readdirSync(`${source}/tests/compatibility`).filter((name) => /^\d/.test(name))) {
  const folder = `${source}/tests/compatibility/${release}`;
  const expected = JSON.parse(readFileSync(`${folder}/expected.json`));

  test(`the flags and routes of ${release} are all there`, () => {
    const now = flagsAndRoutes();
    assert.deepEqual(expected.flagsAndRoutes.filter((name) => !now.includes(name)), []);
  });

  // To change an example, keep its old text building and running under tests/, and list that copy instead.
  test(`the examples of ${release}, which the tests run, are unchanged`, () => {
    execFileSync('sha256sum', ['--check', '--strict', `${folder}/examples.sha256`], { cwd: source });
  });

  for (const store of ['SQLite', 'PostgreSQL']) {
    test(`what ${release} stored in ${store} opens whole, and goes on`, { timeout: 60_000 }, async (t) => {
      execFileSync('tar', ['-C', '/srv', '--no-same-owner', '--no-overwrite-dir', '-xzf', `${folder}/stored.tar.gz`]);
      const fleet = await Fleet.on(cluster, serverFlags);
      t.after(async () => {
        await fleet.close();
        for (const name of readdirSync('/srv')) rmSync(`/srv/${name}`, { recursive: true });
      });
      const database = store === 'PostgreSQL' ? fleet.url : null;
      if (database) await cluster.sql(fleet.database, '\\i /srv/postgres.sql');

      const sessions = readSessions(...database ? ['--database', database] : []);
      // The local session's writing of b was undone. 1.0.0 still showed it in the diff.
      const { diff } = expected.sessions[expected.local];
      const wanted = structuredClone(expected.sessions);
      [wanted[expected.local].diff] = diff.split('diff --git a/b');
      // 1.0.0 only named a binary file.
      for (const session of [...Object.values(wanted), ...Object.values(sessions)]) {
        session.diff = session.diff.replace(/^index (\w{7})\w*\.\.(\w{7})\w*/gm, 'index $1..$2')
          .replace(/^Binary files .*\n|^GIT binary patch\n(?:(?:.+\n)+\n){2}/gm, 'binary\n');
      }
      assert.deepEqual(asIn(wanted, sessions), wanted);
      const verify = (...flags) => tenter('audit', '--verify-journal', '--json', ...flags, ...database ? ['--database', database] : [])
        .trim().split('\n').map((line) => JSON.parse(line));
      const stored = verify();
      for (const { records, unsigned } of stored) assert.deepEqual(unsigned, [{ first: 1, last: records, reason: 'before_signing' }]);
      if (!database) tenter('audit', '--checkpoint', '/srv/checkpoint');
      const searchAll = () => {
        const calls = (...args) => jsonLines(tenter('audit', ...args, '--json', ...database ? ['--database', database] : []))
          .map((call) => [call.session_id, call.step, call.call_id, call.outcome, call.timestamp].join()).sort();
        assert.deepEqual(calls('--all'), Object.keys(sessions).flatMap((id) => calls(id)).sort());
      };
      searchAll();
      if (database) assert.match((await fleet.tenter('sessions', '--delete', expected.local)).err, /has an older format/);
      if (!database) {
        tenter('fork', expected.local, '--to-step', '1', '--workspace', '/srv/fork');
        assert.deepEqual(readdirSync('/srv/fork'), ['.tenter']);
        assert.equal(tenter('diff', tenter('fork', expected.local, '--workspace', '/srv/whole').trim()), tenter('diff', expected.local));
        tenter('undo', expected.local, '--redo');
        assert.equal(contentOf('/srv/project/b'), 'x\n');
        assert.equal(tenter('diff', expected.local), diff);
        assert.equal(tenter('run', 'More.', '--resume', expected.local, '--model', 'script:/srv/script.json').trim(), 'Again.');
        assert.match(tenter('hooks', 'list', '--workspace', '/srv/project'), /exit 1/);
      }

      const node = await fleet.add({ database });
      assert.equal((await node.ask('GET /v1/key', undefined, { more: { authorization: `Bearer ${expected.key}` } })).status, 200);
      assert.deepEqual(asIn(expected.events, await node.finish(expected.done)), expected.events);
      await node.call(`POST /v1/sessions/${expected.done.id}/undo`, {});
      assert(!existsSync(`${expected.done.workspace}/made`));
      assert.equal(ofType(await node.finish(expected.crashed), 'tool_finished')[0].outcome, 'unknown');
      assert.equal(contentOf(`${expected.crashed.workspace}/started`), 'x\n');
      await node.call(`POST /v1/approvals/${(await node.call('GET /v1/approvals')).data[0].id}`, { decision: 'deny' });
      const events = await node.finish(expected.waiting, 2);
      assert.deepEqual([...ofType(events, 'tool_finished').map(({ outcome }) => outcome), ...ofType(events, 'run_finished').map(({ status }) => status)],
        ['denied', 'completed', 'completed']);
      const later = verify(...database ? [] : ['--against', '/srv/checkpoint']);
      for (const { session_id: id, unsigned } of stored) assert.deepEqual(later.find((one) => one.session_id === id).unsigned, unsigned);
      if (database) searchAll();
    });
  }
}
