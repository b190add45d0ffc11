// The client that the conformance suite's OAuth scenarios drive: a person who uses a tool of the
// server at the given URL, and runs each `tenter mcp login` that Tenter asks for.
import { folders } from '../support/editor.mjs';
import { User, step } from '../support/mcp_user.mjs';

if (!process.env.MCP_CONFORMANCE_SCENARIO.startsWith('auth/')) process.exit(1);

const MAX_LOGINS = 3;
const given = JSON.parse(process.env.MCP_CONFORMANCE_CONTEXT ?? '{}');
const oauth = process.env.MCP_CONFORMANCE_SCENARIO === 'auth/basic-cimd'
  ? { clientId: 'https://conformance-test.local/client-metadata.json' }
  : { clientId: given.client_id, clientSecret: given.client_secret };
const user = new User(folders({ after: (remove) => process.on('exit', remove) }), { url: process.argv.at(-1), oauth });

function fail(reason) {
  console.error(reason);
  process.exit(1);
}

for (let logins = 0; ; ++logins) {
  const { calls, results, stderr } = await user.run([step(['mcp__s__test-tool'])]);
  if (calls[0].outcome === 'ok') break;
  const advice = (stderr + results[0]).match(/run: tenter mcp login s(?: --scope (\S+))?/);
  if (!advice || logins === MAX_LOGINS) fail(stderr + results[0]);
  const login = await user.logIn(advice[1] ? ['--scope', advice[1]] : []);
  if (login.status !== 0) fail(login.stderr);
}
