// One visitor's conversation: turns the thread's events into what the panel shows.

import { fill, h, stored } from './dom.js';
import { backOff, follow } from './feed.js';
import { Outgoing, explain } from './outgoing.js';
import { randomId, statusOf } from './session.js';

export class Conversation {
  /** @type {string | null} */
  threadId = null;
  /** @type {Promise<string> | null} */
  opening = null;
  nextThread = randomId();
  following = new AbortController();
  isOver = false;
  /** Whether events are news by now, and no longer history. */
  isLive = false;
  /** @type {{id: string | null, text: string, hasGap: boolean} | null} the turn that is running */
  turn = null;
  /** @type {number[]} the messages to the visitor */
  received = [];
  hasMarkedNew = false;

  /**
   * @param {import('./dom.js').Widget} widget
   * @param {import('./session.js').Session} session
   * @param {import('./panel.js').Panel} panel
   */
  constructor(widget, session, panel) {
    this.widget = widget;
    this.session = session;
    this.panel = panel;
    this.outgoing = new Outgoing(this);
    this.seen = stored('localStorage', `deskbell:${widget.id}:seen${session.signed ? ':signed' : ''}`);
  }

  /** Goes on with the visitor's latest thread, if they have one. */
  async resume() {
    const { session, panel, widget } = this;
    if (!session.signed && !widget.anonymous) return panel.lock(widget.words.sign_in);
    for (let failures = 1; session.isKnown && !this.isOver && !this.threadId; failures++) {
      try {
        await session.renew();
        if (session.threadId && !this.threadId) this.attach(session.threadId);
        return;
      } catch (error) {
        if (this.isOver) return;
        if ([400, 401].includes(statusOf(error))) {
          console.error('Deskbell:', error);
          return panel.lock(widget.words.sign_in);
        }
        await backOff(failures);
      }
    }
  }

  /** For good: another visitor takes this one's place. */
  end() {
    this.isOver = true;
    this.outgoing.drop(() => true);
    this.detach();
  }

  detach() {
    this.following.abort();
    this.following = new AbortController();
    this.threadId = this.session.threadId = null;
    this.nextThread = randomId();
    this.isLive = this.hasMarkedNew = false;
    this.received = [];
    this.showTurn(null);
    this.panel.reset();
  }

  /** The thread's id. It is made when first needed, and followed before anything is sent, so that no streamed word is missed. */
  thread() {
    const open = async () => {
      // Another tab may have started one meanwhile.
      await this.session.renew();
      const request = { thread_id: this.nextThread };
      const id = this.session.threadId ?? (await this.session.post(`/agents/${this.widget.agent}/threads`, request)).id;
      if (!this.threadId) await this.attach(id);
      return id;
    };
    return this.threadId ?? (this.opening ??= open().finally(() => (this.opening = null)));
  }

  /**
   * @param {string} threadId
   * @returns {Promise<void>} once the first try to follow it has an outcome
   */
  async attach(threadId) {
    if (this.isOver) return;
    const { panel } = this;
    this.threadId = threadId;
    return new Promise((resolve) => {
      /** @type {import('./feed.js').Follower} */
      const follower = {
        take: (event) => this.take(event),
        caughtUp: () => {
          if (this.turn) this.turn.hasGap = true;
          // What was said on another device has been read there.
          if (this.lastSeen === Infinity) this.markSeen();
          this.isLive = true;
          this.countUnread();
          if (document.hidden) resolve();
        },
        connected: () => {
          panel.showTrouble('');
          resolve();
        },
        lost: (status, failures) => {
          if (status === 404) this.detach();
          else if (status === 401) panel.showTrouble(this.widget.words.sign_in);
          else if (failures > 1) panel.showTrouble(this.widget.words.reconnecting);
          resolve();
        },
      };
      follow(this.session, threadId, follower, this.following.signal);
    });
  }

  /** @param {import('./feed.js').ThreadEvent} event */
  take(event) {
    const { name, data, turn_id } = event;
    const { panel, turn } = this;
    const { words } = this.widget;
    if (name === 'message') {
      this.takeMessage(event);
    } else if (name === 'text' || name === 'text.reset') {
      if (turn?.id !== turn_id) return;
      // After a gap the words would not join up, so the rest waits for the whole message.
      if (name === 'text.reset') this.showTurn({ ...turn, text: '', hasGap: false });
      else if (!turn.hasGap) this.showTurn({ ...turn, text: turn.text + data.text });
    } else if (name === 'turn.started') {
      this.showTurn({ id: turn_id, text: '', hasGap: false });
    } else if (name.startsWith('turn.')) {
      if (turn?.id === turn_id) this.showTurn(null);
      this.outgoing.drop((item) => item.turnId === turn_id);
    } else if (name === 'person.asked') {
      panel.showPerson({ askedAt: Date.parse(event.timestamp) });
    } else if (name === 'takeover') {
      this.tell(fill(words.joined, data.author));
      panel.showPerson({ staff: data.author });
    } else if (name === 'handback') {
      this.tell(words.left);
      panel.showPerson({});
    } else if (name === 'thread.restored') {
      panel.log.clear();
      this.received = [];
    } else if (name === 'thread.terminated') {
      panel.lock(words.ended, () => this.detach());
    }
  }

  /** @param {import('./feed.js').ThreadEvent} event */
  takeMessage({ id = 0, turn_id, data, timestamp }) {
    const { panel } = this;
    const { words } = this.widget;
    if (data.role === 'user') {
      this.outgoing.arrived(data.content, turn_id);
    } else {
      if (this.turn?.id === turn_id) this.showTurn(null);
      if (id > this.lastSeen && !this.hasMarkedNew && !(this.isLive && panel.isWatched)) {
        this.hasMarkedNew = true;
        panel.log.markNew();
      }
      this.received.push(id);
    }
    const said = panel.log.addMessage(data, new Date(timestamp));
    if (this.isLive && data.role !== 'user') {
      panel.announce(`${data.author ?? words.assistant}: ${said}`);
      this.countUnread();
    }
  }

  /** @param {string} line */
  tell(line) {
    this.panel.log.addLine(line);
    if (this.isLive) this.panel.announce(line);
  }

  /** @param {Conversation['turn']} turn */
  showTurn(turn) {
    this.turn = turn;
    this.panel.log.showWriting(turn && turn.text);
    this.panel.composer.showBusy(Boolean(turn));
  }

  get lastSeen() {
    const [threadId, id] = this.seen.value.split(' ');
    return threadId === this.threadId ? Number(id) : Infinity;
  }

  markSeen() {
    this.seen.value = `${this.threadId} ${this.received.at(-1) ?? 0}`;
    this.hasMarkedNew = false;
  }

  countUnread() {
    if (!this.isLive) return;
    if (this.panel.isWatched) this.markSeen();
    const { lastSeen } = this;
    this.panel.showUnread(this.received.filter((id) => id > lastSeen).length);
  }

  /** @param {() => Promise<unknown>} action */
  async attempt(action) {
    this.panel.composer.showError('');
    await action().catch((error) => this.panel.composer.showError(explain(this.widget, error)));
  }

  askForPerson() {
    return this.attempt(async () => this.session.post(`/threads/${await this.thread()}/person`, {}));
  }

  stop() {
    // It fails if the turn has just ended, which is as good.
    if (this.turn) this.session.post(`/turns/${this.turn.id}/cancel`, {}).catch(() => {});
  }

  /** @param {unknown} view */
  sendView(view) {
    // The next message carries it too.
    if (this.threadId) this.session.post(`/threads/${this.threadId}/view`, { view }).catch(() => {});
  }

  /** @param {import('./log.js').Attachment} file */
  download({ id, name }) {
    return this.attempt(async () => {
      const content = await (await this.session.request(`/files/${id}`)).blob();
      // With its own type, it could be opened as a page of the site's.
      const href = URL.createObjectURL(new Blob([content], { type: 'application/octet-stream' }));
      h('a', { href, download: name }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60_000);
    });
  }
}
