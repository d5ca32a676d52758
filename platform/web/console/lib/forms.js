// Fields, forms and dialogs.

/** @import {Attributes, Child} from './dom.js' */
import { h } from './dom.js';
import { busy, button, iconButton, toast } from './parts.js';

/** @typedef {(values: Record<string, string>, data: FormData) => unknown} Submit */

let lastId = 0;

/** @param {string} label @param {HTMLElement} control @param {string} [hint] */
export function field(label, control, hint) {
  control.id = `field-${++lastId}`;
  if (hint) control.setAttribute('aria-describedby', `${control.id}-hint`);
  const help = hint ? h('small', { id: `${control.id}-hint` }, hint) : null;
  return h('div', { class: 'field' }, h('label', { for: control.id }, label), control, help);
}

/** Required, unless `attributes` say otherwise. @param {string} label @param {string} name @param {Attributes} [attributes] @param {string} [hint] */
export function input(label, name, attributes = {}, hint) {
  return field(label, h('input', { name, required: true, autocomplete: 'off', ...attributes }), hint);
}

/** @param {string} label @param {'current' | 'new'} which */
export function password(label, which, name = 'password') {
  const attributes = { type: 'password', autocomplete: `${which}-password` };
  if (which === 'current') return input(label, name, attributes);
  return input(label, name, { ...attributes, minlength: 10, maxlength: 256 }, 'At least 10 characters. A few words make a good one.');
}

export function totpCode() {
  const attributes = { inputmode: 'numeric', autocomplete: 'one-time-code' };
  return input('Code', 'code', attributes, 'The six digits in your authenticator app.');
}

/** @param {[value: string, label: string][]} options @param {Attributes} attributes @param {string} [chosen] */
export function select(options, attributes, chosen) {
  return h('select', attributes, options.map(([value, label]) => h('option', { value, selected: value === chosen }, label)));
}

/** One of a few, side by side. @param {string} label @param {[value: string, label: string][]} options @param {string} chosen @param {(value: string) => void} choose */
export function segments(label, options, chosen, choose) {
  const name = `field-${++lastId}`;
  const radio = (/** @type {string} */ value) => h('input', { type: 'radio', name, value, checked: value === chosen, onchange: () => choose(value) });
  return h('div', { class: 'segments', role: 'radiogroup', 'aria-label': label }, options.map(([value, text]) => h('label', {}, radio(value), text)));
}

/** Shows why `submit` failed, and keeps what was typed. @param {Child} content @param {string} label @param {Submit} submit @param {Child} [other] */
export function form(content, label, submit, other) {
  const error = h('p', { class: 'error', role: 'alert' });
  const send = h('button', { class: 'button primary' }, label);
  const element = h('form', { class: 'form' }, content, error, h('div', { class: 'row' }, send, other));
  element.addEventListener('submit', (event) => {
    event.preventDefault();
    error.textContent = '';
    const data = new FormData(element);
    const values = Object.fromEntries([...data].map(([name, value]) => [name, String(value)]));
    busy(send, () => submit(values, data), (message) => (error.textContent = message));
  });
  return element;
}

/** @param {string} title @param {Child[]} content */
export function dialog(title, ...content) {
  const element = h('dialog', { 'aria-label': title });
  element.addEventListener('close', () => element.remove());
  // The button comes last, so that the focus starts in the content.
  element.append(h('h2', {}, title), h('div', { class: 'form' }, ...content), iconButton('close', 'Close', () => element.close()));
  document.body.append(element);
  element.showModal();
  return element;
}

/** A form in a dialog, which closes once `submit` has succeeded. @param {string} title @param {Child} content @param {string} label @param {Submit} submit */
export function ask(title, content, label, submit) {
  /** @param {Record<string, string>} values @param {FormData} data */
  const finish = async (values, data) => {
    await submit(values, data);
    element.close();
  };
  const element = dialog(title, form(content, label, finish, button('Not now', () => element.close())));
  return element;
}

/** For what cannot be undone. @param {string} title @param {string} text @param {string} label @param {Submit} submit */
export function confirm(title, text, label, submit) {
  const [yes, no] = ask(title, h('p', {}, text), label, submit).querySelectorAll('button');
  yes.classList.add('danger');
  no.focus();
}

/** Shows a link or a key that will not be shown again. @param {string} title @param {string} text @param {string} label @param {string} secret */
export function reveal(title, text, label, secret) {
  const box = h('input', { readonly: true, value: secret, class: 'mono' });
  box.addEventListener('focus', () => box.select());
  const copy = button('Copy', async () => {
    box.select();
    // Browsers offer the clipboard only over HTTPS and on localhost.
    if (!navigator.clipboard) return toast('It is selected: copy it with your keyboard.');
    await navigator.clipboard.writeText(secret);
    copy.textContent = 'Copied';
  }, { class: 'button primary' });
  const element = dialog(title, h('p', {}, text), field(label, box), h('div', { class: 'row' }, copy, button('Done', () => element.close())));
}
