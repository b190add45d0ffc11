// Searches across sessions, through the built command and its server.
import assert from 'node:assert/strict';
import { execFile, execFileSync } from 'node:child_process';
import { describe, test } from 'node:test';
import { program, prompt } from '../fleet/fleet.mjs';
import { cluster, outcomeOf, serve } from './hosted.mjs';

const write = (path, content = 'x') => ['write_file', { path, content }];
const lines = ({ out }) => out.split('\n').filter(Boolean).map((line) => JSON.parse(line));

/** Runs the command on the server's own store. */
const commandOf = ({ fleet, node }) => (...args) => new Promise((resolve) => {
  execFile(program, [...args, ...cluster ? ['--database', fleet.url] : []], { env: { PATH: process.env.PATH, HOME: `${fleet.folder}/${node.name}` } },
    (error, out, err) => resolve({ code: error?.code ?? 0, out, err }));
});

function runSql({ fleet, node }, sql) {
  if (cluster) execFileSync('psql', ['-qX', fleet.url, '-c', `SET search_path = tenter; ${sql}`]);
  else execFileSync('python3', ['-c', 'import sqlite3, sys; sqlite3.connect(sys.argv[1], isolation_level=None).execute(sys.argv[2])', `${fleet.folder}/${node.name}/.local/state/tenter/journal.db`, sql]);
}

describe('search', { concurrency: 2 }, () => {
  test('the API finds calls of a tenant\'s own sessions, once each, and no secret', async (t) => {
    const rig = await serve(t, { permissions: { defaultMode: 'acceptEdits', deny: ['Edit(locked)'] } });
    const { fleet, node, run, asOther } = rig;
    const secret = `ghp_${'a1B2'.repeat(9)}`;
    const child = ['spawn_agent', { prompt: prompt('child', { steps: [write('web/package.json')] }) }];
    const { session } = await run({}, 'first', { steps: [write('package.json', `token ${secret} Über`), write('locked'), child] });
    await node.awaitStatus(session, 'idle');
    await node.call(`POST /v1/sessions/${session.id}/fork`, {});
    const search = async (query) => (await node.call(`GET /v1/audit?${new URLSearchParams(query)}`)).data;
    const pathsOf = async (query) => (await search(query)).map(({ args }) => args.path);

    const own = (await node.call(`GET /v1/sessions/${session.id}/audit`)).data;
    const place = { title: (await node.call(`GET /v1/sessions/${session.id}`)).title, workspace: session.workspace, tenant: (await node.call('GET /v1/key')).tenant };
    assert.deepEqual(await search({ path: 'package.json', since: '7d' }), [{ ...own[3], root_session_id: session.id, ...place }, { ...own[0], ...place }]);
    assert.deepEqual(await pathsOf({ outcome: 'denied', tool: 'Write', decided_by: 'rule' }), ['locked']);
    assert.deepEqual(await pathsOf({ text: 'über', hook: 'redact_secrets' }), ['package.json']);
    for (const query of [{ text: secret.slice(4, 20) }, { until: '2020-01-01' }, { host: 'example.com' }, { hook: 'absent' }]) assert.deepEqual(await search(query), []);
    assert.deepEqual((await asOther('GET /v1/audit')).body, { data: [] });

    const first = await node.call('GET /v1/audit?limit=3');
    const second = await node.call(`GET /v1/audit?limit=3&after=${first.next}`);
    assert.deepEqual([[...first.data, ...second.data], second.next], [await search({}), undefined]);
    assert.equal(first.data.length + second.data.length, own.length);
    for (const query of ['limit=0', 'limit=1001', 'after=x', 'outcome=fine', 'since=soon', 'path=[', 'tool=(', 'host=https://a/b', 'tenant=other']) {
      assert.match(outcomeOf(await node.ask(`GET /v1/audit?${query}`)), /^400 /, query);
    }

    // What an operator does in a fork of the tenant's session is not the tenant's to see.
    const tenter = commandOf(rig);
    if (cluster) return;
    const fork = (await tenter('fork', session.id, '--workspace', `${fleet.folder}/copy`)).out.trim();
    const resumed = await tenter('run', '--resume', fork, prompt('more', { steps: [write('operator')] }), '--model', 'openai:m',
      '--base-url', rig.model.urlFor('cli'), '--settings', `${fleet.folder}/settings.json`);
    assert.equal(resumed.code, 0, resumed.err);
    assert.deepEqual(await search({ path: 'operator' }), []);
    assert.equal((await node.call('GET /v1/hooks/report')).calls, own.length);
    assert.deepEqual(lines(await tenter('audit', '--all', '--path', 'operator', '--json')).map((call) => call.session_id), [fork]);
  });

  test('a wrong index is found and made again, and a mistyped name is no all-clear', async (t) => {
    const rig = await serve(t);
    const tenter = commandOf(rig);
    const child = ['spawn_agent', { prompt: prompt('child', { steps: [write('package.json')] }) }];
    const { session } = await rig.run({}, 'first', { steps: [write('other'), child] });
    const found = async () => lines(await tenter('audit', '--all', '--path', 'package.json', '--json'));
    const calls = await found();
    assert.deepEqual(calls.map((call) => call.session_id), [`${session.id}-1`]);

    runSql(rig, 'DELETE FROM index_chunks');
    const verified = await tenter('audit', '--verify-journal');
    assert.equal(verified.code, 1);
    assert.match(verified.out, new RegExp(`${session.id} is damaged: its index .* run tenter audit --reindex`));
    assert.deepEqual(await tenter('audit', '--reindex'), { code: 0, out: '1 sessions: 1 indexed, of which 1 had a wrong index; 0 damaged\n', err: '' });
    assert.deepEqual([await found(), (await tenter('audit', '--verify-journal')).code], [calls, 0]);

    assert.deepEqual(lines(await tenter('audit', `${session.id}-1`, '--json')).map((call) => call.call_id), [calls[0].call_id]);
    assert.equal((await tenter('audit', `${session.id}-2`)).code, 2);
    assert.match((await tenter('diff', `${session.id}-1`)).err, new RegExp(`part of the session ${session.id}\\.`));

    for (const command of [['audit', '--all'], ['check', '--all', '--changed'], ['hooks', 'report']]) {
      for (const flag of cluster ? ['--workspace'] : ['--workspace', '--state-dir']) {
        const { code, err } = await tenter(...command, flag, `${rig.fleet.folder}/nope`);
        assert.deepEqual([code, err.includes(`Check ${flag}`)], [2, true], err);
      }
    }
    assert.match((await tenter('audit', '--all', '--tool', 'bash')).err, /write run_command or Bash/);
    assert.match((await tenter('audit', session.id, '--tool', 'run_comand')).err, /no built-in tool is named run_comand/);
    assert.doesNotMatch((await tenter('audit', '--all', '--tool', 'Bash|ask_user|mcp__a__b')).err, /--tool/);
  });

  test('the command says who and when, where it stopped, and what is damaged', async (t) => {
    const rig = await serve(t);
    const tenter = commandOf(rig);
    const older = (await rig.run({}, 'older', { steps: [write('package.json'), write('other')] })).session;
    const newer = (await rig.run({}, 'newer', { steps: [write('package.json')] })).session;
    const audit = (...flags) => tenter('audit', '--all', '--path', 'package.json', ...flags);
    const sessionsOf = (answer) => lines(answer).map((call) => call.session_id);

    const shown = await audit('--since', '7d');
    assert.match(shown.out, new RegExp(`^Session ${newer.id} of the tenant \\w+ in ${newer.workspace}: .*newer.*\\n\\d{4}-.*\\n[\\d:]+ +step 1 .*package.json[^]*Session ${older.id}`));
    assert.deepEqual([shown.code, shown.err], [0, '']);
    assert.deepEqual(sessionsOf(await audit('--json', '--workspace', older.workspace)), [older.id]);
    const cut = await audit('--json', '--limit', '1');
    const rest = await audit('--json', '--limit', '1', '--after', cut.err.match(/--after (\S+)/)[1]);
    assert.deepEqual([sessionsOf(cut), sessionsOf(rest), rest.err], [[newer.id], [older.id], '']);
    assert.deepEqual(lines(await tenter('audit', older.id, '--json', '--text', 'OTHER')).map((call) => call.step), [2]);
    assert.match((await audit('--hook', 'absent')).err, /No call in .* matches/);
    assert.equal((await audit(older.id)).code, 2);

    runSql(rig, 'UPDATE records SET body = replace(body, \'older\', \'other\')  WHERE body LIKE \'%older%\'');
    const damaged = await audit('--json');
    assert.deepEqual([damaged.code, sessionsOf(damaged)], [1, [newer.id]]);
    assert.match(damaged.err, new RegExp(`session ${older.id} may be missing, because record \\d+ of \\d+ was changed`));
    assert.deepEqual((await rig.node.call('GET /v1/audit')).damaged.map((one) => one.session_id), [older.id]);
    assert.deepEqual((await rig.asOther('GET /v1/audit')).body, { data: [] });
  });
});
