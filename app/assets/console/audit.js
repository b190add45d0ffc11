// Searches the calls of all sessions. The address holds the filters and the page.
import { get } from './api.js';
import { subjectOf } from './approvals.js';
import { badges, decidersOf, outcomeView } from './call_facts.js';
import { el, fill, plural } from './dom.js';
import { addressOf, addressQuery, controlIn, goFrom, queryOf, timeView } from './links.js';

/**
 * @typedef {import('./call_facts.js').Effects & {session_id: string, step: number, root_step?: number, call_id: string,
 *   timestamp: string, tool: string, args: Record<string, unknown>, outcome: string, decided_by: string, agent?: string,
 *   title?: string, step_undone?: boolean}} AuditedCall
 */

const PAGE_SIZE = '50';
const NAMED_FILES = 3;
const OUTCOMES = ['ok', 'error', 'skipped', 'denied', 'cancelled', 'unknown'];

/** Each parameter of the route, with its label and an example. */
const FILTERS = [
  ['tool', 'Tool', 'run_command'],
  ['outcome', 'Outcome', ''],
  ['path', 'Path', 'src/**/*.js'],
  ['host', 'Host', 'example.com'],
  ['decided_by', 'Decided by', 'A key, hook or rule'],
  ['hook', 'Hook', 'risk_guard'],
  ['since', 'Since', '7d or 2026-01-31'],
  ['until', 'Until', '2h or 2026-01-31'],
];

/** @param {string} name @param {string} example @param {string} value */
function field(name, example, value) {
  if (name !== 'outcome') return el('input', { name, value, placeholder: example, spellcheck: false, autocapitalize: 'off' });
  const choices = new Set(['', ...OUTCOMES, value]);
  return el('select', { name }, ...[...choices].map((choice) => el('option', { value: choice, selected: choice === value }, choice || 'Any')));
}

/** @param {AuditedCall} call */
function resultView(call) {
  const { changed = [], changed_total: total = changed.length, connections = [] } = call;
  const others = total > NAMED_FILES ? ` and ${plural(total - NAMED_FILES, 'other file')}` : '';
  const facts = [
    call.agent && `subagent ${call.agent}`,
    decidersOf(call) && `by ${decidersOf(call)}`,
    total > 0 && `changed ${changed.slice(0, NAMED_FILES).join(', ')}${others}`,
    connections.slice(0, NAMED_FILES).map(({ host }) => host).join(', '),
  ];
  return el('li', {}, el('a', { href: addressOf(call) },
    el('span', 'row', el('strong', 'clip', call.tool), el('code', 'clip grow', subjectOf(call.args)),
      el('span', 'row wrap outcome', ...badges(call), call.step_undone && el('span', 'pill', 'step undone'), outcomeView(call.outcome, call))),
    el('span', 'hint clip', `Step ${call.root_step ?? call.step} of ${call.title || call.session_id}`),
    el('span', 'hint', timeView(call.timestamp), ...facts.map((fact) => fact && ` · ${fact}`))));
}

/** @returns {import('./main.js').Page} */
export function auditPage() {
  const given = addressQuery();
  const status = el('p', { className: 'hint prose', role: 'status' });
  const results = el('div', 'stack');
  const filters = el('details', { className: 'filters', open: matchMedia('(min-width: 821px)').matches || FILTERS.some(([name]) => given.has(name)) },
    el('summary', 'hint', 'Filters'),
    el('div', {}, ...FILTERS.map(([name, label, example]) => el('label', {}, el('span', 'hint', label), field(name, example, given.get(name) ?? '')))));
  const form = el('form', { className: 'stack', role: 'search', ariaLabel: 'Audit' },
    el('div', 'row',
      el('input', { className: 'grow', name: 'text', type: 'search', value: given.get('text') ?? '', ariaLabel: 'Text', placeholder: 'Text in arguments or results' }),
      el('button', { className: 'primary', name: 'search' }, 'Search')),
    filters);

  const fields = () => Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, `${value}`.trim()]));
  const limit = given.get('limit') ?? undefined;
  let searches = 0;

  /** @param {string | undefined} after */
  async function search(after) {
    const number = ++searches;
    const wanted = fields();
    const pageLink = (/** @type {string} */ label, /** @type {string | undefined} */ start) =>
      el('a', { className: 'button', href: `#/audit${queryOf({ ...wanted, limit, after: start })}` }, label);
    fill(status, 'Searching…');
    try {
      /** @type {{data: AuditedCall[], next?: string, damaged?: {session_id: string, damage: string}[]}} */
      const { data, next, damaged = [] } = await get(`audit${queryOf({ ...wanted, limit: limit ?? PAGE_SIZE, after })}`);
      if (number !== searches) return;
      const isFiltered = Object.values(wanted).some(Boolean);
      if (data.length > 0) fill(status, `${plural(data.length, 'call')}${next || after ? ' on this page' : ''}, the newest first.`);
      else if (next) fill(status, 'No call matches so far. Older ones have yet to be searched.');
      else if (after) fill(status, 'There are no older matches.');
      else fill(status, isFiltered ? 'No call matches these filters.' : 'No call has been made yet.');
      fill(results,
        ...damaged.map(({ session_id: id, damage }) => el('p', 'error', `The session ${id} is damaged, so calls of it may be missing: ${damage}`)),
        data.length > 0 && el('ol', 'results', ...data.map(resultView)),
        el('div', 'row', after && pageLink('Newest', undefined), next && pageLink('Older', next),
          isFiltered && el('a', { className: 'button quiet', href: '#/audit' }, 'Clear filters')));
    } catch (error) {
      if (number !== searches) return;
      fill(status, el('span', 'error', /** @type {Error} */ (error).message));
      fill(results);
    }
  }

  form.onsubmit = (event) => {
    event.preventDefault();
    const address = `#/audit${queryOf({ ...fields(), limit })}`;
    if (address === location.hash) search(undefined);
    else goFrom(document.activeElement, address);
  };
  search(given.get('after') ?? undefined);
  return {
    parts: [el('div', 'top', el('h1', {}, 'Audit'), el('p', 'hint', 'The calls of all your sessions. A call must match every filter.')),
      el('div', 'scroll', el('div', 'column', form, status, results))],
    focus: controlIn(form),
  };
}
