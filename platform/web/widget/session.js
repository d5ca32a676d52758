// Requests in a visitor's name, and the token that they need.

import { stored } from './dom.js';

/** @typedef {string | (() => string | Promise<string>) | null} Signed the site's JWT, or a way to get a fresh one */

/** The server's answer, if it is no success. */
export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {{code?: string, detail?: string}} problem
   */
  constructor(status, { code, detail }) {
    super(detail);
    this.status = status;
    this.code = code;
  }
}

/**
 * The status of a refusal, or 0 if no answer came.
 * @param {unknown} error
 */
export function statusOf(error) {
  return error instanceof Refusal ? error.status : 0;
}

/**
 * @param {string} url
 * @param {RequestInit} [init]
 */
export async function call(url, init) {
  const response = await fetch(url, { credentials: 'omit', ...init });
  if (response.ok) return response;
  throw new Refusal(response.status, await response.json().catch(() => ({})));
}

export function randomId() {
  // `randomUUID` is missing on a site without TLS.
  return Array.from(crypto.getRandomValues(new Uint32Array(4)), (part) => part.toString(36)).join('');
}

export class Session {
  token = '';
  /** @type {string | null} the visitor's latest thread, as of the last renewal */
  threadId = null;
  /** @type {Promise<void> | null} */
  renewal = null;

  /**
   * @param {string} server
   * @param {string} widget
   * @param {Signed} signed
   */
  constructor(server, widget, signed) {
    this.server = server;
    this.widget = widget;
    this.signed = signed;
    // A signed-in visitor's token is never stored, so it does not outlast their signing out.
    this.anonymousToken = stored('localStorage', `deskbell:${widget}:token`);
  }

  /** Until somebody writes, they get no token and nothing is stored in their browser. */
  get isKnown() {
    return Boolean(this.signed || this.anonymousToken.value);
  }

  renew() {
    return (this.renewal ??= this.fetchToken().finally(() => (this.renewal = null)));
  }

  async fetchToken() {
    const { signed } = this;
    const request = signed
      ? { signed: typeof signed === 'string' ? signed : String(await signed()) }
      : { token: this.token || this.anonymousToken.value || null };
    const init = { method: 'POST', body: JSON.stringify(request), signal: AbortSignal.timeout(30_000) };
    const answer = await (await call(`${this.server}/v1/widgets/${this.widget}/tokens`, init)).json();
    [this.token, this.threadId] = [answer.token, answer.thread_id];
    if (!signed) this.anonymousToken.value = this.token;
  }

  /**
   * @param {string} path
   * @param {{method?: string, body?: string, headers?: Record<string, string>, signal?: AbortSignal}} [init]
   */
  async request(path, init = {}) {
    const send = () =>
      call(`${this.server}/v1${path}`, {
        ...init,
        // Some browsers make a second request for one address wait for the first, which a stream never ends.
        cache: 'no-store',
        headers: { ...init.headers, authorization: `Bearer ${this.token}` },
      });
    if (!this.token) await this.renew();
    return send().catch((error) => (statusOf(error) === 401 ? this.renew().then(send) : Promise.reject(error)));
  }

  /**
   * @param {string} path
   * @param {unknown} body
   * @param {Record<string, string>} [headers]
   */
  async post(path, body, headers) {
    // The server gives a body one minute.
    const signal = AbortSignal.timeout(75_000);
    return (await this.request(path, { method: 'POST', body: JSON.stringify(body), headers, signal })).json();
  }
}
