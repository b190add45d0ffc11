// What the timeline and the audit both show of a call.
import { asText } from './approvals.js';
import { bar, duration, el, pill, plural } from './dom.js';
import { longList } from './long.js';

/**
 * @typedef {{name: string, timing: string, verdict: string, duration_us?: number, error?: string, reason?: string,
 *   notice?: string, shadow?: boolean}} HookRun
 * @typedef {{host: string, port: number, decision: string, decided_by: string}} Connection
 * @typedef {{hooks?: HookRun[], connections?: Connection[], changed?: string[], changed_total?: number, rejected?: string[],
 *   rejected_total?: number}} Effects
 */

/** A shadow hook's verdicts that would have made a difference: a verb, and what it would have done. @type {Record<string, string[]>} */
const WOULD = {
  skip: ['stop', 'stopped this'],
  block: ['stop', 'stopped this'],
  substitute: ['stop', 'given a result in the tool’s place'],
  halt: ['stop', 'ended the run'],
  reject: ['reject', 'rejected changes'],
  ask: ['ask', 'asked for approval'],
};

/** The argument that says most. @param {Record<string, unknown>} args */
export const subjectOf = (args) =>
  asText(args.command ?? args.pattern ?? args.path ?? args.url ?? args.question ?? args.prompt ?? Object.values(args)[0] ?? '').slice(0, 200);

/** @param {HookRun} hook */
const hasFailed = ({ error, verdict }) => Boolean(error) || verdict === 'failed';

/** A call that a guard failed to judge is not shown in green. @param {string} outcome @param {Effects} effects */
export const outcomeView = (outcome, { hooks = [], rejected }) =>
  (outcome === 'ok' && (rejected || hooks.some((hook) => hasFailed(hook) && !hook.shadow)) ? el('span', 'pill unknown', outcome) : pill(outcome));

/** What the outcome alone would hide. @param {Effects} effects */
export function badges({ hooks = [], connections = [], rejected, rejected_total: rejectedTotal }) {
  const refused = connections.filter(({ decision }) => decision === 'deny').length;
  const shadows = new Set(hooks.flatMap(({ shadow, verdict }) => (shadow && WOULD[verdict]?.[0]) || []));
  return [
    hooks.some((hook) => hasFailed(hook) && !hook.shadow) && el('span', 'pill failed', 'hook failed'),
    rejected && el('span', 'pill denied', `${plural(rejectedTotal ?? rejected.length, 'change')} rejected`),
    refused > 0 && el('span', 'pill denied', `${plural(refused, 'host')} refused`),
    connections.length > refused && el('span', 'pill', plural(connections.length - refused, 'host')),
    ...[...shadows].map((verb) => el('span', 'pill shadow', `shadow: would ${verb}`)),
  ];
}

/** @param {HookRun} hook */
export const shadowSentence = ({ name, verdict, reason }) =>
  `The shadow hook ${name} ${WOULD[verdict] ? `would have ${WOULD[verdict][1]}` : verdict}${reason ? `: ${reason}` : '.'}`;

/** @param {HookRun[]} hooks */
function hookBars(hooks) {
  const longest = hooks.reduce((most, hook) => Math.max(most, hook.duration_us ?? 0), 1);
  return longList(el('div', 'bars'), hooks, 100, 'hook', (hook) => el('div', 'hook-run',
    el('code', {}, hook.name),
    el('span', 'hint', `${hook.timing.replace('_tool', '')} · ${hook.shadow ? 'shadow · ' : ''}${hook.verdict}`),
    el('div', 'track', bar((hook.duration_us ?? 0) / longest, hasFailed(hook) ? 'bad' : hook.shadow ? 'faint' : '')),
    el('span', 'time', hook.duration_us !== undefined && duration(hook.duration_us)),
    hook.error && el('span', 'error detail', hook.error),
    hook.notice && el('span', 'hint detail', hook.notice)));
}

/** @param {Connection} connection */
const connectionView = ({ host, port, decision, decided_by: by }) => el('div', 'row wrap',
  el('code', {}, `${host.includes(':') && !host.startsWith('[') ? `[${host}]` : host}:${port}`),
  el('span', `pill ${decision === 'allow' ? 'ok' : 'denied'}`, decision === 'allow' ? 'allowed' : 'refused'),
  el('span', 'hint', `by ${by}`));

/** @param {Effects} effects */
export function effectsView({ connections, rejected, rejected_total: total }) {
  return [
    rejected && el('h2', {}, 'Rejected changes'),
    rejected && longList(el('div', 'facts'), rejected, 20, 'file', (path) => el('code', 'bad', path)),
    rejected && total && el('p', 'hint', `And ${plural(total - rejected.length, 'other file')}.`),
    connections && el('h2', {}, 'Connections'),
    connections && longList(el('div', 'facts'), connections, 20, 'host', connectionView),
  ].map((part) => part || null);
}

/** @param {Effects} effects */
export const hooksView = ({ hooks = [] }) => (hooks.length > 0 ? [el('h2', {}, 'Hooks'), hookBars(hooks)] : []);
