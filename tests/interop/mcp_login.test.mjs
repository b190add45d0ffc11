// OAuth and resources against MCP's official SDKs and its conformance suite. Run by ./dev interop,
// in a network namespace of its own, because the suite's servers listen on every interface.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createRequire } from 'node:module';
import { networkInterfaces } from 'node:os';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { folders } from '../support/editor.mjs';
import { User, step } from '../support/mcp_user.mjs';

assert.deepEqual(Object.keys(networkInterfaces()), ['lo'], 'run this through ./dev interop');

const root = fileURLToPath(new URL('../..', import.meta.url));
const load = createRequire(`${root}build/interop/`);
const sdk = (path) => load(`@modelcontextprotocol/sdk/${path}.js`);

/** The SDK's sample, with refresh tokens that are good for one use. */
class Provider extends sdk('examples/server/demoInMemoryOAuthProvider').DemoInMemoryAuthProvider {
  refreshTokens = new Map();

  async exchangeAuthorizationCode(...args) {
    return this.#withRefreshToken(await super.exchangeAuthorizationCode(...args));
  }

  async exchangeRefreshToken(client, token, scopes, resource) {
    const grant = this.refreshTokens.get(token);
    if (!this.refreshTokens.delete(token) || `${resource}` !== `${grant.resource}`) throw new (sdk('server/auth/errors').InvalidGrantError)('Spent.');
    const next = randomUUID();
    this.tokens.set(next, grant);
    return this.#withRefreshToken({ access_token: next, token_type: 'bearer' });
  }

  verifyAccessToken(token) {
    return super.verifyAccessToken(token).catch(() => Promise.reject(new (sdk('server/auth/errors').InvalidTokenError)('Unknown.')));
  }

  async revokeToken(client, { token }) {
    this.tokens.delete(token);
    this.refreshTokens.delete(token);
  }

  #withRefreshToken(tokens) {
    const token = randomUUID();
    this.refreshTokens.set(token, this.tokens.get(tokens.access_token));
    return { ...tokens, refresh_token: token };
  }
}

function withNotes({ McpServer, ResourceTemplate }) {
  const server = new McpServer({ name: 'notes', version: '1' });
  server.registerTool('hello', {}, () => ({ content: [{ type: 'text', text: 'Hello.' }] }));
  server.registerResource('note', new ResourceTemplate('note://{id}', { list: undefined }), {},
    (uri, { id }) => ({ contents: [{ uri: uri.href, text: `Note ${id}.` }] }));
  return server;
}

const HANDLERS = {
  '2025-11-25': async (request, response) => {
    const transport = new (sdk('server/streamableHttp').StreamableHTTPServerTransport)({});
    await withNotes(sdk('server/mcp')).connect(transport);
    await transport.handleRequest(request, response);
  },
  '2026-07-28': async (request, response) => {
    const current = load('@modelcontextprotocol/server');
    const answer = await current.createMcpHandler(() => withNotes(current)).fetch(new Request(`http://${request.headers.host}/mcp`,
      { method: 'POST', headers: request.headers, body: request, duplex: 'half' }));
    response.writeHead(answer.status, Object.fromEntries(answer.headers));
    for await (const bytes of answer.body ?? []) response.write(bytes);
    response.end();
  },
};

for (const [version, handler] of Object.entries(HANDLERS)) {
  test(`a login to the official SDK's server of ${version}`, async (t) => {
    const app = load('express')();
    const server = app.listen(0, '127.0.0.1');
    await once(server, 'listening');
    t.after(() => server.close().closeAllConnections());
    const url = new URL(`http://127.0.0.1:${server.address().port}/mcp`);
    const provider = new Provider((resource) => `${resource}` === url.href);
    const { mcpAuthRouter, getOAuthProtectedResourceMetadataUrl } = sdk('server/auth/router');
    app.use(mcpAuthRouter({ provider, issuerUrl: new URL(url.origin), resourceServerUrl: url, scopesSupported: ['notes'] }));
    app.post('/mcp', sdk('server/auth/middleware/bearerAuth').requireBearerAuth(
      { verifier: provider, requiredScopes: ['notes'], resourceMetadataUrl: getOAuthProtectedResourceMetadataUrl(url) }), handler);

    const user = new User(folders(t), { url });
    const login = await user.logIn();
    assert.equal(login.status, 0, login.stderr);
    assert.equal((await user.state()).protocol_version, version);
    provider.tokens.clear();
    const { results } = await user.run([step(['mcp__s__hello'], ['list_mcp_resources'], ['read_mcp_resource', { server: 's', uri: 'note://7' }])]);
    assert.deepEqual(results, ['Hello.', '{"server":"s","uriTemplate":"note://{id}","name":"note"}', '[The resource note://7]\nNote 7.']);
    await user.tenter('mcp', 'logout', 's');
    assert.deepEqual([provider.tokens.size, provider.refreshTokens.size], [0, 0]);
  });
}

// The suite `draft` also has scenarios without OAuth, which another client passes.
for (const [suite, count] of [['auth', 14], ['draft', 11]]) {
  test(`conformance: OAuth in the suite ${suite}`, (t) => {
    const { cwd, env } = folders(t);
    const { stdout, stderr } = spawnSync(`${root}build/interop/node_modules/.bin/conformance`,
      ['client', '--command', `node ${root}tests/interop/conformance_login.mjs`, '--suite', suite, '--spec-version', '2026-07-28', '--timeout', '120000'],
      { cwd, env: { ...env, TENTER_PROGRAM: process.env.TENTER_PROGRAM }, encoding: 'utf8' });
    assert.equal(stdout.match(/^✓ auth\/\S+: [1-9]\d* passed, 0 failed$/gm)?.length, count, stdout + stderr);
  });
}
