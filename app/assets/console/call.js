// One tool call: its arguments, who decided, its result, its diff and its hooks.
import { account, get } from './api.js';
import { approvalForm, argumentList } from './approvals.js';
import { action, bar, duration, el, fill, pill } from './dom.js';
import { patchView } from './patch.js';

/**
 * @typedef {import('./api.js').SessionEvent} SessionEvent
 * @typedef {{name: string, timing: string, verdict: string, duration_us: number, error?: string}} HookTurn
 */

const READ_ONLY = ['read_file', 'search', 'list_files', 'load_skill', 'ask_user', 'web_fetch'];
const MAX_PATCH_LINES = 2000;

/** @param {HookTurn[]} hooks */
function hookBars(hooks) {
  const longest = Math.max(1, ...hooks.map((hook) => hook.duration_us));
  return el('div', 'bars', ...hooks.flatMap((hook) => [
    el('code', 'clip', hook.name),
    el('span', 'hint clip', `${hook.timing.replace('_tool', '')} · ${hook.verdict}`),
    el('div', 'track', bar(hook.duration_us / longest, hook.error && 'bad')),
    el('span', 'time', duration(hook.duration_us)),
    hook.error && el('span', 'error', hook.error),
  ]));
}

export class CallView {
  #summary = el('summary', 'row');
  #body = el('div');
  element = el('details', 'call', this.#summary, this.#body);
  isFinished = false;

  /** @type {string[]} */
  #remarks = [];

  /** @param {string} session @param {SessionEvent} start @param {() => Promise<void>} undo */
  constructor(session, start, undo) {
    this.id = start.call_id;
    this.args = start.args ?? {};
    this.session = session;
    this.undo = undo;
  }

  /** @param {SessionEvent} event */
  add(event) {
    this.args = event.args ?? this.args;
    if (event.type === 'tool_started') {
      this.#show(event, 'running');
    } else if (event.type === 'approval_requested') {
      this.#show(event, 'waiting', approvalForm(event.approval_id, event));
      this.element.open = true;
    } else if (event.type === 'approval_resolved') {
      if (event.reason) this.#remarks.push(`${event.decided_by}: ${event.reason}`);
      this.#show(event, 'running');
      this.element.open = false;
    } else if (event.type === 'hook_message') {
      this.#remarks.push(`${event.hook}: ${event.text}`);
    } else if (event.type === 'tool_finished') {
      this.#finish(event);
    }
  }

  /** @param {SessionEvent} event @param {string} status @param {import('./dom.js').Child[]} more */
  #show(event, status, ...more) {
    const subject = this.args.command ?? this.args.pattern ?? this.args.path ?? Object.values(this.args)[0] ?? '';
    fill(this.#summary,
      event.agent && el('span', 'hint clip', `↳ ${event.agent}`),
      el('strong', 'clip', event.tool),
      el('code', 'clip grow', `${typeof subject === 'string' ? subject : JSON.stringify(subject)}`.slice(0, 200)),
      this.isFinished && event.decided_by && el('span', 'hint clip', `by ${event.decided_by}`),
      event.duration_ms > 0 && el('span', 'hint', duration(1000 * event.duration_ms)),
      pill(status));
    fill(this.#body, el('h2', {}, 'Arguments'), argumentList(this.args), ...more);
  }

  /** @param {SessionEvent} event */
  #finish(event) {
    this.isFinished = true;
    const changes = el('div', 'stack');
    this.#show(event, event.outcome,
      el('h2', {}, 'Result'), el('pre', { tabIndex: 0 }, event.result),
      ...this.#remarks.map((remark) => el('p', 'hint prose', remark)), changes,
      event.hooks.length > 0 && el('h2', {}, 'Hooks'), hookBars(event.hooks));
    if (READ_ONLY.includes(event.tool) || ['skipped', 'denied'].includes(event.outcome)) return;
    this.element.ontoggle = action(() => this.#loadChanges(event.step, changes));
    if (this.element.open) this.element.dispatchEvent(new Event('toggle'));
  }

  /** @param {number} step @param {HTMLElement} changes */
  async #loadChanges(step, changes) {
    if (!this.element.open) return;
    const { patch, notes } = await get(`sessions/${this.session}/diff?step=${step}&redact=1`);
    const undo = el('button', { className: 'quiet', onclick: action(this.undo), hidden: !account.roles.includes('use') },
      'Undo from here');
    fill(changes, patch && el('div', 'row', el('h2', 'grow', `Changes of step ${step}`), undo), patch && patchView(patch, MAX_PATCH_LINES),
      ...notes.map((/** @type {string} */ note) => el('p', 'hint', note)));
  }
}
