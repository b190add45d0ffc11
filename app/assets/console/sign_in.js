// Takes a key from the form, from a link or from earlier in this tab, and says why one is refused.
import { account, get, isRefusal, poll, SHORT_PATIENCE } from './api.js';
import { action, byId, fill, toast } from './dom.js';

const UNKNOWN = 'That key is not known here. It is mistyped, or has been revoked.';
const REVOKED = 'You were signed out, because the server no longer accepts your key. It has been revoked or replaced; ask the operator for a new one.';

/** @param {string} [reason] */
function askForKey(reason) {
  byId('gate').hidden = false;
  fill(byId('gate-error'), reason);
  byId('key').focus();
  byId('key').select();
}

/** A fragment is never sent to the server, and this takes it out of the address bar. @param {string} [earlierUrl] */
function takeLinkedKey(earlierUrl) {
  const key = location.hash.match(/^#key=(.*)/)?.[1];
  if (key === undefined) return undefined;
  history.replaceState(null, '', (earlierUrl && new URL(earlierUrl).hash) || '#/');
  return new URLSearchParams(`key=${key.replaceAll('+', '%2B').replaceAll('&', '%26')}`).get('key') ?? '';
}

/** Keeps drafts, for whoever signs in to the same tenant next. */
function onRefused() {
  sessionStorage.removeItem('key');
  sessionStorage.setItem('refusal', REVOKED);
  location.reload();
}

function signOut() {
  sessionStorage.clear();
  location.reload();
}

/** Starts the page anew if the key's tenant or roles have changed. */
export async function checkKey() {
  const { tenant, roles } = await poll('key');
  if (tenant !== account.tenant || `${roles}` !== `${account.roles}`) location.reload();
}

/** Call it before anything else listens to the address. @param {() => void} enter Called once, with `account` set. */
export function signIn(enter) {
  /** @param {string} given @param {string} ifRefused */
  async function tryKey(given, ifRefused = UNKNOWN) {
    const key = given.trim();
    if (key && key === account.key) return;
    try {
      const { name, tenant, roles } = await get('key', { patience: SHORT_PATIENCE }, key);
      sessionStorage.setItem('key', key);
      if (account.key) return location.reload();
      Object.assign(account, { key, tenant, roles });
      fill(byId('who'), `${name} · ${tenant}`);
      byId('who').title = `Roles: ${roles.join(', ')}`;
    } catch (error) {
      const reason = isRefusal(error, 401) ? ifRefused : /** @type {Error} */ (error).message;
      if (account.key) return toast(`The link's key was not taken. ${reason}`);
      if (isRefusal(error, 401)) sessionStorage.removeItem('key');
      else byId('key').value = key;
      return askForKey(reason);
    }
    byId('key').value = '';
    byId('gate').hidden = true;
    addEventListener('refused', onRefused);
    enter();
  }

  byId('sign-out').onclick = signOut;
  byId('gate').onsubmit = action(() => tryKey(byId('key').value));
  addEventListener('hashchange', (event) => {
    const key = takeLinkedKey(event.oldURL);
    if (key === undefined) return;
    event.stopImmediatePropagation();
    tryKey(key);
  });

  const [linked, earlier, refusal] = [takeLinkedKey(), sessionStorage.getItem('key'), sessionStorage.getItem('refusal')];
  sessionStorage.removeItem('refusal');
  if (linked) tryKey(linked);
  else if (earlier) tryKey(earlier, REVOKED);
  else askForKey(refusal ?? undefined);
}
