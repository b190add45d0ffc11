// The floor: a shell that takes the steps with no agent around them.
import { spawn } from 'node:child_process';
import { on, once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { cpuPerStep, REAPER } from './cpu.mjs';
import { Script } from './script.mjs';

/** A read and an edit start no process. */
const COMMANDS = {
  read: ({ path }) => `printf '%s\\n' "$(<${path})"`,
  search: ({ pattern }) => `rg -j1 -n ${pattern} .`,
  edit: ({ path, before, after }) => `text=$(<${path}); printf '%s\\n' "\${text/${before}/${after}}" >${path}`,
  command: ({ command }) => `bwrap --unshare-all --ro-bind / / --dev /dev --proc /proc --bind "$PWD" "$PWD" bash -c '${command}'`,
};

export async function measureBare({ scratch, amount }, [repository], kind) {
  // Steps come in a file, since bash reads a pipe byte by byte.
  const [reaper, ...args] = [...REAPER, 'bash', '--norc', '-c', 'while read; do . "$0" </dev/null; printf "\\0"; done', `${scratch}/step`];
  const shell = spawn(reaper, args, { cwd: repository.root, env: { PATH: process.env.PATH }, stdio: ['pipe', 'pipe', 'inherit'] });
  const chunks = on(shell.stdout.setEncoding('utf8'), 'data');
  async function take(steps) {
    let count = 0;
    for (const step of steps) {
      writeFileSync(`${scratch}/step`, COMMANDS[step.kind](step));
      shell.stdin.write('\n');
      let result = '';
      while (!result.endsWith('\0')) result += (await chunks.next()).value[0];
      step.check(result);
      count++;
    }
    return count;
  }
  try {
    await take(new Script(repository, 0).warmUp(kind, { isSandboxed: true }));
    return await cpuPerStep(shell.pid, amount, (done) => take(new Script(repository, done + 1).steps(kind)));
  } finally {
    shell.stdin.end();
    await once(shell, 'exit');
  }
}
