// A thread's messages and events, from some point up to now.

/** @import {Approval, Message, Thread, ThreadEvent} from '../lib/types.js' */
import { all, get, path } from '../lib/api.js';

const PAGE = 50;

export class Log {
  /** @type {Message[]} */
  messages = [];
  /** @type {ThreadEvent[]} */
  events = [];
  /** @type {Approval[]} */
  approvals = [];
  /** What comes after this event is shown. */
  start = 0;
  /** Set it to have the next load reach further back. */
  wantsEarlier = true;

  /** @param {string} id */
  constructor(id) {
    this.route = path`/v1/threads/${id}`;
    this.id = id;
  }

  /** Events never change, so only new ones are read. Messages do, with their delivery. @returns {Promise<Thread>} */
  async load() {
    const thread = await get(this.route);
    let { start, events } = this;
    const wantsEarlier = this.wantsEarlier;
    if (wantsEarlier) {
      const { data } = await get(`${this.route}/messages`, { latest: true, limit: PAGE, before: start ? start + 1 : null });
      [start, events] = [data.length < PAGE ? 0 : data[0].id - 1, []];
    }
    const [messages, news, approvals] = await Promise.all([
      all(`${this.route}/messages`, { after: start }),
      all(`${this.route}/events`, { after: events.at(-1)?.id ?? start }),
      all('/v1/approvals', { thread_id: this.id }),
    ]);
    Object.assign(this, { start, messages, approvals, events: [...events, ...news] });
    if (wantsEarlier) this.wantsEarlier = false;
    return thread;
  }
}
