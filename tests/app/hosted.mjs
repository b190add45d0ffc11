// A server for each test: on PostgreSQL under with_postgres.mjs, and otherwise on SQLite.
import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { renameSync, writeFileSync } from 'node:fs';
import { Fleet, ofType, program, prompt } from '../fleet/fleet.mjs';
import { startModel } from '../fleet/model.mjs';

export const cluster = process.env.TENTER_TEST_CLUSTER;
export const lookup = {
  name: 'lookup',
  description: 'Finds an order',
  input_schema: { type: 'object', properties: { order: { type: 'string' } }, required: ['order'] },
};

function newDatabase() {
  const name = `t${randomBytes(6).toString('hex')}`;
  execFileSync('psql', ['-qX', `${cluster}postgres`, '-c', `CREATE DATABASE ${name}`]);
  return cluster + name;
}

export async function serve(t, settings = {}, flags = {}, environment = {}) {
  const fleet = Object.assign(new Fleet(), { model: await startModel(), url: cluster && newDatabase(), environment });
  t.after(() => fleet.close());
  const configure = (given) => {
    const usual = { sandbox: { mode: 'off' }, permissions: { defaultMode: 'acceptEdits' } };
    writeFileSync(`${fleet.folder}/next.json`, JSON.stringify({ ...usual, ...given }));
    renameSync(`${fleet.folder}/next.json`, `${fleet.folder}/settings.json`);
  };
  configure(settings);
  const keys = `${fleet.folder}/keys.json`;
  const otherKey = execFileSync(program, ['keys', 'create', '--keys', keys, '--tenant', 'other', '--name', 'o', '--role', 'use,approve'],
    { encoding: 'utf8', stdio: 'pipe' }).trim();
  fleet.flags = { keys, 'lease-seconds': cluster && 2, ...flags };
  const node = await fleet.add();

  const create = (agent, more) => node.call('POST /v1/sessions', { agent, ...more });
  const begin = async (agent, tag, plan) => {
    const session = await create(agent);
    await node.send(session, prompt(tag, plan));
    return session;
  };
  const run = async (agent, tag, plan) => {
    const session = await begin(agent, tag, plan);
    const events = await node.finish(session);
    return { session, events, calls: ofType(events, 'tool_finished'), result: events.at(-1) };
  };
  const asOther = (line, body) => node.ask(line, body, { more: { authorization: `Bearer ${otherKey}` } });
  return { fleet, node, model: fleet.model, configure, create, begin, run, asOther };
}

/** An answer's status, and its error's code. */
export const outcomeOf = ({ status, body }) => `${status} ${body.error?.code ?? ''}`.trim();
