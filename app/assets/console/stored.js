// What outlasts a reload. Like the key, it is kept until the tab closes.
import { account } from './api.js';

/** @type {Map<string, unknown>} */
const values = new Map();

/** A tenant does not see what another has left in this tab. @param {string} name */
const placeOf = (name) => `${account.tenant}/${name}`;

/**
 * Gives the same object each time, so a page that is opened again sees what a request from its earlier visit does.
 * @template {object} Value @param {string} name @param {Value} initial @returns {Value}
 */
export function recall(name, initial) {
  if (!values.has(name)) values.set(name, { ...initial, ...JSON.parse(sessionStorage.getItem(placeOf(name)) ?? '{}') });
  return /** @type {Value} */ (values.get(name));
}

/** Stores what `recall` gave, as it is now. @param {string} name */
export function keep(name) {
  try {
    sessionStorage.setItem(placeOf(name), JSON.stringify(values.get(name)));
  } catch {
    // It is too large. An older version must not come back after a reload.
    sessionStorage.removeItem(placeOf(name));
  }
}
