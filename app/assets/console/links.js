// Addresses within the console.
import { el } from './dom.js';
import { fullTime } from './format.js';

/** What follows the `?` in the present address. */
export const addressQuery = () => new URLSearchParams(location.hash.match(/\?(.*)/)?.[1]);

/** Leaves out what is empty. @param {Record<string, string | number | undefined>} fields */
export function queryOf(fields) {
  const query = new URLSearchParams(Object.entries(fields).flatMap(([name, value]) => (value ? [[name, `${value}`]] : [])));
  return query.size > 0 ? `?${query}` : '';
}

/** The name of the control that has just changed the address. */
let lastControl = '';

/** The page is then drawn anew. @param {Element | null} control @param {string} address */
export function goFrom(control, address) {
  lastControl = control?.getAttribute('name') ?? '';
  location.hash = address;
}

/** After `goFrom`: the control that is to keep the focus. @param {HTMLElement} part @returns {HTMLElement | undefined} */
export function controlIn(part) {
  const control = /** @type {HTMLElement | null} */ (part.querySelector(`[name="${lastControl}"]`));
  lastControl = '';
  return control ?? undefined;
}

/**
 * A child session is shown within its root, whose id starts its own.
 * @param {{session_id: string, step?: number, root_step?: number, call_id?: string}} place
 */
export const addressOf = ({ session_id: session, step, root_step: rootStep, call_id: call }) =>
  `#/sessions/${session.split('-')[0]}${queryOf({ step: rootStep ?? step, call })}`;

/** In the reader's own zone. @param {string} timestamp */
export const timeView = (timestamp) => el('time', { dateTime: timestamp, title: timestamp }, fullTime(timestamp));
