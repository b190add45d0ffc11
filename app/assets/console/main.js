// Signs in, keeps the lists fresh, and shows the page that the address names.
import { account, ApiError, get, sleep } from './api.js';
import { approvalsPage } from './approvals.js';
import { auditPage } from './audit.js';
import { action, byId, el, fill, pill, plural, reconcile } from './dom.js';
import { hooksPage } from './hooks.js';
import { newSessionPage, sessionPage } from './session.js';

/** @typedef {{parts: HTMLElement[], focus?: HTMLElement, refresh?: (approvals: import('./api.js').Approval[]) => unknown}} Page */

const PAGE_SIZE = 50;
const MAX_LISTED = 1000;

let listed = PAGE_SIZE;
let leaving = new AbortController();
/** @type {Page | undefined} */
let page;

/** @param {Element} link @param {boolean} isCurrent */
function mark(link, isCurrent) {
  link.ariaCurrent = isCurrent ? 'page' : null;
}

/** @param {HTMLElement} row @param {import('./api.js').Session} session */
function showSession(row, session) {
  const link = row.children[0];
  mark(link, location.hash.split('?')[0] === `#/sessions/${session.id}`);
  const state = JSON.stringify([session.title, session.status, session.steps, session.last_run?.status]);
  if (row.dataset.state === state) return;
  row.dataset.state = state;
  fill(link,
    el('span', 'clip', session.title || 'No message yet'),
    el('span', 'row',
      el('span', 'hint clip grow', `${session.workspace.split('/').pop()} · ${plural(session.steps, 'step')}`),
      pill(session.status === 'idle' ? session.last_run?.status ?? 'idle' : session.status)));
}

async function refreshLists() {
  if (account.roles.every((role) => role === 'administer')) return [];
  const status = byId('filter').value;
  const [sessions, approvals] = await Promise.all([
    get(`sessions?limit=${listed}${status && `&status=${status}`}`),
    get('approvals'),
  ]);
  reconcile(byId('sessions'), sessions.data,
    (session) => el('li', {}, el('a', { href: `#/sessions/${session.id}` })), showSession);
  byId('more').hidden = !sessions.next || listed === MAX_LISTED;
  byId('pending').hidden = approvals.data.length === 0;
  fill(byId('pending'), `${approvals.data.length}${approvals.next ? '+' : ''}`);
  return approvals.data;
}

let refreshesBegun = 0;
let newestShown = 0;

async function refresh() {
  const number = ++refreshesBegun;
  try {
    const approvals = await refreshLists();
    // An overtaken list would lack a new approval, which would then look answered.
    if (number < newestShown) return;
    newestShown = number;
    await page?.refresh?.(approvals);
    byId('offline').hidden = true;
  } catch (error) {
    if (error instanceof ApiError && error.status === 401) signOut();
    byId('offline').hidden = error instanceof ApiError && error.status < 429;
  }
}

function route() {
  leaving.abort();
  leaving = new AbortController();
  const [, name, id] = location.hash.match(/^#\/(approvals|audit|hooks|sessions)(?:\/(\w+))?(?:\?|$)/) ?? [];
  if (name === 'approvals') page = approvalsPage();
  else if (name === 'audit') page = auditPage();
  else if (name === 'hooks') page = hooksPage();
  else page = id ? sessionPage(id, leaving.signal) : newSessionPage();
  fill(byId('page'), ...page.parts);
  (page.focus ?? byId('page')).focus();
  for (const link of document.querySelectorAll('nav a')) mark(link, link.id === `to-${name ?? 'sessions'}`);
  refresh();
}

/** @param {number} by */
function moveThroughSessions(by) {
  const links = [...byId('sessions').querySelectorAll('a')];
  const next = links[links.findIndex((link) => link.hash === location.hash.split('?')[0]) + by];
  next?.scrollIntoView({ block: 'nearest' });
  next?.click();
}

/** @type {Record<string, () => void>} */
const SHORTCUTS = {
  j: () => moveThroughSessions(1),
  k: () => moveThroughSessions(-1),
  n: () => byId('to-sessions').click(),
  a: () => byId('to-approvals').click(),
  h: () => byId('to-hooks').click(),
  '/': () => byId('page').querySelector('textarea')?.focus(),
};

/** @param {KeyboardEvent} event */
function onKey(event) {
  if (event.key === 'Escape') byId('page').focus();
  const isTyping = /** @type {Element} */ (event.target).matches('input, textarea, select');
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(SHORTCUTS, event.key)) return;
  event.preventDefault();
  SHORTCUTS[event.key]();
}

function signOut() {
  sessionStorage.removeItem('key');
  location.reload();
}

/** @param {string} key */
async function signIn(key) {
  account.key = key.trim();
  const { name, tenant, roles } = await get('key');
  account.roles = roles;
  sessionStorage.setItem('key', account.key);
  fill(byId('who'), `${name} · ${tenant}`);
  byId('gate').hidden = true;
  byId('shell').hidden = false;
  addEventListener('hashchange', route);
  addEventListener('keydown', onKey);
  addEventListener('changed', refresh);
  route();
  keepFresh();
}

async function keepFresh() {
  for (;;) {
    await sleep(1000);
    if (!document.hidden) await refresh();
  }
}

/** @param {Error} [error] */
function askForKey(error) {
  byId('gate').hidden = false;
  fill(byId('gate-error'), error instanceof ApiError && error.status === 401 ? 'That key is not known here.' : error?.message);
  byId('key').focus();
}

function switchTheme() {
  const root = document.documentElement;
  const system = matchMedia('(prefers-color-scheme: dark)').matches ? 'dark' : 'light';
  root.dataset.theme = (root.dataset.theme || system) === 'dark' ? 'light' : 'dark';
  localStorage.setItem('theme', root.dataset.theme);
}

document.documentElement.dataset.theme = localStorage.getItem('theme') ?? '';
byId('theme').onclick = switchTheme;
byId('sign-out').onclick = signOut;
byId('filter').onchange = refresh;
byId('more').onclick = () => {
  listed = Math.min(2 * listed, MAX_LISTED);
  refresh();
};
byId('gate').onsubmit = action(() => signIn(byId('key').value).catch(askForKey));

// A fragment is never sent to the server, and this takes it out of the address bar.
const linkedKey = location.hash.match(/^#key=(.+)/)?.[1];
if (linkedKey) history.replaceState(null, '', '#/');
const knownKey = linkedKey ?? sessionStorage.getItem('key');
if (knownKey) signIn(knownKey).catch(askForKey);
else askForKey();
