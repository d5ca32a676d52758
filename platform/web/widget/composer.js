// Where the visitor writes, and attaches files.

import { button, fill, h, icon, labelled, showSize } from './dom.js';

/**
 * @typedef {object} ComposerActions
 * @property {(message: string, files: import('./outgoing.js').Upload[]) => void} send
 * @property {() => void} stop
 * @property {() => void} focus
 * @property {() => Promise<unknown>} askForPerson
 */

const MOST_FILES = 10;

/**
 * @param {File} file
 * @returns {Promise<import('./outgoing.js').Upload>}
 */
function readUpload(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    const media_type = file.type || 'application/octet-stream';
    reader.onload = () => resolve({ name: file.name, media_type, data: String(reader.result).split(',').pop() ?? '' });
    reader.onerror = reject;
    reader.readAsDataURL(file);
  });
}

export class Composer {
  /** @type {File[]} */
  files = [];
  isBusy = false;
  chips = h('div', { class: 'chips' });
  error = h('p', { class: 'error', role: 'alert' });

  /**
   * @param {import('./dom.js').Widget} widget
   * @param {ComposerActions} actions
   */
  constructor(widget, actions) {
    const { words } = widget;
    this.widget = widget;
    this.actions = actions;
    const attributes = { rows: '1', dir: 'auto', enterkeyhint: 'send', placeholder: words.placeholder, 'aria-label': words.message };
    const input = (this.input = h('textarea', attributes));
    // It takes the room that the text needs, and the field stretches to match.
    this.sizer = h('div', { class: 'sizer', 'aria-hidden': 'true' });
    const picker = h('input', { type: 'file', multiple: '', hidden: '' });
    const attach = labelled(button('tool', () => picker.click(), icon('clip')), words.attach);
    attach.hidden = !widget.file_bytes;
    /**
     * For a button that goes away once it has been used. Stop takes the place of send, so a double click counts once.
     * @param {() => unknown} act
     * @param {() => void} [focus]
     */
    const thenWrite = (act, focus = actions.focus) => (/** @type {MouseEvent} */ event) => {
      focus();
      if (event.detail < 2) act();
    };
    this.person = button('person', thenWrite(() => this.askForPerson()), icon('person'), words.person);
    this.stop = labelled(button('submit stop', thenWrite(actions.stop), icon('stop')), words.stop);
    this.send = labelled(button('submit', thenWrite(() => this.submit(), () => input.focus()), icon('send')), words.send);
    const tools = h('div', { class: 'tools' }, attach, picker, this.person, this.stop, this.send);
    const field = h('div', { class: 'field' }, this.sizer, input);
    this.element = h('div', { class: 'composer' }, this.error, h('div', { class: 'box' }, this.chips, field, tools));

    input.addEventListener('input', () => this.update());
    input.addEventListener('keydown', (event) => {
      // An input method takes Enter to choose a word. Safari only shows that by this code.
      if (event.key !== 'Enter' || event.shiftKey || event.isComposing || event.keyCode === 229) return;
      event.preventDefault();
      this.submit();
    });
    input.addEventListener('paste', (event) => {
      // Office programs copy a picture of the text along with it.
      if (!event.clipboardData?.types.includes('text/plain')) this.attach(event.clipboardData?.files);
    });
    picker.addEventListener('change', () => {
      this.attach(picker.files);
      picker.value = '';
      input.focus();
    });
    this.update();
  }

  async askForPerson() {
    this.person.disabled = true;
    await this.actions.askForPerson();
    this.person.disabled = false;
  }

  /** @param {FileList | null | undefined} chosen */
  attach(chosen) {
    const { words, file_bytes } = this.widget;
    if (!chosen?.length || !file_bytes) return;
    const files = [...this.files, ...chosen];
    if (files.some((file) => !file.size)) return this.showError(words.file_refused);
    if (files.length > MOST_FILES || files.reduce((sum, file) => sum + file.size, 0) > file_bytes) {
      return this.showError(fill(words.files_too_large, showSize(file_bytes)));
    }
    this.setFiles(files);
  }

  /** @param {File[]} files */
  setFiles(files) {
    this.files = files;
    const chips = files.map((file) => {
      const remove = () => {
        this.setFiles(files.filter((other) => other !== file));
        this.input.focus();
      };
      const label = fill(this.widget.words.remove, file.name);
      return h('span', { class: 'chip' }, h('bdi', {}, file.name), labelled(button('tool', remove, icon('close')), label));
    });
    this.chips.replaceChildren(...chips);
    this.update();
  }

  async submit() {
    const { words, message_bytes } = this.widget;
    const [message, files] = [this.input.value.trim(), this.files];
    if (!message && !files.length) return;
    if (new Blob([message]).size > message_bytes) return this.showError(words.too_long);
    this.reset();
    try {
      this.actions.send(message, await Promise.all(files.map(readUpload)));
    } catch {
      this.reset(message);
      this.showError(words.failed);
    }
  }

  reset(text = '') {
    this.input.value = text;
    this.setFiles([]);
  }

  /** @param {string} text */
  showError(text) {
    this.error.textContent = text;
  }

  /** @param {boolean} isBusy */
  showBusy(isBusy) {
    this.isBusy = isBusy;
    this.showButtons();
  }

  update() {
    this.sizer.textContent = `${this.input.value} `;
    this.showError('');
    this.showButtons();
  }

  showButtons() {
    const isEmpty = !this.input.value.trim() && !this.files.length;
    this.send.disabled = isEmpty;
    this.send.hidden = this.isBusy && isEmpty;
    this.stop.hidden = !this.send.hidden;
  }
}
