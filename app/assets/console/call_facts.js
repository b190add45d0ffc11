// What the timeline and the audit both show of a call.
import { bar, duration, el, pill, plural } from './dom.js';
import { longList } from './long.js';

/**
 * @typedef {{name: string, timing: string, verdict: string, duration_us?: number, error?: string, reason?: string,
 *   notice?: string, shadow?: boolean}} HookRun
 * @typedef {{host: string, port: number, decision: string, decided_by: string}} Connection
 * @typedef {{kind: string, reason: string, decision: string, decided_by: string}} PastApproval
 * @typedef {{hooks?: HookRun[], connections?: Connection[], changed?: string[], changed_total?: number, rejected?: string[],
 *   rejected_total?: number, approvals?: PastApproval[]}} Effects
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

/** @param {HookRun} hook */
const hasFailed = ({ error, verdict }) => Boolean(error) || verdict === 'failed';

/** A call that a guard failed to judge is not shown in green. @param {string} outcome @param {Effects} effects */
export const outcomeView = (outcome, { hooks = [], rejected }) =>
  (outcome === 'ok' && (rejected || hooks.some((hook) => hasFailed(hook) && !hook.shadow)) ? el('span', 'pill unknown', outcome) : pill(outcome));

/** What the outcome alone would hide. @param {Effects} effects */
export function badges({ hooks = [], connections = [], rejected, rejected_total: rejectedTotal }) {
  const [reached, refused, wanted] = ['allow', 'deny', 'unknown'].map((kind) => connections.filter(({ decision }) => decision === kind).length);
  const shadows = new Set(hooks.flatMap(({ shadow, verdict }) => (shadow && WOULD[verdict]?.[0]) || []));
  return [
    hooks.some((hook) => hasFailed(hook) && !hook.shadow) && el('span', 'pill failed', 'hook failed'),
    rejected && el('span', 'pill denied', `${plural(rejectedTotal ?? rejected.length, 'change')} rejected`),
    refused > 0 && el('span', 'pill denied', `${plural(refused, 'host')} refused`),
    reached > 0 && el('span', 'pill', plural(reached, 'host')),
    wanted > 0 && el('span', 'pill unknown', `${plural(wanted, 'host')} undecided`),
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

/** @param {{decision: string, decided_by: string}} decided @param {string} denial */
const decisionView = ({ decision, decided_by: by }, denial) => (decision === 'unknown' ? [el('span', 'pill unknown', 'undecided')] : [
  decision === 'allow' ? el('span', 'pill ok', 'allowed') : el('span', 'pill denied', denial),
  el('span', 'hint', `by ${by}`),
]);

/** @param {PastApproval} approval */
const approvalView = (approval) => el('div', 'row wrap',
  el('code', {}, approval.kind), ...decisionView(approval, 'denied'), el('span', 'hint prose', approval.reason));

/** All who had a say in a call, once each. @param {Effects & {decided_by: string}} call */
export const decidersOf = ({ approvals = [], decided_by: last }) =>
  [...new Set([...approvals.map(({ decided_by: by }) => by), last])].filter(Boolean).join(', ');

/** @param {Connection} connection */
const connectionView = ({ host, port, ...decided }) => el('div', 'row wrap',
  el('code', {}, `${host.includes(':') && !host.startsWith('[') ? `[${host}]` : host}:${port}`),
  ...decisionView(decided, 'refused'));

/** @param {Effects} effects */
export function effectsView({ approvals, connections, rejected, rejected_total: total }) {
  return [
    approvals && el('h2', {}, 'Approvals'),
    approvals && longList(el('div', 'facts'), approvals, 20, 'approval', approvalView),
    rejected && el('h2', {}, 'Rejected changes'),
    rejected && longList(el('div', 'facts'), rejected, 20, 'file', (path) => el('code', 'bad', path)),
    rejected && total && el('p', 'hint', `And ${plural(total - rejected.length, 'other file')}.`),
    connections && el('h2', {}, 'Connections'),
    connections && longList(el('div', 'facts'), connections, 20, 'host', connectionView),
  ].map((part) => part || null);
}

/** @param {Effects} effects */
export const hooksView = ({ hooks = [] }) => (hooks.length > 0 ? [el('h2', {}, 'Hooks'), hookBars(hooks)] : []);
