// An open thread: who it is with, who answers, the transcript and the reply box.

/** @import {Channel, InboxThread, Thread, User, Visit} from '../lib/types.js' */
import { all, get, path, post } from '../lib/api.js';
import { h, sync } from '../lib/dom.js';
import { channelKind, moment, personName } from '../lib/format.js';
import { icon } from '../lib/icons.js';
import { watch } from '../lib/live.js';
import { avatar, button, iconButton } from '../lib/parts.js';
import { composer } from './composer.js';
import { Log } from './log.js';
import { scroller } from './scroller.js';
import { sideRows } from './side.js';
import { transcript, typingRow } from './transcript.js';

/** @param {Visit} visit @param {(id: string) => Promise<InboxThread | undefined>} findInInbox */
export function threadPane({ account, id, signal }, findInInbox) {
  const log = new Log(id);
  const messages = scroller();
  const box = composer(id, account, messages.toEnd);
  box.element.hidden = true;
  const [title, details] = [h('div', { class: 'title' }), h('div')];
  const topic = h('p', { class: 'subject cut', dir: 'auto', hidden: true });
  const toggle = iconButton('info', 'Details', () => showSide(true), { class: 'button plain square narrow-only' });
  const close = iconButton('close', 'Close the details', () => showSide(false), { class: 'button plain square narrow-only close' });
  const side = h('aside', { class: 'side', 'aria-label': 'Details', tabindex: 0 }, close, details);
  const back = h('a', { class: 'button plain square phone-only', href: '#/inbox', 'aria-label': 'Back to the inbox' }, icon('back'));

  /** @param {boolean} isOpen */
  function showSide(isOpen) {
    side.classList.toggle('is-open', isOpen);
    (isOpen ? close : toggle).focus();
  }

  side.addEventListener('keydown', (event) => event.key === 'Escape' && side.classList.contains('is-open') && showSide(false));

  /** @type {[InboxThread | undefined, Channel[]] | undefined} */
  let fixed;
  const refresh = watch(signal, async () => {
    const thread = await log.load();
    /** @type {User} */
    const user = await get(path`/v1/users/${thread.user_id}`);
    /** @type {{address?: string | null, subject?: string | null}} */
    const { address, subject } = thread.channel ? await get(`${log.route}/envelope`) : {};
    const [listed, channels] = (fixed ??= await Promise.all([findInInbox(id), all('/v1/channels')]));
    const contact = user.channels.find(({ channel }) => channel === thread.channel);
    const name = personName({ ...thread, name: user.name ?? contact?.name ?? listed?.name, address: address ?? listed?.address });

    sync(title, [['title', [name, thread.taken_by, thread.waiting_since, thread.status], () => heading(thread, name)]]);
    topic.textContent = subject ?? '';
    topic.hidden = !subject;
    box.element.hidden = thread.status === 'terminated';
    const isMine = thread.taken_by === account.name;
    const colleague = thread.taken_by && !isMine ? `${thread.taken_by} has this thread. A reply takes it over from them.` : '';
    box.advise({
      hint: isMine ? 'Ctrl + Enter sends.' : 'Replying takes the thread over.',
      warning: `${colleague} ${warning(channels.find((channel) => channel.id === thread.channel), contact)}`.trim(),
    });
    messages.show([...transcript(log, thread, { name }, refresh), thread.turn_id !== null && typingRow('The agent is answering…')]);
    sync(details, await sideRows(thread, user, name, address));
  }, messages.rows);

  const main = h('section', { class: 'conversation', 'aria-label': 'Thread' }, h('header', {}, back, title, toggle), topic, messages.element, box.element);
  return h('div', { class: 'thread' }, main, side);
}

/** @param {Thread} thread @param {string} name */
function heading({ id, channel, taken_by, waiting_since, status }, name) {
  const answering = taken_by ? `Taken over by ${taken_by}` : waiting_since ? 'Needs a person' : 'The agent answers';
  const action = taken_by
    ? button('Hand back', () => post(path`/v1/threads/${id}/handback`))
    : button('Take over', () => post(path`/v1/threads/${id}/takeover`), { class: waiting_since ? 'button primary' : 'button' });
  const isOver = status === 'terminated';
  return h('div', {},
    avatar(name),
    h('div', {}, h('h2', { class: 'cut' }, name), h('p', { class: 'cut muted' }, `${channelKind(channel).label} · ${isOver ? 'Terminated' : answering}`)),
    !isOver && action);
}

/** Why a reply would not arrive now. @param {Channel | undefined} channel @param {User['channels'][number] | undefined} contact */
function warning(channel, contact) {
  if (contact?.opted_out.includes('all')) return 'They have opted out, so a reply will not be delivered.';
  const end = contact?.window_ends_at;
  if (!channel?.has_window || (end && Date.parse(end) > Date.now())) return '';
  const closed = end ? `The 24-hour window closed on ${moment(end)}.` : 'The 24-hour window is closed.';
  return `${closed} A reply is held until they write again, and your template invites them to. Without a template it fails.`;
}
