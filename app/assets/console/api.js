// The server's routes. Their shapes are in openapi.json.

/**
 * @typedef {{id: string, status: string, workspace: string, title: string, steps: number,
 *   created: string, last_run?: {status: string}}} Session
 * @typedef {{id: string, session_id: string, tool: string, args: Record<string, unknown>,
 *   reason: string, diff?: string, expires: string}} Approval
 * @typedef {{type: string, [field: string]: any}} SessionEvent
 */

export const account = {
  key: '',
  /** @type {string[]} */
  roles: [],
};

/** The roles that may read a tenant's sessions. */
export const READERS = ['use', 'approve'];

/** @param {string[]} roles */
export const hasRole = (...roles) => roles.some((role) => account.roles.includes(role));

export class ApiError extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @param {string} path @param {RequestInit} [options] */
async function send(path, options = {}) {
  const response = await fetch(`v1/${path}`, {
    ...options,
    headers: { ...options.headers, authorization: `Bearer ${account.key}` },
  });
  if (!response.ok) throw new ApiError(response.status, (await response.json()).error.message);
  return response;
}

/**
 * @template Result
 * @param {string} path @param {RequestInit & {patience?: number}} options @param {(response: Response) => Result | Promise<Result>} read
 */
export const request = async (path, options, read) => read(await send(path, options));

/** @param {string} path @returns {Promise<any>} */
export const get = async (path) => (await send(path)).json();

/** @param {string} path @param {object} [body] @returns {Promise<any>} */
export async function post(path, body = {}) {
  const headers = { 'content-type': 'application/json' };
  const answer = await (await send(path, { method: 'POST', headers, body: JSON.stringify(body) })).json();
  dispatchEvent(new Event('changed'));
  return answer;
}

/** @param {string} path */
export const remove = (path) => send(path, { method: 'DELETE' });

/** @param {number} ms */
export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/**
 * Follows a session until `signal` aborts, across lost connections. `EventSource` cannot send a key.
 * @param {string} id @param {AbortSignal} signal @param {(events: SessionEvent[]) => void} show
 */
export async function follow(id, signal, show) {
  for (let last = 0; !signal.aborted; await sleep(1000)) {
    try {
      const response = await send(`sessions/${id}/events?after=${last}`, { signal });
      const reader = /** @type {ReadableStream} */ (response.body).pipeThrough(new TextDecoderStream()).getReader();
      for (let rest = '', chunk; !(chunk = await reader.read()).done;) {
        const lines = chunk.value.split('\n');
        lines[0] = rest + lines[0];
        rest = lines.pop() ?? '';
        const events = lines.filter((line) => line.startsWith('data: ')).map((line) => JSON.parse(line.slice(6)));
        for (const event of events) last = event.id ?? last;
        if (events.length > 0) show(events);
      }
    } catch (error) {
      if (error instanceof ApiError && error.status < 429) throw error;
    }
  }
}
