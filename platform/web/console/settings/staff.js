/** @import {Row} from '../lib/dom.js' */
/** @import {Account, Visit} from '../lib/types.js' */
import { all, path, post, remove } from '../lib/api.js';
import { h, sync } from '../lib/dom.js';
import { words } from '../lib/format.js';
import { ask, confirm, field, input, reveal, select } from '../lib/forms.js';
import { watch } from '../lib/live.js';
import { badge, button, table, tableRow } from '../lib/parts.js';

const HEADINGS = ['Name', 'Email', 'Role', 'Two-step', 'Actions'];

/** @param {string} [chosen] */
const role = (chosen) => field('Role', select([['staff', 'Staff'], ['admin', 'Admin']], { name: 'role' }, chosen), 'Admins also manage staff, keys and channels.');

/** @param {string} name @param {string} link */
function showLink(name, link) {
  reveal('Pass this link on', `With it, ${name} chooses a password. It works once, and is not shown again.`, 'Link', new URL(link, location.href).href);
}

/** @param {Visit} visit */
export function staffSection({ account, signal }) {
  const [place, body] = [h('div'), h('tbody')];
  watch(signal, async () => {
    sync(body, (await all('/v1/staff')).map((member) => memberRow(member, member.id === account.id)));
    sync(place, [['table', null, () => table('Staff', HEADINGS, body)]]);
  }, place);
  const invite = () => ask('Invite somebody', [input('Name', 'name'), input('Email', 'email', { type: 'email' }), role()], 'Invite',
    async (values) => showLink(values.name, (await post('/v1/staff', values)).link));
  return h('div', { class: 'stack' },
    h('div', { class: 'row spread' }, h('p', { class: 'muted' }, 'Who may sign in to this desk.'), button('Invite', invite, { class: 'button primary' })),
    place);
}

/** @param {Account} member @param {boolean} isMe @returns {Row} */
function memberRow(member, isMe) {
  const [{ name }, route] = [member, path`/v1/staff/${member.id}`];
  const edit = () => ask(`Edit ${name}`, [input('Name', 'name', { value: name }), role(member.role)], 'Save', (values) => post(route, values));
  const reset = () => ask(`Reset the password of ${name}`, [
    h('p', {}, 'You get a link with which they choose a new one.'),
    member.has_totp && h('label', { class: 'check' }, h('input', { type: 'checkbox', name: 'totp' }), 'Also turn off their two-step sign-in'),
  ], 'Make a link', async (values) => showLink(name, (await post(`${route}/reset`, { totp: 'totp' in values })).link));
  const drop = () => confirm(`Remove ${name}?`, 'They are signed out at once. What they did stays in the audit trail.', 'Remove', () => remove(route));
  const action = (/** @type {string} */ label, /** @type {() => unknown} */ work) => button(label, work, { class: 'button small', 'aria-label': `${label}: ${name}` });
  return [member.id, member, () => tableRow(HEADINGS, [
    [h('strong', {}, name), ' ', isMe && badge('You'), !member.has_password && badge('Invited', 'info')],
    member.email,
    words(member.role),
    member.has_totp ? badge('On', 'good') : badge('Off'),
    h('div', { class: 'row' }, action('Edit', edit), action('Reset', reset), !isMe && action('Remove', drop)),
  ])];
}
