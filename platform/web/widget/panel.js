// The launcher, and the panel that it opens.

import { Composer } from './composer.js';
import { button, fill, h, icon, labelled, stored } from './dom.js';
import { Log } from './log.js';

/** As in the style sheet. */
const FULL_SCREEN = matchMedia('(max-width: 480px), (max-height: 480px)');
/** If nobody has come after so long, a person is offered again. */
const ASK_AGAIN_TIME = 15 * 60_000;

/** @typedef {import('./log.js').LogActions & import('./composer.js').ComposerActions & {looked: () => void}} Actions */

export class Panel {
  unread = 0;
  /** @type {number | undefined} */
  askTimer;
  badge = h('span', { class: 'badge', 'aria-hidden': 'true' });
  avatar = h('span', { class: 'avatar', 'aria-hidden': 'true' });
  subtitle = h('p');
  trouble = h('p', { class: 'trouble', role: 'status' });
  locked = h('div', { class: 'locked', role: 'status' });
  /** A screen reader hears nothing of a dialog that is closed, and nothing else while it is modal. */
  announcers = [0, 1].map(() => h('div', { class: 'unseen', 'aria-live': 'polite' }));

  /**
   * @param {import('./dom.js').Widget} widget
   * @param {Actions} actions
   */
  constructor(widget, actions) {
    const title = widget.title ?? widget.words.title;
    this.widget = widget;
    this.actions = actions;
    this.wasOpen = stored('sessionStorage', `deskbell:${widget.id}:open`);
    this.log = new Log(widget, actions);
    this.composer = new Composer(widget, actions);
    this.launcher = button('launcher', () => (this.dialog.open ? this.close() : this.open()), icon('chat'), icon('down'), this.badge);
    const close = labelled(button('tool', () => this.close(), icon('close')), widget.words.close);
    const header = h('div', { class: 'header' }, this.avatar, h('div', {}, h('h2', {}, title), this.subtitle), close);
    const parts = [header, this.trouble, this.log.element, this.locked, this.composer.element, this.announcers[1]];
    const dialog = (this.dialog = h('dialog', { 'aria-label': title, tabindex: '-1' }, ...parts));
    this.element = h('div', { class: 'widget', lang: widget.language ?? 'en' }, this.launcher, dialog, this.announcers[0]);

    dialog.addEventListener('keydown', (event) => {
      // The page cannot see that a field has the focus, and would take typing for its shortcuts.
      event.stopPropagation();
      if (event.key === 'Escape' && !event.isComposing) this.close();
    });
    dialog.addEventListener('close', () => this.update());
    dialog.addEventListener('dragover', (event) => event.dataTransfer?.types.includes('Files') && event.preventDefault());
    dialog.addEventListener('drop', (event) => {
      if (event.dataTransfer?.files.length) event.preventDefault();
      this.composer.attach(event.dataTransfer?.files);
    });
    FULL_SCREEN.addEventListener('change', () => {
      if (!dialog.open) return;
      dialog.close();
      this.open();
    });
    this.reset();
  }

  get isWatched() {
    return this.dialog.open && !document.hidden;
  }

  /** As it was on the page before, except where it would cover the page. It leaves the focus alone. */
  restore() {
    if (!this.wasOpen.value || FULL_SCREEN.matches) return;
    this.dialog.open = true;
    this.update();
  }

  open() {
    if (!this.dialog.open) this.dialog[FULL_SCREEN.matches ? 'showModal' : 'show']();
    this.update();
    this.log.scrollToEnd();
    this.focus();
  }

  close() {
    if (!this.dialog.open) return;
    this.dialog.close();
    this.update();
    this.launcher.focus();
  }

  focus() {
    // On a touch screen the field would raise a keyboard over what there is to read.
    const mayWrite = !this.composer.element.hidden && !matchMedia('(pointer: coarse)').matches;
    (mayWrite ? this.composer.input : this.dialog).focus();
  }

  update() {
    this.wasOpen.value = this.dialog.open ? 'yes' : '';
    this.showUnread(this.unread);
    this.actions.looked();
  }

  /** Back to an empty conversation. */
  reset() {
    this.log.clear();
    this.locked.replaceChildren();
    this.composer.element.hidden = false;
    this.showTrouble('');
    this.showPerson({});
    this.showUnread(0);
    for (const announcer of this.announcers) announcer.replaceChildren();
  }

  /** @param {number} count */
  showUnread(count) {
    const { words } = this.widget;
    const isOpen = this.dialog.open;
    this.unread = count;
    this.badge.textContent = count && !isOpen ? (count > 9 ? '9+' : String(count)) : '';
    this.launcher.setAttribute('aria-expanded', String(isOpen));
    labelled(this.launcher, isOpen ? words.close : count ? fill(words.open_unread, count) : words.open);
  }

  /** @param {{staff?: string, askedAt?: number}} state */
  showPerson({ staff, askedAt = 0 }) {
    const { words, person } = this.widget;
    const wait = askedAt + ASK_AGAIN_TIME - Date.now();
    clearTimeout(this.askTimer);
    if (wait > 0) this.askTimer = setTimeout(() => this.showPerson({}), wait);
    this.composer.person.hidden = !person || Boolean(staff) || wait > 0;
    this.subtitle.textContent = staff ? fill(words.with, staff) : words.subtitle;
    this.avatar.replaceChildren(staff ? icon('person') : icon('bell'));
  }

  /** @param {string} text */
  showTrouble(text) {
    if (this.trouble.textContent !== text) this.trouble.textContent = text;
  }

  /**
   * Says why nothing can be written, in the composer's place.
   * @param {string} why
   * @param {() => void} [startAgain]
   */
  lock(why, startAgain) {
    const again = () => {
      startAgain?.();
      this.focus();
    };
    this.composer.element.hidden = true;
    this.locked.replaceChildren(h('p', {}, why), startAgain ? button('choice', again, this.widget.words.start_again) : '');
  }

  /** @param {string} text */
  announce(text) {
    const line = h('p', {}, text);
    this.announcers[Number(this.dialog.open)].append(line);
    setTimeout(() => line.remove(), 10_000);
  }
}
