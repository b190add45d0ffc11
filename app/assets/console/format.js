// Times, tokens and money, as people read them.

/** @typedef {import('./api.js').Usage} Usage */

const DAY_MS = 86_400_000;
const COMPACT = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 });
const DAY = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium' });
const MOMENT = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'medium' });
const CENTS = new Intl.NumberFormat('en', { style: 'currency', currency: 'USD' });
const TWO_DIGITS = new Intl.NumberFormat('en', { style: 'currency', currency: 'USD', maximumSignificantDigits: 2 });

/** @param {string | number} time */
export const fullTime = (time) => MOMENT.format(new Date(time));

/** @param {string} time */
export function timeAgo(time) {
  const age = Date.now() - Date.parse(time);
  if (age < 60_000) return 'just now';
  if (age < 3_600_000) return `${Math.floor(age / 60_000)} min ago`;
  return age < DAY_MS ? `${Math.floor(age / 3_600_000)} h ago` : DAY.format(Date.parse(time));
}

/** A small amount keeps two digits, so that it does not look free. @param {number} amount */
export const dollars = (amount) => (amount > 0 && amount < 0.1 ? TWO_DIGITS : CENTS).format(amount);

/** @param {Usage} usage */
export const tokensOf = (usage) => usage.input_tokens + usage.output_tokens;

/** The tokens, and the cost if the model has a price. @param {Usage} usage */
export const spending = (usage) => [
  ...tokensOf(usage) > 0 ? [`${COMPACT.format(tokensOf(usage))} tokens`] : [],
  ...usage.cost_usd === undefined ? [] : [dollars(usage.cost_usd)],
];

/** An idle session is known by how its last run ended. @param {import('./api.js').Session} session */
export const stateOf = (session) => (session.status === 'idle' ? session.last_run?.status ?? 'idle' : session.status);

/** @param {import('./api.js').Session} session */
export const titleOf = (session) => session.title.trim() || 'No message yet';

/** @param {import('./api.js').Session} session */
export const workspaceOf = (session) => session.workspace.slice(session.workspace.lastIndexOf('/') + 1);
