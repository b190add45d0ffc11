// Starts tenter serve and the scripted model on loopback, in a scratch folder, and talks to them.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { openSync } from 'node:fs';
import { mkdtemp, readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { Agent, request } from 'node:http';
import { tmpdir } from 'node:os';
import { createInterface } from 'node:readline';
import { json } from 'node:stream/consumers';
import { Worker } from 'node:worker_threads';
import { withModel } from '../harness/model.mjs';

const CONNECTIONS = 100;
const KEY = 'load-generator';

/** Gives the results of `work(0)` to `work(count - 1)`, with one at a time on each connection. */
export async function inParallel(count, work) {
  const results = [];
  let next = 0;
  await Promise.all(Array.from({ length: CONNECTIONS }, async () => {
    for (let i; (i = next++) < count;) results[i] = await work(i);
  }));
  return results;
}

export const percentile = (values, share) => values.toSorted((a, b) => a - b)[Math.ceil(share * values.length) - 1];

/** Starts a program that prints its URL. */
async function start(command, args, { env, log }) {
  const child = spawn(command, args.map(String), { env, stdio: ['ignore', 'pipe', log] });
  for await (const line of createInterface(child.stdout)) return { child, url: line.match(/http\S+/)[0] };
  throw new Error(`${command} did not start`);
}

async function stop({ child }) {
  if (child.kill()) await once(child, 'exit');
}

/** Reads up to the end of a run. */
async function eventsOf(response) {
  const events = [];
  for await (const line of createInterface(response)) {
    if (line.startsWith('data: ') && events[events.push(JSON.parse(line.slice(6))) - 1].type === 'run_finished') break;
  }
  response.destroy();
  return events;
}

class Server {
  #agent = new Agent({ keepAlive: true, maxSockets: CONNECTIONS });
  #headers;

  constructor(model, launch, key = KEY) {
    this.model = model;
    this.launch = launch;
    this.#headers = { authorization: `Bearer ${key}` };
  }

  /** The same server, as the holder of another key sees it. */
  withKey(key) {
    return Object.assign(new Server(this.model, this.launch, key), { process: this.process });
  }

  async restart() {
    if (this.process) await stop(this.process);
    this.process = await this.launch();
  }

  async #send(method, path, body, agent) {
    const outgoing = request(this.process.url + path, { method, agent, headers: this.#headers });
    return (await once(outgoing.end(body && JSON.stringify(body)), 'response'))[0];
  }

  async call(method, path, body, status = 200) {
    const response = await this.#send(method, path, body, this.#agent);
    const answer = await json(response);
    assert.equal(response.statusCode, status, JSON.stringify(answer));
    return answer;
  }

  /** Ends once the stream is open. */
  async watch(id, after = 0) {
    return { events: eventsOf(await this.#send('GET', `/v1/sessions/${id}/events?after=${after}`, undefined, false)) };
  }

  /** From a thread of its own, so that the load generator's work is not in the times. */
  probe(path) {
    const worker = new Worker(new URL('probe.mjs', import.meta.url), { workerData: { url: this.process.url + path, headers: this.#headers } });
    return {
      async stop() {
        worker.postMessage('stop');
        return (await once(worker, 'message'))[0];
      },
    };
  }

  async usage() {
    const folder = `/proc/${this.process.child.pid}`;
    const status = await readFile(`${folder}/status`, 'utf8');
    const mebibytes = (name) => Math.round(status.match(`${name}:\\s+(\\d+)`)[1] / 102.4) / 10;
    const [user, system] = (await readFile(`${folder}/stat`, 'utf8')).split(' ').slice(13, 15).map(Number);
    return {
      residentMiB: mebibytes('VmRSS'),
      peakMiB: mebibytes('VmHWM'),
      descriptors: (await readdir(`${folder}/fd`)).length,
      cpuSeconds: (user + system) / 100,
    };
  }
}

/** Gives what `work` makes of a fresh server. `wrapper` is a command that starts it, and passes SIGTERM on. */
export async function serve({ program, model, settings = {}, workspaces, flags = [], wrapper = [] }, work) {
  const folder = await mkdtemp(`${tmpdir()}/tenter-load-`);
  const [command, ...args] = [...wrapper, program, 'serve', '--listen', '127.0.0.1:0', '--drain-seconds', 1,
    '--workspace-root', workspaces ?? `${folder}/work`, '--settings', `${folder}/settings.json`,
    '--model', 'openai:scripted', '--base-url', model.url, ...flags];
  const server = new Server(model, () => start(command, args,
    { env: { PATH: process.env.PATH, HOME: folder, TENTER_TOKEN: KEY }, log: openSync(`${folder}/log`, 'a') }));
  try {
    await writeFile(`${folder}/settings.json`, JSON.stringify(settings));
    await server.restart();
    return await work(server);
  } catch (error) {
    console.error((await readFile(`${folder}/log`, 'utf8')).split('\n').filter((line) => !line.includes('"info"')).slice(-10).join('\n'));
    throw error;
  } finally {
    if (server.process) await stop(server.process);
    await rm(folder, { recursive: true, force: true });
  }
}

export const withServer = (bin, { model: flags, settings = {} }, work) => (
  withModel(bin, { tool: 'read_file', steps: 5, ...flags }, (model) => serve({ program: `${bin}/tenter`, model, settings }, work)));
