// Fails if folders of the product include each other, directly or by way of others.
// Usage: include_cycles.mjs SOURCE_FOLDER
import assert from 'node:assert/strict';
import { existsSync, readdirSync } from 'node:fs';
import { dirname, normalize } from 'node:path';
import { includesOf, sourcesUnder } from './sources.mjs';

process.chdir(process.argv[2]);
const layers = readdirSync('.').filter((name) => existsSync(`${name}/CMakeLists.txt`) && existsSync(`${name}/src`));
assert(layers.includes('io'), 'no layers were found');
const rootsOf = (layer) => ['src', 'include', 'internal', 'builtin'].map((root) => `${layer}/${root}`).filter(existsSync);
const roots = layers.flatMap(rootsOf);

/** For each folder: the folders that it includes, each with one example. */
const edges = new Map();
for (const layer of layers) {
  const searched = [...rootsOf(layer), ...roots];
  for (const file of rootsOf(layer).flatMap(sourcesUnder)) {
    const from = dirname(file);
    if (!edges.has(from)) edges.set(from, new Map());
    for (const name of includesOf(file).filter((header) => header.endsWith('.hpp'))) {
      const found = [from, ...searched].map((root) => normalize(`${root}/${name}`)).find(existsSync);
      if (found && dirname(found) !== from) edges.get(from).set(dirname(found), `${file} includes ${found}`);
    }
  }
}

const finished = new Set();
function visit(folder, path) {
  if (path.includes(folder)) {
    const cycle = [...path.slice(path.indexOf(folder)), folder];
    console.error(cycle.join(' -> '));
    cycle.slice(1).forEach((to, i) => console.error(`  ${edges.get(cycle[i]).get(to)}`));
    process.exitCode = 1;
  } else if (!finished.has(folder)) {
    for (const next of edges.get(folder)?.keys() ?? []) visit(next, [...path, folder]);
    finished.add(folder);
  }
}
for (const folder of edges.keys()) visit(folder, []);
