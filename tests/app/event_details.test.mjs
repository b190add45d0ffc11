// What the events and routes of the built tenter serve say of changes, undos, children and images.
import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { describe, test } from 'node:test';
import { headers, ofType, prompt, until } from '../fleet/fleet.mjs';
import { outcomeOf, serve } from './hosted.mjs';

const write = (path) => ['write_file', { path, content: `${path}\n` }];
const spawn = (tag, plan) => ['spawn_agent', { prompt: prompt(tag, plan) }];
const bypass = { permissions: { defaultMode: 'bypassPermissions' } };

describe('the details of events', { concurrency: 3 }, () => {
  test('an undo says which steps stand undone, and what it left alone', async (t) => {
    const { node, run } = await serve(t);
    const { session, events } = await run(undefined, 'a', { steps: ['a', 'b', 'c'].map(write) });
    let last = events.at(-1).id;
    const undo = async (how) => {
      await node.awaitStatus(session, 'idle');
      await node.call(`POST /v1/sessions/${session.id}/undo`, how);
      for await (const event of await node.open(session, last)) {
        last = event.id ?? last;
        if (event.type === 'undone') return event;
      }
    };
    assert.deepEqual((await undo({ to_step: 1 })).undone_steps, [1, 2, 3, 4]);
    assert.deepEqual((await undo({ to_step: 3 })).undone_steps, [3, 4]);
    await node.send(session, prompt('b', { steps: [write('d'), write('e')] }));
    await node.finish(session, 2);
    writeFileSync(`${session.workspace}/e`, 'mine');
    const { to_step: step, undone_steps: steps, left_alone: left } = await undo({ to_step: 5 });
    assert.deepEqual([step, steps, left], [5, [3, 4, 5, 6, 7], [{ path: 'e', reason: 'someone else has changed it since' }]]);
    const redone = await undo({ redo: true });
    assert.deepEqual([redone.redo, redone.undone_steps], [true, [3, 4]]);
  });

  test('a call names the first of the files that it changed, those that were rejected, and its parent', async (t) => {
    const { node, create } = await serve(t, { ...bypass, protect: [{ path: 'locked' }] });
    const session = await create();
    writeFileSync(`${session.workspace}/run.sh`, 'for n in $(seq 101); do : > f$n; done; echo x > locked');
    await node.send(session, prompt('root', { steps: [spawn('a', { steps: [spawn('b', { steps: ['sh run.sh'] })] })] }));
    const [command, child, root] = ofType(await node.finish(session), 'tool_finished');
    assert.deepEqual([command.changed.length, command.changed_total, command.rejected], [100, 101, ['locked']]);
    assert.deepEqual([command, child, root].map((call) => call.parent_call_id), [child.call_id, root.call_id, undefined]);
  });

  test('an approval and its event say what kind it is', async (t) => {
    const { node, create } = await serve(t, { permissions: { ...bypass.permissions, ask: ['Edit(a)'] } });
    const session = await create();
    writeFileSync(`${session.workspace}/run.sh`, 'echo use > .envrc');
    await node.send(session, prompt('a', { steps: [write('a'), 'sh run.sh', ['ask_user', { question: 'Which?' }]] }));
    const kinds = ['call', 'changes', 'question'];
    for (const kind of kinds) {
      const approval = await until(async () => (await node.call('GET /v1/approvals')).data[0]);
      assert.equal(approval.kind, kind);
      await node.call(`POST /v1/approvals/${approval.id}`, { decision: 'deny' });
    }
    assert.deepEqual(ofType(await node.finish(session), 'approval_requested').map(({ kind }) => kind), kinds);
  });

  test('an image is fetched by its digest, from its own session alone', async (t) => {
    const { node, create, asOther } = await serve(t);
    const png = readFileSync(new URL('../data/images/small.png', import.meta.url));
    const [session, other] = [await create(), await create()];
    await node.call(`POST /v1/sessions/${session.id}/messages`, { text: prompt('a'), images: [{ data: png.toString('base64') }] });
    const [{ images: [{ sha256 }] }] = await node.finish(session);
    const response = await fetch(`${node.url}/v1/sessions/${session.id}/images/${sha256}`, { headers });
    assert.deepEqual([response.headers.get('content-type'), Buffer.from(await response.arrayBuffer())], ['image/png', png]);
    assert.deepEqual([
      await asOther(`GET /v1/sessions/${session.id}/images/${sha256}`),
      await node.ask(`GET /v1/sessions/${other.id}/images/${sha256}`),
      await node.ask(`GET /v1/sessions/${session.id}/images/%25`),
    ].map(outcomeOf), ['404 not_found', '404 not_found', '400 invalid_request']);
  });
});
