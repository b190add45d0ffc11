// The server's routes. Their shapes are in openapi.json.

/**
 * @typedef {{input_tokens: number, output_tokens: number, cached_tokens?: number, cost_usd?: number}} Usage
 * @typedef {{id: string, status: string, workspace: string, title: string, steps: number, created: string,
 *   updated: string, usage: Usage, forked_from?: string, last_run?: {status: string, error?: string}}} Session
 * @typedef {{id: string, session_id: string, tool: string, args: Record<string, unknown>,
 *   reason: string, diff?: string, kind?: string, expires: string}} Approval
 * @typedef {{type: string, [field: string]: any}} SessionEvent
 * @typedef {RequestInit & {patience?: number}} Options `patience` is the longest wait for an answer, in milliseconds.
 */

/** An undo or a report may take long, and a poll or a message may not. */
const USUAL_PATIENCE = 120_000;
export const SHORT_PATIENCE = 8000;

export const account = {
  key: '',
  tenant: '',
  /** @type {string[]} */
  roles: [],
};

/** The roles that may read a tenant's sessions. */
export const READERS = ['use', 'approve'];

/** @param {string[]} roles */
export const hasRole = (...roles) => roles.some((role) => account.roles.includes(role));

export class ApiError extends Error {
  /** @param {number} status 0 if no answer came. @param {string} message @param {boolean} [isFromTenter] */
  constructor(status, message, isFromTenter = false) {
    super(message);
    this.status = status;
    /** Tenter has turned the request down. After any other failure, it may have carried it out. */
    this.isRefusal = isFromTenter && status < 500;
  }
}

/** @param {unknown} error @param {number} [status] */
export const isRefusal = (error, status) => error instanceof ApiError && error.isRefusal && (!status || error.status === status);

/** @param {Response} response */
async function errorIn(response) {
  const message = (await response.json().catch(() => null))?.error?.message;
  if (typeof message === 'string') return new ApiError(response.status, message, true);
  return new ApiError(response.status, `A proxy answered in place of Tenter, with the status ${response.status}. Try again shortly.`);
}

/** A header holds bytes, so a key's letters go as UTF-8, and a control cannot go at all. @param {string} key */
const bearer = (key) => `Bearer ${String.fromCharCode(...new TextEncoder().encode(key.replace(/\p{Cc}/gu, '?')))}`;

/**
 * Throws only an `ApiError`, and announces a key that is `refused`.
 * @template Result
 * @param {string} path @param {Options} options @param {(response: Response) => Result | Promise<Result>} read
 * @param {string} [key]
 */
export async function request(path, { patience = USUAL_PATIENCE, signal, headers, ...options }, read, key = account.key) {
  const timeout = new AbortController();
  const timer = setTimeout(() => timeout.abort(), patience);
  try {
    const response = await fetch(`v1/${path}`, {
      ...options,
      cache: 'no-store',
      signal: AbortSignal.any(signal ? [signal, timeout.signal] : [timeout.signal]),
      headers: { ...headers, authorization: bearer(key) },
    });
    if (!response.ok) throw await errorIn(response);
    return await read(response);
  } catch (error) {
    if (isRefusal(error, 401) && key === account.key) dispatchEvent(new Event('refused'));
    if (error instanceof ApiError) throw error;
    if (error instanceof SyntaxError) throw new ApiError(0, 'A proxy answered in place of Tenter. Try again shortly.');
    throw new ApiError(0, timeout.signal.aborted ? 'The server is not answering.' : 'The server cannot be reached.');
  } finally {
    clearTimeout(timer);
  }
}

/** @param {string} path @param {Options} [options] @param {string} [key] @returns {Promise<any>} */
export const get = (path, options = {}, key = account.key) => request(path, options, (response) => response.json(), key);

/** For what is asked again and again. @param {string} path @param {AbortSignal} [signal] */
export const poll = (path, signal) => get(path, { signal, patience: SHORT_PATIENCE });

/** @param {string} path @param {Options} options @returns {Promise<any>} */
async function change(path, options) {
  const answer = await request(path, options, (response) => response.json());
  dispatchEvent(new Event('changed'));
  return answer;
}

/**
 * With `once`, an idempotency key, the request can be repeated if its answer is lost.
 * @param {string} path @param {object} [body] @param {string} [once]
 */
export const post = (path, body = {}, once = undefined) => change(path, {
  method: 'POST',
  headers: { 'content-type': 'application/json', ...(once && { 'idempotency-key': once }) },
  body: JSON.stringify(body),
  patience: once ? 2 * SHORT_PATIENCE : undefined,
});

/** @param {string} path */
export const remove = (path) => change(path, { method: 'DELETE' });

/** `crypto.randomUUID` is missing on a page that came over plain HTTP. */
export const newIdempotencyKey = () => crypto.getRandomValues(new Uint32Array(4)).join('-');

/** @param {number} ms */
export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
