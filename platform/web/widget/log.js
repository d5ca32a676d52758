// The scrolling part: messages, the answer that is being written, and what is not yet in the thread.

import { button, fill, h, icon, labelled, link, showSize } from './dom.js';
import { markdown } from './markdown.js';

/**
 * @typedef {{id?: string, name: string, size?: number}} Attachment
 * @typedef {{id: string, choices: string[]}} Question
 * @typedef {{role: string, content: string, author?: string, question?: Question, files?: Attachment[]}} Message
 *
 * @typedef {object} LogActions
 * @property {(choice: string, questionId: string) => void} choose
 * @property {(file: Attachment) => void} download
 */

/** After so long, a message is headed by its author and time again. */
const GROUP_TIME = 5 * 60_000;

export class Log {
  entries = h('div', { class: 'entries' });
  answer = h('div', { class: 'bubble' });
  unsent = h('div', { class: 'entries' });
  /** @type {{question: Question, element: HTMLElement}[]} */
  questions = [];
  last = { speaker: '', time: 0, day: new Date().toDateString() };
  answerText = '';
  /** @type {number | undefined} */
  frame;
  /** @type {HTMLElement | undefined} */
  newMark;
  isAtEnd = true;

  /**
   * @param {import('./dom.js').Widget} widget
   * @param {LogActions} actions
   */
  constructor({ words, language, greeting, disclosure }, actions) {
    this.words = words;
    this.actions = actions;
    this.locale = language?.replace('_', '-') || undefined;
    this.writing = h('div', { class: 'message writing', hidden: '' }, this.answer);
    const privacy = disclosure?.privacy_url && link(disclosure.privacy_url, words.privacy);
    const content = h(
      'div',
      { class: 'content' },
      disclosure && h('p', { class: 'disclosure' }, `${disclosure.text} `, privacy),
      h('div', { class: 'message greeting' }, h('div', { class: 'bubble' }, markdown(greeting ?? words.greeting))),
      this.entries,
      this.writing,
      this.unsent,
    );
    // The panel announces whole messages. As a live region, this would be read out at every streamed word.
    const attributes = { class: 'log', role: 'log', 'aria-live': 'off', 'aria-label': words.conversation, tabindex: '0' };
    this.scroller = h('div', attributes, content);
    this.jump = labelled(button('jump', () => this.scrollToEnd(), icon('down')), words.latest);
    this.jump.hidden = true;
    this.element = h('div', { class: 'history' }, this.scroller, this.jump);

    let lastTop = 0;
    this.scroller.addEventListener('scroll', () => {
      const { scrollHeight, scrollTop, clientHeight } = this.scroller;
      // Only scrolling up lets go of the end. Content that grows in the same frame must not.
      this.isAtEnd = scrollHeight - scrollTop - clientHeight < 40 || (this.isAtEnd && scrollTop >= lastTop);
      this.jump.hidden = this.isAtEnd;
      lastTop = scrollTop;
    });
    const observer = new ResizeObserver(() => this.isAtEnd && this.scrollToEnd());
    observer.observe(content);
    observer.observe(this.scroller);
  }

  scrollToEnd() {
    this.isAtEnd = true;
    this.scroller.scrollTop = this.scroller.scrollHeight;
  }

  clear() {
    this.entries.replaceChildren();
    this.questions = [];
    this.last = { speaker: '', time: 0, day: new Date().toDateString() };
  }

  /**
   * @param {string} text
   * @param {string} [className]
   */
  addLine(text, className = '') {
    this.last.speaker = '';
    return this.entries.appendChild(h('p', { class: `line ${className}` }, text));
  }

  /** What follows has not been read. */
  markNew() {
    this.newMark?.remove();
    this.newMark = this.addLine(this.words.new_messages, 'rule new');
  }

  /**
   * @param {Message} message
   * @param {Date} time
   * @returns {string} what it says, without Markdown's signs
   */
  addMessage(message, time) {
    const { role, author, question } = message;
    const day = time.toDateString();
    if (day !== this.last.day) this.addLine(time.toLocaleDateString(this.locale, { dateStyle: 'full' }), 'rule');
    const name = role === 'user' ? this.words.you : (author ?? this.words.assistant);
    const speaker = `${role} ${author}`;
    const goesOn = speaker === this.last.speaker && time.getTime() - this.last.time < GROUP_TIME;
    this.last = { speaker, time: time.getTime(), day };

    const clock = h('time', { datetime: time.toISOString() }, time.toLocaleTimeString(this.locale, { timeStyle: 'short' }));
    const element = this.render(message);
    const said = Array.from(element.querySelectorAll('p, li, pre, bdi'), (part) => part.textContent);
    element.prepend(h('div', { class: goesOn ? 'unseen' : 'byline' }, h('bdi', {}, name), ' ', clock));
    if (question?.choices.length) element.append(this.renderChoices(question));
    this.entries.append(element);
    return [...said, ...(question?.choices ?? [])].join('\n');
  }

  /** @param {Message} message */
  render({ role, content, author, files = [] }) {
    const isOwn = role === 'user';
    // The server puts these words in a message that has nothing but files.
    const hasWords = content && content !== files.map(({ name }) => `[file: ${name}]`).join(' ');
    return h(
      'div',
      { class: `message ${isOwn ? 'own' : author ? 'staff' : 'agent'}` },
      hasWords && h('div', { class: 'bubble' }, isOwn ? h('p', { dir: 'auto' }, content) : markdown(content)),
      ...files.map((file) => this.renderFile(file)),
    );
  }

  /** @param {Attachment} file */
  renderFile(file) {
    const size = file.size ? h('small', {}, showSize(file.size)) : '';
    const element = button('file', () => this.actions.download(file), icon('file'), h('bdi', {}, file.name), ' ', size);
    element.disabled = !file.id;
    element.title = fill(this.words.download, file.name);
    return element;
  }

  /** @param {Question} question */
  renderChoices(question) {
    const buttons = question.choices.map((choice) => button('choice', () => this.actions.choose(choice, question.id), choice));
    const element = h('div', { class: 'choices', role: 'group', 'aria-label': this.words.choices }, ...buttons);
    this.questions.push({ question, element });
    return element;
  }

  /**
   * Takes away the buttons of the question that was pressed, or else of the latest that these words answer.
   * @param {string} words
   * @param {string} [questionId]
   */
  closeQuestion(words, questionId) {
    /** @param {string} choice */
    const isSaid = (choice) => choice.trim().toLowerCase() === words.trim().toLowerCase();
    const found = this.questions.findLast(({ question, element }) =>
      questionId ? question.id === questionId : !element.hidden && question.choices.some(isSaid),
    );
    if (found) found.element.hidden = true;
    return found?.element;
  }

  /** @param {string | null} text of the answer so far, or null if none is being written */
  showWriting(text) {
    this.writing.hidden = text === null;
    this.answerText = text ?? '';
    if (!text) {
      const dots = h('span', { class: 'dots', role: 'img', 'aria-label': this.words.typing }, h('i'), h('i'), h('i'));
      this.answer.replaceChildren(dots);
    } else {
      this.frame ??= requestAnimationFrame(() => {
        this.frame = undefined;
        if (this.answerText) this.answer.replaceChildren(markdown(this.answerText));
      });
    }
  }
}
