// Logins to MCP servers, and their resources, through the built tenter.
import assert from 'node:assert/strict';
import { readFileSync, readdirSync, statSync, writeFileSync } from 'node:fs';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { prompt, until } from '../fleet/fleet.mjs';
import { folders } from '../support/editor.mjs';
import { User, redirectFrom, step } from '../support/mcp_user.mjs';
import { OAuthServer } from '../support/oauth_server.mjs';
import { cluster, serve } from './hosted.mjs';

const whoami = step(['mcp__s__whoami']);
const KNOWN = /^You are Bearer \[.*\]\.$/;

async function setUp(t, entry = {}, settings = {}) {
  const server = await OAuthServer.start(t);
  const user = new User(folders(t), { url: server.url, ...entry }, settings);
  const state = `${user.place.home}/.local/state/tenter`;
  const loginFile = () => `${state}/logins/${readdirSync(`${state}/logins`).find((name) => name.endsWith('.tenter-login'))}`;
  return { server, user, state, loginFile };
}

async function loggedIn(t) {
  const parts = await setUp(t);
  const { status, stderr } = await parts.user.logIn();
  assert.equal(status, 0, stderr);
  return parts;
}

test('a login works until the logout, and its tokens are stored in one private file', async (t) => {
  const { server, user, state, loginFile } = await setUp(t);
  const before = await user.state();
  assert.deepEqual([before.state, before.error], ['needs_login', 'it needs a login; run: tenter mcp login s']);

  user.place.env.BROWSER = `${process.execPath} -e fetch(process.argv[1])`;
  const { url } = await user.logIn([], () => {});
  assert.deepEqual(['scope', 'resource'].map((name) => url.searchParams.get(name)), ['read', server.url]);
  assert.equal(statSync(loginFile()).mode & 0o777, 0o600);
  assert.equal((await user.state()).logged_in, true);
  const ran = await user.run([whoami]);
  assert.match(ran.results[0], KNOWN);
  const holders = readdirSync(state, { recursive: true }).map((name) => `${state}/${name}`)
    .filter((file) => statSync(file).isFile() && server.issued.some((token) => readFileSync(file).includes(token)));
  assert.deepEqual(holders, [loginFile()]);

  assert.match((await user.tenter('mcp', 'logout', 's')).stderr, /Logged out of s/);
  assert.deepEqual([server.accessTokens.size, server.refreshTokens.size], [0, 0]);
  assert.match((await user.run([])).stderr, /run: tenter mcp login s/);
});

test('discovery passes over a large page, and follows redirects only within the origin', async (t) => {
  const { server, user } = await setUp(t);
  const other = await OAuthServer.start(t);
  const metadata = '/.well-known/oauth-authorization-server';
  server.answers['/.well-known/oauth-protected-resource/mcp'] = [404, 'x'.repeat(300_000)];
  for (const location of [other.origin + metadata, metadata]) {
    server.answers[metadata] = [307, {}, { location }];
    assert.match((await user.tenter('mcp', 'login', 's', '--no-browser')).stderr, /no OAuth metadata was found/);
  }
  server.answers[metadata] = [307, {}, { location: '?moved' }];
  const { status, stderr } = await user.logIn();
  assert.equal(status, 0, stderr);
});

test('a login takes a pasted address, and no answer with another state', async (t) => {
  const { server, user } = await setUp(t, { oauth: { clientId: 'me', clientSecret: 'a:secret', scopes: 'read more' } });
  const { status, stderr, url } = await user.logIn([], async (address, stdin) => {
    const answer = await redirectFrom(address);
    const stale = answer.replace('state=', 'state=x');
    assert.equal((await fetch(stale)).status, 400);
    stdin.write(`\n${stale}\n "${answer}" \r\n`);
  });
  assert.equal(status, 0, stderr);
  assert.match(stderr, /not the answer to this login/);
  assert.equal(url.searchParams.get('scope'), 'read more');
  assert.deepEqual(server.grants.map(({ authorization }) => authorization), [`Basic ${btoa('me:a%3Asecret')}`]);
});

test('a login that cannot be safe, or is refused, says why', async (t) => {
  const { server, user } = await setUp(t);
  for (const [metadata, resourceMetadata, complaint] of [
    [{ code_challenge_methods_supported: ['plain'] }, {}, /does not offer PKCE/],
    [{ authorization_endpoint: 'file:///page' }, {}, /authorization_endpoint is not an http/],
    [{ token_endpoint: 'http://tokens.invalid/' }, {}, /token_endpoint .* must be on https/],
    [{ issuer: `${server.origin}/other` }, {}, /names another issuer/],
    [{ registration_endpoint: null }, {}, /oauth\.clientId/],
    [{}, { resource: `${server.origin}/mc` }, /a token for another server/],
  ]) {
    Object.assign(server, { metadata, resourceMetadata });
    const { status, stderr, url } = await user.logIn();
    assert.deepEqual([status, url], [1, undefined]);
    assert.match(stderr, complaint);
  }
  server.resourceMetadata = {};
  const denied = await user.logIn([], async (url) => fetch((await redirectFrom(url)).replace('code=', 'error=access_denied&x=')));
  assert.match(denied.stderr, /not granted \(access_denied\)/);
  assert.deepEqual(server.grants, []);
  assert.match((await user.tenter('mcp', 'login', 'typo')).stderr, /no MCP server "typo", only s/);
});

test('several processes refresh a login once', async (t) => {
  const { server, user } = await loggedIn(t);
  server.accessTokens.clear();
  server.bearers = [];
  server.onGrant = () => until(() => server.bearers.length >= 3).then(() => {});
  for (const { state } of await Promise.all([1, 2, 3].map(() => user.state()))) assert.equal(state, 'ready');
  assert.equal(server.refreshes, 1);
});

test('a token is refreshed before it expires, and a login outlasts a failure to', async (t) => {
  const { server, user, loginFile } = await loggedIn(t);
  writeFileSync(loginFile(), JSON.stringify({ ...JSON.parse(readFileSync(loginFile())), refresh_at: 1 }));
  server.onGrant = () => 503;
  assert.equal((await user.state()).state, 'ready');
  assert.equal(server.refreshes, 1);
  server.accessTokens.clear();
  assert.match((await user.state()).error, /could not be refreshed: .*HTTP 503.*try again later/);

  server.onGrant = () => {};
  server.bearers = [];
  assert.equal((await user.state()).state, 'ready');
  assert.deepEqual(new Set(server.bearers), new Set([`Bearer ${server.issued.at(-2)}`]));

  server.accessTokens.clear();
  server.refreshTokens.clear();
  const { stdout, stderr } = await user.tenter('mcp', 'list');
  assert.match(stdout, /expired or been revoked; run: tenter mcp login s/);
  assert(!server.issued.some((token) => (stdout + stderr).includes(token)));
});

test('Ctrl-C during a refresh does not lose the login', async (t) => {
  const { server, user } = await loggedIn(t);
  for (const command of [() => user.tenter('mcp', 'list'), () => user.run([whoami])]) {
    server.accessTokens.clear();
    server.onGrant = () => user.latest.kill('SIGINT') && sleep(200);
    assert.equal((await command()).status, 130);
    server.onGrant = () => {};
    assert.equal((await user.state()).state, 'ready');
  }
  assert.equal(server.refreshes, 2);
});

test('a call that needs more rights names the command that adds them', async (t) => {
  const { user } = await loggedIn(t);
  const write = step(['mcp__s__write']);
  assert.match((await user.run([write])).results[0], /run: tenter mcp login s --scope 'write it'\\''s'\nThe call did not run/);
  assert.equal((await user.logIn(['--scope', 'write'])).url.searchParams.get('scope'), 'read write');
  assert.match((await user.run([write])).results[0], KNOWN);
});

test('a server that takes the name of another gets no token', async (t) => {
  const { user } = await loggedIn(t);
  const other = await OAuthServer.start(t);
  user.configure({ url: other.url });
  assert.equal((await user.state()).state, 'needs_login');
  assert.deepEqual(other.bearers, [undefined]);
});

test('file tools do not reach a login, even in the workspace', async (t) => {
  const { server, user, loginFile } = await loggedIn(t);
  user.place.cwd = user.place.home;
  user.configure({ url: server.url }, { riskGuard: false, redactSecrets: false });
  const path = loginFile();
  const { results, stdout } = await user.run([step(['read_file', { path }], ['write_file', { path, content: '' }],
    ['search', { pattern: 'refresh_token":', path: '.local/state/tenter/logins' }])]);
  assert.deepEqual(results.map((result) => /holds the user's login|No matches/.test(result)), [true, true, true]);
  assert(!server.issued.some((token) => stdout.includes(token)));
});

test('a tenant has only its own login, which its sessions refresh once', async (t) => {
  const { server, user } = await setUp(t);
  const state = `${user.place.home}/state`;
  const { fleet, node, run, asOther } = await serve(t, { mcpServers: { s: { url: server.url } }, permissions: { allow: ['mcp__s'] } },
    { 'state-dir': state, loops: 1 }); // Or else sessions could share one attempt to connect.
  const plan = { steps: [['mcp__s__whoami', {}]] };
  const result = async () => (await run(undefined, 'a', plan)).calls[0].result;
  await user.logIn(['--state-dir', state]);
  assert.match(await result(), /Unknown tool/);
  const [, folder] = node.log().match(/tenter mcp login s --tenant-folder ([\w./-]+)/);

  assert.equal((await user.logIn([...cluster ? [] : ['--state-dir', state], '--tenant-folder', `${folder}/`])).status, 0);
  await until(async () => KNOWN.test(await result()));
  server.accessTokens.clear();
  server.bearers = [];
  server.onGrant = () => until(() => server.bearers.length >= 4).then(() => {});
  for (const said of await Promise.all([1, 2, 3, 4].map(result))) assert.match(said, KNOWN);
  assert.equal(server.refreshes, 1);

  server.bearers = [];
  const { body: session } = await asOther('POST /v1/sessions', {});
  await asOther(`POST /v1/sessions/${session.id}/messages`, { text: prompt('b', plan) });
  await until(() => fleet.model.bodiesOf('b').length === 2);
  assert.deepEqual(server.bearers, [undefined]);
});

test('resources are listed and read, if there are any', async (t) => {
  const { server, user } = await setUp(t);
  server.isOpen = true;
  const list = (args) => ['list_mcp_resources', args];
  const read = (uri, name = 's') => ['read_mcp_resource', { server: name, uri }];
  assert.match((await user.run([step(list())])).results[0], /Unknown tool/);

  server.templates = [{ uriTemplate: 'note://{id}', name: 'Any note' }];
  server.resources = [{ uri: 'bytes://a', mimeType: 'text/plain', blob: btoa('Decoded.') },
    ...Array.from({ length: 1200 }, (_, i) => ({ uri: `note://${i}`, name: `Note ${i}`, text: `Text ${i}.` }))];
  const { results: [all, last, text, blob, missing, stranger] } = await user.run(
    [list({ server: '' }), list({ server: 's', filter: 'NOTE 1199' }), read('note://7'), read('bytes://a'), read('note://x'), read('note://7', 'z')].map((call) => step(call)));
  assert.match(all, /^\{"server":"s","uriTemplate":"note:\/\/\{id\}".*Narrow them with filter\.\]$/s);
  assert.deepEqual(JSON.parse(last), { server: 's', uri: 'note://1199', name: 'Note 1199' });
  assert.equal(text, '[The resource note://7]\nText 7.');
  assert.match(blob, /\nDecoded\.$/);
  assert.match(missing, /error -32602: Not found/);
  assert.match(stranger, /No MCP server named "z"/);

  for (const [permissions, outcomes] of [
    [{}, 'ok denied'],
    [{ allow: ['mcp__s__whoami', 'mcp__z'] }, 'ok denied'],
    [{ allow: ['mcp__s'] }, 'ok ok'],
    [{ ask: ['mcp__s'] }, 'denied denied'],
    [{ ask: ['mcp__z', 'mcp__s__whoami'], deny: ['mcp__y'] }, 'ok denied'],
    [{ allow: ['ReadMcpResourceTool'], deny: ['ListMcpResourcesTool'] }, 'denied ok'],
    [{ allow: ['ReadMcpResourceTool'], deny: ['mcp__s'] }, 'error error'],
  ]) {
    user.configure({ url: server.url }, { permissions });
    const { calls } = await user.run([step(list({ filter: 'bytes' })), step(read('note://7'))], 'dontAsk');
    assert.equal(calls.map(({ outcome }) => outcome).join(' '), outcomes, JSON.stringify(permissions));
  }
});
