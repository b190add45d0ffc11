// What has been written for a session, until the server has confirmed it. Nothing here is lost, or sent twice.
import { isRefusal, newIdempotencyKey, poll, post } from './api.js';
import { keep, recall } from './stored.js';

/**
 * @typedef {object} Outgoing A message that has left the box.
 * @property {string} id Its idempotency key.
 * @property {string} text
 * @property {string} ifBusy
 * @property {{state: 'refused' | 'unconfirmed' | 'waiting', reason: string}} [failure] Unless it is on its way.
 */

/** @type {Map<string, Draft>} */
const drafts = new Map();

export class Draft {
  /** The page that shows the draft sets this. */
  onChange = () => {};

  #session;
  /** `takenBack` went back into the box, and may have arrived all the same. */
  #stored;
  #isSending = false;

  /** One for each session, which goes on sending after its page is left. @param {string} session */
  static of(session) {
    const draft = drafts.get(session) ?? new Draft(session);
    drafts.set(session, draft);
    return draft;
  }

  /** @param {string} session */
  constructor(session) {
    this.#session = session;
    /** @type {{text: string, outgoing: Outgoing[], takenBack?: Outgoing}} */
    const nothing = { text: '', outgoing: [] };
    this.#stored = recall(`draft/${session}`, nothing);
    for (const message of this.outgoing) message.failure ??= { state: 'unconfirmed', reason: 'The page was closed before the server answered.' };
  }

  get outgoing() {
    return this.#stored.outgoing;
  }

  get text() {
    return this.#stored.text;
  }

  set text(text) {
    this.#stored.text = text;
    this.#changed();
  }

  /** Sends the text, after any earlier messages that have failed. @param {string} ifBusy */
  send(ifBusy) {
    const { text, takenBack } = this.#stored;
    const isRepeat = this.outgoing.some((message) => message.failure && message.text === text);
    if (text.trim() && !isRepeat) {
      this.outgoing.push({ id: takenBack?.text === text ? takenBack.id : newIdempotencyKey(), text, ifBusy });
      this.#stored.takenBack = undefined;
    }
    this.#stored.text = '';
    this.sendAgain();
  }

  sendAgain() {
    for (const message of this.outgoing) message.failure = undefined;
    this.#changed();
    if (!this.#isSending) this.#sendAll();
  }

  /** Asks whether a message whose answer was lost has arrived. If so, those behind it can go. */
  async confirm() {
    const [message] = this.outgoing;
    const isInDoubt = () => this.outgoing[0] === message && message?.failure?.state === 'unconfirmed';
    if (!isInDoubt()) return;
    const { data } = await poll(`sessions/${this.#session}/messages?idempotency_key=${message.id}`);
    if (data.length === 0 || !isInDoubt()) return;
    this.outgoing.shift();
    this.sendAgain();
  }

  /** @param {Outgoing} message One that has failed. */
  takeBack(message) {
    this.outgoing.splice(this.outgoing.indexOf(message), 1);
    this.#stored.takenBack = message;
    this.text = [message.text, this.text].filter(Boolean).join('\n');
  }

  /** One at a time, so that they arrive in order. */
  async #sendAll() {
    this.#isSending = true;
    while (this.outgoing.length > 0 && !this.outgoing[0].failure) {
      const [message] = this.outgoing;
      try {
        await post(`sessions/${this.#session}/messages`, { text: message.text, if_busy: message.ifBusy }, message.id);
        this.outgoing.shift();
      } catch (error) {
        for (const waiting of this.outgoing) waiting.failure = { state: 'waiting', reason: 'The message before it has to go first.' };
        message.failure = { state: isRefusal(error) ? 'refused' : 'unconfirmed', reason: /** @type {Error} */ (error).message };
      }
      this.#changed();
    }
    this.#isSending = false;
  }

  #changed() {
    keep(`draft/${this.#session}`);
    this.onChange();
  }
}
