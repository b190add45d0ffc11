// What a server's commands share with earlier ones, and what they must not.
import assert from 'node:assert/strict';
import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, readdirSync } from 'node:fs';
import { getPriority, release } from 'node:os';
import { describe, test } from 'node:test';
import { contentOf, ofType, prompt, until } from '../fleet/fleet.mjs';
import { serve } from './hosted.mjs';

const skip = spawnSync('bwrap', ['--unshare-all', '--ro-bind', '/', '/', 'true']).status !== 0;
const sandboxed = (t, more, hooks) => serve(t, { hooks, sandbox: { mode: 'on', ...more }, permissions: { defaultMode: 'bypassPermissions' } });
const resultsOf = async (run, steps) => (await run(undefined, 'a', { steps })).calls.map(({ result }) => result.trim());

/** Prints SO_NETNS_COOKIE, which no two namespaces ever share. */
const NETWORK = `python3 -Sc 'from _socket import socket; print(int.from_bytes(socket().getsockopt(1, 71, 8), "little"))'`;
/** The listener's side closes first, which holds its port for a minute. */
const SERVE_ONCE = `perl -e '$at = pack "SnC4x8", 2, 8123, 127, 0, 0, 1; socket L, 2, 1, 0; socket C, 2, 1, 0;
  bind L, $at or die; listen L, 1; connect C, $at; accept A, L; close A; close C; print "served"'`;

function killerOf({ child: { pid } }) {
  const children = readdirSync(`/proc/${pid}/task`).flatMap((task) => contentOf(`/proc/${pid}/task/${task}/children`).split(' '));
  return children.filter((child) => contentOf(`/proc/${child}/cmdline`).includes('kill -9')).map(Number);
}

describe('commands', { skip, concurrency: true }, () => {
  test('a network passes to the next command of its session, and only while it is unused', async (t) => {
    const { run } = await sandboxed(t);
    const [first, second, served, servedAgain, later] = await resultsOf(run, [NETWORK, NETWORK, SERVE_ONCE, SERVE_ONCE, NETWORK]);
    assert.match(first, /^\d+$/);
    assert.equal(second, first);
    assert.deepEqual([served, servedAgain], ['served', 'served']);
    const [otherSessions] = await resultsOf(run, [NETWORK]);
    assert.equal(new Set([first, later, otherSessions]).size, 3);
  });

  for (const network of [undefined, true]) {
    test(`a command has its limits and a low priority, and cannot set the kernel's settings, with network ${network}`, async (t) => {
      const { run } = await sandboxed(t, { network, limits: { processes: 100, writtenMiB: 2 } });
      const steps = ['bash -c "ulimit -Hu; ulimit -Hf" | tee limits', 'nice', 'test -w /proc/sys/kernel/core_pattern || echo closed'];
      assert.deepEqual(await resultsOf(run, steps), ['141\n2048', String(Math.min(getPriority() + 10, 19)), 'closed']);
    });
  }

  const hasSlices = release().localeCompare('6.12', 'en', { numeric: true }) >= 0;
  test("a command has a time slice of 10 ms, where the kernel has slices", async (t) => {
    const { run } = await sandboxed(t, {});
    const [slice] = await resultsOf(run, ["awk '$1 == \"se.slice\" { s = $3 } END { print s + 0 }' /proc/self/sched"]);
    assert.equal(slice === '10000000', hasSlices);
  });

  for (const version of [2, 4]) {
    test(`a file that git tracks does not count as ignored, with an index of version ${version}`, async (t) => {
      const report = `python3 -c 'import json, sys; print([c["path"] for c in json.load(sys.stdin)["changes"] if c["ignored"]], file=sys.stderr)'; exit 2`;
      const { fleet, node } = await sandboxed(t, {}, { PreApply: [{ hooks: [{ type: 'command', command: report }] }] });
      const session = await node.begin('', 'w');
      execFileSync('sh', ['-ec', `git init -q; echo '*.log' >.gitignore; touch a1.log a2.log a3.log; git add -f a1.log a2.log
        git update-index --index-version ${version}`], { cwd: `${fleet.root}/default/w` });
      await node.send(session, prompt('a', { steps: ['echo 1 | tee a2.log a3.log'] }));
      assert.match(ofType(await node.finish(session), 'tool_finished')[0].result, /\['a3.log'\]/);
    });
  }

  test('one process ends all running commands with a killed server, and is replaced if it has gone', async (t) => {
    const { fleet, node, run, begin } = await sandboxed(t);
    await resultsOf(run, ['true']);
    const [first] = killerOf(node);
    process.kill(first, 'SIGKILL');
    await until(() => killerOf(node).length === 0);

    const locks = [];
    const caches = `${fleet.folder}/node0/.cache/tenter`;
    for (const name of ['a', 'b']) {
      await begin(undefined, name, { steps: [`setsid -w flock /var/cache/tenter/${name} sh -c 'touch /var/cache/tenter/${name}.held; sleep 60'`] });
      const lock = () => existsSync(caches) && `${caches}/${readdirSync(caches)[0]}/data/general/${name}`;
      await until(() => existsSync(`${lock()}.held`));
      locks.push(lock());
      await resultsOf(run, ['true']);
    }
    assert.equal(killerOf(node).length, 1);
    await node.stop('SIGKILL');
    for (const lock of locks) execFileSync('flock', ['-w', '20', lock, 'true']);
  });
});
