// Each hook's report over the tenant's stored calls, beside this node's live figures.
import { get, hasRole, READERS } from './api.js';
import { bar, duration, el, fill, plural } from './dom.js';
import { addressOf, addressQuery, controlIn, goFrom, queryOf, timeView } from './links.js';

/**
 * @typedef {{name: string, timing: string, shadow?: boolean, dropped?: number, cut_off?: number, failures: number, p50_us: number, p99_us: number, max_us: number}} Figures
 * @typedef {Figures & {calls: number, async?: boolean}} Live
 * @typedef {{kind: string, session_id: string, step: number, call_id: string, tool: string, summary: string, text: string,
 *   timestamp: string}} Example
 * @typedef {Figures & {runs: number, stops: number, asks: number, allows: number, rewrites: number, feedback: number, examples: Example[]}} Report
 */

const PERIODS = [['1h', 'Last hour'], ['24h', 'Last 24 hours'], ['7d', 'Last 7 days'], ['30d', 'Last 30 days']];
const USUAL_PERIOD = '7d';

/** By an example's kind: what a hook did, and what a shadow hook would do. @type {Record<string, string[]>} */
const DEEDS = {
  stop: ['Stopped', 'Would stop'],
  ask: ['Asked', 'Would ask'],
  allow: ['Allowed', 'Would allow'],
  rewrite: ['Rewrote', 'Would rewrite'],
  feedback: ['Told the model', 'Would tell the model'],
};

/** @param {string} kind @param {boolean} isShadow */
const deedOf = (kind, isShadow) => DEEDS[kind]?.[Number(isShadow)] ?? 'Failed';

/** The axis runs from 0.1 µs to 10 s, in powers of ten. @param {number} micros */
const place = (micros) => (Math.log10(micros) + 1) / 8;

/** Touches only what has changed, since a redraw would clear the reader's selection. @param {HTMLElement} element @param {string} text */
function setText(element, text) {
  if (element.textContent !== text) fill(element, text);
}

/** A heading over labelled numbers. */
class FigureGroup {
  #list = el('dl', 'figures');
  #dropped = el('p', 'hint warn');
  /** @type {Map<string, HTMLElement>} */
  #values = new Map();

  /** @param {string} title */
  constructor(title) {
    this.element = el('div', { role: 'group', ariaLabel: title, hidden: true }, el('h2', {}, title), this.#list, this.#dropped);
  }

  /** @param {Record<string, number>} counts @param {Figures} figures */
  show(counts, { failures, dropped = 0, cut_off: cutOff = 0, p50_us: median, p99_us: tail, max_us: longest }) {
    this.element.hidden = false;
    setText(this.#dropped, [dropped > 0 && `It missed ${plural(dropped, 'call')}, as it was too far behind.`,
      cutOff > 0 && `It was cut off at exit on ${plural(cutOff, 'call')}.`].filter(Boolean).join(' '));
    for (const [label, count] of Object.entries(counts)) this.#set(label, count.toLocaleString('en'));
    this.#set('Failed', failures.toLocaleString('en')).classList.toggle('bad', failures > 0);
    for (const [label, time] of Object.entries({ Median: median, p99: tail, Longest: longest })) this.#set(label, counts.Runs > 0 ? duration(time) : '–');
  }

  /** @param {string} label @param {string} text */
  #set(label, text) {
    let value = this.#values.get(label);
    if (!value) {
      this.#values.set(label, value = el('dd'));
      this.#list.append(el('div', label === 'Median' ? 'first-time' : '', el('dt', 'hint', label), value));
    }
    setText(value, text);
    return value;
  }
}

/** @param {Example} example @param {boolean} isShadow */
function exampleView(example, isShadow) {
  const { kind, tool, summary, text, timestamp, step } = example;
  const label = deedOf(kind, isShadow).toLowerCase();
  return el('li', {}, el('a', { href: addressOf(example) },
    el('span', 'row', el('strong', 'clip', tool || 'Session'), el('code', 'clip grow', summary),
      el('span', `pill ${kind === 'failure' ? 'failed' : isShadow ? 'shadow' : ['stop', 'ask'].includes(kind) ? 'skipped' : ''}`, label)),
    text && el('span', kind === 'failure' ? 'prose error' : 'prose', text),
    el('span', 'hint', timeView(timestamp), ` · session ${example.session_id.slice(0, 8)}`, step > 0 && `, step ${step}`)));
}

class HookCard {
  #report = new FigureGroup('In the period');
  #live = new FigureGroup('Live on this node');
  #unused = el('p', 'hint unused', 'The report has no run of it.');
  #track = el('div', 'track');
  #examples = el('div', 'stack');
  #isLive = false;

  /** @param {Figures & {async?: boolean}} hook */
  constructor({ name, timing, shadow, async }) {
    const axis = el('div', 'axis hint', ...[0.1, 10, 1e3, 1e5].map((micros) => el('span', {}, duration(micros))));
    this.element = el('article', { className: 'card hook', ariaLabel: `${name}, ${timing}` },
      el('div', 'sides',
        el('div', 'row wrap', el('code', 'name', name), el('span', 'pill', timing),
          shadow && el('span', 'pill shadow', 'shadow'), async && el('span', 'pill', 'async')),
        el('div', { className: 'chart', ariaHidden: 'true' }, this.#track, axis)),
      el('div', 'sides', this.#unused, this.#report.element, this.#live.element), this.#examples);
  }

  /** @param {Live} live */
  showLive(live) {
    this.#isLive = true;
    this.#live.show({ Runs: live.calls }, live);
    this.#chart(live.calls, live);
  }

  /** @param {Report} report */
  showReport(report) {
    const { runs, stops, asks, allows, rewrites, feedback, shadow = false, examples } = report;
    this.#unused.remove();
    const rarer = Object.entries({ allow: allows, rewrite: rewrites, feedback }).filter(([, count]) => count > 0);
    const counts = [...Object.entries({ stop: stops, ask: asks }), ...rarer].map(([kind, count]) => [deedOf(kind, shadow), count]);
    this.#report.show({ Runs: runs, ...Object.fromEntries(counts) }, report);
    if (!this.#isLive) this.#chart(runs, report);
    fill(this.#examples, examples.length > 0 && el('details', { open: report.failures > 0 },
      el('summary', 'hint', plural(examples.length, 'example')),
      el('ol', 'results', ...examples.map((example) => exampleView(example, shadow)))));
  }

  /** @param {number} runs @param {Figures} figures */
  #chart(runs, { p50_us: median, p99_us: tail }) {
    fill(this.#track, runs > 0 && bar(place(tail), 'faint'), runs > 0 && bar(place(median)));
  }
}

/** @returns {import('./main.js').Page} */
export function hooksPage() {
  const seesLive = hasRole('administer');
  const since = addressQuery().get('since') || USUAL_PERIOD;
  const periods = PERIODS.some(([value]) => value === since) ? PERIODS : [...PERIODS, [since, `Since ${since}`]];
  const period = el('select', { name: 'since', ariaLabel: 'Period' }, ...periods.map(([value, label]) => el('option', { value, selected: value === since }, label)));
  const reportNote = el('p', { className: 'hint', role: 'status' }, 'This key cannot read the report, with its errors and examples. That takes the role use or approve.');
  const liveNote = el('p', 'hint', !seesLive && 'The node’s live figures take the role administer.');
  const list = el('div', 'stack');
  const empty = el('p', { className: 'empty', hidden: true });

  /** @type {Map<string, HookCard>} */
  const cards = new Map();
  /** @type {Live[]} */
  let live = [];
  /** @type {Report[] | undefined} */
  let reports;
  let loads = 0;

  const keyOf = (/** @type {Figures} */ { name, timing, shadow }) => `${timing} ${Boolean(shadow)} ${name}`;
  const cardOf = (/** @type {Figures} */ hook) => {
    if (!cards.has(keyOf(hook))) cards.set(keyOf(hook), new HookCard(hook));
    return /** @type {HookCard} */ (cards.get(keyOf(hook)));
  };

  /** The chain in its order, and then the hooks that have left it. */
  function arrange() {
    const wanted = new Set([...live, ...reports ?? []].map((hook) => cardOf(hook).element));
    list.classList.toggle('reported', reports !== undefined);
    if (wanted.size !== list.children.length || [...wanted].some((card, index) => list.children[index] !== card)) fill(list, ...wanted);
    empty.hidden = wanted.size > 0 || (!reports && hasRole(...READERS));
    setText(empty, seesLive ? 'No hook is set up.' : 'No hook has run for your sessions in this period.');
  }

  /** It reads many sessions, so it is not repeated by itself. */
  async function loadReport() {
    const number = ++loads;
    fill(reportNote, 'Reading the period’s calls…');
    const report = await get(`hooks/report${queryOf({ since: period.value })}`).catch((error) => ({ error }));
    if (number !== loads) return;
    reports = report.hooks;
    cards.clear();
    for (const hook of live) cardOf(hook).showLive(hook);
    for (const hook of reports ?? []) cardOf(hook).showReport(hook);
    arrange();
    if (report.error) return fill(reportNote, el('span', 'error', `The report cannot be shown: ${report.error.message}`));
    fill(reportNote, `The period covers ${plural(report.calls, 'call')} of your sessions since `, timeView(report.since), '. ',
      el('span', 'warn', report.note, report.damaged_sessions > 0 && ` The trail is damaged in ${plural(report.damaged_sessions, 'session')}.`));
  }

  async function refresh() {
    if (!seesLive) return;
    const { data, since: start } = await get('hooks');
    live = data;
    for (const hook of live) cardOf(hook).showLive(hook);
    arrange();
    if (liveNote.dataset.since === start) return;
    liveNote.dataset.since = start;
    fill(liveNote, 'The live figures cover all tenants since this node started, on ', timeView(start), '.');
  }

  period.onchange = () => goFrom(period, `#/hooks${queryOf({ since: period.value })}`);
  const controls = el('div', { className: 'row', hidden: !hasRole(...READERS) }, period, el('button', { onclick: loadReport }, 'Refresh'));
  if (hasRole(...READERS)) loadReport();
  return {
    parts: [
      el('div', 'top row wrap', el('h1', 'grow', 'Hooks'), controls),
      el('div', 'scroll', el('div', 'column',
        el('div', {}, reportNote, liveNote, el('p', 'hint', 'A bar is solid up to the median, and faint up to the 99th percentile.')), list, empty)),
    ],
    refresh,
    focus: controlIn(controls),
  };
}
