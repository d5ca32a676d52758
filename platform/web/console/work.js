// All that waits for staff, each with its cause and its action.

/** @import {Row} from './lib/dom.js' */
/** @import {Icon} from './lib/icons.js' */
/** @import {Page, Visit, Work} from './lib/types.js' */
import { decisions } from './inbox/transcript.js';
import { list, path, post } from './lib/api.js';
import { h, sync } from './lib/dom.js';
import { age, personName } from './lib/format.js';
import { icon } from './lib/icons.js';
import { watch } from './lib/live.js';
import { badge, button, empty, fields, page, prose, time, toast } from './lib/parts.js';

const PAGE = 50;

/** @type {Record<string, [Icon, string]>} */
const KINDS = {
  approval: ['lock', 'Approval needed'],
  turn: ['agent', 'The agent could not answer'],
  run: ['runs', 'A run failed'],
  delivery: ['mail', 'A message was not delivered'],
  person: ['person', 'Somebody needs a person'],
  notice: ['alert', 'Notice'],
};

/** @param {Visit} visit @returns {Page} */
export function workPage({ signal }) {
  const rows = h('div', { class: 'stack' });
  let most = PAGE;
  const refresh = watch(signal, async () => {
    const { data, next } = await list('/v1/work', {}, most);
    sync(rows, [
      ...data.map(workRow),
      !data.length && ['none', null, () => empty('work', 'Nothing to do', 'Approvals, failures and requests for a person show here as they come.')],
      next !== null && ['more', null, () => button('Show more', () => ((most += PAGE), refresh()), { class: 'button more' })],
    ]);
  }, rows);
  return { element: page('Work', 'What waits for somebody: the urgent first, then the oldest.', null, rows) };
}

/** @param {Work} work @returns {Row} */
function workRow(work) {
  const { id, kind, message, data, thread_id, run_id, created_at } = work;
  const [mark, title] = KINDS[kind] ?? KINDS.notice;
  const isUrgent = work.severity === 'urgent';
  return [`work/${id}`, [work, age(created_at)], () => h('article', { class: isUrgent ? 'card work urgent' : 'card work', 'aria-label': title },
    h('span', { class: isUrgent ? 'mark bad' : 'mark' }, icon(mark)),
    h('div', {},
      h('div', { class: 'row' }, h('h2', {}, title), kind === 'run' && badge(data.workflow), isUrgent && badge('Urgent', 'bad'), time(created_at, age(created_at))),
      h('p', { dir: 'auto' }, whose(work), prose(message)),
      kind === 'approval' && fields(data.arguments),
      h('div', { class: 'row links' },
        thread_id && h('a', { href: path`#/inbox/${thread_id}` }, 'Open the thread'),
        run_id && kind !== 'approval' && h('a', { href: path`#/runs/${run_id}` }, 'Open the run'))),
    h('div', { class: 'row' }, actions(work)))];
}

/** @param {Work} work */
function actions({ id, kind, thread_id, turn_id, run_id, approval_id, message_id }) {
  /** @param {string} label @param {string} route @param {string} done */
  const action = (label, route, done, style = 'button primary') => button(label, () => post(route).then(() => toast(done)), { class: style });
  const acknowledge = path`/v1/work/${id}/acknowledge`;
  const dismiss = action('Dismiss', acknowledge, 'Dismissed.', 'button');
  const takeOver = async () => {
    await post(path`/v1/threads/${thread_id}/takeover`);
    location.hash = path`#/inbox/${thread_id}`;
  };
  switch (kind) {
    case 'approval': return decisions(approval_id);
    case 'turn': return [action('Retry', path`/v1/turns/${turn_id}/retry`, 'The agent is trying again.'), dismiss];
    case 'run': return [action('Retry', path`/v1/runs/${run_id}/retry`, 'The run carries on.'), dismiss];
    case 'delivery': return [action('Send again', path`/v1/threads/${thread_id}/messages/${message_id}/send`, 'It is on its way again.'), dismiss];
    case 'person': return [button('Take over', takeOver, { class: 'button primary' }), dismiss];
    default: return [action('Acknowledge', acknowledge, 'Acknowledged.')];
  }
}

/** What leads a cause. @param {Work} work */
export function whose(work) {
  return work.user_id !== null && h('span', {}, h('bdi', { class: 'whose' }, personName(work)), ' · ');
}
