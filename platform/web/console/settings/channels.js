/** @import {Row} from '../lib/dom.js' */
/** @import {Channel, Visit} from '../lib/types.js' */
import { all, path, post } from '../lib/api.js';
import { h, sync } from '../lib/dom.js';
import { channelKind, channelName } from '../lib/format.js';
import { ask } from '../lib/forms.js';
import { icon } from '../lib/icons.js';
import { watch } from '../lib/live.js';
import { badge, button, empty } from '../lib/parts.js';

/** @type {Record<string, [label: string, tone: string, about: string]>} */
const MODES = {
  live: ['Live', 'good', 'The agent’s replies go out at once.'],
  draft: ['Drafts', 'info', 'Each reply waits for staff to send, edit or drop it.'],
  paused: ['Paused', 'warn', 'Messages are stored and not answered. What runs say waits as a draft.'],
};

/** @param {Visit} visit */
export function channelsSection({ signal }) {
  const place = h('div', { class: 'stack' });
  watch(signal, async () => {
    const channels = await all('/v1/channels');
    const none = () => empty('phone', 'No channels yet', 'Add a WhatsApp number or a mailbox to deskbell.toml, and it shows here.');
    sync(place, channels.length ? channels.map(channelRow) : [['none', null, none]]);
  }, place);
  return place;
}

/** @param {Channel} channel @returns {Row} */
function channelRow(channel) {
  const { id, agent, mode, only_addresses: only } = channel;
  const [name, [label, tone, about]] = [channelName(id), MODES[mode]];
  const change = () => {
    const radios = Object.entries(MODES).map(([value, [label, , about]]) => h('label', { class: 'check' },
      h('input', { type: 'radio', name: 'mode', value, checked: value === mode }), h('strong', {}, label), h('small', {}, about)));
    ask(name, h('fieldset', {}, h('legend', {}, 'Mode'), radios), 'Save', (values) => post(path`/v1/channels/${id}`, values));
  };
  return [id, channel, () => h('section', { class: 'card work', 'aria-label': name },
    h('span', { class: 'mark' }, icon(channelKind(id).icon)),
    h('div', {},
      h('div', { class: 'row' }, h('h2', {}, name), badge(label, tone)),
      h('p', {}, about),
      h('small', {}, only ? `${agent} answers only ${only.join(', ') || 'nobody'}.` : `${agent} answers everybody.`)),
    h('div', { class: 'row' }, button('Change mode', change)))];
}
