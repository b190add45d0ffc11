// The keys that work outside a field. A link's own key is in its `aria-keyshortcuts`.
import { byId } from './dom.js';
import { moveThroughSessions } from './session_list.js';

/** @param {(hash: string) => void} go */
function search(go) {
  // In a narrow window, the list is a page of its own.
  if (!byId('search').checkVisibility()) go('#/');
  byId('search').focus();
  byId('search').select();
}

/** @type {Record<string, (go: (hash: string) => void) => void>} */
const SHORTCUTS = {
  j: (go) => moveThroughSessions(1, go),
  k: (go) => moveThroughSessions(-1, go),
  s: search,
  '/': () => byId('page').querySelector('textarea')?.focus(),
};

/** @param {KeyboardEvent} event @param {(hash: string) => void} go */
export function onKey(event, go) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (event.key === 'Escape' && !document.querySelector(':popover-open, dialog[open]')) byId('page').focus();
  if (/** @type {Element} */ (event.target).matches('input, textarea, select')) return;
  const link = [...document.links].find((one) => one.ariaKeyShortcuts === event.key && !one.hidden);
  if (link) go(link.hash);
  else if (Object.hasOwn(SHORTCUTS, event.key)) SHORTCUTS[event.key](go);
  else return;
  event.preventDefault();
}
