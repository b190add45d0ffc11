// The inbox, and the form that answers one request.
import { get, hasRole, post } from './api.js';
import { action, byId, el, fill, pauseClicks, showInPlace } from './dom.js';
import { timeView } from './links.js';
import { textBlock } from './long.js';
import { patchView } from './patch.js';

/** As many as the server lists at a time. */
const PAGE_SIZE = 100;

/** What an answer does, by the approval's kind. @type {Record<string, string>} */
const CONSEQUENCES = {
  changes: 'The call has run. Allow keeps these changes, and Deny discards them.',
  connection: 'The call waits for this host. Allow holds for the rest of the session, and Deny until the next prompt.',
};

/** @param {unknown} value */
const asText = (value) => (typeof value === 'string' ? value : JSON.stringify(value, null, 2));

/**
 * @param {Record<string, unknown>} args
 * @param {boolean} isWhole Nothing is out of sight, as befits what a person approves.
 */
export function argumentList(args, isWhole = true) {
  return el('dl', isWhole ? 'fields' : 'fields brief', ...Object.entries(args).flatMap(([name, value]) => [
    el('dt', {}, name),
    el('dd', {}, isWhole ? el('pre', {}, asText(value)) : textBlock(asText(value))),
  ]));
}

/** The argument that says most. @param {Record<string, unknown>} args */
export const subjectOf = (args) =>
  asText(args.command ?? args.pattern ?? args.path ?? args.url ?? args.question ?? args.prompt ?? Object.values(args)[0] ?? '').slice(0, 200);

/** @param {string} id @param {string} label @param {string} className @param {() => object} body */
const answerButton = (id, label, className, body) => el('button', {
  className,
  onclick: action(async () => {
    await post(`approvals/${id}`, body());
    byId('page').focus();
  }),
}, label);

/** Enter presses `button`; in an empty box, it only moves there. @param {HTMLInputElement} box @param {HTMLElement} button */
function sendOnEnter(box, button) {
  box.onkeydown = (event) => {
    if (event.key !== 'Enter' || event.isComposing || event.repeat) return;
    event.preventDefault();
    if (box.value.trim()) button.click();
    else button.focus();
  };
}

/** @param {string} id @param {unknown} options */
function answerBox(id, options) {
  const words = el('input', { className: 'grow', placeholder: 'Your answer', ariaLabel: 'Answer', maxLength: 10_000 });
  const answer = answerButton(id, 'Answer', 'primary', () => ({ answer: words.value }));
  sendOnEnter(words, answer);
  answer.disabled = true;
  words.oninput = () => {
    answer.disabled = !words.value.trim();
  };
  return el('div', 'stack answer',
    ...(Array.isArray(options) ? options : []).map((option) => answerButton(id, option, 'option', () => ({ answer: option }))),
    el('div', 'row wrap', words, el('div', 'row', answerButton(id, 'Decline', '', () => ({ decision: 'deny' })), answer)));
}

/** @param {string} id */
function decisionBox(id) {
  const reason = el('input', { className: 'grow', placeholder: 'Reason, or what to do instead', ariaLabel: 'Reason', maxLength: 10_000 });
  const deny = answerButton(id, 'Deny', '', () => ({ decision: 'deny', reason: reason.value }));
  const hint = el('p', { className: 'hint', id: `enter-${id}` }, 'Enter in the box denies, and tells the model your reason.');
  reason.setAttribute('aria-describedby', hint.id);
  sendOnEnter(reason, deny);
  const allow = answerButton(id, 'Allow', 'primary', () => ({ decision: 'allow', reason: reason.value }));
  return el('div', 'stack answer', el('div', 'row wrap', reason, el('div', 'row', deny, allow)), hint);
}

/** All that a person needs in order to answer. @param {string} id @param {{[field: string]: any}} request An approval, or its event. */
export function approvalForm(id, { kind, args, reason, diff, agent }) {
  const mayAnswer = hasRole('approve');
  const refusal = el('p', 'hint', 'This key cannot answer. That takes the role approve.');
  if (kind === 'question') return el('div', 'approval stack', el('p', 'prose question', reason), mayAnswer ? answerBox(id, args.options) : refusal);
  return el('div', 'approval stack',
    argumentList(args, !diff || kind !== 'call'),
    diff && patchView(diff),
    el('p', 'prose', `${agent ? `The subagent ${agent} needs` : 'Needs'} approval: ${reason}`),
    Object.hasOwn(CONSEQUENCES, kind) && el('p', 'hint', CONSEQUENCES[kind]),
    mayAnswer ? decisionBox(id) : refusal);
}

/** @param {import('./api.js').Approval} approval */
function card(approval) {
  const { id, session_id: session, tool, kind, expires } = approval;
  const link = el('a', { className: 'link clip grow', href: `#/sessions/${session}` }, session);
  get(`sessions/${session}`).then(({ title }) => fill(link, title || session), () => {});
  return el('article', 'card',
    el('div', 'row wrap', el('strong', 'clip', tool), kind !== 'call' && kind && el('span', 'pill waiting', kind), link,
      el('span', 'hint', 'Expires ', timeView(expires))),
    approvalForm(id, approval));
}

/** @param {{status: string, decided_by?: string}} approval @param {string | undefined} kind */
function endingOf({ status, decided_by: by }, kind) {
  if (status === 'withdrawn' || by === 'cancellation') return 'Withdrawn';
  if (by === 'expiry') return 'Expired';
  const [yes, no] = kind === 'question' ? ['Answered', 'Declined'] : ['Allowed', 'Denied'];
  return `${status === 'allowed' ? yes : no} by ${by}`;
}

/** Shrinks the card to what was asked, and the answer. @param {HTMLElement} card @param {import('./api.js').Approval} approval */
function settle(card, { id, tool, kind, args }) {
  const ending = el('span', 'hint clip', 'No longer waiting');
  get(`approvals/${id}`).then((ended) => fill(ending, endingOf(ended, kind)), () => {});
  card.classList.add('settled');
  fill(card, el('div', 'row', el('strong', 'clip', tool), el('code', 'clip grow', subjectOf(args))), el('div', 'row', ending, card.querySelector('.link')));
}

/** @returns {import('./main.js').Page} */
export function approvalsPage() {
  const list = el('div', 'column');
  const empty = el('p', { className: 'empty', hidden: true }, 'Nothing is waiting for an answer.');
  const full = el('p', { className: 'empty', hidden: true }, `These are the oldest ${PAGE_SIZE}. Any others follow as these are answered.`);
  /** @type {Map<string, {shown: HTMLElement, approval: import('./api.js').Approval}>} */
  const cards = new Map();
  const clear = el('button', 'quiet', 'Clear answered');
  clear.onclick = () => {
    for (const [id, { shown }] of cards) {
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
      el('div', 'scroll', list, empty, full),
    ],
    refresh(approvals) {
      const pending = new Set(approvals.map(({ id }) => id));
      for (const [id, { shown, approval }] of cards) {
        if (pending.has(id) || shown.matches('.settled')) continue;
        // The next card's buttons move, perhaps under the pointer.
        pauseClicks(list);
        settle(shown, approval);
        showInPlace(clear, true);
      }
      for (const approval of approvals) {
        if (!cards.has(approval.id)) cards.set(approval.id, { shown: list.appendChild(card(approval)), approval });
      }
      empty.hidden = approvals.length > 0;
      full.hidden = approvals.length < PAGE_SIZE;
    },
  };
}
