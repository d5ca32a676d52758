/** @import {Page, Visit} from '../lib/types.js' */
import { fill, h } from '../lib/dom.js';
import { succession } from '../lib/live.js';
import { empty } from '../lib/parts.js';
import { threadList } from './list.js';
import { threadPane } from './thread.js';

/** @param {Visit} visit @returns {Page} */
export function inboxPage({ account, id, signal }) {
  const list = threadList(signal);
  const pane = h('div', { class: 'pane' });
  const element = h('div', { class: 'inbox' }, list.element, pane);
  const nextSignal = succession(signal);

  /** @param {string} id */
  function go(id) {
    const signal = nextSignal();
    element.classList.toggle('has-thread', id !== '');
    const hint = ['Pick one from the list, or press ', h('kbd', {}, 'j'), '.', h('br'), h('kbd', {}, '?'), ' shows all keys.'];
    fill(pane, id ? threadPane({ account, id, signal }, list.find) : empty('inbox', 'No thread is open', hint));
    list.select(id);
  }
  go(id);
  return { element, go };
}
