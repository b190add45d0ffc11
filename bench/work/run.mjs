// What real work costs under tenter serve. docs/performance.md has the method and the options.
// Usage: run.mjs TENTER [steps] [crowd] [neighbour] [--peers NODE_MODULES] [OPTION...]
import assert from 'node:assert/strict';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { targetTable } from '../harness/tables.mjs';
import { crowd, neighbour } from './loads.mjs';
import { KINDS } from './script.mjs';
import { steps } from './steps.mjs';

const PARTS = { steps, crowd, neighbour };

const string = (usual) => ({ type: 'string', default: usual });
const { values, positionals: [program, ...chosen] } = parseArgs({
  allowPositionals: true,
  options: {
    kinds: string(KINDS.join()),
    files: string('100,10000'),
    rounds: string('3'),
    seconds: string('0.5'),
    'at-once': string('1'),
    crowd: string('1000'),
    sessions: string(),
    only: string(),
    program: string(),
    peers: string(),
    wrap: string(),
  },
});

function atLeast(least, name, text = values[name]) {
  assert(Number(text) >= least, `--${name} takes a number of at least ${least}`);
  return Number(text);
}

const options = {
  program: resolve(program),
  earlier: values.program && resolve(values.program),
  modules: values.peers && resolve(values.peers),
  only: values.only?.split(','),
  wrapper: values.wrap?.split(' '),
  kinds: values.kinds.split(','),
  sizes: values.files.split(',').map((size) => atLeast(50, 'files', size)),
  rounds: atLeast(1, 'rounds'),
  atOnce: atLeast(1, 'at-once'),
  crowd: atLeast(1, 'crowd'),
  amount: values.sessions ? { sessions: atLeast(1, 'sessions') } : { seconds: atLeast(0.1, 'seconds') },
};
assert(options.kinds.every((kind) => KINDS.includes(kind)), `--kinds takes ${KINDS.join(', ')}`);
assert(chosen.every((name) => Object.hasOwn(PARTS, name)), `choose from ${Object.keys(PARTS).join(', ')}`);

const targets = [];
for (const name of chosen.length > 0 ? chosen : ['steps']) {
  const scratch = mkdtempSync(`${tmpdir()}/tenter-work-`);
  try {
    targets.push(...await PARTS[name]({ ...options, scratch, workspaces: `${scratch}/workspaces` }));
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}
if (targets.length > 0) console.log(targetTable(targets));
