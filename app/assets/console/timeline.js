// A session's events, as prompts, steps and endings.
import { CallView } from './call.js';
import { el, fill, pill, plural, visible } from './dom.js';

/** @typedef {import('./api.js').SessionEvent} SessionEvent */

export class Timeline {
  element = el('div', { className: 'column', role: 'log', ariaLabel: 'Timeline', ariaLive: 'off' });
  hasUndo = false;

  /** The latest step. @type {{number: number, element: HTMLElement, text: HTMLElement, calls: CallView[]} | undefined} */
  #step;

  /** @param {string} session @param {(step: number) => Promise<void>} undo */
  constructor(session, undo) {
    this.session = session;
    this.undo = undo;
  }

  /** @param {SessionEvent} event */
  add(event) {
    // An async hook can report on a call that has finished.
    const isLate = event.type.startsWith('hook_') && !this.#runningCall(event);
    if (event.call_id !== undefined && !isLate) return this.#callOf(event).add(event);
    switch (event.type) {
      case 'run_started': return event.prompt && this.element.append(el('p', 'prose prompt', event.prompt));
      case 'steered': return this.element.append(el('p', 'prose prompt', event.text));
      case 'text_delta': return this.#stepOf(event).text.append(visible(event.text));
      case 'retry': return fill(this.#stepOf(event).text, el('span', 'hint', `Trying again: ${event.error}\n`));
      case 'reply_so_far':
      case 'message': return fill(this.#stepOf(event).text, event.text);
      case 'hook_failed': return this.#note(`The hook ${event.hook} failed: ${event.error}`);
      case 'message_discarded': return this.#note(`The hook ${event.hook} discarded a message: ${event.reason}`);
      case 'hook_message': return this.#note(`${event.hook}: ${event.text}`);
      case 'compacted': return this.#note(`Compacted from about ${event.tokens_before} to ${event.tokens_after} tokens.`);
      case 'run_finished': return this.#finish(event);
      case 'forked': return this.#note(`Forked from the session ${event.forked_from}, before step ${event.step}.`);
      case 'undone':
        this.hasUndo = true;
        return this.#note(`The user ${event.text}.`);
    }
  }

  /** @param {string} text */
  #note(text) {
    this.element.append(el('p', 'hint prose', text));
  }

  /** @param {SessionEvent} event */
  #finish({ status, steps, usage, error }) {
    // A reply that was cut short is not stored, and the next has its number.
    if (this.#step?.calls.length === 0) this.#step = undefined;
    const tokens = usage.input_tokens + usage.output_tokens;
    this.element.append(el('p', 'row', pill(status),
      el('span', 'hint', plural(steps, 'step'), tokens > 0 && ` · ${plural(tokens, 'token')}`),
      el('span', 'error grow', error)));
  }

  /** @param {SessionEvent} event */
  #stepOf({ step: number }) {
    if (this.#step && this.#step.number === number) return this.#step;
    const text = el('p', 'prose');
    const element = el('section', { className: 'step', ariaLabel: `Step ${number}` }, el('span', 'number', `${number}`), text);
    this.element.append(element);
    this.#step = { number, element, text, calls: [] };
    return this.#step;
  }

  /** @param {SessionEvent} event */
  #callOf(event) {
    const step = this.#stepOf(event);
    const known = event.type !== 'tool_started' && this.#runningCall(event);
    if (known) return known;
    const call = new CallView(this.session, event, () => this.undo(step.number));
    step.calls.push(call);
    step.element.append(call.element);
    return call;
  }

  /** @param {SessionEvent} event */
  #runningCall(event) {
    if (event.call_id === undefined) return undefined;
    return this.#stepOf(event).calls.find((call) => call.id === event.call_id && !call.isFinished);
  }
}
