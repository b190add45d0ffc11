// The built tenter serve's webhooks, checked by Standard Webhooks' own library.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { createRequire } from 'node:module';
import { test } from 'node:test';
import { serve } from '../app/hosted.mjs';
import { until } from '../fleet/fleet.mjs';
import { Receiver } from '../fleet/receiver.mjs';

const { Webhook } = createRequire(new URL('../../build/interop/', import.meta.url))('standardwebhooks');
const newSecret = (bytes) => `whsec_${randomBytes(bytes).toString('base64')}`;

test('the library accepts a delivery with each of its secrets, and with no other', async (t) => {
  const receiver = await Receiver.start();
  t.after(() => receiver.close());
  const secrets = [receiver.secret, ...[16, 24, 64, 65].map(newSecret)];
  const { run } = await serve(t, { webhooks: secrets.map((secret) => ({ url: receiver.url, secret })) });
  const text = 'Fertig \u2028 完成 🎉';
  await run(undefined, 'a', { answer: [text] });
  const { body, headers } = await until(() => receiver.attempts[0]);
  for (const secret of secrets) assert.equal(new Webhook(secret).verify(body, headers).text, text);
  assert.throws(() => new Webhook(newSecret(32)).verify(body, headers), /No matching signature/);
});
