/** @import {Row} from '../lib/dom.js' */
/** @import {Visit} from '../lib/types.js' */
import { all, path, post, remove } from '../lib/api.js';
import { h, sync } from '../lib/dom.js';
import { ask, confirm, input, reveal } from '../lib/forms.js';
import { watch } from '../lib/live.js';
import { badge, button, empty, table, tableRow, time } from '../lib/parts.js';

const HEADINGS = ['Name', 'Scopes', 'Made', 'Actions'];
const SCOPES = {
  chat: 'Send messages, and read a thread by its id',
  read: 'List and read threads, runs, users and usage',
  write: 'Start runs, change records and write first',
  staff: 'Take over, reply and approve',
  admin: 'All of these, and manage staff, keys and channels',
};

/** @param {Visit} visit */
export function keysSection({ signal }) {
  const [place, body] = [h('div'), h('tbody')];
  watch(signal, async () => {
    const keys = await all('/v1/keys');
    sync(body, keys.map(keyRow));
    sync(place, [keys.length
      ? ['table', null, () => table('API keys', HEADINGS, body)]
      : ['none', null, () => empty('lock', 'No keys yet', 'Give each of your programs its own, with only the scopes that it needs.')]]);
  }, place);
  const about = h('p', { class: 'muted' }, 'For your own programs. The admin keys of the configuration are not listed.');
  return h('div', { class: 'stack' }, h('div', { class: 'row spread' }, about, button('New key', create, { class: 'button primary' })), place);
}

function create() {
  const boxes = Object.entries(SCOPES).map(([scope, about]) => h('label', { class: 'check' },
    h('input', { type: 'checkbox', name: 'scopes', value: scope, checked: scope === 'chat' }), h('code', {}, scope), h('small', {}, about)));
  ask('New API key', [input('Name', 'name', {}, 'What will use it.'), h('fieldset', {}, h('legend', {}, 'Scopes'), boxes)], 'Create', async ({ name }, data) => {
    const { key } = await post('/v1/keys', { name, scopes: data.getAll('scopes') });
    reveal('Copy the key now', 'Only its hash is stored, so it cannot be shown again.', 'Key', key);
  });
}

/** @param {{id: string, name: string, scopes: string[], created_at: string}} key @returns {Row} */
function keyRow({ id, name, scopes, created_at }) {
  const revoke = () => confirm(`Revoke ${name}?`, 'Whatever uses this key stops working.', 'Revoke', () => remove(path`/v1/keys/${id}`));
  return [id, null, () => tableRow(HEADINGS, [
    h('strong', {}, name),
    h('div', { class: 'row' }, scopes.map((scope) => badge(scope))),
    time(created_at),
    button('Revoke', revoke, { class: 'button small', 'aria-label': `Revoke: ${name}` }),
  ])];
}
