// Holds ACP traffic against the schema of the official SDK, which ./dev interop installs.
import assert from 'node:assert/strict';
import { createRequire } from 'node:module';
import { fileURLToPath } from 'node:url';

const packages = fileURLToPath(new URL('../../build/interop/', import.meta.url));
const require = createRequire(packages);
const schema = require(`${packages}node_modules/@agentclientprotocol/sdk/schema/v1/schema.json`);
const Ajv = require('ajv/dist/2020');
const ajv = new Ajv({ strict: false, validateFormats: false }).addSchema(schema, 'acp');

function check(name, value) {
  assert(ajv.validate(`acp#/$defs/${name}`, value), `${name}: ${ajv.errorsText()} in ${JSON.stringify(value)}`);
}

/** The schema's top level lets anything pass as an extension, so each message meets its own method's type. */
function typeOf(method, ending) {
  const found = Object.entries(schema.$defs).find(([name, type]) => type['x-method'] === method && name.endsWith(ending));
  return found?.[0] ?? assert.fail(`the schema has no ${ending} for ${method}`);
}

/** `traffic` lists `{ from, message }`. Only the messages of `sides` are checked. */
export function validate(traffic, sides = ['agent', 'client']) {
  const asked = { agent: new Map(), client: new Map() };
  for (const { from, message } of traffic) {
    const { jsonrpc, id, method, params, result, error } = message;
    if (method && id !== undefined) asked[from].set(id, method);
    if (!sides.includes(from)) continue;
    assert.equal(jsonrpc, '2.0');
    if (method) check(typeOf(method, id === undefined ? 'Notification' : 'Request'), params);
    else if (error) check('Error', error);
    else check(typeOf(asked[from === 'agent' ? 'client' : 'agent'].get(id), 'Response'), result);
  }
}
