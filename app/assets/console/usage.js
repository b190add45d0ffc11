// The tenant's tokens and cost, by day and model.
import { account, poll } from './api.js';
import { bar, el, fillIfChanged } from './dom.js';
import { dollars, tokensOf } from './format.js';

/**
 * @typedef {import('./api.js').Usage} Usage
 * @typedef {Usage & {day: string, model: string}} Row
 */

const DAY_MS = 86_400_000;

/** @param {number} [count] */
const number = (count = 0) => count.toLocaleString('en');

/** @param {Usage} usage */
const costOf = (usage) => (usage.cost_usd === undefined ? '–' : dollars(usage.cost_usd));

/** @param {string} name @param {string} value */
const total = (name, value) => el('div', 'card', el('dt', 'hint', name), el('dd', {}, value));

/** @param {Row[]} rows */
function tableOf(rows) {
  const most = rows.reduce((largest, row) => Math.max(largest, tokensOf(row)), 1);
  const head = (/** @type {string} */ name, className = '') => el('th', { scope: 'col', className }, name);
  return el('table', {},
    el('thead', {}, el('tr', {}, head('Day and model'), head('Tokens', 'wide'), head('Input'), head('Cached', 'wide'), head('Output'), head('Cost'))),
    el('tbody', {}, ...[...rows].reverse().map((row) => el('tr', {},
      el('th', { scope: 'row' }, el('p', {}, row.day), el('p', 'hint', row.model)),
      el('td', 'wide', el('div', 'track', bar(tokensOf(row) / most))),
      el('td', {}, number(row.input_tokens)), el('td', 'wide', number(row.cached_tokens)),
      el('td', {}, number(row.output_tokens)), el('td', {}, costOf(row))))));
}

/** @param {Usage & {data: Row[]}} usage */
function reportOf(usage) {
  if (usage.data.length === 0) return [el('p', 'empty', 'Nothing was used in this period.')];
  return [
    el('dl', 'totals', total('Cost', costOf(usage)), total('Input tokens', number(usage.input_tokens)),
      total('Of those, cached', number(usage.cached_tokens)), total('Output tokens', number(usage.output_tokens))),
    el('div', 'card', tableOf(usage.data)),
    usage.data.some((row) => row.cost_usd === undefined)
      && el('p', 'hint', 'The cost leaves out the models marked –, which have no price in the server\'s settings.'),
  ];
}

/** @returns {import('./main.js').Page} */
export function usagePage() {
  const report = el('div', 'column usage');
  const period = el('select', { ariaLabel: 'Period', onchange: () => dispatchEvent(new Event('changed')) },
    el('option', { value: '1' }, 'Today'), el('option', { value: '7' }, 'Last 7 days'),
    el('option', { value: '30', selected: true }, 'Last 30 days'), el('option', { value: '365' }, 'Last 365 days'));
  return {
    parts: [
      el('div', 'top', el('div', 'row', el('h1', 'grow', 'Usage'), period),
        el('p', 'hint', `The tenant ${account.tenant}, by days in UTC.`)),
      el('div', 'scroll', report),
    ],
    async refresh() {
      const first = new Date(Date.now() - (Number(period.value) - 1) * DAY_MS);
      const usage = await poll(`usage?from=${first.toISOString().slice(0, 10)}`);
      fillIfChanged(report, usage, () => reportOf(usage));
    },
  };
}
