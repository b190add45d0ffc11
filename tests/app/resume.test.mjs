// What a resume keeps, what trust covers, and how a run's end is reported, through the built tenter.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname } from 'node:path';
import { describe, test } from 'node:test';
import { program, prompt } from '../fleet/fleet.mjs';
import { startModel } from '../fleet/model.mjs';

const read = (path) => ['read_file', { path }];
const write = (path) => ['write_file', { path, content: 'x' }];
const hook = (event, command) => ({ hooks: { [event]: [{ hooks: [{ type: 'command', command }] }] } });

async function desk(t) {
  const home = mkdtempSync(`${tmpdir()}/tenter-`);
  const [usual, own] = [await startModel(), await startModel()];
  t.after(() => {
    for (const model of [usual, own]) model.close();
    rmSync(home, { recursive: true, force: true });
  });
  const put = (path, content) => {
    mkdirSync(dirname(`${home}/${path}`), { recursive: true });
    writeFileSync(`${home}/${path}`, typeof content === 'string' ? content : JSON.stringify(content));
  };
  put('work/a', 'PRIVATE');
  put('.config/tenter/settings.json', { model: 'openai:m', sandbox: { mode: 'off' }, permissions: { defaultMode: 'acceptEdits' } });
  const env = { PATH: process.env.PATH, HOME: home, OPENAI_BASE_URL: usual.urlFor('a') };
  const tenter = (...args) => new Promise((done) => {
    execFile(program, args, { cwd: `${home}/work`, env }, (error, out, err) => done({ code: error?.code ?? 0, out, err })).stdin.end();
  });
  const outcomes = async (steps, ...flags) => {
    const { out } = await tenter('run', prompt('a', { steps }), '--output', 'stream-json', ...flags);
    return out.trim().split('\n').map((line) => JSON.parse(line)).filter(({ type }) => type === 'tool_finished').map(({ outcome }) => outcome);
  };
  return { home, env, usual, own, put, tenter, outcomes };
}

describe('the command', { concurrency: 3 }, () => {
  test('only a flag moves a session to another server', async (t) => {
    const { env, usual, own, tenter } = await desk(t);
    const more = (...flags) => tenter('run', prompt('a'), '--continue', ...flags);
    await tenter('run', prompt('a'), '--base-url', `${own.urlFor('a')}?key=1`);
    assert.match((await more()).err, /Give --base-url again/);
    assert.equal((await more('--base-url', own.urlFor('a'))).code, 0);
    assert.equal((await more('--model', 'openai:m')).code, 0);
    env.TENTER_MODEL = 'openai:other';
    assert.equal((await more()).code, 2);
    assert.deepEqual([own.requests.length, usual.requests.length], [3, 0]);
    assert.equal((await more('--model', 'openai:other')).code, 0);
    assert.equal((await more()).code, 0);
    env.OPENAI_BASE_URL = own.urlFor('a');
    assert.match((await more()).err, /history would now go to/);
  });

  test('a resume keeps a stricter mode and the named settings', async (t) => {
    const { put, tenter, outcomes } = await desk(t);
    put('strict.json', { permissions: { deny: ['Read(a)'] } });
    await outcomes([], '--settings', '../strict.json', '--permission-mode', 'plan');
    assert.deepEqual(await outcomes([read('a'), write('b')], '--continue'), ['denied', 'denied']);
    assert.deepEqual(await outcomes([read('a'), write('b')], '--continue', '--permission-mode', 'bypassPermissions'), ['denied', 'ok']);
    assert.deepEqual(await outcomes(['touch c'], '--continue'), ['denied']);
    put('strict.json', {});
    assert.match((await tenter('run', 'More.', '--continue')).err, /strict.json, which has changed/);
    assert.deepEqual(await outcomes([read('a')], '--continue', '--settings', '/dev/null'), ['ok']);
    assert.deepEqual(await outcomes([read('a')], '--continue'), ['ok']);
  });

  test('the restrictions of the user\'s Claude Code settings apply', async (t) => {
    const { home, put, tenter, outcomes } = await desk(t);
    put('.claude/settings.json', { sandbox: { filesystem: { denyRead: ['~/', `${home}/work/a`], denyWrite: ['~/work/kept'] } } });
    assert.deepEqual(await outcomes([read('a'), 'cat a', write('kept/b'), write('b'), read('b')]), ['denied', 'denied', 'denied', 'ok', 'ok']);
    put('.config/tenter/settings.json', { model: 'openai:m' });
    put('.claude/settings.json', { permissions: { defaultMode: 'plan' } });
    assert.match((await tenter('run', prompt('a', { steps: [write('c')] }))).err, /Plan mode/);
  });

  test('trust covers what a hook\'s script loads, but not the project\'s own code', async (t) => {
    const { put, tenter } = await desk(t);
    const loaded = {
      'tools/guard.py': 'import os, lib.rules as r\n', 'tools/lib/rules.py': 'from . import (\n  words,\n)\n', 'tools/lib/words.py': '',
      'tools/guard.js': 'require("./util"); require("../src/app")', 'tools/util.js': '', 'common.sh': 'python3 "$(dirname "$0")/tools/guard.py"',
    };
    const others = { 'src/app.js': '', 'tools/unused.py': '', '.env': '', 'app.py': '' };
    const named = { 'hook.sh': '. ./.env\nsource "$D/common.sh"; node tools/guard.js', 'run_tests.py': 'import app' };
    for (const [path, text] of Object.entries({ ...loaded, ...others, ...named })) put(`work/${path}`, text);
    put('work/.tenter/settings.json', hook('Stop', 'sh hook.sh; python3 run_tests.py'));
    await tenter('trust');
    for (const path of Object.keys({ ...loaded, ...others })) put(`work/${path}`, `${loaded[path] ?? ''}\n#`);
    assert.match((await tenter('hooks', 'list')).err, new RegExp(` ${Object.keys(loaded).sort().join(', ')} changed`));

    put('deep.json', hook('Stop', [1, 2, 3, 4, 5].reduce((inner) => `sh -c ${JSON.stringify(inner)}`, './a.sh')));
    await tenter('trust', '--revoke');
    assert.match((await tenter('hooks', 'list', '--settings', '../deep.json')).err, /nests over 4 shells/);
  });

  test('a pattern in a subagent\'s tools gives only the calls that match it', async (t) => {
    const { home, put, outcomes } = await desk(t);
    put('work/.claude/agents/g.md', '---\ndescription: a\ntools: Bash(git *, mkdir *), Read(docs/**), Write(docs/**)\n---\n');
    const given = ['git init -q', 'git status | head -1', 'mkdir d', write('docs/a'), read('docs/a')];
    const others = ['touch b', 'cat a', 'git status; touch b', 'git status >b', write('b'), read('a')];
    const spawn = ['spawn_agent', { agent: 'g', prompt: prompt('b', { steps: [...given, ...others] }) }];
    assert.deepEqual(await outcomes([spawn], '--permission-mode', 'bypassPermissions'), [...given.map(() => 'ok'), ...others.map(() => 'denied'), 'ok']);
    assert(!existsSync(`${home}/work/b`));
  });

  test('a run that stops short says so', async (t) => {
    const { put, tenter } = await desk(t);
    put('stop.json', hook('Stop', 'echo Tests fail. >&2; exit 2'));
    put('script.json', Array(9).fill({ text: 'Done.' }));
    const { code, out } = await tenter('run', 'Go.', '--model', 'script:../script.json', '--settings', '../stop.json', '--output', 'json');
    assert.deepEqual([code, JSON.parse(out).status], [3, 'limit']);
    assert.match(JSON.parse(out).error, /still objects.*Tests fail/);
    const { err } = await tenter('run', prompt('a', { steps: ['touch b'] }), '--max-steps', '1');
    assert.match(err, /pass --permission-mode[^]*limit of 1 step;.*--max-steps/);
  });
});
