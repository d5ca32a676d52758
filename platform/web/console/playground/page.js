// Talking to an agent as a customer would.

/** @import {Agent, Page, Visit} from '../lib/types.js' */
import { scroller } from '../inbox/scroller.js';
import { all } from '../lib/api.js';
import { fill, h } from '../lib/dom.js';
import { segments, select } from '../lib/forms.js';
import { succession, watch } from '../lib/live.js';
import { busy, button } from '../lib/parts.js';
import { simulatedChat } from './simulated.js';
import { takesJson, webChat } from './web.js';

/** @type {Record<string, string>} */
const ABOUT = {
  web: 'This is a real thread: it shows in the inbox, and its tools act.',
  whatsapp: 'No message leaves, and the thread is thrown away. Tools still act.',
  email: 'No mail leaves, and the thread is thrown away. Tools still act.',
};

/** @param {Visit} visit @returns {Page} */
export function playgroundPage({ signal }) {
  /** @type {Agent[]} */
  let agents = [];
  let preferred = 'web';
  const nextSignal = succession(signal);
  const stage = h('div', { class: 'stage' });
  const agent = select([], { 'aria-label': 'Agent', onchange: restart });
  const channels = segments('Channel', [['web', 'Web'], ['whatsapp', 'WhatsApp'], ['email', 'Email']], preferred, (chosen) => {
    preferred = chosen;
    restart();
  });

  function restart() {
    const chosen = agents[agent.selectedIndex];
    if (!chosen) return;
    const [messages, signal] = [scroller(), nextSignal()];
    // No channel can serve a typed agent.
    channels.hidden = chosen.input !== null || chosen.output !== null;
    const channel = channels.hidden ? 'web' : preferred;
    const send = channel === 'web' ? webChat(chosen, messages, signal) : simulatedChat(chosen, channel, messages, signal);
    stage.className = `stage as-${channel}`;
    fill(stage, messages.element, messageBox(chosen, channel, (text, subject) => (messages.toEnd(), send(text, subject))));
  }

  watch(signal, async () => {
    if (agents.length) return;
    // Those that chat and have tools are likeliest to be what the desk is for.
    const rank = (/** @type {Agent} */ { input, tools }) => (input ? -1 : tools.length);
    agents = (await all('/v1/agents')).sort((one, other) => rank(other) - rank(one));
    agent.append(...agents.map(({ id }) => new Option(id, id)));
    restart();
  }, stage);

  const header = h('header', {}, h('h1', {}, 'Playground'), h('div', { class: 'row' }, agent, channels, button('Start over', restart)));
  return { element: h('div', { class: 'playground' }, header, stage) };
}

/** @param {Agent} agent @param {string} channel @param {(text: string, subject?: string) => Promise<unknown>} send */
function messageBox(agent, channel, send) {
  const isMail = channel === 'email';
  const subject = h('input', { 'aria-label': 'Subject', placeholder: 'Subject', hidden: !isMail });
  const text = h('textarea', { rows: 2, dir: 'auto', 'aria-label': 'Message', placeholder: takesJson(agent) ? 'The input, as JSON…' : 'Write as a customer…' });
  const submit = h('button', { class: 'button primary' }, 'Send');
  const error = h('p', { class: 'error', role: 'alert' });
  const element = h('form', { class: 'composer' },
    h('div', { class: 'box' }, subject, text, h('div', { class: 'tools' }, h('small', {}, ABOUT[channel]), submit)), error);
  element.addEventListener('submit', (event) => {
    event.preventDefault();
    const typed = text.value;
    if (!typed.trim()) return;
    busy(submit, async () => {
      error.textContent = '';
      await send(typed, subject.value || undefined);
      if (text.value.startsWith(typed)) text.value = text.value.slice(typed.length);
      subject.value = '';
    }, (message) => (error.textContent = message));
  });
  text.addEventListener('keydown', (event) => {
    if (event.key !== 'Enter' || event.shiftKey || event.isComposing || (isMail && !event.ctrlKey && !event.metaKey)) return;
    event.preventDefault();
    element.requestSubmit();
  });
  return element;
}
