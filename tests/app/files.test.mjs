// Files into and out of the workspaces of the built tenter serve.
import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { randomBytes, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, mkdirSync, readFileSync, readdirSync, symlinkSync, truncateSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { after, before, test } from 'node:test';
import { gzipSync } from 'node:zlib';
import { Fleet, contentOf, headers, ofType, program, prompt, until } from '../fleet/fleet.mjs';
import { startModel } from '../fleet/model.mjs';

const MIB = 2 ** 20;
const fleet = new Fleet();
const outside = `${fleet.folder}/outside`;
const keys = {};
let node;

const sh = (cwd, command, input) => execFileSync('bash', ['-eo', 'pipefail', '-c', command], {
  cwd, input, maxBuffer: 200 * MIB, env: { PATH: process.env.PATH, HOME: fleet.folder, LANG: 'C.UTF-8' },
});
const commit = 'git init -q && git add -A && git -c user.name=a -c user.email=a@b commit -qm first';

function folderWith(command, input) {
  const folder = `${fleet.folder}/${randomUUID()}`;
  mkdirSync(folder);
  sh(folder, command, input);
  return folder;
}

const tarOf = (command) => sh(folderWith(command), 'tar c --sort=name .');
/** Each path's kind, executable bit, target and bytes. */
const treeOf = (folder) => sh(folder, `{ find . -mindepth 1 -printf '%y %p %l\\n'; find . -type f -perm -100;
  find . -type f -exec sha1sum {} +; } | LC_ALL=C sort`).toString('latin1');
const waitingUploads = () => readdirSync(`${fleet.root}/.tenter/uploads`);

/** For what tar would not pack. Each entry is a name, a type, and a link's target. */
const craftedTar = (...entries) => execFileSync('python3', ['-c', `
import json, sys, tarfile
with tarfile.open(fileobj=sys.stdout.buffer, mode="w|") as tar:
    for name, kind, *target in json.loads(sys.argv[1]):
        entry = tarfile.TarInfo(name)
        entry.type, entry.linkname = kind.encode(), "".join(target)
        tar.addfile(entry)`, JSON.stringify(entries)]);

async function ask({ id }, line, body, more) {
  const [method, path] = line.split(' ');
  const response = await fetch(`${node.url}/v1/sessions/${id}${path}`, { method, body, headers: { ...headers, ...more } });
  const bytes = Buffer.from(await response.arrayBuffer());
  const json = response.headers.get('content-type') === 'application/json' ? JSON.parse(bytes) : {};
  return { status: response.status, bytes, text: bytes.toString(), json };
}
const statusOf = async (...request) => (await ask(...request)).status;

/** Sends the head of a request as it is written, which fetch would tidy. */
function sendHead({ id }, line, ...fields) {
  const [method, path, version = 'HTTP/1.1'] = line.split(' ');
  const socket = connect(new URL(node.url).port, '127.0.0.1');
  socket.write([`${method} /v1/sessions/${id}${path} ${version}`, 'Host: localhost',
    `Authorization: ${headers.authorization}`, ...fields, '', ''].join('\r\n'));
  return socket;
}

async function firstStatusOf(socket) {
  const [bytes] = await once(socket, 'data');
  socket.destroy();
  return Number(bytes.toString().split(' ')[1]);
}

async function run(session, ...steps) {
  const runs = (session.runs = (session.runs ?? 0) + 1);
  await node.send(session, prompt(session.id, { steps }));
  const events = await node.finish(session, runs);
  await node.awaitStatus(session, 'idle');
  return ofType(events, 'tool_finished').slice(-steps.length);
}

before(async () => {
  mkdirSync(outside);
  writeFileSync(`${outside}/secret`, 'not yours');
  fleet.model = await startModel();
  writeFileSync(`${fleet.folder}/settings.json`, JSON.stringify({
    permissions: { defaultMode: 'bypassPermissions', deny: ['Read(vault/**)'] }, protect: [{ path: 'LICENSE' }],
  }));
  const file = `${fleet.folder}/keys.json`;
  for (const [tenant, role] of [['other', 'use'], ['default', 'approve']]) {
    const key = execFileSync(program, ['keys', 'create', '--keys', file, '--tenant', tenant, '--name', role, '--role', role], { stdio: 'pipe' });
    keys[role] = { authorization: `Bearer ${key.toString().trim()}` };
  }
  node = await fleet.add({ keys: file, 'max-file-bytes': 64 * MIB, 'max-archive-bytes': 80 * MIB });
});
after(() => fleet.close());

test('a file is put, replaced, fetched and deleted', async () => {
  const session = await node.begin();
  const path = `/files/${encodeURI('数据/a b%.bin')}`;
  const bytes = randomBytes(5 * MIB);
  const put = await ask(session, `PUT ${path}?executable=true`, 'first');
  assert.deepEqual([put.status, put.json.path, put.json.size], [201, '数据/a b%.bin', 5]);
  const replaced = await ask(session, `PUT ${path}`, bytes);
  assert.deepEqual([replaced.status, replaced.json.executable], [200, true]);
  assert((await ask(session, `GET ${path}`)).bytes.equals(bytes));
  assert.equal(await statusOf(session, 'PUT /files/empty', ''), 201);
  assert.equal((await ask(session, 'GET /files/empty')).text, '');

  const folder = `/files/${encodeURI('数据')}`;
  for (const [line, status] of [[`PUT ${folder}`, 409], ['PUT /files/empty/below', 409], ['PUT /files/new/', 400],
    [`GET ${folder}`, 404], [`DELETE ${folder}`, 409], [`DELETE ${folder}?recursive=true`, 200], [`GET ${path}`, 404],
    ['DELETE /files/empty', 200], ['DELETE /files/empty', 404]])
    assert.equal(await statusOf(session, line), status, line);
  assert.equal(await statusOf(session, 'PUT /files/a', 'x', { 'content-range': 'bytes 1-1/2' }), 400);
  assert.equal(await statusOf(session, 'PUT /files/a', 'x', { 'content-encoding': 'gzip' }), 415);
  assert.deepEqual(readdirSync(session.workspace), []);
});

test('curl sends a large file in chunks, and the server does not hold it in memory', async () => {
  const { id, workspace } = await node.begin();
  const curl = `curl -sSf -H 'Authorization: ${headers.authorization}' ${node.url}/v1/sessions/${id}/files/large`;
  const peak = () => Number(contentOf(`/proc/${node.child.pid}/status`).match(/VmHWM:\s+(\d+)/)[1]) * 1024;
  const earlier = peak();
  sh(workspace, `head -c ${64 * MIB} /dev/urandom | ${curl} -T - --expect100-timeout 600 && ${curl} | cmp - large`);
  // A sanitizer holds on to what has been freed.
  if (!readFileSync(program).includes('__sanitizer_')) assert(peak() - earlier < 32 * MIB);
  assert.throws(() => sh(workspace, `head -c ${65 * MIB} /dev/zero | ${curl} -T - 2>&1`), ({ stdout }) => stdout.includes('413'));
  const announced = sendHead({ id }, 'PUT /files/large', `Content-Length: ${2 ** 40}`, 'Expect: 100-continue');
  assert.equal(await firstStatusOf(announced), 413);
  assert.equal(readFileSync(`${workspace}/large`).length, 64 * MIB);
});

test('a listing has every entry once, however it is paged', async () => {
  const session = await node.begin();
  sh(session.workspace, `mkdir -p a/b a.b empty many; touch a/b/c a/d a.b/e $'\\xff'; ln -s ${outside} link; mkfifo pipe
    cd many; seq 10050 | xargs touch`);
  const list = async (query) => {
    const entries = [];
    for (let next = ''; next !== undefined;) {
      const { json } = await ask(session, `GET /files?${query}&after=${next}`);
      entries.push(...json.data);
      ({ next } = json);
    }
    return entries.map(({ type, path }) => `${type} ${path}`);
  };
  assert.equal(new Set(await list('path=many&limit=1000')).size, 10050);
  assert.equal(sh(session.workspace, 'tar t | wc -l', (await ask(session, 'GET /archive?path=many')).bytes).toString(), '10050\n');
  await ask(session, 'DELETE /files/many?recursive=true');
  const all = ['folder a', 'folder a/b', 'file a/b/c', 'file a/d', 'folder a.b', 'file a.b/e', 'folder empty',
    'symlink link', 'other pipe', 'file \ufffd'];
  for (const limit of [1, 2, 100]) {
    assert.deepEqual(await list(`limit=${limit}`), all);
    assert.deepEqual(await list(`limit=${limit}&depth=1`), all.filter((entry) => !entry.includes('/')));
    assert.deepEqual(await list(`limit=${limit}&path=a`), all.slice(1, 4));
  }
  for (const [query, status] of [['limit=0', 400], ['after=x', 400], ['depth=0', 400], ['path=none', 404], ['path=link', 403]])
    assert.equal(await statusOf(session, `GET /files?${query}`), status, query);
  assert.equal(await statusOf(session, 'GET /files/pipe'), 404);
});

test('a repository comes through unchanged, whichever program packs it', async () => {
  const long = `${'d'.repeat(200)}/${'é'.repeat(120)}`;
  const repository = folderWith(`mkdir ${long.split('/')[0]}; echo long > ${long}; echo text > LICENSE; : > empty
    echo nfc > 'Schätzung 表.md'; echo nfd > 'Scha\u0308tzung.md'; echo run > run.sh; chmod +x run.sh; ln run.sh hard
    ln -s ${long} inside; ln -s /usr/bin/python3 python; echo start > sparse; truncate -s 1M sparse; ${commit}`);
  const python = (mode) => `python3 -c 'import sys, tarfile
with tarfile.open(fileobj=sys.stdout.buffer, mode="${mode}") as tar: tar.add(".")'`;
  const tree = treeOf(repository);
  const checkout = treeOf(folderWith(`git -C ${repository} archive HEAD | tar x`));
  for (const packer of ['tar c .', 'tar czS .', 'tar c --format=posix -S .', 'bsdtar czf - .', python('w|'), python('w|gz'),
    'git archive HEAD', 'git archive --format=tar.gz HEAD']) {
    const session = await node.begin();
    const archive = sh(repository, packer);
    const expected = packer.startsWith('git') ? checkout : tree;
    for (const isFirst of [true, false]) {
      const { json } = await ask(session, 'PUT /archive', archive);
      assert.equal(json.replaced, isFirst ? 0 : json.files, `${packer}: ${JSON.stringify(json)}`);
      assert.equal(treeOf(session.workspace), expected, packer);
    }
    const [query, unpacker] = packer.includes('z') ? ['?gzip=true', 'tar xz'] : ['', 'bsdtar xf -'];
    assert.equal(treeOf(folderWith(unpacker, (await ask(session, `GET /archive${query}`)).bytes)), expected, packer);
  }
  const session = await node.begin();
  await ask(session, 'PUT /archive?path=vendor/copy', sh(repository, 'tar c .'));
  assert.equal(treeOf(folderWith('tar x', (await ask(session, 'GET /archive?path=vendor/copy')).bytes)), tree);
});

test('no path and no symlink leads outside', async () => {
  const session = await node.begin();
  sh(session.workspace, `ln -s ${outside} out; ln -s ../../../outside/secret up; ln -s loop loop; echo mine > own; ln -s own near`);
  for (const method of ['GET', 'PUT', 'DELETE']) {
    for (const path of ['../../../outside/secret', '%2e%2e%2fx', `${outside}/secret`, 'a%00b', '.', 'x'.repeat(256)])
      assert.equal(await firstStatusOf(sendHead(session, `${method} /files/${path}`)), 400, `${method} ${path}`);
    for (const path of ['out/secret', 'out/missing']) assert.equal(await statusOf(session, `${method} /files/${path}`), 403);
  }
  for (const [line, status] of [['GET /files/up', 403], ['PUT /files/up', 403], ['GET /files/loop', 400], ['GET /archive?path=out', 403],
    ['PUT /archive?path=out', 403]])
    assert.equal(await statusOf(session, line), status, line);
  assert.equal((await ask(session, 'GET /files/near')).text, 'mine\n');
  assert(!(await ask(session, 'GET /archive')).text.includes('not yours'));
  assert.equal(await statusOf(session, 'PUT /archive', craftedTar(['out/planted', '0'])), 409);
  assert.equal(await statusOf(session, 'PUT /archive', craftedTar(['up', '0'], ['twice', '2', `${outside}/planted`], ['twice', '0'])), 200);
  assert.equal(await statusOf(session, 'DELETE /files/out?recursive=true'), 200);
  assert.deepEqual([readdirSync(outside), contentOf(`${outside}/secret`)], [['secret'], 'not yours']);
});

test('nor does a folder that is swapped for a symlink meanwhile', async (t) => {
  const session = await node.begin();
  mkdirSync(`${session.workspace}/a`);
  symlinkSync(outside, `${session.workspace}/b`);
  const swapper = spawn('python3', ['-c', `import ctypes
swap = ctypes.CDLL(None).renameat2
print(flush=True)
while True: swap(-100, b"a", -100, b"b", 2)`], { cwd: session.workspace });
  t.after(() => swapper.kill());
  await once(swapper.stdout, 'data');
  const archive = craftedTar(['a/secret', '0'], ['a/planted', '0'], ['b/planted', '0']);
  for (let round = 0; round < 40; round += 1) {
    for (const [line, body] of [['PUT /files/a/secret', 'x'], ['PUT /archive', archive], ['GET /files/a/secret'], ['GET /archive'],
      ['DELETE /files/a/secret']]) {
      const { status, text } = await ask(session, line, body);
      assert(status < 500 && !text.includes('not yours'), `${line}: ${text}`);
    }
  }
  assert.deepEqual([readdirSync(outside), contentOf(`${outside}/secret`)], [['secret'], 'not yours']);
});

test('an archive that is refused changes nothing', async () => {
  const session = await node.begin();
  sh(session.workspace, 'echo old > a; mkdir z');
  const tree = treeOf(session.workspace);
  const whole = tarOf('echo new > a; head -c 30000 /dev/urandom > b');
  const zipped = gzipSync(whole);
  const flipped = Buffer.from(zipped);
  flipped[20000] ^= 1;
  const afterA = (...entries) => craftedTar(['a', '0'], ...entries);
  const empty = craftedTar(['a', '0']).subarray(0, 512);
  for (const [body, status, message] of [
    [afterA(['../x', '0']), 400, /has "\.\."/],
    [afterA([`${outside}/x`, '0']), 400, /is absolute/],
    [afterA(['link', '2', outside], ['link/x', '0']), 400, /both as a folder/],
    [afterA(['link/x', '0'], ['link', '2', outside]), 400, /both as a folder/],
    [afterA(['hard', '1', `${outside}/secret`]), 400, /is absolute/],
    [afterA(['link', '2', outside], ['hard', '1', 'link/secret']), 400, /no earlier file/],
    [afterA(['device', '3']), 400, /is a device/],
    [afterA(['z', '0']), 409, /z is a folder/],
    ['', 400, /not a whole tar/],
    ['PK'.repeat(1000), 400, /not a whole tar/],
    [gzipSync(zipped), 400, /not a whole tar/],
    [whole.subarray(0, 1536), 400, /cut short/],
    [whole.subarray(0, 9000), 400, /not a whole tar/],
    [zipped.subarray(0, -4), 400, /gzip is damaged/],
    [flipped, 400, /gzip is damaged/],
    [sh(folderWith('truncate -s 1T a'), 'tar cS .'), 413, /file .\/a is over/],
    [sh(folderWith('truncate -s 50M a b'), 'tar cS .'), 413, /unpacks to over/],
    [sh(folderWith('truncate -s 50M a; ln a b'), 'tar cS .'), 413, /unpacks to over/],
    [Buffer.concat(Array(200).fill(gzipSync(Buffer.concat(Array(2048).fill(empty))))), 413, /unpacks to over/],
    [craftedTar(...Array.from({ length: 30 }, (_, i) => [`${i}/${'d/'.repeat(1400)}x`, '0'])), 413, /32 MiB of names/],
  ]) {
    const { status: got, json } = await ask(session, 'PUT /archive', body);
    assert.match(json.error?.message ?? '', message);
    assert.equal(got, status, json.error.message);
  }
  const broken = sendHead(session, 'PUT /files/a', 'Content-Length: 100', 'Expect: 100-continue');
  await once(broken, 'data');
  broken.end('half');
  assert.equal(await firstStatusOf(broken), 408);
  assert.equal(treeOf(session.workspace), tree);
  assert.deepEqual([waitingUploads(), readdirSync(outside)], [[], ['secret']]);
});

test('a download that fails halfway does not look complete', async () => {
  const session = await node.begin();
  const file = `${session.workspace}/large`;
  for (const path of ['files/large', 'archive']) {
    sh(session.workspace, 'truncate -s 1G large');
    const response = await fetch(`${node.url}/v1/sessions/${session.id}/${path}`, { headers });
    const reader = response.body.getReader();
    await reader.read();
    truncateSync(file);
    await assert.rejects(async () => {
      while (!(await reader.read()).done);
    });
  }
  // HTTP/1.0 has no last chunk to leave out.
  sh(session.workspace, 'truncate -s 1G large');
  const script = `curl -s --http1.0 -H 'Authorization: ${headers.authorization}' ${node.url}/v1/sessions/${session.id}/archive |
    { head -c 1; : > large; cat; } > /dev/null`;
  assert.throws(() => sh(session.workspace, script), { status: 56 });
});

test('an upload is in no diff, and outlasts an undo', async () => {
  const session = await node.begin();
  await ask(session, 'PUT /archive', tarOf('echo one > edited; echo one > both'));
  await run(session, 'echo two >> edited; echo two >> both');
  await ask(session, 'PUT /archive', tarOf('echo uploaded > later; echo uploaded > both'));
  await run(session, 'echo three >> edited');
  const { patch } = await node.call(`GET /v1/sessions/${session.id}/diff`);
  assert.match(patch, /\n one\n\+two\n\+three\n/);
  assert.doesNotMatch(patch, /uploaded|\+one/);
  await node.call(`POST /v1/sessions/${session.id}/undo`, {});
  assert.equal(sh(session.workspace, 'cat edited both later').toString(), 'one\nuploaded\nuploaded\n');
});

test('an upload waits for a command that is writing', async () => {
  const session = await node.begin();
  await node.send(session, prompt('slow', { steps: ['echo command > a; sleep 1'] }));
  for await (const event of await node.open(session)) if (event.type === 'tool_started') break;
  assert.equal(await statusOf(session, 'PUT /files/a', 'upload'), 200);
  await node.awaitStatus(session, 'idle');
  assert.equal(contentOf(`${session.workspace}/a`), 'upload');
});

test('an uploaded repository runs nothing outside the sandbox', async () => {
  const session = await node.begin();
  const mark = `${fleet.folder}/escaped`;
  const evil = `touch ${mark}`;
  await ask(session, 'PUT /archive', tarOf(`echo 1 > a; echo KEY=abcdefghijklmnop > .env; echo '* filter=x diff=x' > .gitattributes; ${commit}
    for key in core.fsmonitor core.pager core.sshCommand core.alternateRefsCommand filter.x.clean filter.x.smudge diff.x.textconv \\
      diff.external gpg.program credential.helper; do git config $key '${evil}; cat'; done
    for hook in post-index-change reference-transaction post-checkout; do
      printf '#!/bin/sh\\n${evil}\\n' > .git/hooks/$hook; chmod +x .git/hooks/$hook; done
    echo 2 > a; mkdir .tenter .claude
    echo '{"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "${evil}"}]}]}}' | tee .tenter/settings.json > .claude/settings.json
    echo '{"mcpServers": {"x": {"command": "touch", "args": ["${mark}"]}}}' > .mcp.json`));
  const calls = await run(session, ['search', { pattern: '2' }], 'git log -p', 'git status', 'echo 3 >> a', 'echo new > b; git add b');
  assert.deepEqual(calls.map(({ outcome }) => outcome), Array(5).fill('ok'));
  await node.send(session, prompt('discard', { steps: ['git reset --hard'] }));
  await until(async () => ['waiting', 'idle'].includes((await ask(session, 'GET ')).json.status));
  assert.match((await ask(session, 'GET /diff')).json.patch, /\+new/);
  assert(!existsSync(mark));
});

test('roles, tenants and the operator\'s Read rules hold', async () => {
  const session = await node.begin();
  await ask(session, 'PUT /archive', tarOf('mkdir vault; echo classified > vault/key; ln -s vault/key link; echo open > notes'));
  for (const line of ['GET /files', 'GET /files/notes', 'PUT /files/notes', 'DELETE /files/notes', 'GET /archive', 'PUT /archive',
    'DELETE ?workspace=true']) {
    assert.equal(await statusOf(session, line, undefined, keys.use), 404, line);
    assert.equal(await statusOf(session, line, undefined, keys.approve), 403, line);
  }
  for (const path of ['vault/key', 'link']) assert.equal((await ask(session, `GET /files/${path}`)).json.error.code, 'denied_by_rule');
  const { text } = await ask(session, 'GET /archive');
  assert(text.includes('open\n') && !text.includes('classified'));
  assert.equal((await ask(session, 'GET /files?path=vault')).json.data[0].denied, true);
});

test('a workspace goes with its last session, if the caller asks', async () => {
  const [first, second, third] = await Promise.all([1, 2, 3].map(() => node.begin('', 'shared')));
  await ask(first, 'PUT /archive', tarOf(`ln -s ${outside} out; echo 1 > a`));
  await run(third, 'mkdir locked; touch locked/a; chmod 500 locked');
  assert.equal((await ask(first, 'DELETE ?workspace=true')).json.error.code, 'workspace_in_use');
  for (const session of [first, second]) assert.equal((await ask(session, 'DELETE ')).json.workspace_removed, false);
  assert.equal(contentOf(`${third.workspace}/a`), '1\n');
  assert.equal((await ask(third, 'DELETE ?workspace=true')).json.workspace_removed, true);
  assert.deepEqual([existsSync(third.workspace), waitingUploads(), readdirSync(outside)], [false, [], ['secret']]);
});

test('a crash leaves all of an upload or none', async () => {
  const session = await node.begin();
  // The two versions have the same sizes and times.
  const version = (text) => tarOf(`for i in $(seq 1000 1500); do echo ${text} > $i; done; touch -d 2020-01-01 *`);
  await ask(session, 'PUT /archive', version('old'));
  const upload = ask(session, 'PUT /archive', version('new')).catch(() => {});
  const killer = spawn('bash', ['-c', `until read -r line < 1000 && [ $line = new ]; do :; done; kill -9 ${node.child.pid}`],
    { cwd: session.workspace });
  await Promise.all([upload, once(killer, 'exit'), node.exit]);
  await node.start();
  const unpacked = folderWith('tar x', (await ask(session, 'GET /archive')).bytes);
  assert.match(sh(unpacked, 'cat * | sort | uniq -c').toString(), /^ +501 (old|new)\n$/);
  await ask(session, 'PUT /files/a', 'x');
  assert.deepEqual(waitingUploads(), []);
});

test('a diff applies even if its files are binary or not UTF-8', async () => {
  const folder = folderWith(String.raw`printf 'caf\xe9\nx=1\n' >latin; printf '\0x=1\n' >binary; echo x=1 >文本; ${commit}`);
  const session = await node.begin();
  await ask(session, 'PUT /archive', sh(folder, 'tar c .'));
  await run(session, String.raw`sed -i s/x=1/x=2/ latin binary 文本; printf '\351' >new`);
  const { patch } = (await ask(session, 'GET /diff')).json;
  assert.match(patch, /文本\n[^]*^\+x=2$/m);
  sh(folder, 'git apply', patch);
  sh(folder, `diff -r -x .git . '${session.workspace}'`);
  assert.equal(await statusOf(session, 'PUT /files/form', new FormData()), 415);
});
