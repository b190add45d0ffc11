// A session's message box, under the messages that the agent has not taken yet.
import { hasRole, poll, post } from './api.js';
import { action, el, fillIfChanged, pauseClicks, pill, reconcile } from './dom.js';
import { Draft } from './draft.js';
import { messageBox } from './message_box.js';

/**
 * @typedef {import('./api.js').Session} Session
 * @typedef {{message_id: number, text?: string, cancelled: boolean}} Queued
 * @typedef {{data: Queued[], next?: string}} Queue
 */

const MAX_QUEUED_SHOWN = 20;
const MAX_CHARACTERS_SHOWN = 2000;

/** @param {string} text */
const excerpt = (text) => el('span', 'prose excerpt', text.slice(0, MAX_CHARACTERS_SHOWN));

export class Composer {
  #session;
  #draft;
  #box;
  #queued = el('ul', { ariaLabel: 'Queued messages' });
  #more = el('p', { className: 'hint', hidden: true }, 'More messages are queued after these.');
  #outgoing = el('ul', { ariaLabel: 'Messages on their way', ariaLive: 'polite' });
  #ifBusy = el('select', { ariaLabel: 'While the agent works', hidden: true },
    el('option', { value: 'steer' }, 'Steer'), el('option', { value: 'queue' }, 'Queue'),
    el('option', { value: 'interrupt' }, 'Interrupt'));
  #form = el('form', { className: 'row', hidden: !hasRole('use') });
  #send = el('button', 'primary', 'Send');
  element = el('div', 'bottom', el('div', 'column', el('div', 'unsent', this.#queued, this.#more, this.#outgoing), this.#form));

  /** @param {string} session */
  constructor(session) {
    this.#session = session;
    this.#draft = Draft.of(session);
    this.#box = messageBox('Send a message', this.#draft.text, (text) => (this.#draft.text = text));
    this.#form.append(this.#box, this.#ifBusy, this.#send);
    this.#form.onsubmit = (event) => {
      event.preventDefault();
      if (!this.#send.hidden) this.#draft.send(this.#ifBusy.value);
    };
    this.#draft.onChange = () => this.#showDraft();
    this.#showDraft();
  }

  /** @param {Session} session @returns {Promise<Queue>} */
  async fetchQueued({ id, status }) {
    await this.#draft.confirm();
    return status === 'idle' ? { data: [] } : poll(`sessions/${id}/messages?status=queued&limit=${MAX_QUEUED_SHOWN}`);
  }

  /** @param {Session} session @param {Queue} queue */
  show({ status }, { data, next }) {
    this.#ifBusy.hidden = status === 'idle';
    // The next message's button would move under the pointer.
    if (data.length < this.#queued.children.length) pauseClicks(this.#queued);
    reconcile(this.#queued, data.map((message) => ({ ...message, id: `${message.message_id}` })),
      () => el('li'), (row, message) => this.#showQueued(row, message));
    this.#more.hidden = !next;
  }

  /** The session has gone. What was written for it stays, to be copied. */
  close() {
    for (const message of [...this.#draft.outgoing].reverse()) {
      if (message.failure) this.#draft.takeBack(message);
    }
    for (const part of [this.#queued, this.#more, this.#ifBusy, this.#send]) part.hidden = true;
    this.#box.readOnly = true;
    this.element.hidden = !this.#draft.text && this.#draft.outgoing.length === 0;
  }

  /** @param {HTMLElement} row @param {Queued} message */
  #showQueued(row, { message_id: number, text = 'An image', cancelled }) {
    const withdraw = action(async () => {
      await post(`sessions/${this.#session}/cancel`, { message_id: number });
      this.#box.focus();
    });
    fillIfChanged(row, cancelled, () => [
      pill(cancelled ? 'cancelled' : 'queued'), excerpt(text),
      !cancelled && hasRole('use') && el('button', { className: 'quiet', onclick: withdraw }, 'Withdraw'),
    ]);
  }

  #showDraft() {
    if (this.#box.value !== this.#draft.text) this.#box.value = this.#draft.text;
    const button = (/** @type {string} */ label, /** @type {() => void} */ work) => el('button', {
      className: 'quiet',
      onclick: () => {
        work();
        this.#box.focus();
      },
    }, label);
    reconcile(this.#outgoing, this.#draft.outgoing, () => el('li'), (row, message) => fillIfChanged(row, message.failure ?? '', () => [
      pill(message.failure?.state ?? 'sending'), excerpt(message.text),
      message.failure && el('p', 'remedy', el('span', 'error', message.failure.reason),
        button('Send again', () => this.#draft.sendAgain()), button('Edit', () => this.#draft.takeBack(message))),
    ]));
  }
}
