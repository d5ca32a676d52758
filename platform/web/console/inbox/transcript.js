// A log as it is read: messages, notes, turns and what happened in between.

/** @import {Row} from '../lib/dom.js' */
/** @import {Approval, Thread, ThreadEvent} from '../lib/types.js' */
/** @import {Log} from './log.js' */
/** @import {Voice} from './message.js' */
import { path, post } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { clock, longDay } from '../lib/format.js';
import { icon } from '../lib/icons.js';
import { button, fields, time, toast } from '../lib/parts.js';
import { messageRow } from './message.js';
import { TURN_ENDINGS, turnRow } from './turn.js';

/** What is said of an event. Those that are not here show only within their turn, or not at all. @type {Map<string, (data: any) => string>} */
const LINES = new Map(Object.entries({
  takeover: (/** @type {any} */ data) => `${data.author ?? 'Staff'} took over`,
  handback: (data) => `${data.author ?? 'Staff'} handed back to the agent`,
  'person.asked': (data) => `A person was asked for${data.reason ? `: ${data.reason}` : ''}`,
  'takeover.forgotten': () => 'Staff were reminded that this is still taken over',
  'message.withdrawn': (data) => `Withdrawn before it left: “${data.content}”`,
  'message.withheld': () => 'A message was withheld, since the number has changed hands',
  'message.deleted': () => 'They deleted a message',
  disclosure: () => 'They were told that an AI answers',
  notice: (data) => data.message,
  activity: (data) => data.line,
  notification: (data) => data.line,
  reaction: (data) => (data.emoji ? `They reacted with ${data.emoji}` : 'They removed a reaction'),
  opted_out: (data) => (data.scope === 'all' ? 'They opted out of all messages' : 'They opted out of marketing'),
  opted_in: () => 'They opted in again',
  'address.changed': (data) => `Their address changed to ${data.address}`,
  summary: () => 'Earlier messages were summed up for the model',
  'run.started': (data) => `Run ${data.workflow} started`,
  'run.retried': (data) => `Run ${data.workflow} was retried`,
  'run.done': (data) => `Run ${data.workflow} finished`,
  'run.cancelled': (data) => `Run ${data.workflow} was cancelled`,
  'run.failed': (data) => `Run ${data.workflow} failed: ${data.error?.message}`,
  'thread.restored': () => 'The thread was restored from a snapshot',
  'thread.terminated': () => 'The thread was terminated',
}));

/** @param {Log} log @param {Thread} thread @param {Voice} voice @param {() => unknown} refresh @returns {(Row | false)[]} */
export function transcript(log, thread, voice, refresh) {
  /** @type {Map<string | null, ThreadEvent[]>} */
  const turns = new Map();
  for (const event of log.events) (turns.get(event.turn_id) ?? turns.set(event.turn_id, []).get(event.turn_id))?.push(event);
  // What follows a handback only tells the agent of it.
  const events = log.events.filter((event, at) => event.name !== 'notification' || log.events[at - 1]?.name !== 'handback');
  const entries = [
    ...log.messages.map((message) => ({ id: message.id, at: message.created_at, row: messageRow(message, thread, voice) })),
    ...events.map((event) => ({ id: event.id, at: event.timestamp, row: eventRow(event, turns.get(event.turn_id) ?? []) })),
  ].sort((one, other) => one.id - other.id);

  /** @type {Row[]} */
  const rows = [];
  let today = '';
  for (const { id, at, row } of entries) {
    if (!row) continue;
    const day = longDay(at);
    if (day !== today) rows.push([`day/${id}`, day, () => h('p', { class: 'day' }, day)]);
    today = day;
    rows.push(row);
  }
  const earlier = () => button('Show earlier messages', () => ((log.wantsEarlier = true), refresh()), { class: 'button small more' });
  return [log.start > 0 && ['earlier', null, earlier], ...rows, ...log.approvals.map(approvalRow)];
}

/** @param {string} text @returns {Row} */
export function typingRow(text) {
  return ['typing', text, () => h('div', { class: 'message desk typing' }, h('p', { class: 'bubble' }, text))];
}

/** @param {ThreadEvent} event @param {ThreadEvent[]} ofTurn @returns {Row | undefined} */
function eventRow(event, ofTurn) {
  const { id, name, data, timestamp, run_id } = event;
  if (TURN_ENDINGS.has(name)) return turnRow(event, ofTurn);
  if (name === 'note' || name === 'echo') {
    const about = name === 'note' ? [icon('lock'), h('bdi', {}, `Private note by ${data.author}`)] : ['From the WhatsApp Business app'];
    return [`event/${id}`, null, () => h('article', { class: `message desk ${name === 'note' ? 'note' : 'staff'}` },
      h('div', { class: 'bubble' }, h('p', { dir: 'auto' }, data.text ?? data.content)),
      h('footer', {}, about, time(timestamp, clock(timestamp))))];
  }
  const line = LINES.get(name)?.(data ?? {});
  if (!line) return undefined;
  const isBad = name === 'run.failed' || data?.severity === 'urgent';
  return [`event/${id}`, null, () => h('p', { class: isBad ? 'happening bad' : 'happening' },
    run_id && name.startsWith('run.') ? h('a', { href: path`#/runs/${run_id}` }, line) : h('bdi', {}, line),
    ' · ', time(timestamp, clock(timestamp)))];
}

/** @param {Approval} approval @returns {Row} */
function approvalRow({ id, tool, approver, arguments: input }) {
  return [`approval/${id}`, null, () => h('section', { class: 'card approval', 'aria-label': 'Approval' },
    h('p', {}, h('strong', {}, approver === 'staff' ? 'Approval needed: ' : 'Waiting for their approval: '), h('code', {}, tool)),
    fields(input),
    h('div', { class: 'row' }, decisions(id)))];
}

/** @param {string | null} id an approval's */
export function decisions(id) {
  const decide = async (/** @type {boolean} */ approve) => {
    await post(path`/v1/approvals/${id}`, { approve });
    toast(approve ? 'Approved.' : 'Denied.');
  };
  return [button('Approve', () => decide(true), { class: 'button primary' }), button('Deny', () => decide(false))];
}
