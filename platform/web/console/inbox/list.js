// The threads, with search and filters.

/** @import {Row} from '../lib/dom.js' */
/** @import {Agent, Channel, InboxThread, Work} from '../lib/types.js' */
import { all, get, list, path } from '../lib/api.js';
import { h, sync } from '../lib/dom.js';
import { age, channelKind, channelName, personName } from '../lib/format.js';
import { segments, select } from '../lib/forms.js';
import { icon } from '../lib/icons.js';
import { watch } from '../lib/live.js';
import { avatar, badge, button, empty, iconButton, time } from '../lib/parts.js';
import { writeFirst } from './write-first.js';

const PAGE = 50;
const MOST_WORK = 200;
const INDEXING_POLL_MS = 2000;
const TYPING_PAUSE_MS = 200;

/** @param {AbortSignal} signal */
export function threadList(signal) {
  const query = { q: '', filter: 'all', channel: '', agent: '' };
  /** @type {InboxThread[]} */
  let threads = [];
  let [most, selected, pause, poll] = [PAGE, '', 0, 0];

  const rows = h('div', { class: 'threads' });
  const refresh = watch(signal, async () => {
    const [{ data, next, isPartial }, work] = await Promise.all([list('/v1/inbox', query, most), list('/v1/work', {}, MOST_WORK)]);
    // A thread that moves between two pages comes twice.
    threads = [...new Map(data.map((thread) => [thread.id, thread])).values()];
    sync(rows, [
      isPartial && ['partial', null, () => h('p', { class: 'callout info' }, 'Older threads are still being indexed, so some may be missing.')],
      ...threads.map((thread) => threadRow(thread, work.data.filter(({ thread_id }) => thread_id === thread.id))),
      !threads.length && ['none', query, () => nothing(query)],
      next !== null && ['more', null, () => button('Show more', () => ((most += PAGE), refresh()), { class: 'button more' })],
    ]);
    mark();
    clearTimeout(poll);
    if (isPartial) poll = setTimeout(refresh, INDEXING_POLL_MS);
  }, rows);

  /** @param {Partial<typeof query>} change */
  function narrow(change) {
    Object.assign(query, change);
    most = PAGE;
    refresh().then(() => rows.scrollTo(0, 0));
  }

  /** Marks the open thread, and gives its neighbours the keys that lead to them. */
  function mark() {
    const index = threads.findIndex((thread) => thread.id === selected);
    rows.querySelectorAll('.thread-row').forEach((link, at) => {
      link.ariaCurrent = at === index ? 'true' : null;
      link.setAttribute('data-key', at === index + 1 ? 'j' : at === index - 1 ? 'k' : '');
    });
  }

  const search = h('input', { type: 'search', placeholder: 'Search', 'aria-label': 'Search threads', maxlength: 120, 'data-key': '/' });
  search.addEventListener('input', () => {
    clearTimeout(pause);
    pause = setTimeout(() => narrow({ q: search.value.trim() }), TYPING_PAUSE_MS);
  });
  const channel = select([['', 'All channels'], ['web', 'Web']], { 'aria-label': 'Channel', onchange: () => narrow({ channel: channel.value }) });
  const agent = select([['', 'All agents']], { 'aria-label': 'Agent', onchange: () => narrow({ agent: agent.value }) });
  watch(signal, async () => {
    if (agent.length > 1) return;
    /** @type {[Channel[], Agent[]]} */
    const [channels, agents] = await Promise.all([all('/v1/channels'), all('/v1/agents')]);
    channel.append(...channels.map(({ id }) => new Option(channelName(id), id)));
    agent.append(...agents.map(({ id }) => new Option(id, id)));
  });

  const header = h('header', {},
    h('div', { class: 'row spread' }, h('h1', {}, 'Inbox'), iconButton('write', 'Write first', writeFirst, { 'data-key': 'c' })),
    h('div', { class: 'search' }, icon('search'), search),
    segments('Show', [['all', 'All'], ['waiting', 'Needs a person'], ['taken', 'Taken over']], 'all', (filter) => narrow({ filter })),
    h('div', { class: 'filters' }, channel, agent));

  return {
    element: h('section', { class: 'list', 'aria-label': 'Threads' }, header, rows),
    /** @param {string} id */
    select(id) {
      selected = id;
      mark();
    },
    /** A thread with its name and address, which only the inbox has. @param {string} id @returns {Promise<InboxThread | undefined>} */
    async find(id) {
      const isIt = (/** @type {InboxThread} */ thread) => thread.id === id;
      return threads.find(isIt) ?? (await get('/v1/inbox', { q: id, limit: 20 })).data.find(isIt);
    },
  };
}

/** The most pressing of a thread's work, but for a call for a person. @param {Work[]} work @returns {[text: string, tone: string] | undefined} */
function flagOf(work) {
  const others = work.filter(({ kind }) => kind !== 'person');
  if (others.some(({ severity }) => severity === 'urgent')) return ['Urgent', 'bad'];
  if (others.some(({ kind }) => kind === 'approval')) return ['Approval', 'warn'];
  return others.some(({ kind }) => kind !== 'notice') ? ['Failure', 'bad'] : undefined;
}

/** @param {InboxThread} thread @param {Work[]} work @returns {Row} */
function threadRow(thread, work) {
  const { id, last_message: last, waiting_since: since, taken_by: taker, match } = thread;
  const [name, kind, at] = [personName(thread), channelKind(thread.channel), last?.created_at ?? thread.created_at];
  const speaker = last?.role === 'assistant' ? `${last.is_draft ? 'Draft' : (last.author ?? 'Agent')}: ` : '';
  const flag = flagOf(work) ?? (last?.is_draft ? ['Draft', 'info'] : undefined);
  const preview = match ?? `${speaker}${last?.content || 'An attachment'}`;
  const need = taker ? 'Waits for a reply' : 'Needs a person';
  const wait = since && (age(since) === 'now' ? need : `${need} · ${age(since)}`);
  return [`thread/${id}`, [name, preview, age(at), wait, taker, flag], () =>
    h('a', { class: 'thread-row', href: path`#/inbox/${id}` },
      avatar(name),
      h('div', {},
        h('div', { class: 'row spread' }, h('strong', { class: 'cut' }, name), time(at, age(at))),
        h('p', { class: 'cut' }, preview),
        h('div', { class: 'row tags' },
          h('span', { class: 'via' }, icon(kind.icon), kind.label),
          flag && badge(flag[0], flag[1]),
          wait ? badge(h('span', { class: 'cut' }, wait), 'warn') : taker && badge([icon('person'), h('span', { class: 'cut' }, taker)], 'info'))))];
}

/** @param {{q: string, filter: string, channel: string, agent: string}} query */
function nothing({ q, filter, channel, agent }) {
  if (q || channel || agent) return empty('search', 'Nothing matches', 'Try other words, or fewer filters.');
  if (filter === 'waiting') return empty('check', 'Nobody is waiting', 'Threads show here when somebody asks for a person.');
  if (filter === 'taken') return empty('agent', 'Nothing is taken over', 'The agents are answering every thread.');
  const playground = h('a', { class: 'button', href: '#/playground' }, 'Try the playground');
  return empty('inbox', 'No threads yet', 'They show here as soon as somebody writes, on any channel.', playground);
}
