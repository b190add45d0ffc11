// Shows what may be huge a part at a time. Each further part is as large as all before it.
import { el, plural, visible } from './dom.js';

/**
 * Appends the first part to `parent`, and a button for the next.
 * @param {HTMLElement} parent @param {{total: number, first: number, noun: string}} size
 * @param {(start: number, end: number) => Node | string} render
 */
function inParts(parent, { total, first, noun }, render) {
  let shown = Math.min(first, total);
  parent.append(render(0, shown));
  if (shown === total) return parent;
  const more = el('button', { className: 'more', type: 'button' });
  const label = () => {
    more.textContent = `Show more (${plural(total - shown, noun)} left)`;
  };
  more.onclick = () => {
    const end = Math.min(2 * shown, total);
    more.before(render(shown, end));
    shown = end;
    if (shown < total) return label();
    // The keyboard goes on from here, and not from the top of the page.
    if (!parent.hasAttribute('tabindex')) parent.tabIndex = -1;
    parent.focus({ preventScroll: true });
    more.remove();
  };
  label();
  parent.append(more);
  return parent;
}

/**
 * @template Item
 * @param {HTMLElement} parent @param {Item[]} items @param {number} first @param {string} noun
 * @param {(item: Item) => Node} render
 */
export const longList = (parent, items, first, noun, render) => inParts(parent, { total: items.length, first, noun }, (start, end) => {
  const part = new DocumentFragment();
  for (const item of items.slice(start, end)) part.append(render(item));
  return part;
});

/** @param {HTMLElement} parent @param {string} text */
export function longText(parent, text, first = 50_000) {
  // A part ends neither within a character nor within a line break.
  const edge = (/** @type {number} */ at) => (at > 0 && /[\udc00-\udfff\n]/.test(text[at] ?? '') ? at + 1 : at);
  return inParts(parent, { total: text.length, first, noun: 'character' }, (start, end) => visible(text.slice(edge(start), edge(end))));
}

/** It scrolls, also by keyboard. @param {string} text */
export const textBlock = (text) => longText(el('pre', { tabIndex: 0 }), text);
