// A session's title, its state, what it has used, and what can be done to it.
import { hasRole, post, remove } from './api.js';
import { action, el, fillIfChanged, pill, plural, showInPlace } from './dom.js';
import { fullTime, spending, stateOf, timeAgo, titleOf, tokensOf, workspaceOf } from './format.js';

/**
 * @typedef {import('./api.js').Session} Session
 * @typedef {import('./api.js').Usage} Usage
 */

/** @type {Usage} */
const NO_USAGE = { input_tokens: 0, output_tokens: 0 };

/** @param {Usage} total @param {Usage} more */
function sumOf(total, more) {
  const sum = { ...total };
  for (const name of /** @type {(keyof Usage)[]} */ (Object.keys(more))) sum[name] = (sum[name] ?? 0) + (more[name] ?? 0);
  return sum;
}

/** @param {string} label @param {() => Promise<unknown>} work */
function button(label, work) {
  const made = el('button', { onclick: action(work) }, label);
  showInPlace(made, false);
  return made;
}

/** @param {Session} session @param {Usage} usage */
function factsOf(session, usage) {
  const { input_tokens: input, output_tokens: output, cached_tokens: cached } = usage;
  const exactly = `${plural(input, 'token')} in${cached ? ` (${cached.toLocaleString('en')} cached)` : ''}, ${output.toLocaleString('en')} out`;
  return [
    el('span', { className: 'clip', title: session.workspace }, workspaceOf(session)),
    el('time', { dateTime: session.updated, title: `Created ${fullTime(session.created)}` }, timeAgo(session.updated)),
    ...spending(usage).map((text) => el('span', { title: exactly }, text)),
    el('span', 'wide', plural(session.steps, 'step')),
    el('span', 'wide clip', session.id),
  ];
}

export class SessionHeader {
  #title = el('h1', 'clip');
  #status = el('span', 'status');
  #facts = el('p', 'hint about');
  #error = el('p', 'error excerpt');
  #controls = el('div', { className: 'row controls', hidden: !hasRole('use') });
  #tools;
  element = el('div', 'top');

  #cancel;
  #redo;
  #undoAll;
  #delete;
  #opener;
  /** The server's own sum moves only when a run ends or waits. */
  #usageOfReplies = NO_USAGE;

  /** @param {string} id @param {(how: {to_step: number} | {redo: true}) => Promise<unknown>} undo @param {HTMLElement} tools */
  constructor(id, undo, tools) {
    this.#tools = tools;
    this.#cancel = button('Cancel run', () => post(`sessions/${id}/cancel`));
    this.#redo = button('Redo', () => undo({ redo: true }));
    this.#undoAll = button('Undo all', async () => {
      if (confirm('Put every file that this session changed back as it was?')) await undo({ to_step: 1 });
    });
    this.#delete = button('Delete', async () => {
      if (!confirm('Delete this session, with its trail and its snapshots? Its workspace stays.')) return;
      await remove(`sessions/${id}`);
      location.hash = '#/';
    });
    const menu = el('div', { className: 'menu', popover: 'auto', onclick: () => menu.togglePopover(false) },
      this.#redo, this.#undoAll, this.#delete);
    this.#opener = el('button', { className: 'quiet opener absent', ariaLabel: 'Actions', popoverTargetElement: menu }, '⋯');
    this.#controls.append(this.#cancel, this.#opener, menu);
    this.element.append(el('div', 'row', this.#title, this.#status, this.#controls), el('div', 'row second', this.#facts, tools), this.#error);
  }

  /** @param {import('./api.js').SessionEvent} event */
  add({ type, usage }) {
    if (type === 'forked') this.#usageOfReplies = NO_USAGE;
    if (usage && (type === 'message' || type === 'subagent_message')) this.#usageOfReplies = sumOf(this.#usageOfReplies, usage);
  }

  /** @param {Session} session @param {{hasUndo: boolean, lastError: string}} timeline */
  show(session, { hasUndo, lastError }) {
    const isIdle = session.status === 'idle';
    const usage = !isIdle && tokensOf(this.#usageOfReplies) > tokensOf(session.usage) ? this.#usageOfReplies : session.usage;
    // A run that could not start or be stored has no event, so the timeline lacks its error.
    const error = isIdle && session.last_run?.error !== lastError && session.last_run?.error;
    fillIfChanged(this.#title, session.title, () => [titleOf(session)]);
    this.#title.title = session.title;
    fillIfChanged(this.#status, stateOf(session), () => [pill(stateOf(session))]);
    fillIfChanged(this.#facts, [session.steps, usage, timeAgo(session.updated)], () => factsOf(session, usage));
    fillIfChanged(this.#error, error ?? '', () => [error]);
    showInPlace(this.#cancel, !isIdle);
    showInPlace(this.#opener, isIdle);
    showInPlace(this.#delete, isIdle);
    showInPlace(this.#undoAll, isIdle && session.steps > 0);
    showInPlace(this.#redo, isIdle && hasUndo);
  }

  showDeleted() {
    this.element.hidden = !this.#title.textContent;
    this.#controls.hidden = true;
    this.#tools.hidden = true;
    fillIfChanged(this.#status, 'deleted', () => [pill('deleted')]);
  }
}
