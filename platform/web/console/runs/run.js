// One run, as a timeline of its steps and waits.

/** @import {Child, Row} from '../lib/dom.js' */
/** @import {Icon} from '../lib/icons.js' */
/** @import {Operation, Page, Run, Visit} from '../lib/types.js' */
import { all, get, path, post, postOnce } from '../lib/api.js';
import { h, sync } from '../lib/dom.js';
import { parseJson, words } from '../lib/format.js';
import { ask, confirm, field, input } from '../lib/forms.js';
import { icon } from '../lib/icons.js';
import { watch } from '../lib/live.js';
import { TONES, button, code, facts, fields, page, prose, statusBadge, time, toast } from '../lib/parts.js';

/** A step is no event, so the server does not announce it. */
const POLL_MS = 2000;

/** @type {Record<string, string>} */
const KINDS = { say: 'Message', sleep: 'Timer', signal: 'Signal', ask: 'Question', wake: 'Wake the agent', race: 'First of several', start: 'Start a run' };
/** @type {Record<string, Icon>} */
const MARKS = { done: 'check', failed: 'alert', waiting: 'clock', retrying: 'clock' };

/** @param {Visit} visit @returns {Page} */
export function runPage({ id, signal }) {
  const route = path`/v1/runs/${id}`;
  const [title, tools, place] = [h('span', { class: 'row' }, 'Run'), h('div', { class: 'row' }), h('div', { class: 'run' })];
  const steps = h('ol', { class: 'card timeline', 'aria-label': 'Timeline' });
  let poll = 0;
  const refresh = watch(signal, async () => {
    /** @type {[Run, Operation[]]} */
    const [run, operations] = await Promise.all([get(route), all(`${route}/operations`)]);
    const isOpen = run.status === 'running' || run.status === 'parked';
    const awaited = [...new Set(operations.flatMap(({ signal, status }) => (signal && status === 'waiting' ? [signal] : [])))];
    sync(title, [['name', null, () => h('span', {}, run.workflow)], ['status', run.status, () => statusBadge(run.status)]]);
    sync(tools, [
      (run.status === 'failed' || (run.status === 'cancelled' && run.error !== null)) &&
        ['retry', null, () => button('Retry', () => post(`${route}/retry`), { class: 'button primary' })],
      isOpen && ['signal', awaited, () => button('Send a signal', () => askForSignal(route, awaited))],
      (isOpen || run.status === 'failed') && ['cancel', null, () => button('Cancel the run', () =>
        confirm('Cancel this run?', 'It stops for good, and its clean-up runs.', 'Cancel the run', () => post(`${route}/cancel`)))],
    ]);
    sync(steps, [
      ['start', null, () => entry('done', 'Started', time(run.created_at))],
      ...operations.map(operationRow),
      !isOpen && ['end', run, () => entry(run.status, words(run.status), time(run.updated_at),
        run.error && h('p', { class: 'callout bad' }, prose(run.error.message)), run.output !== null && fields(run.output))],
    ]);
    sync(place, [['steps', null, () => steps], ['about', [run.status, run.wake_at], () => about(run)]]);
    clearTimeout(poll);
    if (isOpen) poll = setTimeout(refresh, POLL_MS);
  }, place);
  return { element: page(title, h('a', { href: '#/runs' }, 'All runs'), tools, place) };
}

/** @param {string} status @param {string} name @param {Child} note @param {Child[]} content */
function entry(status, name, note, ...content) {
  return h('li', {},
    h('span', { class: `mark ${TONES[status] ?? ''}` }, icon(MARKS[status] ?? 'close')),
    h('div', {}, h('p', { class: 'row' }, h('strong', {}, name), h('small', {}, note)), ...content));
}

/** @param {Operation} operation @returns {Row} */
function operationRow(operation) {
  const { id, kind, signal, status, output, error, until } = operation;
  const what = signal ? `Signal “${signal}”` : (KINDS[kind] ?? words(kind));
  return [`operation/${id}`, operation, () => entry(status, id, `${what} · ${words(status)}`,
    until && h('p', { class: 'muted' }, status === 'retrying' ? 'Next try on ' : 'Until ', time(until)),
    error && h('p', { class: 'muted' }, prose(error.message)),
    output !== null && h('details', {}, h('summary', {}, 'Output'), code(output)))];
}

/** @param {Run} run */
function about({ id, key, thread_id, parent_id, wake_at, status, input }) {
  return h('div', { class: 'card padded' },
    h('h2', {}, 'Input'),
    fields(input),
    h('h2', {}, 'About'),
    facts([
      ['Id', h('code', {}, id)],
      ['Key', key && h('code', {}, key)],
      ['Wakes', status === 'parked' && wake_at && time(wake_at)],
      ['Thread', thread_id && h('a', { href: path`#/inbox/${thread_id}` }, 'Open the thread')],
      ['Parent', parent_id && h('a', { href: path`#/runs/${parent_id}` }, 'Open the run')],
    ]));
}

/** @param {string} route @param {string[]} awaited the signals' names */
function askForSignal(route, awaited) {
  const hint = awaited.length ? `The run waits for: ${awaited.join(', ')}.` : 'The run waits for none now, and keeps it for later.';
  const value = field('Value', h('textarea', { name: 'value', rows: 4, class: 'mono' }), 'JSON, such as {"time": "10:00"}. Leave it empty for none.');
  ask('Send a signal', [input('Name', 'name', { value: awaited.length === 1 && awaited[0] }, hint), value], 'Send', async (values) => {
    await postOnce(route + path`/signals/${values.name.trim()}`, parseJson(values.value.trim() || 'null'));
    toast('The signal was sent.');
  });
}
