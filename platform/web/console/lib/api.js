// Calls to the routes. Addresses are relative, so the console also works behind a proxy that adds a prefix.

/** Tells of `wrote`, after a change has been made, and of `signedout`. */
export const calls = new EventTarget();

export class Problem extends Error {
  /** @param {number} status 0 if no answer came @param {string} code @param {string} detail */
  constructor(status, code, detail) {
    super(detail);
    this.status = status;
    this.code = code;
  }
}

/** A template tag that escapes each value. @param {TemplateStringsArray} parts @param {unknown[]} values */
export function path(parts, ...values) {
  return String.raw(parts, ...values.map((value) => encodeURIComponent(String(value))));
}

/** @typedef {Record<string, string | number | boolean | null | undefined>} Query empty values are left out */

/** @param {string} route @param {RequestInit} init */
export async function request(route, init) {
  const headers = { 'x-deskbell-console': '1', 'content-type': 'application/json', ...init.headers };
  const response = await fetch(`.${route}`, { cache: 'no-store', ...init, headers }).catch(() => {
    throw new Problem(0, 'unreachable', 'The server cannot be reached. Check your connection and try again.');
  });
  if (response.ok) return response;
  const { code = 'unknown', detail = `The server answered ${response.status}.` } = await response.json().catch(() => ({}));
  if (code === 'unauthorized') calls.dispatchEvent(new Event('signedout'));
  throw new Problem(response.status, code, detail);
}

/** @param {string} route @param {Query} [query] @returns {Promise<any>} */
export async function get(route, query = {}) {
  const pairs = Object.entries(query).flatMap(([name, value]) => (value == null || value === '' ? [] : [[name, String(value)]]));
  const address = pairs.length ? `${route}?${new URLSearchParams(pairs)}` : route;
  // A read that hangs would hold up every later refresh.
  return (await request(address, { signal: AbortSignal.timeout(30_000) })).json();
}

/**
 * Up to `most` items of a list, over as many pages as that takes.
 * @param {string} route @param {Query} [query] @returns {Promise<{data: any[], next: string | null, isPartial: boolean}>}
 */
export async function list(route, query = {}, most = Infinity) {
  const data = [];
  let next = null;
  let isPartial = false;
  do {
    /** @type {{data: any[], next: string | null, is_partial?: boolean}} */
    const page = await get(route, { ...query, after: next ?? query.after, limit: Math.min(1000, most - data.length) });
    data.push(...page.data);
    next = page.next;
    isPartial ||= page.is_partial === true;
  } while (next && data.length < most);
  return { data, next, isPartial };
}

/** @param {string} route @param {Query} [query] */
export async function all(route, query) {
  return (await list(route, query)).data;
}

/** The newest `most` of a list, up to 1000, newest first. @param {string} route @param {Query} query @param {number} most */
export async function newest(route, query, most) {
  /** @type {{data: any[]}} */
  const { data } = await get(route, { ...query, latest: true, limit: Math.min(most, 1000) });
  return { data: data.reverse(), hasMore: data.length === most && most < 1000 };
}

/** @param {string} route @param {RequestInit} init @returns {Promise<any>} */
async function write(route, init) {
  const text = await (await request(route, init)).text();
  calls.dispatchEvent(new Event('wrote'));
  return text ? JSON.parse(text) : null;
}

/** @param {string} route @param {unknown} [body] */
export function post(route, body = {}) {
  return write(route, { method: 'POST', body: JSON.stringify(body) });
}

/** @param {string} route */
export function remove(route) {
  return write(route, { method: 'DELETE' });
}

/** @type {{request: string, key: string} | undefined} */
let unconfirmed;

/** A POST that does its work once, even if its answer is lost and it is sent again. @param {string} route @param {unknown} value */
export async function postOnce(route, value) {
  const body = JSON.stringify(value);
  if (unconfirmed?.request !== route + body) unconfirmed = { request: route + body, key: randomId() };
  const answer = await write(route, { method: 'POST', body, headers: { 'idempotency-key': unconfirmed.key } });
  unconfirmed = undefined;
  return answer;
}

/** Unlike `crypto.randomUUID`, this also works without HTTPS. */
export function randomId() {
  return [...crypto.getRandomValues(new Uint8Array(12))].map((byte) => byte.toString(16).padStart(2, '0')).join('');
}

/** A file as the routes take it. @param {File} file @returns {Promise<{name: string, media_type: string, data: string}>} */
export function upload(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onerror = () => reject(new Error(`${file.name} could not be read.`));
    reader.onload = () => {
      const address = String(reader.result);
      resolve({ name: file.name, media_type: file.type || 'application/octet-stream', data: address.slice(address.indexOf(',') + 1) });
    };
    reader.readAsDataURL(file);
  });
}
