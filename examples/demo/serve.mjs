// Usage: serve.mjs BIN_FOLDER. Hosts the demo's sessions in a scratch folder until Ctrl-C.
import { spawn, spawnSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { cpSync, mkdtempSync, openSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { pacedModel } from './paced_model.mjs';

const PROJECTS = ['billing', 'checkout', 'invoices', 'payroll', 'refunds', 'tips', 'ledger', 'payouts'];
const ANSWERED_BY_THE_DEMO = 2;

const here = (/** @type {string} */ name) => new URL(name, import.meta.url);
const scratch = mkdtempSync(`${tmpdir()}/tenter-demo.`);
const key = randomUUID();

const hasSandbox = spawnSync('bwrap', ['--unshare-all', '--ro-bind', '/', '/', 'true']).status === 0;
writeFileSync(`${scratch}/settings.json`, JSON.stringify({
  ...JSON.parse(readFileSync(here('settings.json'), 'utf8')),
  permissions: { defaultMode: 'bypassPermissions', ask: ['Edit(src/**)'] },
  sandbox: hasSandbox ? { readable: [process.execPath] } : { mode: 'off' },
}));

const server = spawn(`${process.argv[2]}/tenter-demo`,
  ['serve', '--listen', '127.0.0.1:0', '--workspace-root', `${scratch}/work`, '--settings', `${scratch}/settings.json`,
    '--model', 'openai:scripted', '--base-url', await pacedModel(here('script.json')), '--drain-seconds', '0'],
  { env: { PATH: process.env.PATH, HOME: scratch, TENTER_TOKEN: key }, stdio: ['ignore', 'pipe', openSync(`${scratch}/log`, 'w')] });
server.on('exit', (code) => {
  if (code) console.error(readFileSync(`${scratch}/log`, 'utf8'));
  rmSync(scratch, { recursive: true, force: true });
  process.exit(code ?? 1);
});
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => server.kill());
const [line] = await once(createInterface(/** @type {import('node:stream').Readable} */ (server.stdout)), 'line');
const url = line.match(/http\S+/)[0];

/** @param {string} path @param {object} [body] @returns {Promise<any>} */
async function call(path, body) {
  const options = { method: body ? 'POST' : 'GET', headers: { authorization: `Bearer ${key}` }, body: JSON.stringify(body) };
  return (await fetch(`${url}/v1/${path}`, options)).json();
}

/** @param {string} project @param {{id: string, workspace: string}} session @param {boolean} approves */
async function runSession(project, { id, workspace }, approves) {
  cpSync(here('project'), workspace, { recursive: true });
  await call(`sessions/${id}/messages`, { text: `Fix the failing test in ${project}.` });
  while (approves && (await call(`sessions/${id}`)).status !== 'idle') {
    for (const approval of (await call('approvals')).data) {
      if (approval.session_id === id) await call(`approvals/${approval.id}`, { decision: 'allow' });
    }
    await sleep(500);
  }
}

const link = `${url}/#key=${key}`;
console.log(`The console is at ${link}\n`);
console.log('The model is SCRIPTED; the tools, hooks and files are real. Most sessions will wait for your approval.');
console.log('Ctrl-C stops the server and removes its files.');
if (process.stdout.isTTY) spawn('xdg-open', [link], { stdio: 'ignore', detached: true }).on('error', () => {}).unref();

for (const [index, project] of PROJECTS.entries()) {
  // One after another, so that the console always lists them in the same order.
  const session = await call('sessions', { workspace: project }).catch(() => server.kill());
  runSession(project, session, index < ANSWERED_BY_THE_DEMO).catch(() => server.kill());
  await sleep(1000 * index);
}
