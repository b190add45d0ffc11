// What the built tenter serve keeps on record of approvals, hosts and messages.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { describe, test } from 'node:test';
import { program, prompt, until } from '../fleet/fleet.mjs';
import { cluster, serve } from './hosted.mjs';

const ASK = `echo '{"hookSpecificOutput": {"hookEventName": "PreConnect", "permissionDecision": "ask"}}'`;
const asksAboutHosts = {
  permissions: { defaultMode: 'bypassPermissions', allow: ['WebFetch(domain:localhost)'] },
  hooks: { PreConnect: [{ hooks: [{ type: 'command', command: ASK }] }] },
};
const FETCH = ['web_fetch', { url: 'http://localhost:1/' }];

const nextApproval = (node) => until(async () => (await node.call('GET /v1/approvals')).data[0]);
const search = async (node, query) => (await node.call(`GET /v1/audit?${query}`)).data;
const auditText = ({ fleet, node }, { id }) => execFileSync(program, ['audit', id, ...cluster ? ['--database', fleet.url] : []],
  { encoding: 'utf8', env: { PATH: process.env.PATH, HOME: `${fleet.folder}/${node.name}` } });

/** Allows the next request with a new key of that name. */
async function allowAs({ fleet, node }, name) {
  const key = execFileSync(program, ['keys', 'create', '--keys', fleet.flags.keys, '--tenant', 'default', '--name', name, '--role', 'approve'],
    { encoding: 'utf8', stdio: 'pipe' }).trim();
  const { id } = await nextApproval(node);
  await until(async () => (await node.ask(`POST /v1/approvals/${id}`, { decision: 'allow' }, { more: { authorization: `Bearer ${key}` } })).status === 200);
}

describe('the record', { concurrency: 3 }, () => {
  test('a call has whoever let it run and whoever kept its changes, and ends after its waits', async (t) => {
    const rig = await serve(t, { permissions: { defaultMode: 'default' } });
    const { node } = rig;
    const session = await rig.create();
    writeFileSync(`${session.workspace}/run.sh`, 'echo use > .envrc');
    await node.send(session, prompt('a', { steps: ['sh run.sh'] }));
    for (const name of ['ann', 'bob']) await allowAs(rig, name);
    await node.finish(session);

    const [call] = await search(node, 'decided_by=ann');
    assert.deepEqual(call.approvals.map(({ kind, decision, decided_by: by }) => [kind, decision, by]), [['call', 'allow', 'ann'], ['changes', 'allow', 'bob']]);
    assert.match(call.approvals[1].reason, /\.envrc/);
    assert.deepEqual([await search(node, 'decided_by=bob'), await search(node, 'decided_by=cy')], [[call], []]);
    assert.match(auditText(rig, session), /run: waiting.*● run_command.*call: allowed by ann.*changes: allowed by bob.*run: completed/s);
  });

  test('a host is on record once, also if its question was open at a crash', async (t) => {
    const rig = await serve(t, asksAboutHosts);
    const { node } = rig;
    const answered = await rig.begin(undefined, 'a', { steps: [FETCH] });
    await allowAs(rig, 'ann');
    await node.finish(answered);
    const [call] = await search(node, 'decided_by=ann');
    assert.deepEqual([call.connections.length, call.approvals.map(({ kind }) => kind)], [1, ['connection']]);
    assert.deepEqual(await search(node, `decided_by=${call.connections[0].decided_by}`), [call]);

    const crashed = await rig.begin(undefined, 'b', { steps: [FETCH] });
    await nextApproval(node);
    await node.stop('SIGKILL');
    await node.start();
    await node.finish(crashed);
    const [{ connections, approvals }] = await search(node, 'host=localhost&outcome=unknown');
    assert.deepEqual([connections, approvals[0].decision], [[{ host: 'localhost', port: 1, decision: 'unknown', decided_by: '' }], 'unknown']);
    assert.match(auditText(rig, crashed), /wanted +localhost port 1, with no decision/);
  });

  test('a message is found by its idempotency key', async (t) => {
    const { node, create } = await serve(t);
    const messages = `/v1/sessions/${(await create()).id}/messages`;
    for (const key of ['a', 'b']) await node.ask(`POST ${messages}`, { text: prompt(key) }, { more: { 'idempotency-key': key } });
    const found = async (key) => (await node.call(`GET ${messages}?idempotency_key=${key}`)).data.map(({ message_id: number }) => number);
    assert.deepEqual([await found('b'), await found('c')], [[2], []]);
  });
});
