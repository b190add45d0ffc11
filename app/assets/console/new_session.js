// The page that starts a session.
import { get, hasRole, isRefusal, newIdempotencyKey, post, remove, SHORT_PATIENCE } from './api.js';
import { action, el, fill } from './dom.js';
import { Draft } from './draft.js';
import { messageBox } from './message_box.js';
import { keep, recall } from './stored.js';

/**
 * @typedef {object} Attempt Both of its requests can be repeated.
 * @property {string} key
 * @property {string} text
 * @property {string} workspace
 * @property {string} [session] Once that exists.
 */

function stored() {
  /** @type {{text: string, workspace: string, attempt?: Attempt}} */
  const nothing = { text: '', workspace: '' };
  return recall('new', nothing);
}

/** @param {Partial<ReturnType<typeof stored>>} change */
function store(change) {
  Object.assign(stored(), change);
  keep('new');
}

/** @param {Attempt} attempt @returns {Promise<string>} */
async function sessionOf(attempt) {
  attempt.session ??= (await post('sessions', { workspace: attempt.workspace || null }, attempt.key)).id;
  keep('new');
  return /** @type {string} */ (attempt.session);
}

/**
 * Ends an attempt that failed. Its session is removed, unless the message arrived after all.
 * @param {Attempt} attempt @returns {Promise<boolean>} Whether it arrived.
 */
async function settle(attempt) {
  let hasArrived = false;
  try {
    const session = await sessionOf(attempt);
    hasArrived = (await get(`sessions/${session}/messages?limit=1`, { patience: SHORT_PATIENCE })).data.length > 0;
    // A workspace that was named may have been there before.
    if (!hasArrived) await remove(`sessions/${session}${attempt.workspace ? '' : '?workspace=true'}`);
  } catch (error) {
    // Only a message can have made it busy.
    hasArrived = Boolean(attempt.session) && isRefusal(error, 409);
    if (!isRefusal(error)) throw error;
  }
  store({ attempt: undefined });
  return hasArrived;
}

/** Gives the session's id. @param {string} text @param {string} workspace */
async function start(text, workspace) {
  const earlier = stored().attempt;
  if (earlier && (earlier.text !== text || earlier.workspace !== workspace)) await settle(earlier);
  const attempt = stored().attempt ?? { key: newIdempotencyKey(), text, workspace };
  store({ attempt });
  try {
    await post(`sessions/${await sessionOf(attempt)}/messages`, { text }, attempt.key);
  } catch (error) {
    // If the server is still out of reach, the attempt stays for the next Start.
    if (!await settle(attempt).catch(() => false)) throw error;
  }
  const session = /** @type {string} */ (attempt.session);
  const typed = stored().text;
  Draft.of(session).text = typed.startsWith(text) ? typed.slice(text.length).trimStart() : typed;
  store({ text: '', workspace: '', attempt: undefined });
  return session;
}

/** @param {AbortSignal} signal @returns {import('./main.js').Page} */
export function newSessionPage(signal) {
  if (!hasRole('use')) return { parts: [el('div', 'scroll', el('p', 'empty', 'Choose a session. Starting one needs a key with the role use.'))] };
  const task = messageBox('What should the agent do?', stored().text, (text) => store({ text }));
  const workspace = el('input', {
    className: 'grow',
    placeholder: 'Workspace (a new one if empty)',
    ariaLabel: 'Workspace',
    autocapitalize: 'off',
    value: stored().workspace,
    oninput: () => store({ workspace: workspace.value }),
  });
  const button = el('button', 'primary', 'Start');
  const failure = el('p', { className: 'error', role: 'alert' });
  const onsubmit = action(async () => {
    if (!task.value.trim()) return task.focus();
    fill(failure);
    fill(button, 'Starting…');
    try {
      const session = await start(task.value, workspace.value.trim());
      if (!signal.aborted) location.hash = `#/sessions/${session}`;
    } catch (error) {
      if (signal.aborted) throw error;
      fill(failure, `${stored().attempt ? 'Not confirmed.' : 'Not started:'} ${/** @type {Error} */ (error).message}`);
      fill(button, 'Start');
    }
  });
  const form = el('form', { className: 'column welcome', onsubmit },
    el('h1', {}, 'Start a session'), task, el('div', 'row', workspace, button), failure);
  return { parts: [el('div', 'scroll', form)], focus: task };
}
