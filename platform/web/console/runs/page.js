// The newest runs.

/** @import {Row} from '../lib/dom.js' */
/** @import {Page, Run, Visit} from '../lib/types.js' */
import { all, newest, path } from '../lib/api.js';
import { h, sync } from '../lib/dom.js';
import { words } from '../lib/format.js';
import { select } from '../lib/forms.js';
import { watch } from '../lib/live.js';
import { button, empty, page, statusBadge, table, tableRow, time } from '../lib/parts.js';
import { runPage } from './run.js';

const PAGE = 50;
const STATUSES = ['running', 'parked', 'failed', 'done', 'cancelled'];
const HEADINGS = ['Workflow', 'Status', 'Started', 'Wakes', 'Thread'];

/** @param {Visit} visit @returns {Page} */
export function runsPage(visit) {
  if (visit.id) return runPage(visit);
  const [place, body] = [h('div', { class: 'stack' }), h('tbody')];
  let most = PAGE;
  const onchange = () => ((most = PAGE), refresh());
  const workflow = select([['', 'All workflows']], { 'aria-label': 'Workflow', onchange });
  const status = select([['', 'Any status']], { 'aria-label': 'Status', onchange });
  status.append(...STATUSES.map((name) => new Option(words(name), name)));

  /** @type {() => Promise<void>} */
  const refresh = watch(visit.signal, async () => {
    if (workflow.length === 1) workflow.append(...(await all('/v1/workflows')).map(({ id }) => new Option(id, id)));
    const { data, hasMore } = await newest('/v1/runs', { workflow: workflow.value, status: status.value }, most);
    const hint = workflow.value || status.value ? 'None matches these filters.' : 'A run starts when an agent, a schedule or your app starts a workflow.';
    sync(body, data.map(runRow));
    sync(place, [
      data.length ? ['table', null, () => table('Runs', HEADINGS, body)] : ['none', hint, () => empty('runs', 'No runs', hint)],
      hasMore && ['more', null, () => button('Show more', () => ((most += PAGE), refresh()), { class: 'button more' })],
    ]);
  }, place);
  return { element: page('Runs', 'Workflows at work, the newest first.', [workflow, status], place) };
}

/** @param {Run} run @returns {Row} */
function runRow({ id, workflow, status, created_at, wake_at, thread_id }) {
  return [id, [status, wake_at], () => tableRow(HEADINGS, [
    [h('a', { class: 'strong', href: path`#/runs/${id}` }, workflow), ' ', h('small', { class: 'mono' }, id.slice(-6))],
    statusBadge(status),
    time(created_at),
    status === 'parked' && (wake_at ? time(wake_at) : 'On a signal'),
    thread_id && h('a', { href: path`#/inbox/${thread_id}` }, 'Open the thread'),
  ])];
}
