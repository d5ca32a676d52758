/** @import {Page, Visit} from '../lib/types.js' */
import { fill, h } from '../lib/dom.js';
import { succession } from '../lib/live.js';
import { page } from '../lib/parts.js';
import { accountSection } from './account.js';
import { apiSection } from './api.js';
import { auditSection } from './audit.js';
import { channelsSection } from './channels.js';
import { keysSection } from './keys.js';
import { staffSection } from './staff.js';

/** All but the first are for admins. @type {[id: string, title: string, section: (visit: Visit) => HTMLElement][]} */
const SECTIONS = [
  ['account', 'Account', accountSection],
  ['staff', 'Staff', staffSection],
  ['keys', 'API keys', keysSection],
  ['channels', 'Channels', channelsSection],
  ['audit', 'Audit', auditSection],
  ['api', 'Routes', apiSection],
];

/** @param {Visit} visit @returns {Page} */
export function settingsPage({ account, id, signal }) {
  const sections = account.role === 'admin' ? SECTIONS : SECTIONS.slice(0, 1);
  const links = sections.map(([id, title]) => h('a', { href: `#/settings/${id}` }, title));
  const [place, nextSignal] = [h('div'), succession(signal)];

  /** @param {string} id */
  function go(id) {
    const index = Math.max(0, sections.findIndex(([known]) => known === id));
    links.forEach((link, at) => (link.ariaCurrent = at === index ? 'page' : null));
    fill(place, sections[index][2]({ account, id, signal: nextSignal() }));
  }
  go(id);
  const tabs = links.length > 1 && h('nav', { class: 'tabs', 'aria-label': 'Settings' }, links);
  return { element: page('Settings', `Signed in as ${account.email}.`, null, tabs, place), go };
}
