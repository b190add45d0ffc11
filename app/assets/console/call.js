// One tool call: its arguments, who decided, its result, its changes, its hooks and its subagent's calls.
import { get, hasRole } from './api.js';
import { approvalForm, argumentList, subjectOf } from './approvals.js';
import { badges, decidersOf, effectsView, hooksView, outcomeView, shadowSentence } from './call_facts.js';
import { action, duration, el, fill, pill, plural } from './dom.js';
import { longText, textBlock } from './long.js';
import { imagesView, save } from './media.js';
import { patchView } from './patch.js';

/**
 * @typedef {import('./api.js').SessionEvent} SessionEvent
 * @typedef {import('./call_facts.js').Effects} Effects
 */

const READ_ONLY = ['read_file', 'search', 'list_files', 'load_skill', 'ask_user', 'web_fetch'];

/** An undo names a dependency folder for all that is in it. @param {string[]} names @param {string} path */
const isAmong = (names, path) => names.some((name) => name === path || (name.endsWith('/') && path.startsWith(name)));

export class CallView {
  #summary = el('summary', 'row');
  #remarks = el('div', 'remarks');
  #body = el('div');
  #details = el('details', 'call', this.#summary, this.#body);
  #effects = el('div', 'stack');
  #hooks = el('div', 'stack');
  element = el('div', 'call-tree', this.#details, this.#remarks);

  /** Its subagent's replies and calls. @type {HTMLElement | undefined} */
  #children;
  #status = 'running';
  /** Its `tool_finished`. @type {SessionEvent | undefined} */
  #end;
  /** What hooks have reported apart from that. @type {import('./call_facts.js').HookRun[]} */
  #reports = [];
  /** @type {import('./call_facts.js').PastApproval[]} */
  #approvals = [];
  /** From the audit, which also has what came after the call's end. @type {Effects | undefined} */
  #audited;
  /** While its step is undone: the files that the undo left alone. @type {string[] | undefined} */
  #spared;

  /**
   * @param {string} session @param {SessionEvent} start
   * @param {number} repeats How many earlier calls of its step have its id, as some models give one id to all.
   * @param {() => Promise<unknown>} undo
   */
  constructor(session, start, repeats, undo) {
    this.session = session;
    this.start = start;
    this.id = start.call_id;
    this.args = start.args ?? {};
    this.repeats = repeats;
    this.undo = undo;
    this.#details.ontoggle = () => this.#draw();
  }

  get isFinished() {
    return this.#end !== undefined;
  }

  /** @param {SessionEvent} event */
  add(event) {
    this.args = event.args ?? this.args;
    switch (event.type) {
      case 'tool_started':
        this.#draw();
        break;
      case 'approval_requested':
        this.#approvals.push({ kind: event.kind, reason: event.reason, decision: 'unknown', decided_by: '' });
        this.#wait(event.kind === 'question' ? 'question' : 'waiting', approvalForm(event.approval_id, event));
        break;
      case 'tool_result_requested':
        this.#wait('waiting for client', argumentList(this.args, false),
          el('p', 'hint', 'This is a client tool. The session waits until its client sends the result.'));
        break;
      case 'approval_resolved':
        Object.assign(this.#approvals.at(-1) ?? {}, { decision: event.decision, decided_by: event.decided_by });
        if (event.reason) this.#remark('hint', `${event.decided_by}: ${event.reason}`);
        this.#goOn();
        break;
      case 'hook_message':
        this.#remark('hint', `${event.hook}: ${event.text}`);
        break;
      case 'hook_failed':
        this.#reports.push({ name: event.hook, timing: event.timing, verdict: 'failed' });
        this.#remark('error', `The hook ${event.hook} failed: ${event.error}`);
        break;
      case 'shadow_verdict':
        this.#reports.push({ name: event.hook, timing: event.timing, verdict: event.verdict, reason: event.reason, shadow: true });
        this.#remark('hint', shadowSentence(this.#reports[this.#reports.length - 1]));
        break;
      case 'tool_finished':
        this.#end = event;
        this.#goOn();
    }
    this.#summarise();
  }

  /** @param {SessionEvent} event Of its subagent. @param {HTMLElement} part */
  addChild({ agent }, part) {
    this.#children ??= this.element.appendChild(
      el('div', { className: 'subagent', role: 'group', ariaLabel: `Subagent ${agent}` }, el('p', 'hint', `Subagent ${agent}`)));
    this.#children.append(part);
  }

  /** @param {string[] | undefined} spared The files that were left alone; or nothing, if its step is not undone. */
  markUndone(spared) {
    this.#spared = spared;
    this.#summarise();
  }

  /** Gives what takes the focus. */
  reveal() {
    this.#details.open = true;
    return this.#summary;
  }

  /** @param {string} tone @param {string} text */
  #remark(tone, text) {
    this.#remarks.append(longText(el('p', `${tone} prose`), text));
  }

  /** @param {string} status @param {HTMLElement[]} parts */
  #wait(status, ...parts) {
    this.#status = status;
    fill(this.#body, ...parts);
    this.#details.open = true;
  }

  #goOn() {
    if (this.#status !== 'running') this.#details.open = false;
    this.#status = 'running';
    fill(this.#body);
    this.#draw();
  }

  /** @returns {Effects} */
  #allEffects() {
    const known = this.#audited ?? /** @type {Effects | undefined} */ (this.#end);
    return { ...known, hooks: [...known?.hooks ?? [], ...this.#reports] };
  }

  #statusView() {
    if (!this.#end) return this.#status === 'running' ? pill('running') : el('span', 'pill waiting', this.#status);
    const effects = this.#allEffects();
    const spared = this.#spared;
    const { changed = [], changed_total: total = changed.length } = effects;
    // An undo takes back only changes to files, and not a request that a command sent.
    if (!spared || total === 0) return outcomeView(this.#end.outcome, effects);
    const { length: staying } = changed.filter((path) => isAmong(spared, path));
    if (staying === 0) return pill('undone');
    return el('span', 'pill unknown', staying < total ? 'partly undone' : 'left alone');
  }

  #summarise() {
    const end = this.#end;
    fill(this.#summary,
      el('strong', 'clip', this.start.tool),
      el('code', 'clip grow', subjectOf(this.args)),
      el('span', 'row wrap outcome',
        end?.images && el('span', 'hint', plural(end.images.length, 'image')),
        end?.decided_by && el('span', 'hint clip', `by ${decidersOf({ approvals: this.#approvals, decided_by: end.decided_by })}`),
        end?.duration_ms > 0 && el('span', 'hint', duration(1000 * end?.duration_ms)),
        ...badges(this.#allEffects()),
        this.#statusView()));
  }

  /** A long session has thousands of calls, so a body is drawn only when it is opened. */
  #draw() {
    if (!this.#details.open || this.#body.hasChildNodes()) return;
    fill(this.#body, el('h2', {}, Object.keys(this.args).length > 0 ? 'Arguments' : 'No arguments'), argumentList(this.args, false));
    const end = this.#end;
    if (!end) return;
    const changes = el('div', 'stack');
    this.#body.append(el('h2', {}, 'Result'), textBlock(end.result), imagesView(this.session, end.images) ?? '',
      this.#effects, changes, this.#hooks);
    this.#drawEffects(/** @type {Effects} */ (end));
    this.#loadAudit().catch(() => {}); // The event has told nearly all of it.
    if (!READ_ONLY.includes(end.tool) && !['skipped', 'denied'].includes(end.outcome)) this.#loadChanges(changes);
  }

  /** @param {Effects} effects */
  #drawEffects(effects) {
    fill(this.#effects, ...effectsView(effects));
    fill(this.#hooks, ...hooksView(effects));
  }

  async #loadAudit() {
    /** @type {{data: (Effects & {call_id: string})[]}} */
    const { data } = await get(`sessions/${this.session}/audit?step=${this.start.step}`);
    this.#audited = data.filter(({ call_id: id }) => id === this.id)[this.repeats];
    if (!this.#audited) return;
    this.#drawEffects(this.#audited);
    this.#summarise();
  }

  /** @param {HTMLElement} changes */
  async #loadChanges(changes) {
    const { step } = this.start;
    try {
      /** @type {{patch: string, notes: string[]}} */
      const { patch, notes } = await get(`sessions/${this.session}/diff?step=${step}&redact=1`);
      fill(changes,
        patch && el('div', 'row wrap', el('h2', 'grow', `Changes of step ${step}`),
          el('button', { className: 'quiet', onclick: () => save(patch, `step-${step}.diff`) }, 'Download'),
          hasRole('use') && el('button', { className: 'quiet', onclick: action(this.undo) }, 'Undo from here')),
        patch && patchView(patch),
        ...notes.map((note) => el('p', 'hint prose', note)));
    } catch (error) {
      fill(changes, el('div', 'row', el('p', 'error grow', `The changes cannot be shown: ${/** @type {Error} */ (error).message}`),
        el('button', { className: 'quiet', onclick: action(() => this.#loadChanges(changes)) }, 'Try again')));
    }
  }
}
