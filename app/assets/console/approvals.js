// The inbox, and the form that answers one request.
import { account, get, post } from './api.js';
import { action, byId, el, fill, reconcile } from './dom.js';

/** Whole, since this is what a person approves. @param {Record<string, unknown>} args */
export function argumentList(args) {
  return el('dl', 'fields', ...Object.entries(args).flatMap(([name, value]) => [
    el('dt', {}, name),
    el('dd', {}, el('pre', {}, typeof value === 'string' ? value : JSON.stringify(value, null, 2))),
  ]));
}

/** @param {string} id @param {string} why */
export function approvalForm(id, why) {
  const reason = el('input', { className: 'grow', placeholder: 'Reason, or what to do instead', ariaLabel: 'Reason' });
  const button = (/** @type {string} */ label, /** @type {string} */ className) => el('button', {
    className,
    onclick: action(async () => {
      await post(`approvals/${id}`, { decision: label.toLowerCase(), reason: reason.value });
      byId('page').focus();
    }),
  }, label);
  return el('div', 'approval stack',
    el('p', 'prose', `Needs approval: ${why}`),
    account.roles.includes('approve')
      ? el('div', 'row', reason, button('Deny', ''), button('Allow', 'primary'))
      : el('p', 'hint', 'This key cannot answer approvals.'));
}

/** @param {import('./api.js').Approval} approval */
function card({ id, session_id: session, tool, args, reason, expires }) {
  const until = new Date(expires).toLocaleString(undefined, { dateStyle: 'medium', timeStyle: 'short' });
  const link = el('a', { className: 'link clip grow', href: `#/sessions/${session}` }, session);
  get(`sessions/${session}`).then(({ title }) => fill(link, title), () => {});
  return el('article', 'card',
    el('div', 'row', el('strong', 'clip', tool), link, el('span', 'hint', `Expires ${until}`)),
    argumentList(args), approvalForm(id, reason));
}

/** @returns {import('./main.js').Page} */
export function approvalsPage() {
  const list = el('div', 'column');
  const empty = el('p', { className: 'empty', hidden: true }, 'Nothing is waiting for an answer.');
  return {
    parts: [
      el('div', 'top', el('h1', {}, 'Approvals'), el('p', 'hint', 'The oldest first. An answer holds for exactly these arguments.')),
      el('div', 'scroll', list, empty),
    ],
    refresh(approvals) {
      reconcile(list, approvals, card);
      empty.hidden = approvals.length > 0;
    },
  };
}
