// The playground as if on WhatsApp or by email.

/** @import {scroller} from '../inbox/scroller.js' */
/** @import {Row} from '../lib/dom.js' */
/** @import {Agent} from '../lib/types.js' */
import { all, path, post, request } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { icon } from '../lib/icons.js';
import { watch } from '../lib/live.js';
import { badge, button, empty } from '../lib/parts.js';

/** @typedef {{id: string, role: string, text: string, subject: string | null, buttons: string[], template: string | null, files: string[]}} Shown */

/** The simulator has a database of its own, whose changes the server does not announce. */
const POLL_MS = 1000;

/** @param {Agent} agent @param {string} channel @param {ReturnType<typeof scroller>} messages @param {AbortSignal} signal */
export function simulatedChat(agent, channel, messages, signal) {
  let route = '';
  const hint = channel === 'email'
    ? empty('mail', `Mail ${agent.id}`, 'Your mail goes through the real email adapter, and you see the answer as a mail client would.')
    : empty('phone', `Message ${agent.id}`, 'Your message goes through the real WhatsApp adapter, and you see the answer as a phone would.');
  const refresh = watch(signal, async () => {
    /** @type {Shown[]} */
    const shown = route ? await all(`${route}/messages`) : [];
    messages.show(shown.length ? shown.map((message) => shownRow(message, (button) => send({ button }))) : [['none', null, () => hint]]);
  }, messages.rows);

  const timer = setInterval(() => route && !document.hidden && refresh(), POLL_MS);
  // If this fails, the server ends it once it is idle.
  const end = () => route && request(route, { method: 'DELETE', keepalive: true }).catch(() => {});
  window.addEventListener('pagehide', end, { signal });
  signal.addEventListener('abort', () => {
    clearInterval(timer);
    end();
  });

  /** @param {object} message */
  async function send(message) {
    route ||= path`/v1/playgrounds/${(await post('/v1/playgrounds', { agent: agent.id, channel })).id}`;
    await (signal.aborted ? end() : post(`${route}/messages`, message));
  }
  return (/** @type {string} */ text, /** @type {string | undefined} */ subject) => send({ text, subject });
}

/** @param {Shown} message @param {(button: string) => unknown} press @returns {Row} */
function shownRow(message, press) {
  const { id, role, text, subject, buttons, template, files } = message;
  return [`message/${id}`, message, () => h('article', { class: role === 'user' ? 'message user' : 'message desk' },
    h('div', { class: 'bubble' },
      subject && h('strong', {}, subject),
      template && badge(`Template ${template}`),
      text && h('p', { dir: 'auto' }, text),
      files.map((name) => h('span', { class: 'file' }, icon('clip'), h('bdi', { class: 'cut' }, name))),
      buttons.length > 0 && h('div', { class: 'row' }, buttons.map((label) => button(label, () => press(label), { class: 'button small' })))),
    h('footer', {}, role === 'user' ? 'You' : 'Agent'))];
}
