// An editor's side of ACP, for tests of the built `tenter acp`.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { createInterface } from 'node:readline';

/** A home with a workspace in it, which go when the test ends. */
export function folders(t) {
  const home = realpathSync(mkdtempSync(`${tmpdir()}/tenter-test-`));
  t.after(() => rmSync(home, { recursive: true }));
  const cwd = `${home}/my work`;
  mkdirSync(cwd);
  const save = (name, value) => (writeFileSync(`${home}/${name}`, JSON.stringify(value)), `${home}/${name}`);
  return { home, cwd, save, env: { PATH: process.env.PATH, HOME: home } };
}

export class Editor {
  /** Every message of both sides, in order. */
  traffic = [];
  /** Gives the result of a permission request, or nothing to leave it open. */
  onQuestion = () => assert.fail('no question was expected');
  #awaited = [];
  #nextId = 0;

  constructor(env, flags) {
    this.child = spawn(process.env.TENTER_PROGRAM, ['acp', ...flags], { env, stdio: ['pipe', 'pipe', 'inherit'] });
    this.ended = once(this.child, 'close');
    createInterface(this.child.stdout).on('line', (line) => this.#receive(JSON.parse(line)));
  }

  #receive(message) {
    this.traffic.push({ from: 'agent', message });
    const result = message.method === 'session/request_permission' && this.onQuestion(message.params);
    if (result) this.send({ id: message.id, result });
    this.#awaited = this.#awaited.filter(([matches, resolve]) => !(matches(message) && (resolve(message), true)));
  }

  send(message) {
    this.traffic.push({ from: 'client', message: { jsonrpc: '2.0', ...message } });
    this.child.stdin.write(`${JSON.stringify(this.traffic.at(-1).message)}\n`);
  }

  next(matches) {
    return new Promise((resolve) => { this.#awaited.push([matches, resolve]); });
  }

  /** Gives the result, or the error. */
  async ask(method, params) {
    const id = this.#nextId++;
    this.send({ id, method, params });
    const { result, error } = await this.next((message) => message.id === id && !message.method);
    return result ?? error;
  }

  async open(cwd, mcpServers = []) {
    assert.equal((await this.ask('initialize', { protocolVersion: 1 })).protocolVersion, 1);
    return (await this.ask('session/new', { cwd, mcpServers })).sessionId;
  }

  prompt(sessionId, ...blocks) {
    return this.ask('session/prompt', { sessionId, prompt: blocks.length ? blocks : [{ type: 'text', text: 'Go.' }] });
  }

  updates(kind) {
    const all = this.traffic.filter(({ message }) => message.method === 'session/update').map(({ message }) => message.params.update);
    return all.filter(({ sessionUpdate }) => !kind || sessionUpdate === kind);
  }

  text(kind = 'agent_message_chunk') {
    return this.updates(kind).map(({ content }) => content.text).join('');
  }

  async leave() {
    this.child.stdin.end();
    return (await this.ended)[0];
  }
}
