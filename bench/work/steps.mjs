// The CPU of each kind of step, beside the floor and the peers, and the targets that follow from it.
import assert from 'node:assert/strict';
import { number, table } from '../harness/tables.mjs';
import { percentile } from '../serve/rig.mjs';
import { measureBare } from './bare.mjs';
import { claudeCode, measurePeer, pi } from './peers.mjs';
import { makeRepositories } from './repository.mjs';
import { measureTenter } from './tenter.mjs';

const PEERS = { pi, 'claude-code': claudeCode };

function contendersOf(options) {
  const peers = Object.entries(PEERS).flatMap(([name, peer]) => [false, true].map((isSandboxed) => (
    { name: isSandboxed ? `${name}-sandbox` : name, measure: measurePeer, peer, isSandboxed })));
  const all = [
    { name: 'tenter', measure: measureTenter },
    ...options.earlier ? [{ name: 'earlier', measure: measureTenter, program: options.earlier }] : [],
    { name: 'bare', measure: measureBare },
    ...options.modules ? peers : [],
  ].map((contender) => ({ ...options, ...contender }));
  const named = (name) => all.find((contender) => contender.name === name)
    ?? assert.fail(`--only takes ${all.map((contender) => contender.name).join(', ')}`);
  return options.only?.map(named) ?? all;
}

/** The contenders take turns, so that a slow spell of the machine meets them all. Gives each one's median. */
async function measureKind(contenders, repositories, kind, rounds) {
  const trials = contenders.map(() => []);
  for (let round = 0; round < rounds; round++) {
    for (const [i, contender] of contenders.entries()) {
      // A peer's trial is slow, so only those that a target needs are repeated.
      if (round > 0 && contender.peer && (kind !== 'mix' || contender.isSandboxed)) continue;
      trials[i].push(await contender.measure(contender, repositories, kind));
      for (const repository of repositories) repository.reset();
      console.error(`${contender.name}, ${kind} among ${number(repositories[0].files)} files: ${number(trials[i].at(-1))} ms`);
    }
  }
  return trials.map((times) => percentile(times, 0.5));
}

/** One that needs a figure which was not measured is left out. */
function targetsOf(files, figures) {
  const { tenter = {}, earlier = {}, bare = {} } = figures;
  const peers = Object.keys(PEERS).flatMap((name) => figures[name]?.mix ?? []);
  return [
    ['An edit, to a read', tenter.edit / tenter.read, 3],
    ['A search, to a read plus 1.5 of ripgrep', tenter.search / (tenter.read + 1.5 * bare.search), 1],
    ['A command, to a read plus 1.5 of bubblewrap', tenter.command / (tenter.read + 1.5 * bare.command), 1],
    ['The mix, to `earlier`', tenter.mix / earlier.mix, 1 / 4],
    ['The mix, to the best peer without a sandbox', peers.length > 0 ? tenter.mix / Math.min(...peers) : NaN, 1],
  ].filter(([, value]) => !Number.isNaN(value)).map(([name, value, limit]) => ({ name: `${name}, ${number(files)} files`, value, limit }));
}

export async function steps(options) {
  const contenders = contendersOf(options);
  const targets = [];
  for (const files of options.sizes) {
    const repositories = await makeRepositories(`${options.workspaces}/default/files-${files}`, files, options.atOnce);
    const figures = Object.fromEntries(contenders.map(({ name }) => [name, {}]));
    for (const kind of options.kinds) {
      const medians = await measureKind(contenders, repositories, kind, options.rounds);
      contenders.forEach(({ name }, i) => { figures[name][kind] = medians[i]; });
    }
    const rows = Object.entries(figures).map(([name, times]) => [name, ...Object.values(times).map(number)]);
    console.log(`${table([`CPU a step among ${number(files)} files, ms`, ...options.kinds], ...rows)}\n`);
    targets.push(...targetsOf(files, figures));
  }
  return targets;
}
