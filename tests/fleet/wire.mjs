// Stands between a node and PostgreSQL, and has faults that can be switched on.
import { once } from 'node:events';
import { connect, createServer } from 'node:net';

const NOTIFICATION = 'A'.charCodeAt(0);

export class Wire {
  dropsNotifications = false;
  /** Whether to hang up in place of passing on the answer to a commit of records. */
  losesAnswer = () => false;
  #isCut = false;
  #sockets = new Set();

  static async to(port) {
    const wire = new Wire();
    wire.server = createServer({ noDelay: true }, (node) => wire.#join(node, connect({ port, host: '127.0.0.1', noDelay: true })));
    await once(wire.server.listen(0, '127.0.0.1'), 'listening');
    wire.port = wire.server.address().port;
    return wire;
  }

  #join(node, database) {
    for (const socket of [node, database]) {
      this.#sockets.add(socket.on('error', () => {}).on('close', () => {
        if (!this.#isCut) [node, database].forEach((end) => end.destroy());
      }));
    }
    let sendsRecords = false;
    node.on('data', (bytes) => {
      sendsRecords ||= bytes.includes('\\"time\\"');
      if (!this.#isCut) database.write(bytes);
    });
    let unread = Buffer.alloc(0);
    database.on('data', (bytes) => {
      unread = Buffer.concat([unread, bytes]);
      while (unread.length > 4 && unread.length > unread.readInt32BE(1)) {
        const message = unread.subarray(0, unread.readInt32BE(1) + 1);
        unread = unread.subarray(message.length);
        if (sendsRecords && message.includes('COMMIT\0')) {
          sendsRecords = false;
          if (this.losesAnswer()) node.destroy();
        }
        if (!this.#isCut && !(this.dropsNotifications && message[0] === NOTIFICATION)) node.write(message);
      }
    });
  }

  /** Neither end hears anything more, not even that the other has gone. */
  cut() {
    this.#isCut = true;
  }

  mend() {
    this.#isCut = false;
    for (const socket of this.#sockets) socket.destroy();
  }

  close() {
    this.mend();
    this.server.close();
  }
}
