// What is known about a thread's user, beside the thread.

/** @import {Row} from '../lib/dom.js' */
/** @import {Run, Thread, User} from '../lib/types.js' */
import { all, get, newest, path } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { channelName, moment, pretty, words } from '../lib/format.js';
import { avatar, badge, facts, fields, statusBadge, time } from '../lib/parts.js';

const MOST_MEMORIES = 100;
const MOST_RUNS = 20;

/** @param {Thread} thread @param {User} user @param {string} name @param {string | null | undefined} address @returns {Promise<Row[]>} */
export async function sideRows(thread, user, name, address) {
  /** @type {[{data: {id: string, value: unknown}[], next: string | null}, {id: string, why: unknown}[], Run[]]} */
  const [memory, holdings, runs] = await Promise.all([
    get(path`/v1/users/${thread.user_id}/memory`, { limit: MOST_MEMORIES }),
    all(path`/v1/threads/${thread.id}/holdings`),
    newest('/v1/runs', { thread_id: thread.id }, MOST_RUNS).then(({ data }) => data),
  ]);
  const contact = user.channels.find(({ channel }) => channel === thread.channel);
  const isUnverified = address && !user.addresses.some((known) => known.address === address);
  const subject = (/** @type {string} */ id) => {
    const run = runs.find((run) => id === `run:${run.id}`);
    return run ? `Run ${run.workflow}` : id;
  };
  return [
    ['who', name, () => h('div', { class: 'who' }, avatar(name), h('strong', {}, name))],
    ['about', [user, address], () => part('About', '', [facts([
      ['Channel', thread.channel ? channelName(thread.channel) : 'Web'],
      ['Agent', thread.agent],
      ['Language', user.language],
      ['Started', time(thread.created_at)],
      ['Window until', contact?.window_ends_at && moment(contact.window_ends_at)],
      ['Opted out of', contact?.opted_out.join(', ')],
    ])])],
    ['addresses', [user.addresses, address], () => part('Addresses', 'None is known.', [
      ...user.addresses.map(({ kind, address }) => h('p', { class: 'row spread' }, h('bdi', {}, address), badge(words(kind)))),
      ...(isUnverified ? [h('p', { class: 'row spread' }, h('bdi', {}, address), badge('Not verified', 'warn'))] : []),
    ])],
    ['memory', memory, () => part('Memory', 'Nothing is remembered yet.', [
      ...memory.data.map(({ id, value }) => h('div', { class: 'item' }, h('code', {}, id), fields(value))),
      ...(memory.next ? [h('small', {}, `These are the first ${MOST_MEMORIES}.`)] : []),
    ])],
    ['holdings', holdings, () => part('Holdings', 'The agent holds nothing.',
      holdings.map(({ id, why }) => h('p', {}, subject(id), h('br'), h('small', {}, pretty(why)))))],
    ['runs', runs, () => part('Runs', 'None has started here.',
      runs.map((run) => h('p', { class: 'row spread' }, h('a', { href: path`#/runs/${run.id}` }, run.workflow), statusBadge(run.status))))],
  ];
}

/** @param {string} title @param {string} ifEmpty @param {Node[]} items */
function part(title, ifEmpty, items) {
  return h('section', {}, h('h3', {}, title), items.length ? items : h('p', { class: 'muted' }, ifEmpty));
}
