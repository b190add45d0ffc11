// The inbox, and the form that answers one request.
import { account, get, post } from './api.js';
import { action, byId, el, fill, showInPlace } from './dom.js';
import { patchView } from './patch.js';

/** Whole, since this is what a person approves. @param {Record<string, unknown>} args */
export function argumentList(args) {
  return el('dl', 'fields', ...Object.entries(args).flatMap(([name, value]) => [
    el('dt', {}, name),
    el('dd', {}, el('pre', {}, typeof value === 'string' ? value : JSON.stringify(value, null, 2))),
  ]));
}

/** @param {string} id @param {string} question @param {unknown} options */
function questionForm(id, question, options) {
  const words = el('input', { className: 'grow', placeholder: 'Your answer', ariaLabel: 'Answer' });
  const button = (/** @type {string} */ label, /** @type {string} */ className, /** @type {() => object} */ body) =>
    el('button', { className, onclick: action(() => post(`approvals/${id}`, body())) }, label);
  return el('div', 'approval stack',
    el('p', 'prose', question),
    account.roles.includes('approve')
      ? el('div', 'stack answer',
        ...(Array.isArray(options) ? options : []).map((option) => button(option, '', () => ({ answer: option }))),
        el('div', 'row', words, button('Decline', '', () => ({ decision: 'deny' })),
          button('Answer', 'primary', () => ({ answer: words.value }))))
      : el('p', 'hint', 'This key cannot answer questions.'));
}

/** @param {string} id @param {{[field: string]: any}} request An approval, or the event that announces it. */
export function approvalForm(id, { tool, args, reason: why, diff, agent }) {
  if (tool === 'ask_user' && why === args.question) return questionForm(id, why, args.options);
  const reason = el('input', { className: 'grow', placeholder: 'Reason, or what to do instead', ariaLabel: 'Reason' });
  const button = (/** @type {string} */ label, /** @type {string} */ className) => el('button', {
    className,
    onclick: action(async () => {
      await post(`approvals/${id}`, { decision: label.toLowerCase(), reason: reason.value });
      byId('page').focus();
    }),
  }, label);
  return el('div', 'approval stack',
    diff && patchView(diff),
    el('p', 'prose', `${agent ? `The subagent ${agent} needs` : 'Needs'} approval: ${why}`),
    account.roles.includes('approve')
      ? el('div', 'row answer', reason, button('Deny', ''), button('Allow', 'primary'))
      : el('p', 'hint', 'This key cannot answer approvals.'));
}

/** @param {import('./api.js').Approval} approval */
function card(approval) {
  const { id, session_id: session, tool, args, expires } = approval;
  const until = new Date(expires).toLocaleString(undefined, { dateStyle: 'medium', timeStyle: 'short' });
  const link = el('a', { className: 'link clip grow', href: `#/sessions/${session}` }, session);
  get(`sessions/${session}`).then(({ title }) => fill(link, title), () => {});
  return el('article', 'card',
    el('div', 'row', el('strong', 'clip', tool), link, el('span', 'hint', `Expires ${until}`)),
    argumentList(args), approvalForm(id, approval));
}

/** Keeps the card's size, or the next card's buttons would move under the pointer. @param {HTMLElement} card */
function settle(card) {
  card.style.height = `${card.getBoundingClientRect().height}px`;
  card.classList.add('settled');
  card.querySelector('.answer')?.replaceWith(el('p', 'hint', 'This has been answered, or has ended.'));
}

/** @returns {import('./main.js').Page} */
export function approvalsPage() {
  const list = el('div', 'column');
  const empty = el('p', { className: 'empty', hidden: true }, 'Nothing is waiting for an answer.');
  /** @type {Map<string, HTMLElement>} */
  const cards = new Map();
  const clear = el('button', 'quiet', 'Clear answered');
  clear.onclick = () => {
    for (const [id, shown] of cards) {
      if (!shown.matches('.settled')) continue;
      shown.remove();
      cards.delete(id);
    }
    showInPlace(clear, false);
  };
  showInPlace(clear, false);
  return {
    parts: [
      el('div', 'top', el('div', 'row', el('h1', 'grow', 'Approvals'), clear),
        el('p', 'hint', 'The oldest first. An answer holds for exactly these arguments.')),
      el('div', 'scroll', list, empty),
    ],
    refresh(approvals) {
      const pending = new Set(approvals.map(({ id }) => id));
      for (const [id, shown] of cards) {
        if (pending.has(id) || shown.matches('.settled')) continue;
        settle(shown);
        showInPlace(clear, true);
      }
      for (const approval of approvals) {
        if (!cards.has(approval.id)) cards.set(approval.id, list.appendChild(card(approval)));
      }
      empty.hidden = approvals.length > 0;
    },
  };
}
