// A person who uses the built tenter with one MCP server, called `s`, and has a browser.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';

export const step = (...calls) => ({ calls: calls.map(([tool, args = {}]) => ({ tool, args })) });

/** Where the authorization server sends a browser that opens `url`. */
export const redirectFrom = async (url) => (await fetch(url, { redirect: 'manual' })).headers.get('location');

export class User {
  #scripts = 0;

  /** `place` is from `folders`. */
  constructor(place, server, settings = {}) {
    this.place = place;
    this.configure(server, settings);
  }

  configure(server, settings = {}) {
    this.settings = this.place.save('settings.json', { mcpServers: { s: server }, ...settings });
  }

  #start(args) {
    const { cwd, env } = this.place;
    return this.latest = spawn(process.env.TENTER_PROGRAM, [...args, '--settings', this.settings], { cwd, env });
  }

  async tenter(...args) {
    const child = this.#start(args);
    child.stdin.end();
    const [stdout, stderr, [status]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, 'close')]);
    return { status, stdout, stderr };
  }

  /** `browse` gets the address that is printed, and the command's stdin. */
  async logIn(flags = [], browse = async (url) => fetch(await redirectFrom(url))) {
    const child = this.#start(['mcp', 'login', 's', ...flags]);
    const ending = Promise.all([text(child.stderr), once(child, 'close')]);
    let url;
    try {
      for await (url of createInterface(child.stdout)) await browse(url, child.stdin);
    } catch (error) {
      child.kill();
      throw error;
    }
    const [stderr, [status]] = await ending;
    return { status, stderr, url: url && new URL(url) };
  }

  async state() {
    return JSON.parse((await this.tenter('mcp', 'list', '--json')).stdout);
  }

  /** Runs a session of these steps, and adds the events of its calls and their results. */
  async run(steps, mode = 'bypassPermissions') {
    const script = this.place.save(`script${this.#scripts++}.json`, [...steps, { text: 'Done.' }]);
    const ran = await this.tenter('run', 'Go.', '--permission-mode', mode, '--output', 'stream-json', '--model', `script:${script}`);
    const calls = ran.stdout.split('\n').filter(Boolean).map((line) => JSON.parse(line)).filter(({ type }) => type === 'tool_finished');
    return { ...ran, calls, results: calls.map(({ result }) => result) };
  }
}
