// A session's events, across lost connections. `EventSource` will not do, as it cannot send a key.
import { isRefusal, request, SHORT_PATIENCE, sleep } from './api.js';

/** @typedef {import('./api.js').SessionEvent} SessionEvent */

/** Several of the server's heartbeats. A connection can die without either end being told. */
const MAX_SILENCE_MS = 35_000;

/**
 * Gives the events that arrive together, until the connection ends or fails.
 * @param {string} path @param {AbortSignal} signal @returns {AsyncGenerator<SessionEvent[]>}
 */
async function* batchesOf(path, signal) {
  const connection = new AbortController();
  const close = () => connection.abort();
  let silence = 0;
  document.addEventListener('visibilitychange', close, { signal: connection.signal });
  try {
    const options = { signal: AbortSignal.any([signal, connection.signal]), patience: SHORT_PATIENCE };
    const body = await request(path, options, (response) => /** @type {ReadableStream} */ (response.body));
    const reader = body.pipeThrough(new TextDecoderStream()).getReader();
    for (let rest = ''; ;) {
      silence = setTimeout(close, MAX_SILENCE_MS);
      const { value } = await reader.read();
      clearTimeout(silence);
      if (value === undefined) return;
      const lines = value.split('\n');
      lines[0] = rest + lines[0];
      rest = lines.pop() ?? '';
      const events = lines.filter((line) => line.startsWith('data: ')).map((line) => JSON.parse(line.slice(6)));
      if (events.length > 0) yield events;
    }
  } catch (error) {
    if (isRefusal(error)) throw error;
  } finally {
    clearTimeout(silence);
    close();
  }
}

/**
 * Follows a session until `signal` aborts, or the server refuses. A hidden tab holds no connection, since a browser
 * allows all its tabs only six to one server.
 * @param {string} id @param {AbortSignal} signal @param {(events: SessionEvent[]) => void} show
 */
export async function follow(id, signal, show) {
  for (let last = 0; !signal.aborted; await sleep(500)) {
    if (document.hidden) continue;
    for await (const events of batchesOf(`sessions/${id}/events?partial=1&after=${last}`, signal)) {
      for (const event of events) last = event.id ?? last;
      show(events);
    }
  }
}
