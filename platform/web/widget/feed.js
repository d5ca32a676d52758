// Follows a thread's events, each once and in order, across lost connections.

import { statusOf } from './session.js';

/**
 * @typedef {{id?: number, name: string, turn_id: string | null, data: any, timestamp: string}} ThreadEvent
 *
 * @typedef {object} Follower
 * @property {(event: ThreadEvent) => void} take
 * @property {() => void} caughtUp all that is stored has come, but no text that was streamed meanwhile
 * @property {() => void} connected
 * @property {(status: number, failures: number) => void} lost
 */

/** The server writes at least every 15 seconds, so a longer silence is a dead connection. */
const LONGEST_SILENCE = 40_000;

/**
 * Waits so long, or until the network or the visitor comes back.
 * @param {number} milliseconds
 */
export async function pause(milliseconds) {
  const over = new AbortController();
  await new Promise((resolve) => {
    if (milliseconds < Infinity) setTimeout(resolve, milliseconds);
    window.addEventListener('online', resolve, { signal: over.signal });
    document.addEventListener('visibilitychange', resolve, { signal: over.signal });
  });
  over.abort();
}

/**
 * With jitter, so that a server's restart does not bring all visitors back at once.
 * @param {number} failures
 */
export function backOff(failures) {
  return pause(Math.min(250 * 2 ** failures, 20_000) * (1 + Math.random() / 2));
}

/**
 * @param {import('./session.js').Session} session
 * @param {string} threadId
 * @param {Follower} follower
 * @param {AbortSignal} ended
 */
export async function follow(session, threadId, follower, ended) {
  const path = `/threads/${threadId}/events`;
  let cursor = 0;
  let failures = 0;
  /** @param {ThreadEvent} event */
  const take = (event) => {
    cursor = event.id ?? cursor;
    if (!ended.aborted) follower.take(event);
  };

  while (!ended.aborted) {
    const connection = new AbortController();
    const { signal } = connection;
    const hangUp = () => connection.abort();
    let watchdog = setTimeout(hangUp, LONGEST_SILENCE);
    ended.addEventListener('abort', hangUp, { signal });
    try {
      for (let next = String(cursor); next; ) {
        const page = await (await session.request(`${path}?limit=1000&after=${next}`, { signal })).json();
        page.data.forEach(take);
        next = page.next;
      }
      follower.caughtUp();
      // A browser has six connections for a server, which tabs that nobody looks at must not use up.
      document.addEventListener('visibilitychange', hangUp, { signal });
      if (!document.hidden) {
        const headers = { accept: 'text/event-stream' };
        const response = await session.request(`${path}?after=${cursor}`, { headers, signal });
        follower.connected();
        await readEvents(response, take, () => {
          failures = 0;
          clearTimeout(watchdog);
          watchdog = setTimeout(hangUp, LONGEST_SILENCE);
        });
      }
    } catch (error) {
      if (!ended.aborted && !document.hidden) follower.lost(statusOf(error), ++failures);
    }
    clearTimeout(watchdog);
    hangUp();
    await (document.hidden ? pause(Infinity) : backOff(failures));
  }
}

/**
 * `EventSource` cannot send a token.
 * @param {Response} response
 * @param {(event: ThreadEvent) => void} take
 * @param {() => void} heard
 */
async function readEvents(response, take, heard) {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = '', chunk; (chunk = await reader?.read()) && !chunk.done; ) {
    heard();
    const lines = (rest + chunk.value).split('\n');
    rest = lines.pop() ?? '';
    for (const line of lines) if (line.startsWith('data:')) take(JSON.parse(line.slice(5)));
  }
}
