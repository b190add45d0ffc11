// Nodes of the built tenter serve on one database and one root, and a client for them.
import assert from 'node:assert/strict';
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, openSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { createInterface } from 'node:readline';
import { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { startModel } from './model.mjs';
import { Wire } from './wire.mjs';

const KEY = 'fleet-key';
export const headers = { authorization: `Bearer ${KEY}` };

export const program = process.env.TENTER_PROGRAM;
export const prompt = (tag, plan = {}) => JSON.stringify({ tag, ...plan });
export const ofType = (events, type) => events.filter((event) => event.type === type);

export async function until(condition) {
  for (let result; ; await sleep(20)) {
    if ((result = await condition())) return result;
  }
}

export function contentOf(file) {
  try {
    return readFileSync(file, 'utf8');
  } catch {
    return '';
  }
}

export class Node {
  constructor(fleet, name, flags) {
    Object.assign(this, { fleet, name, flags });
  }

  async start() {
    const { program: command = program, ...given } = this.flags;
    const flags = Object.entries(given).filter(([, value]) => value).map(([name, value]) => `--${name}${value === true ? '' : `=${value}`}`);
    this.child = spawn(command, ['serve', ...flags], {
      env: { PATH: process.env.PATH, HOME: `${this.fleet.folder}/${this.name}`, TENTER_TOKEN: KEY, ...this.fleet.environment },
      stdio: ['ignore', 'pipe', openSync(`${this.fleet.folder}/${this.name}.log`, 'a')],
    });
    this.exit = once(this.child, 'exit');
    for await (const line of createInterface(this.child.stdout)) {
      [this.url] = line.match(/http\S+/);
      return this;
    }
    throw new Error(`${this.name} did not start: ${this.log()}`);
  }

  log() {
    return contentOf(`${this.fleet.folder}/${this.name}.log`).split('\n').filter((line) => !line.includes('"info"')).join('\n');
  }

  /** Gives the exit code. */
  async stop(signal) {
    this.child.kill(signal);
    return (await this.exit)[0];
  }

  async ask(line, body, { more, signal } = {}) {
    const [method, path] = line.split(' ');
    const response = await fetch(this.url + path,
      { method, signal, headers: { ...headers, ...more }, body: body && JSON.stringify(body) });
    return { status: response.status, body: await response.json() };
  }

  async call(line, body) {
    const answer = await this.ask(line, body);
    assert(answer.status < 300, `${line}: ${JSON.stringify(answer)}`);
    return answer.body;
  }

  async begin(text, workspace) {
    const session = await this.call('POST /v1/sessions', { workspace });
    if (text) await this.send(session, text);
    return session;
  }

  send({ id }, text, ifBusy) {
    return this.call(`POST /v1/sessions/${id}/messages`, { text, if_busy: ifBusy });
  }

  awaitStatus({ id }, status) {
    return until(async () => {
      const { body } = await this.ask(`GET /v1/sessions/${id}`);
      return body.status === status && body;
    });
  }

  /** Ends once the stream is open, and gives its events. */
  async open({ id }, after = 0, signal = undefined) {
    const response = await fetch(`${this.url}/v1/sessions/${id}/events`, { signal, headers: { ...headers, 'last-event-id': after } });
    if (!response.ok) throw new Error((await response.json()).error.message);
    return (async function* events() {
      const input = Readable.fromWeb(response.body).setEncoding('utf8');
      let unfinished = '';
      for await (const text of input) {
        const lines = (unfinished + text).split('\n');
        unfinished = lines.pop();
        yield* lines.filter((line) => line.startsWith('data: ')).map((line) => JSON.parse(line.slice(6)));
      }
    }());
  }

  async finish(session, runs = 1) {
    return readRuns(await this.open(session), runs);
  }
}

export async function readRuns(stream, runs = 1) {
  const events = [];
  for await (const event of stream) {
    events.push(event);
    if (ofType(events, 'run_finished').length === runs) break;
  }
  const ids = events.filter(({ id }) => id).map(({ id }) => id);
  assert.deepEqual(ids, ids.map((_, i) => i + 1));
  return events;
}

export class Fleet {
  folder = realpathSync(mkdtempSync(`${tmpdir()}/tenter-fleet-`));
  root = `${this.folder}/work`;
  nodes = [];
  environment = {};

  static async on(cluster, flags = {}) {
    const fleet = Object.assign(new Fleet(), { cluster, flags, model: await startModel(), database: await cluster.newDatabase() });
    fleet.url = cluster.url(fleet.database);
    writeFileSync(`${fleet.folder}/settings.json`, JSON.stringify({
      sandbox: { mode: 'off' }, permissions: { defaultMode: 'bypassPermissions', ask: ['Bash(date)'] },
    }));
    return fleet;
  }

  /** With `wired`, the node reaches the database through its `wire`. */
  async add({ wired, ...flags } = {}) {
    const name = `node${this.nodes.length}`;
    const node = new Node(this, name, {
      listen: '127.0.0.1:0', 'workspace-root': this.root, settings: `${this.folder}/settings.json`, database: this.url,
      model: 'openai:scripted', 'base-url': this.model.urlFor(name), ...this.flags, ...flags,
    });
    this.nodes.push(node);
    if (wired) {
      node.wire = await Wire.to(this.cluster.port);
      node.flags.database = `${this.cluster.url(this.database, node.wire.port)}?sslmode=disable&gssencmode=disable`;
    }
    return node.start();
  }

  addSeveral(count, flags) {
    return Promise.all(Array.from({ length: count }, () => this.add(flags)));
  }

  /** The node that last asked the model for this prompt, and then the others. */
  async byOwnerOf(tag) {
    const name = await until(() => this.model.nodesOf(tag).at(-1));
    return [...this.nodes].sort((a, b) => (b.name === name) - (a.name === name));
  }

  /** Runs a command on the database. */
  tenter(...args) {
    return new Promise((resolve) => {
      execFile(program, [...args, '--database', this.url], { env: { PATH: process.env.PATH, HOME: this.folder } },
        (error, out, err) => resolve({ code: error?.code ?? 0, out, err }));
    });
  }

  async close() {
    await Promise.all(this.nodes.map((node) => node.stop('SIGKILL')));
    const logs = this.nodes.map((node) => node.log()).join('');
    for (const { wire } of this.nodes) wire?.close();
    this.model.close();
    rmSync(this.folder, { recursive: true, force: true, maxRetries: 5 });
    assert.doesNotMatch(logs, /refused a statement|Sanitizer|runtime error/);
  }
}
