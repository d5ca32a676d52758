// Keeps pages current. The server only says that something has changed, and each part then reads its own state
// again. So a lost connection can leave no gap and no repeat.

import { Problem, calls } from './api.js';
import { fill } from './dom.js';
import { failure, loading } from './parts.js';

const RETRY_MS = 3000;
/** Also moves relative times on. */
const SAFETY_NET_MS = 30_000;

/** @type {Set<() => unknown>} */
const watchers = new Set();
const refreshAll = () => watchers.forEach((refresh) => refresh());
calls.addEventListener('wrote', refreshAll);

/** Listens for changes until `signal`. @param {AbortSignal} signal @param {(isConnected: boolean) => void} report */
export function connect(signal, report) {
  /** @type {EventSource | undefined} */
  let source;
  let retry = 0;
  const close = () => {
    clearTimeout(retry);
    source?.close();
  };
  const open = () => {
    close();
    // A browser has few connections to one host, so hidden tabs make do with the safety net.
    if (document.hidden) return;
    source = new EventSource('./v1/inbox/events');
    source.addEventListener('change', refreshAll);
    source.onopen = () => {
      report(true);
      refreshAll();
    };
    source.onerror = () => {
      close();
      report(false);
      // The stream does not say why it failed, and a read finds out whether the session has ended.
      refreshAll();
      retry = setTimeout(open, RETRY_MS);
    };
  };
  const timer = setInterval(refreshAll, SAFETY_NET_MS);
  document.addEventListener('visibilitychange', open, { signal });
  window.addEventListener('online', open, { signal });
  signal.addEventListener('abort', () => {
    clearInterval(timer);
    close();
  });
  open();
}

/**
 * Runs `load` now and after each change, one at a time, until `signal`.
 * @param {AbortSignal} signal
 * @param {() => Promise<unknown>} load
 * @param {Element} [place] shows that the first load is under way, or why it failed
 * @returns {() => Promise<void>} loads again, and resolves when what is shown is current
 */
export function watch(signal, load, place) {
  /** @type {Promise<void> | undefined} */
  let running;
  let [isStale, hasLoaded, retry] = [false, false, 0];
  const run = async () => {
    while (isStale && !signal.aborted) {
      isStale = false;
      clearTimeout(retry);
      try {
        await load();
        hasLoaded = true;
      } catch (error) {
        const mayPass = error instanceof Problem && (error.status === 0 || error.status >= 500);
        if (mayPass) retry = setTimeout(refresh, RETRY_MS);
        if (place && !(mayPass && hasLoaded)) fill(place, failure(error, refresh));
        if (!(error instanceof Problem)) reportError(error);
      }
    }
    running = undefined;
  };
  const refresh = () => {
    isStale = true;
    return (running ??= Promise.resolve().then(run));
  };
  if (place) fill(place, loading());
  if (!signal.aborted) watchers.add(refresh);
  signal.addEventListener('abort', () => watchers.delete(refresh));
  refresh();
  return refresh;
}

/** Gives signals within `parent`, of which each ends the one before. @param {AbortSignal} [parent] */
export function succession(parent) {
  let current = new AbortController();
  parent?.addEventListener('abort', () => current.abort());
  return () => {
    current.abort();
    current = new AbortController();
    if (parent?.aborted) current.abort();
    return current.signal;
  };
}
