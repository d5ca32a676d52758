// The small pieces that every page is made of.

/** @import {Attributes, Child} from './dom.js' */
/** @import {Icon} from './icons.js' */
import { h } from './dom.js';
import { moment, pretty, words } from './format.js';
import { icon } from './icons.js';

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/** @param {string} text */
export function toast(text, isError = false) {
  const element = h('p', { class: isError ? 'toast bad' : 'toast' }, icon(isError ? 'alert' : 'check'), text);
  document.getElementById('toasts')?.replaceChildren(element);
  setTimeout(() => element.remove(), isError ? 10_000 : 4000);
}

/**
 * Runs `work` unless `control` is busy already. It is not disabled, since that would drop the focus.
 * @param {Element} control @param {() => unknown} work @param {(message: string) => void} [report]
 */
export async function busy(control, work, report = (message) => toast(message, true)) {
  if (control.ariaDisabled) return;
  control.ariaDisabled = 'true';
  try {
    await work();
  } catch (error) {
    report(messageOf(error));
  } finally {
    control.ariaDisabled = null;
  }
}

/** @param {Child} label @param {() => unknown} work @param {Attributes} [attributes] */
export function button(label, work, attributes = {}) {
  const element = h('button', { type: 'button', class: 'button', ...attributes }, label);
  // By the second click of a double one, the next item's button may have taken this one's place.
  element.addEventListener('click', (event) => event.detail < 2 && busy(element, work));
  return element;
}

/** @param {Icon} name @param {string} label @param {() => unknown} work @param {Attributes} [attributes] */
export function iconButton(name, label, work, attributes = {}) {
  return button(icon(name), work, { class: 'button plain square', 'aria-label': label, title: label, ...attributes });
}

/** @param {Child} text @param {string} [tone] `good`, `warn`, `bad` or `info` */
export const badge = (text, tone = '') => h('span', { class: `badge ${tone}` }, text);

/** @type {Record<string, string>} */
export const TONES = { done: 'good', running: 'info', parked: 'info', waiting: 'info', retrying: 'warn', failed: 'bad' };

/** Of a run or an operation. @param {string} status */
export const statusBadge = (status) => badge(words(status), TONES[status]);

/** @param {string} at @param {string} [text] */
export const time = (at, text = moment(at)) => h('time', { datetime: at, title: moment(at) }, text);

/** @param {unknown} value */
export const code = (value) => h('pre', {}, pretty(value));

/** The server's own sentences set names in backticks. @param {string} text */
export const prose = (text) => text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? h('code', {}, part) : part));

/** @param {string} name */
export function avatar(name) {
  const letters = (name.match(/(?<=^|\s)\p{L}(?!\S*\d)/gu) ?? []).slice(0, 2).join('').toUpperCase();
  const hue = [...name].reduce((sum, letter) => sum + letter.charCodeAt(0), 0) % 6;
  return h('span', { class: `avatar hue${hue}`, 'aria-hidden': 'true' }, letters || icon('person'));
}

/** Names and values; those without a value are left out. @param {[string, Child][]} pairs */
export function facts(pairs) {
  const present = pairs.filter(([, value]) => value != null && value !== false && value !== '');
  return h('dl', { class: 'facts' }, present.map(([name, value]) => h('div', {}, h('dt', {}, name), h('dd', {}, value))));
}

/** An object field by field, and anything else as JSON. @param {unknown} value */
export function fields(value) {
  if (!value || typeof value !== 'object' || Array.isArray(value)) return code(value);
  return facts(Object.entries(value).map(([name, inner]) => [name, typeof inner === 'string' && inner ? inner : JSON.stringify(inner)]));
}

/** On a phone each row becomes a card, in which cells bear their heading. @param {string[]} headings @param {Child[]} cells */
export function tableRow(headings, cells) {
  return h('tr', {}, cells.map((cell, index) => h('td', { 'data-label': headings[index] }, h('div', {}, cell))));
}

/** @param {string} label @param {string[]} headings @param {HTMLElement} body */
export function table(label, headings, body) {
  const head = h('thead', {}, h('tr', {}, headings.map((heading) => h('th', { scope: 'col' }, heading))));
  return h('div', { class: 'card table' }, h('table', { 'aria-label': label }, head, body));
}

/** @param {Icon} name @param {string} title @param {Child} text @param {Child} [action] */
export function empty(name, title, text, action) {
  return h('div', { class: 'empty' }, icon(name), h('strong', {}, title), h('p', {}, text), action);
}

export function loading() {
  return h('div', { class: 'loading', role: 'status', 'aria-label': 'Loading' }, h('i'), h('i'), h('i'));
}

/** @param {unknown} error @param {() => unknown} retry */
export function failure(error, retry) {
  return h('div', { role: 'alert' }, empty('alert', 'This could not be loaded', messageOf(error), button('Try again', retry)));
}

/** A page that scrolls as a whole. @param {Child} title @param {Child} about @param {Child} tools @param {Child[]} content */
export function page(title, about, tools, ...content) {
  const heading = h('div', {}, h('h1', {}, title), h('p', { class: 'muted' }, about));
  const header = h('header', { class: 'page-head' }, heading, h('div', { class: 'row' }, tools));
  return h('div', { class: 'page', tabindex: 0 }, h('div', { class: 'page-body' }, header, ...content));
}
