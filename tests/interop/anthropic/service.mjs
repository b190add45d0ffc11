// The built tenter serve with a scripted model and some keys, and the SDK's clients for it.
import { execFileSync } from 'node:child_process';
import { mkdtempSync, realpathSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { fileURLToPath } from 'node:url';
import { Node, program } from '../../fleet/fleet.mjs';
import { startModel } from './model.mjs';

export const build = fileURLToPath(new URL('../../../build', import.meta.url));
export const installed = createRequire(`${build}/interop/`);
export const Anthropic = installed('@anthropic-ai/sdk');

const KEYS = { full: ['acme', 'use,approve'], user: ['acme', 'use'], approver: ['acme', 'approve'], stranger: ['other', 'use,approve'] };

const SDK_TYPES = {
  agent: 'BetaManagedAgentsAgent',
  environment: 'BetaEnvironment',
  environment_deleted: 'BetaEnvironmentDeleteResponse',
  session: 'BetaManagedAgentsSession',
  session_deleted: 'BetaManagedAgentsDeletedSession',
  session_resource_deleted: 'Sessions.BetaManagedAgentsDeleteSessionResource',
  file_deleted: 'BetaDeletedFile',
  error: 'BetaErrorResponse',
};

function sdkTypeOf({ type, mount_path: path }) {
  if (type === 'file') return path ? 'Sessions.BetaManagedAgentsFileResource' : 'BetaFileMetadata';
  return SDK_TYPES[type] ?? 'Sessions.BetaManagedAgentsStreamSessionEvents';
}

export class Service {
  folder = realpathSync(mkdtempSync(`${tmpdir()}/tenter-anthropic-`));
  environment = { ANTHROPIC_API_KEY: 'for-the-scripted-model' };
  keys = {};
  /** Everything that the server has answered, for `checkTypes`. */
  answers = [];
  #turn = 0;

  static async start({ provider, database, nodeCount = 1 }) {
    const service = Object.assign(new Service(), { model: await startModel() });
    const { folder, model } = service;
    for (const [name, [tenant, role]] of Object.entries(KEYS)) {
      const flags = ['--keys', `${folder}/keys.json`, '--tenant', tenant, '--name', name, '--role', role];
      service.keys[name] = execFileSync(program, ['keys', 'create', ...flags], { encoding: 'utf8', stdio: 'pipe' }).trim();
    }
    writeFileSync(`${folder}/settings.json`, JSON.stringify({
      permissions: { defaultMode: 'acceptEdits', deny: ['Bash(rm *)', 'launch*'], ask: ['WebFetch(domain:localhost)'] },
      sandbox: { network: { allow: [`localhost:${model.port}`] } },
      prices: { [`${provider}:scripted`]: { input: 100, output: 100 } },
    }));
    service.nodes = [];
    for (let i = 0; i < nodeCount; i++) {
      service.nodes.push(await new Node(service, `node${i}`, {
        listen: '127.0.0.1:0', 'workspace-root': `${folder}/work`, settings: `${folder}/settings.json`, keys: `${folder}/keys.json`,
        model: `${provider}:scripted`, 'base-url': `http://127.0.0.1:${model.port}/v1`, database,
      }).start());
    }
    return service;
  }

  get baseURL() {
    return `${this.nodes[0].url}/anthropic`;
  }

  /** As behind a load balancer: each request goes to the next node. */
  client(key = 'full') {
    return new Anthropic({
      baseURL: this.baseURL,
      apiKey: this.keys[key] ?? key,
      fetch: async (url, options) => {
        if (String(url).startsWith('data:')) return fetch(url, options);
        const { pathname, search } = new URL(url);
        const response = await fetch(this.nodes[this.#turn++ % this.nodes.length].url + pathname + search, options);
        if (response.headers.get('content-type').startsWith('application/json')) {
          const body = await response.clone().json();
          this.answers.push(...body.data ?? [body]);
        }
        return response;
      },
    });
  }

  /** Throws unless tsc takes each answer as a literal of the SDK's type, which allows no other field. */
  checkTypes() {
    const lines = new Set(this.answers.map((answer) => {
      // The SDK reads an error's details, but its type for the body lacks them.
      const typed = answer.type === 'error' ? { ...answer, error: { ...answer.error, details: undefined } } : answer;
      const literal = JSON.stringify(typed, (key, value) => (/^(id|.*_id|.*_at)$/.test(key) && value ? '' : value));
      return `is<Anthropic.Beta.${sdkTypeOf(answer)}>(${literal});`;
    }));
    symlinkSync(`${build}/interop/node_modules`, `${this.folder}/node_modules`);
    writeFileSync(`${this.folder}/answers.mts`,
      ["import type Anthropic from '@anthropic-ai/sdk';", 'declare function is<T>(value: T): void;', ...lines].join('\n'));
    execFileSync('node_modules/.bin/tsc', ['--strict', '--noEmit', '--skipLibCheck', '--module', 'nodenext', 'answers.mts'],
      { cwd: this.folder, stdio: 'inherit' });
  }

  async close() {
    await Promise.all(this.nodes.map((node) => node.stop('SIGKILL')));
    const logs = this.nodes.map((node) => node.log()).join('');
    this.model.close();
    rmSync(this.folder, { recursive: true, force: true, maxRetries: 5 });
    return logs;
  }
}
