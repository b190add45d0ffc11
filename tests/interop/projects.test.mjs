// Real toolchains in the default sandbox, against registries and a git server on loopback.
import assert from 'node:assert/strict';
import { execFile, execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import { connect } from 'node:net';
import { homedir, tmpdir } from 'node:os';
import { dirname } from 'node:path';
import { after, before, test } from 'node:test';
import { promisify } from 'node:util';

const scratch = mkdtempSync(`${tmpdir()}/tenter-projects-`);
const home = `${scratch}/home`;
const env = { PATH: process.env.PATH, HOME: home, RUSTUP_HOME: process.env.RUSTUP_HOME ?? `${homedir()}/.rustup` };
const password = 'not-a-real-password';
const servers = [];

const bash = (cwd, script) => execFileSync('bash', ['-ec', script], { cwd, env, encoding: 'utf8' });

function write(folder, files) {
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(`${folder}/${name}`), { recursive: true });
    writeFileSync(`${folder}/${name}`, typeof text === 'string' ? text : JSON.stringify(text));
  }
}

async function listen(server) {
  servers.push(server);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return server.address().port;
}

/** One package, `greet`, for each of four package managers. */
async function startRegistry() {
  const folder = `${scratch}/registry`;
  const port = await listen(http.createServer((request, response) => {
    const file = `${folder}${request.url.replace(/\/$/, '/index.html')}`;
    if (!existsSync(file)) return response.writeHead(404).end();
    return response.setHeader('content-type', file.endsWith('.html') ? 'text/html' : 'application/json').end(readFileSync(file));
  }));
  const url = `http://127.0.0.1:${port}`;
  write(folder, {
    'package/package.json': { name: 'greet', version: '1.0.0' },
    'package/index.js': 'module.exports = "hello"',
    'npm/greet': { name: 'greet', 'dist-tags': { latest: '1.0.0' }, versions: { '1.0.0': { name: 'greet', version: '1.0.0', dist: { tarball: `${url}/greet.tgz` } } } },
    'greet.py': 'text = "hello"',
    'greet-1.0.dist-info/METADATA': 'Metadata-Version: 2.1\nName: greet\nVersion: 1.0\n',
    'greet-1.0.dist-info/WHEEL': 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n',
    'greet-1.0.dist-info/RECORD': '',
    'simple/greet/index.html': '<a href="/greet-1.0-py3-none-any.whl">greet-1.0-py3-none-any.whl</a>',
    'greet-1.0.0/Cargo.toml': '[package]\nname = "greet"\nversion = "1.0.0"\n',
    'greet-1.0.0/src/lib.rs': 'pub const TEXT: &str = "hello";',
    'cargo/config.json': { dl: `${url}/{crate}.crate` },
    'example.com/greet@v1.0.0/go.mod': 'module example.com/greet\n',
    'example.com/greet@v1.0.0/greet.go': 'package greet\nconst Text = "hello"\n',
    'go/example.com/greet/@v/list': 'v1.0.0\n',
    'go/example.com/greet/@v/v1.0.0.info': { Version: 'v1.0.0' },
    'go/example.com/greet/@v/v1.0.0.mod': 'module example.com/greet\n',
  });
  bash(folder, `tar czf greet.tgz package; tar czf greet.crate greet-1.0.0
    zip() { /usr/bin/python3 -c 'import sys, zipfile; z = zipfile.ZipFile(sys.argv[1], "w"); [z.write(f) for f in sys.argv[2:]]; z.close()' "$@"; }
    zip greet-1.0-py3-none-any.whl greet.py greet-1.0.dist-info/*; zip go/example.com/greet/@v/v1.0.0.zip example.com/*/*`);
  const cksum = createHash('sha256').update(readFileSync(`${folder}/greet.crate`)).digest('hex');
  write(folder, { 'cargo/gr/ee/greet': { name: 'greet', vers: '1.0.0', deps: [], cksum, features: {} } });
  write(home, {
    '.npmrc': `registry=${url}/npm/\naudit=false\nupdate-notifier=false\n`,
    '.config/pip/pip.conf': `[global]\nindex-url = ${url}/simple\ndisable-pip-version-check = true\n`,
    '.cargo/config.toml': `[source.crates-io]\nreplace-with = "own"\n[source.own]\nregistry = "sparse+${url}/cargo/"\n`,
    '.config/go/env': `GOPROXY=${url}/go\nGOSUMDB=off\nGOTOOLCHAIN=local\n`,
  });
}

/** `git.test` wants a password. Tenter reaches it, and nothing else, through a proxy. */
async function startGitHost() {
  bash(scratch, `mkdir remotes; openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out certificate.pem \
    -subj /CN=git.test -addext subjectAltName=DNS:git.test 2>&1`);
  const keys = { key: readFileSync(`${scratch}/key.pem`), cert: readFileSync(`${scratch}/certificate.pem`) };
  const port = await listen(https.createServer(keys, (request, response) => {
    if (request.headers.authorization !== `Basic ${btoa(`ann:${password}`)}`) return response.writeHead(401, { 'www-authenticate': 'Basic' }).end();
    const [path, query] = request.url.split('?');
    const cgi = { GIT_PROJECT_ROOT: `${scratch}/remotes`, GIT_HTTP_EXPORT_ALL: '1', REMOTE_USER: 'ann', PATH_INFO: path,
      QUERY_STRING: query ?? '', REQUEST_METHOD: request.method, CONTENT_TYPE: request.headers['content-type'] ?? '' };
    return request.pipe(execFile('git', ['http-backend'], { env: { ...env, ...cgi }, encoding: 'buffer' }, (_, output) => {
      const end = output.indexOf('\r\n\r\n');
      response.setHeader('content-type', /Content-Type: (.*)/.exec(output.subarray(0, end))[1]).end(output.subarray(end + 4));
    }).stdin);
  }));
  const proxy = http.createServer().on('connect', (request, client) => {
    client.on('error', () => {}).write('HTTP/1.1 200 OK\r\n\r\n');
    client.pipe(connect(port, '127.0.0.1').on('error', () => {})).pipe(client);
  });
  env.HTTPS_PROXY = `http://127.0.0.1:${await listen(proxy)}`;
  write(home, {
    '.gitconfig': `[user]\nname = Ann\nemail = ann@example.com\n[credential]\nhelper = store\n[http]\nsslCAInfo = ${scratch}/certificate.pem\n`,
    '.git-credentials': `https://ann:${password}@git.test\n`,
  });
}

/** Gives the audit of a run that makes each call in turn, with nobody to ask. */
async function run(workspace, calls, ...flags) {
  const steps = calls.map((args) => ({ calls: [{ tool: 'run_command', args: typeof args === 'string' ? { command: args } : args }] }));
  write(scratch, { 'script.json': [...steps, { text: 'Done.' }] });
  const tenter = async (...words) => (await promisify(execFile)(process.env.TENTER_PROGRAM, words, { cwd: workspace, env })).stdout;
  const { session_id: id } = JSON.parse(await tenter('run', 'Go.', '--model', `script:${scratch}/script.json`,
    '--permission-mode', 'acceptEdits', '--output', 'json', ...flags).catch((error) => assert.fail(error.stderr)));
  return (await tenter('audit', id, '--json')).trim().split('\n').map((line) => JSON.parse(line));
}

const outcomes = (calls) => calls.map((call) => (call.outcome === 'ok' ? 'ok' : call.result_preview));

const projects = {
  node: {
    files: { 'package.json': { name: 'app', version: '1.0.0' }, '.gitignore': 'node_modules',
      'main.js': 'require("http").createServer((_, r) => r.end(require("greet"))).listen(3000)' },
    steps: ['npm install greet', 'node --check main.js'],
    serve: 'node main.js',
    offline: 'npm ci --offline',
  },
  python: {
    files: { '.gitignore': '.venv\n__pycache__', 'main.py': `import greet, socket
server = socket.create_server(("127.0.0.1", 3000))
while client := server.accept()[0]:
    client.recv(4096); client.sendall(f"HTTP/1.0 200 OK\\r\\n\\r\\n{greet.text}".encode()); client.close()` },
    steps: ['/usr/bin/python3 -m venv .venv && .venv/bin/python -m pip install greet', '.venv/bin/python -m compileall -q main.py'],
    serve: '.venv/bin/python main.py',
  },
  rust: {
    files: { 'Cargo.toml': '[package]\nname = "app"\nversion = "0.1.0"\nedition = "2021"\n', '.gitignore': 'target',
      'src/main.rs': `use std::io::{Read, Write};
fn main() { for mut c in std::net::TcpListener::bind("127.0.0.1:3000").unwrap().incoming().flatten() {
  let _ = c.read(&mut [0; 4096]); let _ = write!(c, "HTTP/1.0 200 OK\\r\\n\\r\\n{}", greet::TEXT); } }` },
    steps: ['cargo add greet@1', 'cargo build'],
    serve: 'cargo run',
    offline: 'cargo clean && cargo build --offline',
  },
  go: {
    files: { 'go.mod': 'module app\ngo 1.21\n', '.gitignore': 'app', 'main.go': `package main
import ("syscall"; "example.com/greet")
func main() {
  s, _ := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
  syscall.Bind(s, &syscall.SockaddrInet4{Port: 3000}); syscall.Listen(s, 8)
  for { c, _, _ := syscall.Accept(s); syscall.Read(c, make([]byte, 4096)); syscall.Write(c, []byte("HTTP/1.0 200 OK\\r\\n\\r\\n" + greet.Text)); syscall.Close(c) }
}` },
    steps: ['go get example.com/greet', 'go build'],
    serve: './app',
    offline: 'GOPROXY=off go build',
  },
};

before(() => Promise.all([startRegistry(), startGitHost()]));
after(() => {
  for (const server of servers) server.close();
  bash(scratch, 'chmod -R u+rwX .');
  rmSync(scratch, { recursive: true });
});

for (const [name, { files, steps, serve, offline }] of Object.entries(projects)) {
  test(`in a ${name} project, nothing needs approval until the push`, async () => {
    const workspace = `${scratch}/${name}`;
    write(workspace, files);
    bash(workspace, `git init -qb main; git init -q --bare ../remotes/${name}`);
    const calls = await run(workspace, [...steps, { command: serve, background: true },
      'until curl -s localhost:3000; do sleep 0.1; done | grep hello',
      `git add -A && git commit -qm greet && git remote add origin https://git.test/${name}`, 'git push -qu origin main']);
    const push = calls.pop();
    assert.deepEqual(outcomes(calls), calls.map(() => 'ok'));
    assert.equal(calls.flatMap((call) => call.connections ?? [])[0].decided_by, 'registry');
    assert.deepEqual(push.connections, [{ host: 'git.test', port: 443, decision: 'deny', decided_by: 'mode:acceptEdits' }]);

    write(scratch, { 'allow.json': { sandbox: { network: { allow: ['git.test'] } } } });
    const later = await run(workspace, [offline ?? 'true', 'git push -qu origin main && git fetch -q'], '--settings', `${scratch}/allow.json`);
    assert.deepEqual(outcomes(later), ['ok', 'ok']);
    assert.equal(later[0].connections, undefined);
    assert.equal(bash(workspace, `git -C ../remotes/${name} log --format=%an main; git rev-parse --abbrev-ref @{u}`), 'Ann\norigin/main\n');
  });
}

test('a script gets none of the credentials that git does', async () => {
  write(`${scratch}/node`, { 'ask.sh': 'printf "protocol=https\\nhost=git.test\\n" | git credential fill' });
  const [call] = await run(`${scratch}/node`, ['git fetch -q 2>&-; sh ask.sh'], '--settings', `${scratch}/allow.json`);
  assert.match(call.result_preview, /could not read Username/);
});

test("from a package of a monorepo, npm installs at the root, and git's hooks can use a cache", async () => {
  const root = `${scratch}/monorepo`;
  write(root, { 'package.json': { private: true, workspaces: ['packages/*'] }, '.gitignore': 'node_modules', 'packages/web/package.json': { name: 'web' } });
  bash(root, `git init -q; printf '#!/bin/sh\\nmkdir -p ~/.cache/pre-commit && touch ~/.cache/pre-commit/patch' >.git/hooks/pre-commit; chmod +x .git/hooks/pre-commit`);
  assert.deepEqual(outcomes(await run(`${root}/packages/web`, ['npm install greet', 'git add -A && git commit -qm greet'])), ['ok', 'ok']);
  assert(existsSync(`${root}/node_modules/greet/index.js`));
});
