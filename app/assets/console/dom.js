// Builds elements. A string only ever becomes a text node, never markup.

/** @typedef {Node | string | false | null | undefined} Child */

/** Controls and direction overrides could make a command look like another. */
const INVISIBLE = /[^\P{Cc}\t\n]|[\u061c\u200b\u200e\u200f\u202a-\u202e\u2066-\u2069]/gu;

/** @param {string} text */
export const visible = (text) => text.replaceAll('\r\n', '\n')
  .replace(INVISIBLE, (character) => `\\u{${character.charCodeAt(0).toString(16)}}`);

/** @param {Element} parent @param {Child[]} children */
export function fill(parent, ...children) {
  parent.replaceChildren();
  for (const child of children) {
    if (child) parent.append(typeof child === 'string' ? visible(child) : child);
  }
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Partial<HTMLElementTagNameMap[Tag]>} properties Or just its classes.
 * @param {Child[]} children
 */
export function el(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  Object.assign(element, typeof properties === 'string' ? { className: properties } : properties);
  fill(element, ...children);
  return element;
}

/** @param {string} id */
export const byId = (id) => /** @type {HTMLInputElement} */ (document.getElementById(id));

/** @param {string} status */
export const pill = (status) => el('span', `pill ${status}`, status);

let toastTimer = 0;

/** @param {string} text */
export function toast(text) {
  fill(byId('toast'), text);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => fill(byId('toast')), 6000);
}

/**
 * An event handler that runs once at a time, and shows what goes wrong.
 * @param {() => Promise<unknown>} work
 */
export function action(work) {
  let busy = false;
  return async (/** @type {Event} */ event) => {
    event.preventDefault();
    // The second click of a double click may land on another button than the first did.
    if (busy || (event instanceof MouseEvent && event.detail > 1)) return;
    busy = true;
    await work().catch((error) => toast(error.message));
    busy = false;
  };
}

/** Hides a button without giving its place to another. @param {HTMLElement} button @param {boolean} isShown */
export function showInPlace(button, isShown) {
  button.classList.toggle('absent', !isShown);
}

/** @param {Element} link @param {boolean} isCurrent */
export function markCurrent(link, isCurrent) {
  link.ariaCurrent = isCurrent ? 'page' : null;
}

/** @type {WeakMap<Element, string>} */
const drawn = new WeakMap();

/**
 * Calls `draw` only if `state` is not what `element` shows already, so a selection or the focus in it survives a poll.
 * @param {Element} element @param {unknown} state @param {() => Child[]} draw
 */
export function fillIfChanged(element, state, draw) {
  const text = JSON.stringify(state);
  if (drawn.get(element) === text) return;
  drawn.set(element, text);
  fill(element, ...draw());
}

const REACTION_MS = 1000;
/** @type {WeakMap<HTMLElement, number>} */
const pauses = new WeakMap();

/** After a part has moved, a click that was already on its way must hit nothing. @param {HTMLElement} part */
export function pauseClicks(part) {
  part.classList.add('moved');
  clearTimeout(pauses.get(part));
  pauses.set(part, setTimeout(() => part.classList.remove('moved'), REACTION_MS));
}

/**
 * Makes `parent` show `items`, and leaves alone the rows that it has, with their focus.
 * @template {{id: string}} Item
 * @param {HTMLElement} parent @param {Item[]} items
 * @param {(item: Item) => HTMLElement} make @param {(row: HTMLElement, item: Item) => void} [update]
 */
export function reconcile(parent, items, make, update) {
  const wanted = new Set(items.map((item) => item.id));
  /** @type {Map<string, HTMLElement>} */
  const rows = new Map();
  for (const row of /** @type {HTMLElement[]} */ ([...parent.children])) {
    const id = row.dataset.id ?? '';
    if (wanted.has(id)) rows.set(id, row);
    else row.remove();
  }
  items.forEach((item, index) => {
    const row = rows.get(item.id) ?? make(item);
    row.dataset.id = item.id;
    update?.(row, item);
    if (parent.children[index] !== row) parent.insertBefore(row, parent.children[index] ?? null);
  });
}

/** @param {number} micros */
export function duration(micros) {
  if (micros < 1000) return `${Number(micros.toPrecision(3))} µs`;
  return micros < 1e6 ? `${Number((micros / 1e3).toPrecision(3))} ms` : `${(micros / 1e6).toFixed(1)} s`;
}

/** @param {number} count @param {string} noun */
export const plural = (count, noun) => `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;

/** @param {number} share From 0 to 1. @param {string} [classes] */
export function bar(share, classes = '') {
  const element = el('div', `bar ${classes}`);
  element.style.width = `${100 * Math.min(Math.max(share, 0), 1)}%`;
  return element;
}
