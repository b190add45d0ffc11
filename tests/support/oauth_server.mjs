// An MCP server that is its own authorization server. Its refresh tokens are good for one use, and
// a second use ends the login, as OAuth 2.1 advises.
import { createHash, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';

export class OAuthServer {
  /** The forms that the token endpoint got, and the `Authorization` of each MCP request. */
  grants = [];
  bearers = [];
  /** All tokens ever given. */
  issued = [];
  /** Those that are good, each with its scope. */
  accessTokens = new Map();
  refreshTokens = new Map();
  /** These amend what it says. */
  metadata = {};
  resourceMetadata = {};
  tokenReply = {};
  /** By path and query: the status, body and headers to answer with instead. */
  answers = {};
  /** Awaited before a token is given. It may give a status to fail with. */
  onGrant = () => {};
  isOpen = false;
  resources = [];
  templates = [];
  #codes = new Map();

  static async start(t) {
    const self = new OAuthServer();
    const server = createServer(async (request, response) => {
      const [status, body, headers] = await self.#answer(new URL(request.url, self.origin), await text(request), request);
      response.writeHead(status, { 'content-type': 'application/json', ...headers }).end(JSON.stringify(body));
    }).listen(0, '127.0.0.1');
    await once(server, 'listening');
    t.after(() => server.close().closeAllConnections());
    self.origin = `http://127.0.0.1:${server.address().port}`;
    self.url = `${self.origin}/mcp`;
    return self;
  }

  get refreshes() {
    return this.grants.filter((form) => form.grant_type === 'refresh_token').length;
  }

  #answer({ pathname, search, searchParams }, body, { method, headers }) {
    if (this.answers[pathname + search]) return this.answers[pathname + search];
    const { origin } = this;
    const form = Object.fromEntries(new URLSearchParams(body));
    switch (pathname) {
      case '/.well-known/oauth-protected-resource/mcp':
        return [200, { resource: this.url, authorization_servers: [origin], ...this.resourceMetadata }];
      case '/.well-known/oauth-authorization-server':
        return [200, {
          issuer: origin, authorization_endpoint: `${origin}/authorize`, token_endpoint: `${origin}/token`,
          registration_endpoint: `${origin}/register`, revocation_endpoint: `${origin}/revoke`,
          code_challenge_methods_supported: ['S256'], ...this.metadata }];
      case '/register': return [201, { client_id: randomUUID() }];
      case '/authorize': return this.#authorize(Object.fromEntries(searchParams));
      case '/token': return this.#grant({ ...form, authorization: headers.authorization });
      case '/revoke': return [200, { revoked: this.refreshTokens.delete(form.token) || this.accessTokens.delete(form.token) }];
      case '/mcp': return method === 'POST' ? this.#serve(JSON.parse(body), headers.authorization) : [405, {}];
      default: return [404, {}];
    }
  }

  #authorize(query) {
    const code = randomUUID();
    this.#codes.set(code, query);
    return [302, {}, { location: `${query.redirect_uri}?${new URLSearchParams({ code, state: query.state })}` }];
  }

  async #grant(form) {
    this.grants.push(form);
    const failure = await this.onGrant();
    if (failure) return [failure, {}];
    const asked = this.#codes.get(form.code);
    const isProven = asked?.code_challenge === createHash('sha256').update(form.code_verifier ?? '').digest('base64url');
    const scope = isProven ? asked.scope : this.refreshTokens.get(form.refresh_token);
    if (!scope || form.resource !== this.url) {
      this.accessTokens.clear();
      this.refreshTokens.clear();
      return [400, { error: 'invalid_grant', error_description: `${form.refresh_token} is no good` }];
    }
    const [access, refresh] = [randomUUID(), randomUUID()];
    this.issued.push(access, refresh);
    this.refreshTokens.delete(form.refresh_token);
    this.accessTokens.set(access, scope);
    this.refreshTokens.set(refresh, scope);
    return [200, { access_token: access, refresh_token: refresh, token_type: 'Bearer', expires_in: 3600, ...this.tokenReply }];
  }

  #serve({ id, method, params }, bearer) {
    this.bearers.push(bearer);
    const scope = this.isOpen ? 'read' : this.accessTokens.get(bearer?.slice('Bearer '.length));
    if (!scope) return [401, { said: `${bearer} is no good` }, { 'www-authenticate': 'Basic scope="no", Bearer realm="a \\"b\\", c", scope=read' }];
    if (params?.name === 'write' && !scope.includes('write')) return [403, {}, { 'www-authenticate': 'Bearer error="insufficient_scope", scope="write it\'s"' }];
    const page = Number(params?.cursor ?? 0);
    const result = {
      'server/discover': { supportedVersions: ['2026-07-28'], capabilities: { tools: {}, resources: {} } },
      'tools/list': { tools: [{ name: 'whoami' }, { name: 'write' }] },
      'tools/call': { content: [{ type: 'text', text: `You are ${bearer}.` }] },
      'resources/list': { resources: this.resources.slice(page, page + 500), nextCursor: page + 500 < this.resources.length ? `${page + 500}` : undefined },
      'resources/templates/list': { resourceTemplates: this.templates },
      'resources/read': this.resources.filter(({ uri }) => uri === params?.uri).map((found) => ({ contents: [found] }))[0],
    }[method];
    return [200, { jsonrpc: '2.0', id, ...result ? { result } : { error: { code: -32602, message: 'Not found' } } }];
  }
}
