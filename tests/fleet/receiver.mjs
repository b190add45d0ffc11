// A receiver of webhooks, which checks their signatures as Standard Webhooks describes them.
import assert from 'node:assert/strict';
import { createHmac, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';

export class Receiver {
  key = randomBytes(32);
  secret = `whsec_${this.key.toString('base64')}`;
  /** Each request, with its `status` once it is answered. */
  attempts = [];
  /** Gives the status for an attempt. */
  respond = () => 204;

  static async start() {
    const receiver = new Receiver();
    receiver.server = createServer((request, response) => receiver.#take(request, response)).listen(0, '127.0.0.1');
    await once(receiver.server, 'listening');
    receiver.url = `http://127.0.0.1:${receiver.server.address().port}/hooks?token=hush`;
    return receiver;
  }

  async #take(request, response) {
    const body = await text(request).catch(() => null);
    if (body === null) return;
    const { headers } = request;
    const id = headers['webhook-id'];
    const signature = createHmac('sha256', this.key).update(`${id}.${headers['webhook-timestamp']}.${body}`).digest('base64');
    assert(headers['webhook-signature'].split(' ').includes(`v1,${signature}`));
    assert.equal(request.url, '/hooks?token=hush');
    const attempt = { id, headers, body, event: JSON.parse(body) };
    this.attempts.push(attempt);
    response.writeHead(attempt.status = await this.respond(attempt)).end();
  }

  setting(tenant) {
    return { url: this.url, secret: this.secret, tenant };
  }

  /** Those that it has accepted, each once. */
  eventsOf({ id }) {
    const accepted = this.attempts.filter(({ status, event }) => status < 300 && event.session_id === id);
    return [...new Map(accepted.map((attempt) => [attempt.id, attempt.event])).values()];
  }

  close() {
    this.server.close();
    this.server.closeAllConnections();
  }
}
