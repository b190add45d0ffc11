// What a chain of async hooks costs in Node, as a line of JSON for each library and length.
// Each runs in a process of its own, so that none shapes the JIT for another.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';

const HOOK_CALLS_A_ROUND = 200_000;
const ROUNDS = 7;
const context = { tool: 'lookup', args: { key: 'item-0' } };

/** Each registers the hooks, and gives a function that runs the chain. */
const LIBRARIES = {
  async hookable(hooks) {
    const registry = (await import('hookable')).createHooks();
    hooks.forEach((hook) => registry.hook('before_tool', hook));
    return () => registry.callHook('before_tool', context);
  },
  async strands(hooks) {
    const { BeforeToolCallEvent, HookRegistry } = await import('@strands-agents/sdk');
    const registry = new HookRegistry();
    hooks.forEach((hook) => registry.addCallback(BeforeToolCallEvent, hook));
    const event = new BeforeToolCallEvent({ toolUse: { name: context.tool, toolUseId: 'call_0', input: context.args } });
    return () => registry.invokeCallbacks(event);
  },
  async bare(hooks) {
    const manager = new (await import('./hook-manager.mjs')).HookManager();
    hooks.forEach((handler, i) => manager.register({ name: `hook_${i}`, timing: 'before_tool', handler }));
    return () => manager.executeBeforeTool(context);
  },
  async tapable(hooks) {
    const series = new (await import('tapable')).default.AsyncSeriesBailHook(['context']);
    hooks.forEach((hook, i) => series.tapPromise(`hook_${i}`, hook));
    return () => series.promise(context);
  },
};

async function measure(kind, length) {
  let calls = 0;
  const dispatch = await LIBRARIES[kind](Array.from({ length }, () => async () => { calls++; }));
  const chains = HOOK_CALLS_A_ROUND / length;
  const rounds = [];
  while (rounds.length < ROUNDS) {
    const [cpu, start] = [process.cpuUsage(), performance.now()];
    for (let i = 0; i < chains; i++) await dispatch();
    const { user, system } = process.cpuUsage(cpu);
    rounds.push({ kind, length, ns: (performance.now() - start) * 1e6 / chains, cpu_ns: (user + system) * 1e3 / chains });
  }
  assert.equal(calls, ROUNDS * HOOK_CALLS_A_ROUND);
  return rounds.sort((a, b) => a.ns - b.ns)[ROUNDS >> 1];
}

const [self, kind, length] = process.argv.slice(1);
if (kind) {
  console.log(JSON.stringify(await measure(kind, Number(length))));
} else {
  for (const library of Object.keys(LIBRARIES)) {
    for (const size of ['1', '10', '100']) execFileSync(process.execPath, [self, library, size], { stdio: 'inherit' });
  }
}
