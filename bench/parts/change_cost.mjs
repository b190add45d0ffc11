// What it costs to hold, judge and apply a call's changes, with default settings.
// Usage: change_cost.mjs TENTER. It fetches some packages from the npm registry.
import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { resolve } from 'node:path';

const tenter = resolve(process.argv[2]);
const scratch = mkdtempSync(`${tmpdir()}/tenter-changes-`);
const CALLS = 40;
const ROUNDS = 5;

const bash = (cwd, script) => execFileSync('bash', ['-ec', script], { cwd, stdio: ['ignore', 'pipe', 'inherit'] });
const median = (times) => times.toSorted((a, b) => a - b)[Math.floor(times.length / 2)];
const command = (text) => ({ tool: 'run_command', args: { command: text, timeout_ms: 600_000 } });

function milliseconds(work) {
  const start = performance.now();
  work();
  return performance.now() - start;
}

/** The time of one run, in a new state folder, so that its first write counts. */
function run(workspace, calls, settings = {}) {
  const state = mkdtempSync(`${scratch}/state-`);
  writeFileSync(`${state}/script.json`, JSON.stringify([...calls.map((call) => ({ calls: [call] })), { text: 'Done.' }]));
  writeFileSync(`${state}/settings.json`, JSON.stringify(settings));
  let output = '';
  const time = milliseconds(() => {
    output = execFileSync(tenter, ['run', 'Go.', '--model', `script:${state}/script.json`, '--settings', `${state}/settings.json`,
      '--state-dir', state, '--workspace', workspace, '--permission-mode', 'acceptEdits', '--output', 'stream-json'],
    { encoding: 'utf8', stdio: ['ignore', 'pipe', 'inherit'] });
  });
  if (output.split('"outcome":"ok"').length !== calls.length + 1) throw new Error(`a call failed: ${output}`);
  rmSync(state, { recursive: true });
  return time;
}

/** Runs the measurements in turn, so that a slow spell of the machine meets them all. */
function medians(measurements) {
  const times = measurements.map(() => []);
  for (let round = 0; round < ROUNDS; round++) measurements.forEach((measure, i) => times[i].push(measure()));
  return times.map(median);
}

function repositoryOf(files) {
  const root = `${scratch}/tree-${files}`;
  for (let i = 0; i < files; i++) {
    if (i % 50 === 0) mkdirSync(`${root}/d${i / 50}`, { recursive: true });
    writeFileSync(`${root}/d${Math.floor(i / 50)}/f${i % 50}.txt`, `${'text\n'.repeat(200)}line 0 of ${i}\n`);
  }
  bash(root, 'git init -q; git add -A; git -c user.name=b -c user.email=b@b.invalid -c gc.auto=0 commit -qm all; sync');
  return root;
}

function measureCalls() {
  const [small, large] = [100, 100_000].map(repositoryOf);
  const each = (root, calls) => () => (run(root, calls) - run(root, [])) / CALLS;
  const commands = Array(CALLS).fill(command('true'));
  const scripts = Array(CALLS).fill(command('sh -c "date +%N | tee d1/out"'));
  const patches = Array.from({ length: CALLS }, (_, i) => (
    { tool: 'patch_file', args: { path: 'd1/f7.txt', old_string: `line ${i} `, new_string: `line ${(i + 1) % CALLS} ` } }));
  const [trueSmall, trueLarge, scriptSmall, scriptLarge, patchSmall, patchLarge] = medians(
    [each(small, commands), each(large, commands), each(small, scripts), each(large, scripts),
      each(small, patches), each(large, patches)]);
  const line = (name, few, many) => console.log(
    `${name}: ${few.toFixed(1)} ms among 100 files, ${many.toFixed(1)} ms among 100,000, ratio ${(many / few).toFixed(2)}`);
  line('The command true', trueSmall, trueLarge);
  line('A command that writes and prints', scriptSmall, scriptLarge);
  line('A one-line patch', patchSmall, patchLarge);
}

function compare(name, root, clean, work, settings) {
  const fresh = (measure) => () => {
    bash(root, `${clean}; sync`);
    return measure();
  };
  const [outside, inside] = medians([
    fresh(() => milliseconds(() => bash(root, work))), fresh(() => run(root, [command(work)], settings))]);
  console.log(`${name}: ${(outside / 1000).toFixed(2)} s outside, ${(inside / 1000).toFixed(2)} s inside, ratio ${(inside / outside).toFixed(2)}`);
}

function measureNpm() {
  const [root, cache] = ['npm', 'cache'].map((name) => mkdtempSync(`${scratch}/${name}-`));
  const flags = `--silent --ignore-scripts --no-audit --no-fund --omit-lockfile-registry-resolved=false --cache ${cache}`;
  bash(root, `git init -q; echo node_modules >.gitignore; echo {} >package.json
    npm install ${flags} eslint@9.39.1 typescript@5.9.3 jest@29.7.0 webpack@5.97.1 lodash@4.17.21 rxjs@7.8.1`);
  const files = String(bash(root, 'find node_modules -type f | wc -l')).trim();
  const registry = String(bash(root, 'npm config get registry')).trim();
  compare(`npm ci of ${files} files`, root, 'rm -rf node_modules', `npm ci --offline --registry ${registry} ${flags}`, { sandbox: { writable: [cache] } });
}

function measureBuild() {
  const root = mkdtempSync(`${scratch}/cpp-`);
  const units = Array.from({ length: 16 }, (_, i) => `u${i}`);
  for (const unit of units) {
    writeFileSync(`${root}/${unit}.cpp`, `#include <map>\n#include <string>\nint ${unit}() { return std::map<std::string, int>{{"a", 1}}.at("a"); }\n`);
  }
  writeFileSync(`${root}/CMakeLists.txt`, `cmake_minimum_required(VERSION 3.22)\nproject(a CXX)\nadd_library(a ${units.join('.cpp ')}.cpp)\n`);
  compare('A C++ build', root, 'rm -rf build', 'cmake -B build -G Ninja -DCMAKE_BUILD_TYPE=RelWithDebInfo -DCMAKE_CXX_COMPILER=clang++-19 && ninja -C build');
}

try {
  measureCalls();
  measureNpm();
  measureBuild();
} finally {
  rmSync(scratch, { recursive: true });
}
