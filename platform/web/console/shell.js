// What surrounds every page: navigation, the urgent banner and the state of the connection.

/** @import {Account, Page, Visit, Work} from './lib/types.js' */
import { inboxPage } from './inbox/page.js';
import { listenForKeys, showKeys } from './keys.js';
import { get, path, post } from './lib/api.js';
import { fill, h, sync } from './lib/dom.js';
import { words } from './lib/format.js';
import { icon } from './lib/icons.js';
import { connect, succession, watch } from './lib/live.js';
import { avatar, button, iconButton, prose } from './lib/parts.js';
import { playgroundPage } from './playground/page.js';
import { runsPage } from './runs/page.js';
import { signOut } from './settings/account.js';
import { settingsPage } from './settings/page.js';
import { usagePage } from './usage/page.js';
import { whose, workPage } from './work.js';

/** @satisfies {Record<string, (visit: Visit) => Page>} */
const PAGES = { inbox: inboxPage, work: workPage, runs: runsPage, usage: usagePage, playground: playgroundPage, settings: settingsPage };
const NAMES = /** @type {(keyof PAGES)[]} */ (Object.keys(PAGES));
const MOST_COUNTED = 99;

/** @param {Account} account @param {AbortSignal} signal */
export function shell(account, signal) {
  const tally = h('span', { class: 'tally', hidden: true });
  const links = NAMES.map((name, index) =>
    h('a', { href: `#/${name}`, 'data-key': index + 1 }, icon(name), h('span', {}, words(name)), name === 'work' && tally));
  const nav = h('nav', { class: 'nav', 'aria-label': 'Pages' },
    h('div', { class: 'brand' }, h('img', { src: 'console/icon.svg', alt: '', width: 26, height: 26 }), h('span', {}, 'Deskbell')),
    links,
    h('div', { class: 'me' },
      avatar(account.name),
      h('span', { class: 'cut' }, account.name),
      iconButton('keys', 'Keyboard shortcuts', showKeys),
      iconButton('leave', 'Sign out', signOut)));
  const [urgent, offline] = [h('div', { role: 'alert' }), h('div', { role: 'status' })];
  const outlet = h('div', { class: 'outlet', tabindex: -1 });
  const skip = button('Skip to the page', () => outlet.focus(), { class: 'button skip' });

  /** @type {{name: string, page: Page} | undefined} */
  let current;
  const setTitle = () => (document.title = `${tally.hidden ? '' : `(${tally.textContent}) `}${words(current?.name ?? '')} · Deskbell`);

  connect(signal, (isConnected) => sync(offline, [
    !isConnected && ['offline', null, () => h('p', { class: 'banner warn' }, icon('clock'), 'Reconnecting… What you have typed is kept.')],
  ]));
  watch(signal, async () => {
    /** @type {{data: Work[], next: string | null}} */
    const { data, next } = await get('/v1/work', { limit: MOST_COUNTED });
    if (signal.aborted) return;
    tally.textContent = `${data.length}${next ? '+' : ''}`;
    tally.hidden = !data.length;
    // A request for a person must not hide an emergency.
    const rank = (/** @type {Work} */ work) => Number(work.kind === 'person');
    const alarms = data.filter((work) => work.severity === 'urgent').sort((one, other) => rank(one) - rank(other));
    sync(urgent, [alarms.length > 0 && ['urgent', [alarms[0].id, alarms.length], () => alarm(alarms[0], alarms.length - 1)]]);
    setTitle();
  });
  listenForKeys(signal);

  const nextSignal = succession(signal);
  return {
    element: h('div', { class: 'shell' }, skip, nav, h('main', {}, urgent, offline, outlet)),
    /** @param {string} asked @param {string} id */
    go(asked, id) {
      const name = NAMES.find((known) => known === asked) ?? 'inbox';
      if (current?.name === name && current.page.go) return current.page.go(id);
      current = { name, page: PAGES[name]({ account, id, signal: nextSignal() }) };
      links.forEach((link, index) => (link.ariaCurrent = NAMES[index] === name ? 'page' : null));
      fill(outlet, current.page.element).focus();
      setTitle();
    },
  };
}

/** @param {Work} work @param {number} others */
function alarm(work, others) {
  return h('div', { class: work.kind === 'person' ? 'banner warn' : 'banner bad' },
    icon(work.kind === 'person' ? 'person' : 'alert'),
    h('p', {}, work.kind !== 'person' && h('strong', {}, 'Urgent: '), whose(work), prose(work.message)),
    others > 0 && h('a', { href: '#/work' }, `${others} more`),
    h('a', { href: work.thread_id ? path`#/inbox/${work.thread_id}` : '#/work' }, 'Open'),
    button('Acknowledge', () => post(path`/v1/work/${work.id}/acknowledge`), { class: 'button small' }));
}
