// Shows the page that the address names, and keeps it fresh.
import { account, hasRole, isRefusal, poll, READERS, sleep } from './api.js';
import { approvalsPage } from './approvals.js';
import { auditPage } from './audit.js';
import { byId, el, fill, markCurrent } from './dom.js';
import { fullTime } from './format.js';
import { hooksPage } from './hooks.js';
import { newSessionPage } from './new_session.js';
import { sessionPage } from './session.js';
import { markCurrentSession, refreshSessions, setUpSessions } from './session_list.js';
import { onKey } from './shortcuts.js';
import { checkKey, signIn } from './sign_in.js';
import { usagePage } from './usage.js';

/**
 * @typedef {object} Page
 * @property {HTMLElement[]} parts
 * @property {(approvals: import('./api.js').Approval[]) => unknown} [refresh] Called every second, and after a change.
 * @property {HTMLElement} [focus] By default, the part that scrolls.
 *
 * @typedef {object} Route
 * @property {RegExp} path Matches what follows `#/`. A query after that is the page's to read.
 * @property {string} link The id of its link in the navigation, which is hidden from a key without any of `roles`.
 * @property {string[]} roles
 * @property {(signal: AbortSignal, ...groups: string[]) => Page} page `signal` aborts when the page is left.
 */

/** @type {Route[]} */
const ROUTES = [
  { path: /^$/, link: 'to-sessions', roles: READERS, page: (signal) => ({ ...newSessionPage(signal), focus: undefined }) },
  { path: /^new$/, link: 'to-new', roles: ['use'], page: newSessionPage },
  { path: /^sessions\/(\w+)$/, link: 'to-sessions', roles: READERS, page: (signal, id) => sessionPage(id, signal) },
  { path: /^approvals$/, link: 'to-approvals', roles: READERS, page: approvalsPage },
  { path: /^audit$/, link: 'to-audit', roles: READERS, page: auditPage },
  { path: /^hooks$/, link: 'to-hooks', roles: [...READERS, 'administer'], page: hooksPage },
  { path: /^usage$/, link: 'to-usage', roles: READERS, page: usagePage },
];

/** @type {Page} */
let page = { parts: [] };
let leaving = new AbortController();

/** @param {string} text @returns {Page} */
const notice = (text) => ({ parts: [el('div', 'scroll', el('p', 'empty', text))] });

/** @param {Route | undefined} route @param {string} path */
function pageFor(route, path) {
  if (!route) return notice('There is no such page.');
  if (hasRole(...route.roles)) return route.page(leaving.signal, ...path.match(route.path)?.slice(1) ?? []);
  return notice(`This page needs a key with the role ${route.roles.join(' or ')}. Yours has only ${account.roles.join(' and ')}.`);
}

function showPage() {
  leaving.abort();
  leaving = new AbortController();
  const path = location.hash.replace(/^#\/?/, '').split('?')[0];
  const route = ROUTES.find((one) => one.path.test(path));
  page = pageFor(route, path);
  fill(byId('page'), ...page.parts);
  byId('shell').classList.toggle('home', path === '' && hasRole(...READERS));
  for (const link of document.querySelectorAll('nav a')) markCurrent(link, link.id === route?.link);
  markCurrentSession();
  (page.focus ?? byId('page')).focus();
  report({ page: '' });
  refresh();
}

/** At once, and not on `hashchange`, or the next keys would go to the page before. @param {string} hash */
function go(hash) {
  if (location.hash !== hash) history.pushState(null, '', hash);
  showPage();
}

/** The arrows, PageUp and Home move only what has the focus. */
function focusScroller() {
  const scroller = /** @type {HTMLElement | null} */ (byId('page').querySelector('.scroll:not([hidden])'));
  if (!scroller) return;
  scroller.tabIndex = 0;
  scroller.focus({ preventScroll: true });
}

async function pendingApprovals() {
  if (!hasRole(...READERS)) return [];
  const { data, next } = await poll('approvals');
  byId('pending').hidden = data.length === 0;
  fill(byId('pending'), `${data.length}${next ? '+' : ''}`);
  return data;
}

let lastAnswer = Date.now();
/** Why the server's last poll failed, and why the page's own did. */
const trouble = { server: '', page: '' };

/** @param {Partial<typeof trouble>} news */
function report(news) {
  Object.assign(trouble, news);
  const text = trouble.server ? `${trouble.server} What you see is from ${fullTime(lastAnswer)}. Reconnecting…` : trouble.page;
  if (byId('offline').textContent !== text) fill(byId('offline'), text);
  byId('shell').classList.toggle('stale', Boolean(trouble.server));
}

/** @type {WeakSet<Page>} */
const refreshing = new WeakSet();

/** @param {import('./api.js').Approval[]} approvals */
async function refreshPage(approvals) {
  const shown = page;
  if (refreshing.has(shown)) return;
  refreshing.add(shown);
  let failure = '';
  try {
    await shown.refresh?.(approvals);
  } catch (error) {
    failure = /** @type {Error} */ (error).message;
  }
  refreshing.delete(shown);
  if (shown === page) report({ page: failure });
}

let refreshesBegun = 0;
let newestShown = 0;

async function refresh() {
  const number = ++refreshesBegun;
  try {
    const [approvals] = await Promise.all([pendingApprovals(), checkKey()]);
    // An overtaken list would lack a new approval, which would then look answered.
    if (number < newestShown) return;
    newestShown = number;
    lastAnswer = Date.now();
    report({ server: '' });
    refreshPage(approvals);
  } catch (error) {
    if (number > newestShown && !isRefusal(error, 401)) report({ server: /** @type {Error} */ (error).message });
  }
}

async function enter() {
  for (const { link, roles } of ROUTES) byId(link).hidden = !hasRole(...roles);
  byId('shell').hidden = false;
  byId('page').onfocus = focusScroller;
  addEventListener('hashchange', showPage);
  addEventListener('keydown', (event) => onKey(event, go));
  addEventListener('changed', refresh);
  if (hasRole(...READERS)) setUpSessions();
  else if (/^(#\/?)?$/.test(location.hash)) history.replaceState(null, '', '#/hooks');
  showPage();
  for (;;) {
    await sleep(1000);
    if (document.hidden) continue;
    if (hasRole(...READERS)) refreshSessions();
    await refresh();
  }
}

function switchTheme() {
  const root = document.documentElement;
  const system = matchMedia('(prefers-color-scheme: dark)').matches ? 'dark' : 'light';
  root.dataset.theme = (root.dataset.theme || system) === 'dark' ? 'light' : 'dark';
  localStorage.setItem('theme', root.dataset.theme);
}

document.documentElement.dataset.theme = localStorage.getItem('theme') ?? '';
byId('theme').onclick = switchTheme;
signIn(enter);
