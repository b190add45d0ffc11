// A scratch folder outside the checkout, with the build in TENTER_BUILD, if any, installed in it.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, openSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname } from 'node:path';
import { after } from 'node:test';
import { fileURLToPath } from 'node:url';

export const source = fileURLToPath(new URL('../..', import.meta.url)).slice(0, -1);
export const build = process.env.TENTER_BUILD;
export const scratch = realpathSync(mkdtempSync(`${tmpdir()}/tenter-release-`));
export const prefix = `${scratch}/prefix`;
after(() => rmSync(scratch, { recursive: true, force: true }));

export function write(file, text) {
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, text);
}

let scripts = 0;

/** Runs a script that must succeed, and gives its stdout and stderr. */
export async function bash(script, { cwd = scratch, env } = {}) {
  const log = `${scratch}/script${++scripts}.log`;
  const output = openSync(log, 'w');
  const child = spawn('bash', ['-ec', script], {
    cwd, stdio: ['ignore', output, output], env: { ...env ?? process.env, PATH: `${prefix}/bin:${process.env.PATH}` },
  });
  const [code] = await once(child, 'exit');
  const text = readFileSync(log, 'utf8');
  assert.equal(code, 0, `${script}\n${text}`);
  return text;
}

export function blocksOf(page) {
  const text = readFileSync(`${source}/${page}`, 'utf8');
  return [...text.matchAll(/^```(\w*)\n(.*?)^```/gms)].map(([, language, code]) => (
    { language, code, file: code.match(/^(?:#|\/\/) (\S+\.\w+)\n/)?.[1] }));
}

if (build) await bash(`cmake --install '${build}' --prefix '${prefix}'`);
