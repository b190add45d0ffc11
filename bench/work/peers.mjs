// Takes a script through pi or Claude Code, each a process for one session, with its own four tools.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { networkInterfaces, tmpdir } from 'node:os';
import { text } from 'node:stream/consumers';
import { cpuOf, REAPER } from './cpu.mjs';
import { withModel } from './model.mjs';
import { Script, STEPS } from './script.mjs';

const KEY = 'made-up';
const TIMEOUT_MS = 300_000;

export function pi({ modules, home, url, isSandboxed }) {
  const provider = { baseUrl: url, api: 'openai-completions', apiKey: KEY, models: [{ id: 'scripted' }] };
  writeFileSync(`${home}/models.json`, JSON.stringify({ providers: { bench: provider } }));
  return {
    command: [process.execPath, `${modules}/.bin/pi`, '--provider', 'bench', '--model', 'scripted', '--tools', 'read,grep,edit,bash',
      ...isSandboxed ? ['--extension', `${import.meta.dirname}/pi_sandbox.mjs`] : [], '--print'],
    env: { PI_CODING_AGENT_DIR: home, PI_OFFLINE: '1', SANDBOX_RUNTIME: `${modules}/@anthropic-ai/sandbox-runtime/dist/index.js` },
    tools: {
      read: ({ path }) => ['read', { path }],
      search: ({ pattern }) => ['grep', { pattern }],
      edit: ({ path, before, after }) => ['edit', { path, edits: [{ oldText: before, newText: after }] }],
      command: ({ command }) => ['bash', { command }],
    },
  };
}

export function claudeCode({ modules, url, root, isSandboxed }) {
  const names = 'Read,Grep,Edit,Bash';
  const sandbox = { enabled: isSandboxed, failIfUnavailable: isSandboxed, allowUnsandboxedCommands: !isSandboxed };
  return {
    command: [`${modules}/@anthropic-ai/claude-code-linux-${process.arch}/claude`, '--tools', names, '--allowedTools', names,
      '--permission-mode', 'acceptEdits', '--settings', JSON.stringify({ sandbox }), '--print'],
    env: { ANTHROPIC_BASE_URL: new URL(url).origin, ANTHROPIC_API_KEY: KEY, CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1' },
    tools: {
      read: ({ path }) => ['Read', { file_path: `${root}/${path}` }],
      search: ({ pattern }) => ['Grep', { pattern, output_mode: 'content' }],
      edit: ({ path, before, after }) => ['Edit', { file_path: `${root}/${path}`, old_string: before, new_string: after }],
      command: ({ command }) => ['Bash', { command }],
    },
  };
}

/** The CPU is read while the peer waits for the model, so its start, its warm-up and its exit are left out. */
export const measurePeer = ({ peer, modules, isSandboxed }, [repository], kind) => withModel(async (model) => {
  assert.deepEqual(Object.keys(networkInterfaces()), ['lo'], 'the peers run only where there is no network, as under ./dev work');
  const home = mkdtempSync(`${tmpdir()}/tenter-peer-`);
  const { command, env, tools } = peer({ modules, home, url: model.url, root: repository.root, isSandboxed });
  let spent;
  async function* steps() {
    const script = new Script(repository, 0);
    yield* script.warmUp(kind, { isSandboxed });
    const start = await cpuOf(child.pid);
    yield* script.steps(kind);
    spent = await cpuOf(child.pid) - start;
  }
  const run = model.expect(steps(), { tools });
  const [reaper, ...args] = [...REAPER, ...command, run.prompt];
  const child = spawn(reaper, args, {
    cwd: repository.root,
    env: { PATH: process.env.PATH, SHELL: '/bin/bash', HOME: home, TMPDIR: home, ...env },
    stdio: ['ignore', 'pipe', 'inherit'],
    timeout: TIMEOUT_MS,
  });
  try {
    const [output, [status]] = await Promise.all([text(child.stdout), once(child, 'exit')]);
    assert.equal(status, 0, output);
    run.verify();
    return spent / STEPS;
  } finally {
    rmSync(home, { recursive: true, force: true });
  }
});
