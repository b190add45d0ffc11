// A chart of what each hook costs, over all sessions.
import { get } from './api.js';
import { bar, duration, el, fill } from './dom.js';

/** @typedef {{name: string, timing: string, calls: number, failures: number, p50_us: number, p99_us: number}} HookStats */

/** The axis runs from 0.1 µs to 10 s, in powers of ten. @param {number} micros */
const place = (micros) => (Math.log10(micros) + 1) / 8;

/** @param {HookStats} hook */
function rowOf({ name, timing, calls, failures, p50_us: median, p99_us: tail }) {
  const times = [median, tail].map((time) => (calls > 0 ? duration(time) : '–'));
  return [
    el('div', {}, el('p', 'clip', el('code', {}, name)), el('p', 'hint', timing)),
    el('div', 'track', calls > 0 && bar(place(tail), 'faint'), calls > 0 && bar(place(median))),
    ...[...times, calls.toLocaleString('en')].map((text) => el('span', 'time', text)),
    el('span', 'time', el('span', failures > 0 ? 'pill failed' : '', failures.toLocaleString('en'))),
  ];
}

/** @returns {import('./main.js').Page} */
export function hooksPage() {
  const chart = el('div', 'bars chart');
  const heads = [
    el('h2', {}, 'Hook'),
    el('div', 'axis hint', ...[0.1, 10, 1e3, 1e5].map((micros) => el('span', {}, duration(micros)))),
    ...['Median', 'p99', 'Calls', 'Failed'].map((name) => el('h2', 'time', name)),
  ];
  return {
    parts: [
      el('div', 'top', el('h1', {}, 'Hook latency'),
        el('p', 'hint', 'In the order of the chain, over all sessions. Solid: the median. Faint: the 99th percentile.')),
      el('div', 'scroll', el('div', 'column', el('div', 'card', chart))),
    ],
    async refresh() {
      fill(chart, ...heads, ...(await get('hooks')).data.flatMap(rowOf));
    },
  };
}
