// A session's events, as prompts, steps and endings.
import { CallView } from './call.js';
import { shadowSentence } from './call_facts.js';
import { el, fill, pill, plural, toast, visible } from './dom.js';
import { filesButton } from './files.js';
import { addressOf, addressQuery } from './links.js';
import { longList, longText } from './long.js';
import { imagesView } from './media.js';

/**
 * @typedef {import('./api.js').SessionEvent} SessionEvent
 * @typedef {{path: string, reason: string}} LeftAlone
 * @typedef {object} Step
 * @property {number} number
 * @property {HTMLElement} element
 * @property {HTMLElement} text
 * @property {CallView[]} calls Its subagents' too.
 * @property {SessionEvent[]} early What hooks have reported of calls that are not yet announced.
 * @property {string[]} [spared] While it is undone: the files that were left alone.
 */

/** These can come before their call's start, and after its end. */
const HOOK_EVENTS = ['hook_failed', 'hook_message', 'shadow_verdict'];

/** @param {string} text */
const note = (text) => longText(el('p', 'hint prose'), text);

/** @param {string} text @param {{left_alone: LeftAlone[], left_alone_total?: number, not_undoable: number[]}} undo */
function undoNote(text, { left_alone: files, left_alone_total: total, not_undoable: gaps }) {
  return el('div', 'undo-note', el('p', 'prose', text),
    longList(el('div', 'facts'), files, 20, 'file', ({ path, reason }) => el('p', 'warn', 'Left alone: ', el('code', {}, path), ` (${reason}).`)),
    total !== undefined && el('p', 'warn', `Also left alone: ${plural(total - files.length, 'other file')}.`),
    gaps.length > 0 && el('p', 'warn', `Without a snapshot, and so not undone: step ${gaps.join(', ')}.`));
}

/** @param {SessionEvent} event */
function compactionNote({ tokens_before: before, tokens_after: after, summary }) {
  const text = `Compacted from about ${before.toLocaleString('en')} to ${plural(after, 'token')}.`;
  if (!summary) return note(text);
  return el('details', 'compaction', el('summary', 'hint', `${text} The model now has this summary.`), longText(el('p', 'prose'), summary));
}

/** @param {SessionEvent} event */
function hookNote({ type, hook, timing, error, text, verdict, reason }) {
  if (type === 'hook_failed') return el('p', 'error prose', `The hook ${hook} failed: ${error}`);
  return note(type === 'hook_message' ? `${hook}: ${text}` : shadowSentence({ name: hook, timing, verdict, reason }));
}

export class Timeline {
  element = el('div', { className: 'column', role: 'log', ariaLabel: 'Timeline', ariaLive: 'off' });
  hasUndo = false;
  /** Of the run that finished last. */
  lastError = '';

  /** @type {Map<number, Step>} */
  #steps = new Map();
  /** The step whose reply is coming. @type {Step | undefined} */
  #latest;
  /** What the address names. It is kept in view while events load, until the reader does something. @type {{step: number, call: string | null} | undefined} */
  #target;
  #frame = 0;

  /** @param {string} session @param {(step: number) => Promise<unknown>} undo */
  constructor(session, undo) {
    this.session = session;
    this.undo = undo;
    /** For the session's header. */
    this.tools = el('div', 'row session-tools', this.#stepBox(), filesButton(session));

    const query = addressQuery();
    if (!query.has('step')) return;
    this.#target = { step: Number(query.get('step')), call: query.get('call') };
    const acted = new AbortController();
    for (const type of ['keydown', 'pointerdown', 'wheel', 'hashchange']) {
      addEventListener(type, () => {
        this.#target = undefined;
        acted.abort();
      }, { signal: acted.signal });
    }
  }

  /** @param {SessionEvent} event */
  add(event) {
    this.#place(event);
    if (!this.#target) return;
    cancelAnimationFrame(this.#frame);
    this.#frame = requestAnimationFrame(() => this.#target && this.#goTo(this.#target.step, this.#target.call));
  }

  /**
   * An undo that changed nothing has no event, and only its answer says why.
   * @param {{restored: string[], removed: string[], left_alone: LeftAlone[], failed: LeftAlone[], not_undoable: number[]}} report
   */
  showUndo({ restored, removed, left_alone: left, failed, not_undoable: gaps }) {
    if (restored.length + removed.length > 0) return;
    this.element.appendChild(undoNote('The undo changed no file.', { left_alone: [...left, ...failed], not_undoable: gaps }))
      .scrollIntoView({ block: 'nearest' });
  }

  /** @param {SessionEvent} event */
  #place(event) {
    if (HOOK_EVENTS.includes(event.type)) return this.#addHookEvent(event);
    if (event.call_id !== undefined) return this.#callOf(event).add(event);
    switch (event.type) {
      case 'run_started': return this.#addPrompt(event.prompt, event);
      case 'steered': return this.#addPrompt(event.text, event);
      case 'text_delta': return this.#replyOf(event).append(visible(event.text));
      case 'reply_so_far': return fill(this.#replyOf(event), event.text);
      case 'retry': return fill(this.#replyOf(event), el('span', 'hint retry', `Trying again: ${event.error}\n`));
      case 'message': return fill(this.#replyOf(event), event.text);
      case 'subagent_message': return event.text && this.#append(event, longText(el('p', 'prose'), event.text));
      case 'message_discarded': return this.element.append(note(`The hook ${event.hook} discarded a message: ${event.reason}`));
      case 'compacted': return this.element.append(compactionNote(event));
      case 'run_finished': return this.#finish(event);
      case 'undone': return this.#addUndo(event);
      case 'forked':
        return this.element.append(el('p', 'hint prose', 'Forked from the session ',
          el('a', { className: 'link', href: addressOf({ session_id: event.forked_from, step: event.step }) }, event.forked_from),
          `, before step ${event.step}.`));
    }
  }

  /** @param {string} text @param {SessionEvent} event */
  #addPrompt(text, { images }) {
    if (text || images) this.element.append(el('div', 'prompt stack', longText(el('p', 'prose'), text), imagesView(this.session, images)));
  }

  /** @param {SessionEvent} event */
  #addHookEvent(event) {
    const step = this.#steps.get(event.step);
    if (event.call_id === undefined || !step) return this.element.append(hookNote(event));
    const calls = step.calls.filter(({ id }) => id === event.call_id);
    const call = calls.find(({ isFinished }) => !isFinished) ?? calls.at(-1) ?? (event.agent && this.#childsCall(event.call_id));
    if (call) call.add(event);
    else step.early.push(event);
  }

  /** @param {SessionEvent} event */
  #addUndo(event) {
    this.hasUndo = true;
    const undone = new Set(event.undone_steps);
    const spared = event.left_alone.map((/** @type {LeftAlone} */ { path }) => path);
    const namesFailures = !event.to_step && !event.redo; // Of the undo before it.
    for (const step of this.#steps.values()) {
      if (!undone.has(step.number)) step.spared = undefined;
      else if (step.number >= event.to_step) step.spared = spared;
      else step.spared = [...step.spared ?? [], ...(namesFailures ? spared : [])];
      step.element.classList.toggle('undone', step.spared !== undefined);
      for (const call of step.calls) call.markUndone(step.spared);
    }
    this.element.append(undoNote(`The user ${event.text}.`, /** @type {any} */ (event)));
  }

  /** @param {SessionEvent} event */
  #finish({ status, steps, usage, error }) {
    const latest = this.#latest;
    latest?.text.querySelector('.retry')?.remove();
    if (latest && !latest.element.querySelector('.call') && !latest.text.textContent && status !== 'completed') {
      latest.element.remove();
      this.#steps.delete(latest.number);
    }
    this.lastError = error ?? '';
    // A reply that was cut short is not stored, and the next has its number.
    this.#latest = undefined;
    const tokens = usage.input_tokens + usage.output_tokens;
    this.element.append(el('p', 'row wrap', pill(status),
      el('span', 'hint', plural(steps, 'step'), tokens > 0 && ` · ${plural(tokens, 'token')}`),
      el('span', 'error grow', error)));
  }

  /** @param {SessionEvent} event */
  #replyOf({ step: number }) {
    if (!this.#latest || this.#latest.number !== number) this.#latest = this.#newStep(number);
    return this.#latest.text;
  }

  /** @param {number} number @returns {Step} */
  #newStep(number) {
    const text = el('p', 'prose');
    const link = el('a', { className: 'number', href: addressOf({ session_id: this.session, step: number }), title: 'A link to here' }, `${number}`);
    link.onclick = (event) => {
      if (event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault();
      this.#visit(number);
    };
    const element = el('section', { className: 'step', ariaLabel: `Step ${number}` }, link, text);
    const step = { number, element, text, calls: [], early: [] };
    this.#steps.set(number, step);
    this.element.append(element);
    return step;
  }

  /** @param {SessionEvent} event */
  #stepOf({ step: number }) {
    return this.#steps.get(number) ?? this.#newStep(number);
  }

  /** @param {SessionEvent} event */
  #callOf(event) {
    const step = this.#stepOf(event);
    const sameId = step.calls.filter(({ id }) => id === event.call_id);
    const known = event.type !== 'tool_started' && sameId.find(({ isFinished }) => !isFinished);
    if (known) return known;
    const call = new CallView(this.session, event, sameId.length, () => this.undo(step.number));
    this.#append(event, call.element);
    step.calls.push(call);
    for (const early of step.early.splice(0)) this.#addHookEvent(early);
    return call;
  }

  /** Puts a subagent's part under the call that started it. @param {SessionEvent} event @param {HTMLElement} part */
  #append(event, part) {
    const step = this.#stepOf(event);
    const parent = event.agent && step.calls.find(({ id, isFinished }) => id === event.parent_call_id && !isFinished);
    if (parent) parent.addChild(event, part);
    else step.element.append(part);
  }

  /** A child's calls have its number in their ids, so they can be found without their step. @param {string} id */
  #childsCall(id) {
    return [...this.#steps.values()].flatMap(({ calls }) => calls).find((call) => call.id === id && call.start.agent);
  }

  #stepBox() {
    const box = el('input', { className: 'step-box', inputMode: 'numeric', placeholder: 'Go to step', ariaLabel: 'Go to step' });
    const onsubmit = (/** @type {Event} */ event) => {
      event.preventDefault();
      if (this.#steps.has(Number(box.value))) this.#visit(Number(box.value));
      else toast(this.#steps.size > 0 ? `Choose a step from 1 to ${this.#steps.size}.` : 'This session has no steps yet.');
      box.value = '';
    };
    return el('form', { onsubmit }, box);
  }

  /** @param {number} step */
  #visit(step) {
    history.replaceState(null, '', addressOf({ session_id: this.session, step }));
    this.#goTo(step, null);
  }

  /** @param {number} number @param {string | null} id Of a call. */
  #goTo(number, id) {
    const step = this.#steps.get(number);
    const call = id === null ? undefined : step?.calls.find((known) => known.id === id) ?? this.#childsCall(id);
    const place = call?.element ?? step?.element;
    if (!place) return;
    this.element.querySelector('.target')?.classList.remove('target');
    place.classList.add('target');
    place.scrollIntoView({ block: 'start' });
    (call?.reveal() ?? place.querySelector('a'))?.focus({ preventScroll: true });
  }
}
