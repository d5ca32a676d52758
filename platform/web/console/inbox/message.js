// One message, with its files, its delivery and what can be done about it.

/** @import {Row} from '../lib/dom.js' */
/** @import {Icon} from '../lib/icons.js' */
/** @import {Attachment, Message, Thread} from '../lib/types.js' */
import { path, post } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { bytes, clock, words } from '../lib/format.js';
import { ask, field } from '../lib/forms.js';
import { icon } from '../lib/icons.js';
import { badge, button, code, time } from '../lib/parts.js';

/**
 * @typedef {object} Voice
 * @property {string} name the user's
 * @property {(choice: string, question: string) => unknown} [choose] if the reader is the user, and so may press buttons
 */

/** @type {Record<string, [Icon, string]>} */
const DELIVERY = {
  queued: ['clock', 'Sending'],
  held: ['clock', 'Held until it may be sent'],
  sent: ['check', 'Sent'],
  delivered: ['checks', 'Delivered'],
  read: ['checks', 'Read'],
  forwarded: ['check', 'Sent by the fallback channel'],
  failed: ['alert', 'Not delivered'],
  draft: ['write', 'Draft, not sent'],
};

/** @type {Record<string, string>} */
const UNANSWERED = {
  paused: 'the channel was paused',
  not_listed: 'the sender is not on the list',
  flood: 'too many messages came',
  opted_out: 'they have opted out',
  automatic: 'it seems to be automatic',
};

/** @param {Message} message @param {Thread} thread @param {Voice} voice @returns {Row} */
export function messageRow(message, thread, { name, choose }) {
  const { id, role, content, author, delivery, question, created_at } = message;
  const speaker = role === 'user' ? name : (author ?? (message.run_id ? 'Workflow' : 'Agent'));
  const choice = (/** @type {string} */ text) =>
    choose && question ? button(text, () => choose(text, question.id), { class: 'button small' }) : badge(text);
  const [mark, state] = delivery ? (DELIVERY[delivery.status] ?? ['close', words(delivery.status)]) : [];
  const classes = ['message', role === 'user' ? 'user' : 'desk', author && 'staff', delivery && `is-${delivery.status}`];
  return [`message/${id}`, [message, speaker], () => h('article', { class: classes.filter(Boolean).join(' ') },
    h('div', { class: 'bubble' },
      content !== '' && (message.is_json ? code(content) : h('p', { dir: 'auto' }, content)),
      message.files?.map(attachment),
      question && question.choices.length > 0 && h('div', { class: 'row' }, question.choices.map(choice))),
    h('footer', {},
      h('bdi', { class: 'cut' }, speaker),
      time(created_at, clock(created_at)),
      message.original && h('a', { href: path`./v1/files/${message.original}`, download: true }, 'Original mail'),
      mark && h('span', { class: 'delivery' }, icon(mark), state)),
    actions(message, path`/v1/threads/${thread.id}/messages/${id}`))];
}

/** Always a download, since anybody may have sent it. @param {Attachment} file */
function attachment({ id, name, size, transcript, refusal }) {
  return h('div', {},
    h('a', { class: 'file', href: path`./v1/files/${id}`, download: true },
      icon('download'), h('bdi', { class: 'cut' }, name || 'Attachment'), size !== undefined && h('small', {}, bytes(size))),
    transcript && h('p', { dir: 'auto' }, `“${transcript}”`),
    refusal && h('small', {}, `The agent did not get it: ${refusal}`));
}

/** @param {Message} message @param {string} route */
function actions({ delivery, unanswered, content }, route) {
  const small = { class: 'button small' };
  if (unanswered) {
    return h('div', { class: 'row' },
      h('small', {}, `Not answered: ${UNANSWERED[unanswered] ?? words(unanswered).toLowerCase()}.`),
      button('Let the agent answer', () => post(`${route}/release`), small));
  }
  if (delivery?.status === 'failed') {
    return h('div', { class: 'row' }, h('small', {}, delivery.error?.message), button('Send again', () => post(`${route}/send`), small));
  }
  if (delivery?.status !== 'draft') return null;
  const edit = () => {
    const text = field('Message', h('textarea', { name: 'message', required: true, rows: 8 }, content));
    ask('Edit the draft', text, 'Send', (values) => post(`${route}/send`, values));
  };
  return h('div', { class: 'row' },
    button('Send draft', () => post(`${route}/send`), { class: 'button small primary' }),
    button('Edit', edit, small),
    button('Drop', () => post(`${route}/drop`), small));
}
