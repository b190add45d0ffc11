// The list of sessions. The server filters and searches it.
import { isRefusal, poll } from './api.js';
import { byId, el, fillIfChanged, markCurrent, pill, plural, reconcile } from './dom.js';
import { fullTime, spending, stateOf, timeAgo, titleOf, workspaceOf } from './format.js';
import { keep, recall } from './stored.js';

/** @typedef {import('./api.js').Session} Session */

const FIRST_COUNT = 50;
const MAX_PAGE = 1000;
const TYPING_MS = 200;

/** `filter` is a parameter of the route, such as `status=running`. */
const asked = () => recall('list', { filter: '', text: '', count: FIRST_COUNT });

/** @param {AbortSignal} signal */
async function fetchSessions(signal) {
  const { filter, text, count } = asked();
  const query = new URLSearchParams(filter);
  if (text) query.set('text', text);
  /** @type {Session[]} */
  const sessions = [];
  for (;;) {
    query.set('limit', `${Math.min(count - sessions.length, MAX_PAGE)}`);
    const { data, next } = await poll(`sessions?${query}`, signal);
    sessions.push(...data);
    if (!next || sessions.length >= count) return { sessions, hasMore: Boolean(next) };
    query.set('after', next);
  }
}

/** @param {HTMLElement} row @param {Session} session */
function showSession(row, session) {
  const [state, age] = [stateOf(session), timeAgo(session.updated)];
  const facts = spending(session.usage).map((text) => `· ${text}`).join(' ');
  fillIfChanged(row.children[0], [session.title, state, age, facts], () => [
    el('span', 'row', el('span', 'clip grow', titleOf(session)), pill(state)),
    el('span', 'row hint',
      el('span', 'clip', workspaceOf(session)),
      facts,
      el('time', { dateTime: session.updated, title: fullTime(session.updated) }, age)),
  ]);
}

/** @param {number} count @param {boolean} hasMore */
function summaryOf(count, hasMore) {
  const { filter, text } = asked();
  if (hasMore) return `The newest ${count.toLocaleString('en')}`;
  if (filter || text) return count === 0 ? 'No session matches.' : `${count.toLocaleString('en')} found`;
  return count === 0 ? 'There are no sessions yet.' : `${plural(count, 'session')} in all`;
}

/** @param {string} text */
const say = (text) => fillIfChanged(byId('listed'), text, () => [text]);

const links = () => [...byId('sessions').querySelectorAll('a')];

/** @param {HTMLAnchorElement} link */
const isCurrent = (link) => location.hash.split('?')[0] === link.hash;

export function markCurrentSession() {
  for (const link of links()) markCurrent(link, isCurrent(link));
}

/** @type {AbortController | undefined} */
let loading;
let dueAt = 0;

async function load() {
  loading?.abort();
  const { signal } = (loading = new AbortController());
  const start = performance.now();
  dueAt = Infinity;
  try {
    const { sessions, hasMore } = await fetchSessions(signal);
    reconcile(byId('sessions'), sessions, ({ id }) => el('li', {}, el('a', { href: `#/sessions/${id}` })), showSession);
    markCurrentSession();
    byId('more').hidden = !hasMore;
    say(summaryOf(sessions.length, hasMore));
  } catch (error) {
    if (signal.aborted) return;
    if (isRefusal(error)) byId('sessions').replaceChildren();
    say(/** @type {Error} */ (error).message);
  }
  loading = undefined;
  // A long list or a slow search is asked for less often, unless something has changed meanwhile.
  const pause = Math.min(Math.max(5 * byId('sessions').children.length, 10 * (performance.now() - start)), 15_000);
  if (dueAt === Infinity) dueAt = performance.now() + pause;
}

export function refreshSessions() {
  if (!loading && performance.now() >= dueAt) load();
}

/** @param {Partial<ReturnType<typeof asked>>} change */
function ask(change) {
  Object.assign(asked(), change);
  keep('list');
  return load();
}

async function showMore() {
  const shown = links().length;
  await ask({ count: shown + Math.min(shown, MAX_PAGE) });
  links()[shown]?.focus();
}

/** @param {number} by @param {(hash: string) => void} go */
export function moveThroughSessions(by, go) {
  const next = links()[links().findIndex(isCurrent) + by];
  if (!next) return;
  next.scrollIntoView({ block: 'nearest' });
  go(next.hash);
}

export async function setUpSessions() {
  const [filter, search] = [byId('filter'), byId('search')];
  const find = () => {
    say('Searching…');
    return ask({ filter: filter.value, text: search.value.trim(), count: FIRST_COUNT });
  };
  let typing = 0;
  byId('list').hidden = false;
  filter.value = asked().filter;
  search.value = asked().text;
  filter.onchange = find;
  search.oninput = () => {
    clearTimeout(typing);
    typing = setTimeout(find, TYPING_MS);
  };
  search.onkeydown = async ({ key, isComposing }) => {
    if (key !== 'Enter' || isComposing) return;
    clearTimeout(typing);
    await find();
    if (document.activeElement === search) links()[0]?.focus();
  };
  byId('more').onclick = showMore;
  addEventListener('changed', () => {
    dueAt = 0;
    refreshSessions();
  });
  await load();
  links().find(isCurrent)?.scrollIntoView({ block: 'center' });
}
