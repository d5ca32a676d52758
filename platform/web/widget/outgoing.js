// Messages on their way into the thread. They go one at a time, and each keeps one Idempotency-Key however often it is tried.

import { button, fill, h, showSize } from './dom.js';
import { backOff } from './feed.js';
import { randomId, statusOf } from './session.js';

/**
 * @typedef {{name: string, media_type: string, data: string}} Upload
 * @typedef {{message: string, files: Upload[], question_id?: string, view?: unknown}} Draft
 *
 * @typedef {object} Unsent
 * @property {Draft} draft
 * @property {string} key
 * @property {'waiting' | 'sending' | 'accepted' | 'failed'} state
 * @property {string | null} turnId
 * @property {HTMLElement} element
 * @property {HTMLElement} status
 * @property {boolean} [isUnreachable] it failed with no answer from the server
 * @property {HTMLElement} [choices] the buttons of the question that it answers
 */

const TRIES = 3;

/**
 * @param {import('./dom.js').Widget} widget
 * @param {unknown} error
 */
export function explain({ words, file_bytes }, error) {
  /** @type {Record<number, string>} */
  const causes = {
    401: words.sign_in,
    413: fill(words.files_too_large, showSize(file_bytes)),
    415: words.file_refused,
    429: words.too_fast,
  };
  return causes[statusOf(error)] ?? words.failed;
}

export class Outgoing {
  /** @type {Unsent[]} */
  unsent = [];
  /** @type {(string | null)[]} the turn of each of the visitor's messages that is in the thread */
  logged = [];
  queue = Promise.resolve();

  /** @param {import('./conversation.js').Conversation} conversation */
  constructor(conversation) {
    this.conversation = conversation;
    this.log = conversation.panel.log;
  }

  /** @param {Draft} draft */
  add(draft, key = randomId()) {
    const status = h('div', { class: 'status' });
    const element = this.log.render({ role: 'user', content: draft.message, files: draft.files });
    const choices = draft.question_id ? this.log.closeQuestion(draft.message, draft.question_id) : undefined;
    /** @type {Unsent} */
    const item = { draft, key, state: 'waiting', turnId: null, element, status, choices };
    element.append(status);
    this.unsent.push(item);
    this.log.unsent.append(element);
    this.log.scrollToEnd();
    this.enqueue(item);
  }

  /** What a reload would lose. Files are too large to keep. */
  get unconfirmed() {
    return this.unsent.filter(({ state, draft }) => state !== 'accepted' && !draft.files.length).map(({ draft, key }) => ({ draft, key }));
  }

  /** The network is back. */
  retryUnreachable() {
    for (const item of this.unsent) if (item.state === 'failed' && item.isUnreachable) this.enqueue(item);
  }

  /** @param {Unsent} item */
  enqueue(item) {
    item.state = 'waiting';
    item.status.className = 'status slow';
    item.status.replaceChildren(this.log.words.sending);
    this.queue = this.queue.then(() => this.send(item));
  }

  /** @param {Unsent} item */
  async send(item) {
    const { conversation } = this;
    const loggedBefore = this.logged.length;
    item.state = 'sending';
    for (let tries = 1; this.unsent.includes(item); tries++) {
      try {
        const body = { ...item.draft, thread_id: await conversation.thread() };
        const headers = { 'idempotency-key': item.key, prefer: 'respond-async' };
        const { turn_id } = await conversation.session.post(`/agents/${conversation.widget.agent}/chat`, body, headers);
        [item.state, item.turnId] = ['accepted', turn_id];
        item.status.replaceChildren();
        // Its event may have come first. While staff have the thread, it has no turn to be known by.
        if (turn_id ? this.logged.includes(turn_id) : this.logged.length > loggedBefore) this.remove(item);
        return;
      } catch (error) {
        const status = statusOf(error);
        if (tries === TRIES || (status >= 400 && status < 500)) return this.fail(item, error);
        await backOff(tries);
      }
    }
  }

  /**
   * @param {Unsent} item
   * @param {unknown} error
   */
  fail(item, error) {
    if (!this.unsent.includes(item)) return;
    const { widget, panel } = this.conversation;
    const cause = statusOf(error) ? `${widget.words.not_sent} ${explain(widget, error)}` : widget.words.not_sent;
    const retry = () => {
      this.enqueue(item);
      panel.focus();
    };
    const discard = () => {
      if (item.choices) item.choices.hidden = false;
      this.remove(item);
      panel.focus();
    };
    [item.state, item.isUnreachable] = ['failed', !statusOf(error)];
    item.status.className = 'status failed';
    item.status.replaceChildren(cause, button('plain', retry, widget.words.retry), button('plain', discard, widget.words.discard));
    panel.announce(cause);
  }

  /**
   * One of the visitor's messages is now in the thread.
   * @param {string} content
   * @param {string | null} turnId
   */
  arrived(content, turnId) {
    this.logged.push(turnId);
    // An old message may well have the same words.
    const tried = this.unsent.filter((item) => this.conversation.isLive && item.state !== 'waiting' && !(item.turnId && turnId));
    const item =
      this.unsent.find((item) => turnId && item.turnId === turnId) ??
      tried.find(({ draft }) => draft.message === content) ??
      tried.find(({ draft, state, turnId }) => !draft.message || (state === 'accepted' && !turnId));
    this.log.closeQuestion(content, item?.draft.question_id);
    if (item) this.remove(item);
  }

  /** @param {Unsent} item */
  remove(item) {
    this.unsent = this.unsent.filter((other) => other !== item);
    item.element.remove();
  }

  /** @param {(item: Unsent) => boolean} isGone */
  drop(isGone) {
    for (const item of this.unsent.filter(isGone)) this.remove(item);
  }
}
