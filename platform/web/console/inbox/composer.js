// The box for replies and private notes. It is made once for a thread, so that no update disturbs the typing.

/** @import {Account} from '../lib/types.js' */
import { path, postOnce, upload } from '../lib/api.js';
import { fill, h } from '../lib/dom.js';
import { segments } from '../lib/forms.js';
import { icon } from '../lib/icons.js';
import { busy, button, iconButton } from '../lib/parts.js';

const MOST_FILES = 10;

/** @param {string} id the thread's @param {Account} account @param {() => void} onSent */
export function composer(id, account, onSent) {
  // Kept for the tab. Each kind has a text of its own, so that a note never turns into a reply.
  const slot = `draft/${account.id}/${id}`;
  /** @type {{kind: string, texts: Record<string, string>}} */
  const draft = JSON.parse(sessionStorage.getItem(slot) ?? '{"kind": "reply", "texts": {}}');
  /** @type {File[]} */
  let files = [];
  let advice = { hint: '', warning: '' };

  const text = h('textarea', { rows: 2, dir: 'auto', oninput: keep }, draft.texts[draft.kind]);
  const picker = h('input', { type: 'file', multiple: true, hidden: true });
  const attach = iconButton('clip', 'Attach files', () => picker.click());
  const send = h('button', { class: 'button primary' });
  const [warning, hint] = [h('p', { class: 'callout warn' }), h('small', { class: 'cut' })];
  const [chips, error] = [h('div', { class: 'row' }), h('p', { class: 'error', role: 'alert' })];
  const kinds = segments('Write', [['reply', 'Reply'], ['note', 'Note']], draft.kind, (kind) => {
    draft.kind = kind;
    text.value = draft.texts[kind] ?? '';
    keep();
    show();
  });
  // Arrow keys click too, with a `detail` of 0, and must leave the focus where it is.
  kinds.addEventListener('click', (event) => event.target instanceof HTMLInputElement && event.detail > 0 && text.focus());
  const shortcuts = [...kinds.querySelectorAll('input')].map((radio) =>
    h('span', { hidden: true, 'data-key': radio.value[0], onclick: () => (radio.click(), text.focus()) }));
  const element = h('form', { class: 'composer' }, shortcuts, warning,
    h('div', { class: 'box' }, text, chips, h('div', { class: 'tools' }, kinds, attach, picker, hint, send)), error);

  function keep() {
    draft.texts[draft.kind] = text.value;
    if (Object.values(draft.texts).some(Boolean)) sessionStorage.setItem(slot, JSON.stringify(draft));
    else sessionStorage.removeItem(slot);
  }

  /** @param {FileList | null | undefined} added */
  function add(added) {
    files = [...files, ...(added ?? [])];
    error.textContent = files.length > MOST_FILES ? `A reply has at most ${MOST_FILES} files.` : '';
    files = files.slice(0, MOST_FILES);
    picker.value = '';
    showFiles();
  }

  function showFiles() {
    fill(chips, files.map((file) => button([h('bdi', { class: 'cut' }, file.name), icon('close')], () => {
      files = files.filter((other) => other !== file);
      showFiles();
      text.focus();
    }, { class: 'button small', 'aria-label': `Remove ${file.name}` })));
  }

  function show() {
    const isNote = draft.kind === 'note';
    element.classList.toggle('is-note', isNote);
    text.ariaLabel = isNote ? 'Private note' : 'Your reply';
    text.placeholder = isNote ? 'Write a private note…' : 'Write a reply…';
    send.textContent = isNote ? 'Add note' : 'Send';
    hint.textContent = isNote ? 'For staff and the agent. @agent wakes it.' : advice.hint;
    warning.textContent = advice.warning;
    warning.hidden = isNote || !advice.warning;
    attach.hidden = chips.hidden = isNote;
  }

  async function submit() {
    const [kind, typed, sent] = [draft.kind, text.value, draft.kind === 'note' ? [] : files];
    if (!typed.trim() && !sent.length) return text.focus();
    error.textContent = '';
    if (kind === 'note') await postOnce(path`/v1/threads/${id}/notes`, { text: typed });
    else await postOnce(path`/v1/threads/${id}/replies`, { message: typed, files: await Promise.all(sent.map(upload)) });
    // More may have been typed meanwhile.
    if (draft.texts[kind]?.startsWith(typed)) draft.texts[kind] = draft.texts[kind].slice(typed.length);
    text.value = draft.texts[draft.kind] ?? '';
    files = files.filter((file) => !sent.includes(file));
    keep();
    showFiles();
    onSent();
  }

  element.addEventListener('submit', (event) => {
    event.preventDefault();
    busy(send, submit, (message) => (error.textContent = message));
  });
  text.addEventListener('keydown', (event) => event.key === 'Enter' && (event.ctrlKey || event.metaKey) && element.requestSubmit());
  picker.addEventListener('change', () => add(picker.files));
  text.addEventListener('paste', (event) => draft.kind === 'reply' && add(event.clipboardData?.files));
  show();

  return {
    element,
    /** @param {typeof advice} latest */
    advise(latest) {
      advice = latest;
      show();
    },
  };
}
