// The reference benchmark. It prints tables, and writes results.json and chart.svg to --out.
import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { cpus, tmpdir } from 'node:os';
import { parseArgs } from 'node:util';
import { chartOf } from './harness/chart.mjs';
import { REPEATED, ours, peers } from './harness/contenders.mjs';
import { measures } from './harness/measures.mjs';
import { makeCertificates, withModel } from './harness/model.mjs';
import { tablesOf } from './harness/tables.mjs';
import { targetsOf } from './harness/targets.mjs';
import { trial } from './harness/trial.mjs';

function optionsOf() {
  const { values } = parseArgs({
    options: {
      bin: { type: 'string', default: 'build/release/bin' },
      built: { type: 'string', default: 'build/peers' },
      out: { type: 'string', default: 'build/bench' },
      peers: { type: 'boolean', default: false },
      only: { type: 'string' }, // of the peers, with commas between them
      repeats: { type: 'string', default: '3' },
      json: { type: 'boolean', default: false }, // print that instead of the tables
    },
  });
  if (!/^[1-9]\d*$/.test(values.repeats)) throw new Error('--repeats takes a whole number above zero');
  const all = peers(values.built);
  const names = values.only?.split(',') ?? (values.peers ? all.map(({ name }) => name) : []);
  const unknown = names.find((name) => !all.some((peer) => peer.name === name));
  if (unknown !== undefined) throw new Error(`no peer is called "${unknown}"; choose from ${all.map(({ name }) => name).join(', ')}`);
  return { ...values, contenders: [...ours(values.bin), ...all.filter(({ name }) => names.includes(name))] };
}

const median = (values) => {
  const sorted = [...values].sort((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
};

const jsonLinesOf = (program, args) => execFileSync(program, args, { encoding: 'utf8', stdio: ['ignore', 'pipe', 'inherit'] })
  .trim().split('\n').map((line) => JSON.parse(line));

/** The contenders take turns, so that all meet the same machine. */
async function measureAgents({ bin, contenders, repeats }, tls) {
  const trials = [];
  const samples = Object.fromEntries(contenders.map(({ name }) => [name, {}]));
  for (let round = 1; round <= Number(repeats); round++) {
    for (const { name, command, measures: chosen } of contenders.filter(({ isSlow }) => round === 1 || !isSlow)) {
      console.error(`round ${round}: ${name}`);
      const run = async (options, flags = []) => {
        const result = await trial(bin, [...command, ...flags], options);
        trials.push({ name, ...options, tls: Boolean(options.tls), ...result });
        return result;
      };
      const startup = await run({ sessions: 1, steps: 1 }); // with a step, so that lazy imports count as start-up
      for (const measure of chosen.filter((each) => round === 1 || REPEATED.includes(each))) {
        for (const [key, value] of Object.entries(await measures[measure](run, { startup, tls }))) (samples[name][key] ??= []).push(value);
      }
    }
  }
  const medians = (figures) => Object.fromEntries(Object.entries(figures).map(([key, values]) => [key, median(values)]));
  const busiest = (isSecure) => Math.max(...trials.filter((each) => each.sessions > 1 && each.tls === isSecure)
    .map(({ model, wallMs }) => model.cpu_ms / wallMs));
  return {
    agents: Object.fromEntries(Object.entries(samples).map(([name, figures]) => [name, medians(figures)])),
    model_busy: { plain: busiest(false), tls: busiest(true) },
    tls_groups: Object.fromEntries(trials.filter((each) => each.tls).map(({ name, model }) => [name, model.tls_group])),
    drop_text: [...new Set(trials.filter(({ model }) => model.lost_text > 0).map(({ name }) => name))],
    samples,
    trials,
  };
}

/** For each kind and length, the row that the machine disturbed least. */
function fastest(rows) {
  const best = new Map();
  for (const row of rows) {
    const key = `${row.kind} ${row.length}`;
    if (!(best.get(key)?.ns <= row.ns)) best.set(key, row);
  }
  return [...best.values()];
}

/** A machine's slow spells outlast a row, so the rows that are compared take turns, many times. */
async function measureHooks({ bin, built, peers: withAll, only, repeats }) {
  console.error('hooks');
  const ourRows = (...flags) => jsonLinesOf(`${bin}/tenter-bench-hooks`, flags);
  const hooks = await withModel(bin, {}, ({ url }) => ourRows('--url', new URL('/hook', url).href));
  const hookPeers = [];
  for (let turn = 1; turn <= Number(repeats); turn++) {
    hooks.push(...['plain', 'immediate', 'suspending'].flatMap((kind) => ourRows('--only', kind)));
    if (withAll || only) hookPeers.push(...jsonLinesOf(process.execPath, [`${built}/node/dispatch.mjs`]));
  }
  return { hooks: fastest(hooks), hook_peers: fastest(hookPeers) };
}

const scratch = mkdtempSync(`${tmpdir()}/tenter-bench-`);
try {
  const options = optionsOf();
  const results = {
    machine: { cpu: cpus()[0].model, cores: cpus().length, node: process.version },
    ...await measureHooks(options),
    ...await measureAgents(options, makeCertificates(scratch)),
  };
  results.targets = targetsOf(results);
  mkdirSync(options.out, { recursive: true });
  writeFileSync(`${options.out}/results.json`, `${JSON.stringify(results)}\n`);
  writeFileSync(`${options.out}/chart.svg`, chartOf(results));
  console.log(options.json ? JSON.stringify(results) : tablesOf(results));
  for (const name of results.drop_text) console.error(`${name} leaves the model's text out of its history, and so sends less`);
  console.error(`Wrote ${options.out}/results.json and ${options.out}/chart.svg`);
} catch (error) {
  console.error(`error: ${error.message}`);
  process.exitCode = 1;
} finally {
  rmSync(scratch, { recursive: true });
}
