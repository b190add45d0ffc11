// Takes scripts through tenter serve, on default settings.
import assert from 'node:assert/strict';
import { basename } from 'node:path';
import { serve } from '../serve/rig.mjs';
import { cpuPerStep, REAPER } from './cpu.mjs';
import { withModel } from './model.mjs';
import { Script } from './script.mjs';

const TOOLS = {
  read: ({ path }) => ['read_file', { path }],
  search: ({ pattern }) => ['search', { pattern }],
  edit: ({ path, before, after }) => ['patch_file', { path, old_string: before, new_string: after }],
  command: ({ command }) => ['run_command', { command }],
};

/** A call that asks a person is soon denied, so that it fails the run and does not hang it. */
const UNATTENDED = ['--permission-mode', 'acceptEdits', '--approval-seconds', 1];

/** `workspaces` holds TENANT/NAME. */
export const withTenter = ({ program, workspaces, wrapper = [], flags = [] }, work) => withModel((model) => serve(
  { program, model, workspaces, wrapper: [...REAPER, ...wrapper], flags: [...UNATTENDED, ...flags] }, work));

/** Runs a new session to its end, with its events streamed, and gives the time of each step. */
export async function runSession(client, repository, steps, { thinkMs } = {}) {
  const run = client.model.expect(steps, { tools: TOOLS, thinkMs });
  const { id } = await client.call('POST', '/v1/sessions', { workspace: basename(repository.root) }, 201);
  const stream = await client.watch(id);
  await client.call('POST', `/v1/sessions/${id}/messages`, { text: run.prompt }, 202);
  const events = await stream.events;
  run.verify();
  assert.deepEqual(events.filter((event) => event.outcome).map((event) => event.outcome), run.times.map(() => 'ok'));
  assert.equal(events.at(-1).status, 'completed');
  return run.times;
}

/** Runs a session in each repository at once. */
export const measureTenter = (options, repositories, kind) => withTenter(options, async (server) => {
  const inEach = async (session, stepsOf) => (await Promise.all(repositories.map(
    (repository) => runSession(server, repository, stepsOf(new Script(repository, session)))))).flat().length;
  await inEach(0, (script) => script.warmUp(kind, { isSandboxed: true }));
  return cpuPerStep(server.process.child.pid, options.amount, (done) => inEach(done + 1, (script) => script.steps(kind)));
});
