// What record.mjs and the test both ask of the built tenter. They need a /srv of their own, as ./dev interop makes it.
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { program } from '../fleet/fleet.mjs';

export const source = fileURLToPath(new URL('../..', import.meta.url));
export const serverFlags = { 'workspace-root': '/srv/agents', 'state-dir': '/srv/state', keys: '/srv/keys.json' };

export function tenter(...args) {
  return execFileSync(program, args, { encoding: 'utf8', stdio: 'pipe', env: { PATH: process.env.PATH, HOME: '/srv/home', TENTER_STATE_DIR: '/srv/state' } });
}

export const jsonLines = (text) => text.split('\n').filter(Boolean).map((line) => JSON.parse(line));

function flagsOf(command) {
  const help = tenter(...command, '--help');
  const [options, commands = ''] = help.split('Subcommands:');
  return [
    ...[...options.matchAll(/^ {2}(?:-h, ?)?\s*(--[\w-]+)/gm)].map(([, flag]) => ['tenter', ...command, flag].join(' ')),
    ...[...commands.matchAll(/^ {2}(\w+)/gm)].flatMap(([, name]) => flagsOf([...command, name]))];
}

export function flagsAndRoutes() {
  const { paths } = JSON.parse(readFileSync(`${source}/app/assets/openapi.json`));
  const routes = Object.entries(paths).flatMap(([path, methods]) => (
    ['get', 'post', 'put', 'delete'].filter((method) => methods[method]).map((method) => `${method.toUpperCase()} ${path}`)));
  return [...flagsOf([]), ...routes];
}

/** What the commands say of every stored session. */
export function readSessions(...flags) {
  return Object.fromEntries(jsonLines(tenter('sessions', '--json', ...flags)).map((summary) => {
    const ask = (command, ...more) => tenter(command, summary.session_id, ...more, ...flags);
    const [head] = ask('audit', '--verify').match(/[0-9a-f]{64}/);
    return [summary.session_id, { summary, head, calls: jsonLines(ask('audit', '--json')), diff: ask('diff') }];
  }));
}
