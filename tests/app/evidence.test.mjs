// Signatures, checkpoints and exports, against edits that are made in the database itself.
import assert from 'node:assert/strict';
import { execFile, execFileSync } from 'node:child_process';
import { createHash, createPublicKey, verify } from 'node:crypto';
import { cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { after, describe, test } from 'node:test';
import { headers, program, prompt, until } from '../fleet/fleet.mjs';
import { startModel } from '../fleet/model.mjs';
import { cluster, serve } from './hosted.mjs';

const model = await startModel();
after(() => model.close());
const sha256 = (text) => createHash('sha256').update(text).digest('hex');
const linesOf = (text) => text.trim().split('\n');
const write = (path) => ['write_file', { path, content: 'honest\n' }];

function commandsIn(folder, where, wrapper = []) {
  const env = { PATH: process.env.PATH, HOME: folder, OPENAI_BASE_URL: model.urlFor('evidence'), TENTER_MODEL: 'openai:m' };
  const [file, ...first] = [...wrapper, program];
  const start = (args, done) => execFile(file, [...first, ...args, ...args.includes('--verify-export') ? [] : where], { cwd: folder, env }, done);
  const tenter = (...args) => new Promise((resolve) => {
    start(args, (error, out, err) => resolve({ code: error?.code ?? 0, out, err })).stdin.end();
  });
  const ok = async (...args) => {
    const { code, out, err } = await tenter(...args);
    assert.equal(code, 0, out + err);
    return out;
  };
  /** By session. */
  const verdicts = async (...flags) => {
    const { code, out, err } = await tenter('audit', '--verify-journal', '--json', ...flags);
    assert(out, err);
    const all = linesOf(out).map((line) => JSON.parse(line));
    assert.equal(code, all.every(({ intact }) => intact) ? 0 : 1);
    return Object.fromEntries(all.map((one) => [one.session_id, one]));
  };
  const trust = async (name = 'checkpoint') => {
    writeFileSync(`${folder}/key.pub`, await ok('audit', '--public-key'));
    await ok('audit', '--checkpoint', name);
    return ['--key', 'key.pub', '--against', name];
  };
  return { start, tenter, ok, verdicts, trust };
}

/** What someone who can write the journal, and has no key, can do. */
function editorOf(target) {
  const python = `import sqlite3, sys
with sqlite3.connect(sys.argv[1], timeout=30) as db:
  for sql in sys.argv[2:]:
    for row in db.execute(sql): print(*row, sep='|')`;
  const sql = (...statements) => (target.startsWith('postgres')
    ? execFileSync('psql', ['-qXAt1', '-v', 'ON_ERROR_STOP=1', target, ...['SET search_path = tenter', ...statements].flatMap((one) => ['-c', one])], { encoding: 'utf8' })
    : execFileSync('python3', ['-c', python, target, ...statements], { encoding: 'utf8' }));
  const of = (id) => `session = (SELECT key FROM sessions WHERE id = '${id}')`;
  const rewrite = (id, change, columns = '') => {
    const bodies = change(linesOf(sql(`SELECT body FROM records WHERE ${of(id)} ORDER BY sequence`)));
    let head = '';
    const inserts = bodies.map((body, i) => {
      head = sha256([head, id, i + 1, body].join('\n'));
      return `INSERT INTO records SELECT key, ${i + 1}, '${body.replaceAll("'", "''")}', '${head}' FROM sessions WHERE id = '${id}'`;
    });
    sql(`DELETE FROM records WHERE ${of(id)}`, ...inserts, `UPDATE sessions SET length = ${bodies.length}, head = '${head}'${columns} WHERE id = '${id}'`);
  };
  return {
    sql, of, rewrite,
    forge: (id) => rewrite(id, (bodies) => bodies.map((body) => (body.includes('"prompt"') ? body : body.replaceAll('honest', 'forged')))),
    append: (id, columns) => rewrite(id, (bodies) => [...bodies, '{"type":"noted","time":1,"text":"forged"}'], columns),
    strip: (id) => sql(`DELETE FROM signatures WHERE ${of(id)}`, `UPDATE sessions SET seal = '' WHERE id = '${id}'`),
    remove: (id) => sql(`DELETE FROM records WHERE ${of(id)}`, `DELETE FROM sessions WHERE id = '${id}'`),
    /** Gives a function that puts the session back as it is now, with its signatures and its seal. */
    save(id) {
      const [length, head, seal, steps, updated] = sql(`SELECT length, head, seal, steps, updated FROM sessions WHERE id = '${id}'`).trim().split('|');
      return () => sql(`DELETE FROM records WHERE ${of(id)} AND sequence > ${length}`,
        `DELETE FROM signatures WHERE ${of(id)} AND number > ${seal.split(' ')[1]}`,
        `UPDATE sessions SET length = ${length}, head = '${head}', seal = '${seal}', steps = ${steps}, updated = ${updated} WHERE id = '${id}'`);
    },
  };
}

/** Checks a signed line by the manual's words alone. */
function isSigned(line, pem) {
  const [signature, path, ...rest] = line.split(' ').reverse();
  const root = (path === '-' ? [] : path.split(','))
    .reduce((digest, other) => sha256(`${[digest, other].sort().join('\n')}\n`), sha256(rest.reverse().join(' ')));
  return verify(null, Buffer.from(`tenter-root/1 ${root}`), createPublicKey(pem), Buffer.from(signature, 'base64'));
}

async function server(t) {
  const served = await serve(t);
  const { fleet, node } = served;
  const state = `${fleet.folder}/node0/.local/state/tenter`;
  const runs = {};
  const again = async (session) => {
    await node.send(session, prompt('t', { steps: [write(`file${runs[session.id] = (runs[session.id] ?? 0) + 1}`)] }));
    await node.finish(session, runs[session.id]);
    await node.awaitStatus(session, 'idle');
    return session;
  };
  const several = (count) => Promise.all(Array.from({ length: count }, async () => again(await node.begin())));
  const erase = ({ id }) => until(async () => (await fetch(`${node.url}/v1/sessions/${id}`, { method: 'DELETE', headers })).ok);
  return {
    ...served, again, several, erase, edit: editorOf(fleet.url ?? `${state}/journal.db`),
    ...commandsIn(fleet.folder, cluster ? ['--database', fleet.url] : ['--state-dir', state]),
  };
}

describe('a server\'s journal', { concurrency: 2 }, () => {
  test('honest work verifies against a checkpoint, and is reported as what it is', async (t) => {
    const { node, again, several, erase, verdicts, trust } = await server(t);
    const [same, grown, undone, deleted] = await several(4);
    const trusted = await trust();
    await Promise.all([again(grown), again(deleted), node.call(`POST /v1/sessions/${undone.id}/undo`, {})]);
    await erase(deleted);
    const fork = await node.call(`POST /v1/sessions/${grown.id}/fork`, {});

    const found = await verdicts(...trusted);
    assert.deepEqual([same, grown, undone, deleted, fork].map(({ id }) => [found[id].signed, found[id].since_checkpoint]),
      [[true, 'unchanged'], [true, 'grown'], [true, 'grown'], [true, 'deleted'], [true, 'added']]);
    assert.equal(found[fork.id].forked_from, grown.id);
    assert.equal((await node.call(`GET /v1/sessions/${same.id}/verification`)).signed, true);
  });

  test('each forgery is found, and using the session afterwards does not hide it', async (t) => {
    const { node, again, several, erase, edit, verdicts, trust } = await server(t);
    const sessions = await several(8);
    const [rewritten, shortened, regrown, stripped, extended, posing, removed, untouched] = sessions;
    const rollBacks = [shortened, regrown].map(({ id }) => edit.save(id));
    await Promise.all([again(shortened), again(regrown)]);
    const trusted = await trust();
    const [late] = await several(1);

    edit.forge(rewritten.id);
    for (const rollBack of rollBacks) rollBack();
    edit.strip(stripped.id);
    edit.strip(late.id);
    edit.append(extended.id, ', seal = \'\'');
    edit.rewrite(posing.id, (bodies) => [...bodies, '{"type":"run_started","time":1}'], ', status = \'running\', updated = 1');
    edit.remove(removed.id);
    const expected = [[rewritten, /rewritten/], [shortened, /shortened/], [stripped, /signatures .* were removed/], [late, /without a signature/],
      [extended, /did not write/], [posing, /did not write/], [removed, /removed after the checkpoint/]];
    const before = await verdicts(...trusted);
    for (const [{ id }, damage] of expected) assert.match(before[id].damage ?? '', damage);
    assert.equal(before[untouched.id].signed, true);

    assert.match((await node.ask(`GET /v1/sessions/${rewritten.id}/export`)).body.error.message, /damaged: it was rewritten/);
    assert((await node.ask(`POST /v1/sessions/${rewritten.id}/fork`, {})).status >= 500);
    const fork = await node.call(`POST /v1/sessions/${stripped.id}/fork`, {});
    for (const session of [regrown, stripped, extended, late]) {
      await node.send(session, prompt('later', { steps: [write('a'), write('b')] }));
      await until(async () => (await node.call(`GET /v1/sessions/${session.id}`)).steps > 4);
    }
    const forged = [rewritten, shortened, regrown, stripped, extended, posing, late];
    const used = await verdicts(...trusted);
    await Promise.all(forged.map(erase));
    const deleted = await verdicts(...trusted);
    assert.deepEqual(forged.filter(({ id }) => used[id].intact || deleted[id].intact), []);
    assert.deepEqual(deleted[fork.id].unsigned.map(({ first, reason }) => [first, reason]), [[1, 'copied']]);
  });

  test('deleting hides no damage, and a changed time deletes nothing', async (t) => {
    const { several, erase, edit, tenter, verdicts } = await server(t);
    const [edited, hosted, aged, born, honest] = await several(5);
    for (const { id } of [edited, hosted]) edit.sql(`UPDATE records SET body = replace(body, 'honest', 'forged') WHERE ${edit.of(id)}`);
    edit.sql(`UPDATE sessions SET updated = 1 WHERE id = '${aged.id}'`, `UPDATE sessions SET created = 1 WHERE id = '${born.id}'`);

    const routine = await tenter('sessions', '--delete-before', '30d');
    assert.deepEqual([routine.code, routine.out], [1, '']);
    assert.match(routine.err, new RegExp(`${aged.id} was left, because it is damaged`));
    const named = await until(async () => { const result = await tenter('sessions', '--delete', edited.id); return result.code === 0 && result; });
    assert.match(named.err, /was damaged: record \d+ of \d+ was changed/);
    await Promise.all([hosted, honest].map(erase));
    const found = await verdicts();
    assert.deepEqual([edited, hosted, aged, born, honest].map(({ id }) => found[id].damage),
      [...Array(2).fill('it was damaged before it was deleted'), ...Array(2).fill('its entry in the list of sessions was changed'), undefined]);
  });

  test('an unsigned tail that no crash leaves is damage to the public key', async (t) => {
    const { fleet, several, edit, ok, verdicts } = await server(t);
    const [restarted, long, short] = await several(3);
    writeFileSync(`${fleet.folder}/key.pub`, await ok('audit', '--public-key'));
    const notes = (count) => Array(count).fill('{"type":"noted","time":1,"text":"forged"}');
    const pose = ({ id }, tail) => {
      const started = edit.sql(`SELECT body FROM records WHERE ${edit.of(id)} AND body LIKE '{"type":"run_started"%'`).trim();
      edit.sql(`DELETE FROM signatures WHERE ${edit.of(id)} AND body NOT LIKE '% running %' AND number > 1`);
      let updated;
      edit.rewrite(id, (bodies) => {
        const forged = tail(bodies, started);
        updated = forged.map((body) => JSON.parse(body)).findLast(({ type }) => ['prompt', 'run_started'].includes(type)).time;
        return forged;
      });
      edit.sql(`UPDATE sessions SET status = 'running', seal = '', updated = ${updated} WHERE id = '${id}'`);
    };
    const unfinished = (bodies) => bodies.filter((body) => !body.includes('"run_finished"'));
    pose(restarted, (bodies, started) => [...bodies, started]);
    pose(long, (bodies) => [...unfinished(bodies), ...notes(128)]);
    pose(short, (bodies) => [...unfinished(bodies), ...notes(3)]);
    // Without the private key, which would find the seal missing.
    rmSync(execFileSync('find', [fleet.folder, '-name', 'private.tenter-key'], { encoding: 'utf8' }).trim());
    const found = await verdicts('--key', 'key.pub');
    for (const { id } of [restarted, long]) assert.match(found[id].damage, /no crash leaves/);
    assert.deepEqual(found[short.id].unsigned.map(({ reason }) => reason), ['unfinished_run']);
  });

  test('no command makes a key for a journal that another key signed', async (t) => {
    const { fleet, several, edit, tenter } = await server(t);
    const [{ id }] = await several(1);
    const keys = () => execFileSync('find', [fleet.folder, '-name', 'private.tenter-key'], { encoding: 'utf8' }).trim();
    // A volume that is not mounted, or a copy of the journal alone.
    if (cluster) edit.sql('UPDATE sessions SET workspace = \'/not/mounted/t/s\'');
    else rmSync(keys());
    const before = keys();
    for (const args of [['sessions', '--delete', id], ['undo', id], ['audit', id, '--export', '-'], ['audit', '--checkpoint', '-'], ['audit', '--public-key']]) {
      const { code, err } = await tenter(...args);
      assert.equal(code, 2, err);
      assert.match(err, cluster ? /key is on their volume/ : /its key .* is missing/);
    }
    assert.equal(keys(), before);
  });

  test('the API gives a tenant its own evidence, which verifies offline and by the manual', async (t) => {
    const { fleet, node, several, asOther } = await server(t);
    const sessions = await several(6);
    const theirs = (await asOther('POST /v1/sessions', {})).body;
    const get = async (path, file) => {
      const text = await (await fetch(node.url + path, { headers })).text();
      writeFileSync(`${fleet.folder}/${file}`, text);
      return text;
    };
    const pem = await get('/v1/audit/public-key', 'key.pub');
    const listed = linesOf(await get('/v1/audit/checkpoint', 'checkpoint')).slice(1, -1).map((line) => JSON.parse(line).session_id);
    assert.deepEqual(listed, sessions.map(({ id }) => id).sort());
    for (const { id } of sessions) {
      const signed = linesOf(await get(`/v1/sessions/${id}/export`, 'export')).filter((line) => /^tenter-(head|file)/.test(line));
      assert.deepEqual(signed.map((line) => isSigned(line, pem)), [true, true, true, true]);
    }
    const offline = commandsIn(fleet.folder, []);
    assert.match(await offline.ok('audit', '--verify-export', 'export', '--key', 'key.pub', '--against', 'checkpoint'), /signed by key.*\nunchanged since/);
    assert(!existsSync(`${fleet.folder}/.local`));

    assert.equal((await asOther(`GET /v1/sessions/${theirs.id}/export`)).status, 403);
    for (const what of ['export', 'verification']) assert.equal((await node.ask(`GET /v1/sessions/${theirs.id}/${what}`)).status, 404);
  });
});

function local(t, { state = 'state', sandbox = { mode: 'off' } } = {}) {
  const home = realpathSync(mkdtempSync(`${tmpdir()}/tenter-evidence-`));
  t.after(() => rmSync(home, { recursive: true, force: true }));
  mkdirSync(`${home}/work`);
  writeFileSync(`${home}/settings.json`, JSON.stringify({ sandbox, riskGuard: false }));
  const commands = commandsIn(home, ['--state-dir', state]);
  const runLine = (steps, id) => ['run', prompt(t.name, { steps }), '--settings', 'settings.json', '--output', 'json',
    '--permission-mode', 'bypassPermissions', ...id ? ['--resume', id] : ['--workspace', 'work']];
  const run = async (steps, id) => JSON.parse(await commands.ok(...runLine(steps, id))).session_id;
  return { ...commands, home, runLine, run, keyFile: `${home}/${state}/journal-keys/private.tenter-key`, edit: editorOf(`${home}/${state}/journal.db`) };
}

describe('the command', { skip: cluster !== undefined, concurrency: 2 }, () => {
  test('processes that start together share one key, and a lost key locks nobody out', async (t) => {
    const { home, run, runLine, ok, tenter, verdicts, trust, keyFile } = local(t);
    const [id] = await Promise.all([run([]), run([]), run([])]);
    const trusted = await trust();
    assert.equal(new Set(Object.values(await verdicts(...trusted)).flatMap(({ keys }) => keys)).size, 1);
    assert.equal(statSync(keyFile).mode & 0o777, 0o600);
    assert.equal(createPublicKey(readFileSync(keyFile)).export({ type: 'spki', format: 'pem' }), readFileSync(`${home}/key.pub`, 'utf8'));

    rmSync(keyFile);
    assert.match((await tenter(...runLine([], id))).err, /a new one was made; .* --public-key again/);
    assert.match((await verdicts(...trusted))[id].damage, /key \w+, which was not given/);
    writeFileSync(`${home}/key.pub`, await ok('audit', '--public-key'));
    const { signed, keys } = (await verdicts(...trusted))[id];
    assert.deepEqual([signed, keys.length], [true, 2]);

    writeFileSync(keyFile, 'no key');
    await ok('audit', id);
    assert.match((await tenter('sessions', '--delete', id)).err, /remove it to have a new key made/);
    rmSync(`${home}/state/journal-keys`, { recursive: true });
    await run([], id);
    const [range] = (await verdicts(...await trust('second')))[id].unsigned;
    assert.deepEqual([range.first, range.reason], [1, 'unknown_key']);
  });

  test('a crash\'s tail is unsigned until a resume, which signs no forged one', async (t) => {
    const { home, start, runLine, run, ok, tenter, verdicts, edit } = local(t);
    const crash = async (name) => {
      const child = start(runLine([write(name), `touch ${name}.started; kill -9 $(cat ../pid)`]), () => {});
      writeFileSync(`${home}/pid`, `${child.pid}`);
      child.stdin.end();
      await until(() => child.signalCode);
      return JSON.parse(await ok('sessions', '--json', '--limit', '1')).session_id;
    };
    const [honest, forged, wiped] = [await crash('a'), await crash('b'), await crash('c')];
    const { intact, signed, unsigned, records } = (await verdicts())[honest];
    assert.deepEqual([intact, signed, unsigned.map(({ last, reason }) => [last, reason])], [true, false, [[records, 'unfinished_run']]]);
    writeFileSync(`${home}/key.pub`, await ok('audit', '--public-key'));
    await ok('audit', honest, '--export', 'export');
    assert.match(await ok('audit', '--verify-export', 'export', '--key', 'key.pub'), /unsigned: .* interrupted/);

    edit.append(forged);
    edit.append(wiped, ', seal = \'0\' || seal');
    assert.match((await tenter(...runLine([], forged))).err, /is damaged/);
    await Promise.all([run([], honest), run([], wiped)]);
    const found = await verdicts('--key', 'key.pub');
    assert.deepEqual([honest, forged, wiped].map((id) => [found[id].intact, found[id].signed]), [[true, true], [false, false], [false, false]]);
  });

  test('an export shows its calls, and any change to it is damage', async (t) => {
    const { home, run, ok, tenter } = local(t);
    const id = await run([], await run([write('a')]));
    writeFileSync(`${home}/key.pub`, await ok('audit', '--public-key'));
    assert.match(await ok('audit', id, '--export', 'export'), /can hold secrets/);
    assert.equal(statSync(`${home}/export`).mode & 0o777, 0o600);
    assert.equal((await tenter('audit', id, '--export', 'export')).code, 2);
    const calls = await ok('audit', id, '--json');
    rmSync(`${home}/state`, { recursive: true });
    assert.equal(await ok('audit', '--verify-export', 'export', '--key', 'key.pub', '--calls', '--json'), calls);

    const text = readFileSync(`${home}/export`, 'utf8');
    const lines = linesOf(text);
    const codeOf = async (changed, i) => {
      writeFileSync(`${home}/changed${i}`, changed);
      return (await tenter('audit', '--verify-export', `changed${i}`, '--key', 'key.pub')).code;
    };
    const spare = text.replace(/.(?===\n$)/, (digit) => String.fromCharCode(digit.charCodeAt(0) + 1));
    const changes = ['', text.replace('honest', 'forged'), spare, `${text}x`, ...[lines.slice(0, -1), lines.toSpliced(3, 1),
      lines.toSpliced(2, 2, lines[3], lines[2]), lines.toSpliced(-2, 1)].map((rest) => rest.join('\n'))];
    assert.deepEqual(await Promise.all(changes.map(codeOf)), changes.map(() => 1));
    assert.equal(await codeOf(`\ufeff${text.replaceAll('\n', '\r\n')}\r\n`, 0), 0);
  });

  test('flags that would be ignored are refused, and so is a mistyped folder', async (t) => {
    const { home, run, ok, tenter } = local(t);
    assert.match((await tenter('audit', '--public-key')).err, /there is no folder state/);
    assert(!existsSync(`${home}/state`));
    assert.match(await commandsIn(home, []).ok('audit', '--public-key'), /BEGIN PUBLIC KEY/);
    await run([]);
    assert.match(await ok('audit', '--checkpoint', 'one'), /of 1 session to/);
    for (const args of [['--export', '-', '--step', '1'], ['--export', '-', '--json'], ['--verify-journal', '--since', '1d'], ['--calls'],
      ['--verify', '--full'], ['--checkpoint', '-', '--workspace', '.'], ['--verify-export', 'one', '--key', 'one', '--tool', 'x']]) {
      const { code, out, err } = await tenter('audit', ...args);
      assert.deepEqual([code, out], [2, '']);
      assert.match(err, /has no use for|--calls (needs|requires)/);
    }
  });

  test('a state folder that is mounted read-only can be audited', async (t) => {
    const { home, start, runLine, run } = local(t);
    await run([write('closed')]);
    cpSync(`${home}/state`, `${home}/clean?`, { recursive: true });
    const child = start(runLine([write('logged'), 'kill -9 $(cat ../pid)']), () => {});
    writeFileSync(`${home}/pid`, `${child.pid}`);
    child.stdin.end();
    await until(() => child.signalCode);
    assert(statSync(`${home}/state/journal.db-wal`).size > 0);
    cpSync(`${home}/state`, `${home}/bare`, { recursive: true, filter: (name) => !/(-shm|\.lock)$/.test(name) });

    await Promise.all([['clean?', 1], ['state', 2], ['bare', 2]].map(async ([name, count]) => {
      const state = `${home}/${name}`;
      const { ok, tenter, verdicts } = commandsIn(home, ['--state-dir', state], ['bwrap', '--dev-bind', '/', '/', '--ro-bind', state, state]);
      const ids = Object.keys(await verdicts());
      assert.equal(ids.length, count);
      assert.equal(linesOf(await ok('audit', '--all', '--tool', 'write_file', '--json')).length, count);
      assert.match(await ok('audit', ids[0], '--export', '-'), /^tenter-export/);
      assert.match(await ok('check', '--all', '--workspace', 'work', '--settings', 'settings.json'), /write_file/);
      await ok('hooks', 'report');
      assert.match((await tenter('sessions', '--delete', ids[0])).err, /is read-only/);
    }));
  });

  test('git leaves out the key\'s folder, and a command may list it', async (t) => {
    const { home, run, ok } = local(t, { state: 'work/state' });
    const commands = ['du -sh state | sort -h', 'ls -lR state/journal-keys/ 2>/dev/null', 'find state -type f | xargs cat', 'find state -print0 | sort --files0-from=-'];
    const id = await run([commands.map((command) => ['run_command', { command }])]);
    assert.deepEqual(linesOf(await ok('audit', id, '--json', '--full')).map((line) => /holds the key/.test(JSON.parse(line).result) ? 'refused' : JSON.parse(line).outcome),
      ['ok', 'ok', 'refused', 'refused']);
    const added = execFileSync('sh', ['-c', 'git init -q && git add -An'], { cwd: `${home}/work`, encoding: 'utf8' });
    assert.match(added, /journal\.db/);
    assert.doesNotMatch(added, /journal-keys/);
  });

  for (const mode of ['off', 'auto']) {
    test(`no call reads a key that lies in the workspace, with the sandbox ${mode}`, async (t) => {
      const { run, ok, keyFile } = local(t, { state: 'work/state', sandbox: { mode, readable: ['state'] } });
      const path = 'state/journal-keys/private.tenter-key';
      const id = await run([[['read_file', { path }], ['search', { pattern: 'MC4C', include_ignored: true }], ...[
        `base64 ${path}`, 'cd state/journal-k* && base64 pri*', 'ln -s state/journal-keys/p* link', 'base64 link', `python3 -c 'print(open("${keyFile}").read()[28:])'`,
        'cp -r state copy; base64 copy/*/p*', 'find . -name "pri*key" | xargs cat', 'echo fine',
      ].map((command) => ['run_command', { command }])]]);
      const results = await ok('audit', id, '--json', '--full');
      const pem = readFileSync(keyFile, 'utf8');
      for (const form of [linesOf(pem)[1].slice(-30), btoa(pem).slice(80, 110)]) assert(!results.includes(form), results);
      assert.equal(JSON.parse(linesOf(results).at(-1)).outcome, 'ok');
    });
  }
});
