// Reads the script's tag, puts the widget on the page, and gives the page `window.Deskbell`.
// The server joins these modules into one script, and hands it the style sheet as `STYLES`.

/* global STYLES */

import { Conversation } from './conversation.js';
import { stored } from './dom.js';
import { backOff } from './feed.js';
import { Panel } from './panel.js';
import { Session, call, statusOf } from './session.js';

/** @typedef {import('./session.js').Signed} Signed */

/**
 * Whom a JWT is for, if that can be told.
 * @param {Signed} signed
 */
function subjectOf(signed) {
  try {
    return JSON.parse(atob(String(signed).split('.')[1].replace(/-/g, '+').replace(/_/g, '/'))).sub;
  } catch {
    return signed;
  }
}

/**
 * The rule for the site's own colour, with black or white on it.
 * @param {string} [color] as `#rrggbb`
 */
function accentRule(color = '') {
  if (!/^#[\da-f]{6}$/i.test(color)) return '';
  const [red, green, blue] = [1, 3, 5].map((at) => ((parseInt(color.slice(at, at + 2), 16) / 255 + 0.055) / 1.055) ** 2.4);
  const isLight = 0.2126 * red + 0.7152 * green + 0.0722 * blue > 0.179;
  return `.widget { --accent: ${color}; --on-accent: ${isLight ? '#000' : '#fff'} }`;
}

/**
 * @param {string} url
 * @returns {Promise<import('./dom.js').Widget>}
 */
async function describe(url) {
  for (let failures = 1; ; failures++) {
    try {
      return await (await call(url)).json();
    } catch (error) {
      if (failures === 6 || statusOf(error) === 404) throw error;
      await backOff(failures);
    }
  }
}

/**
 * @param {Panel} panel
 * @param {DOMStringMap} options
 */
async function mount(panel, { color, theme, side }) {
  if (!document.body) await new Promise((resolve) => document.addEventListener('DOMContentLoaded', resolve));
  // A constructed sheet needs no `unsafe-inline` in the page's policy.
  const sheet = new CSSStyleSheet();
  sheet.replaceSync(STYLES + accentRule(color));
  const root = document.body.appendChild(document.createElement('deskbell-chat')).attachShadow({ mode: 'open' });
  root.adoptedStyleSheets = [sheet];
  Object.assign(panel.element.dataset, { theme: theme ?? 'auto', side: side ?? 'right' });
  root.append(panel.element);
  panel.restore();
}

/** @param {HTMLScriptElement} script */
function start({ src, dataset }) {
  const server = src.replace(/\/widget\.js.*/, '');
  const name = encodeURIComponent(dataset.widget ?? 'main');
  /** @type {Signed} */
  let signed = dataset.token || null;
  /** @type {unknown} */
  let view = dataset.view;
  /** @type {Conversation | undefined} */
  let conversation;
  /** What the visitor has written and the server has not got, while the tab is between two pages. */
  const unsent = () => stored('sessionStorage', `deskbell:${name}:unsent:${subjectOf(signed) ?? ''}`);

  /** @param {Panel} panel */
  const begin = (panel) => {
    conversation?.end();
    conversation = new Conversation(panel.widget, new Session(server, name, signed), panel);
    conversation.resume();
    const { text = '', messages = [] } = JSON.parse(unsent().value || '{}');
    unsent().value = '';
    panel.composer.reset(text);
    for (const { draft, key } of messages) conversation.outgoing.add(draft, key);
  };

  window.addEventListener('online', () => conversation?.outgoing.retryUnreachable());
  window.addEventListener('pagehide', (event) => {
    // A page that the browser keeps goes on where it was. A function's user cannot be told from the next one.
    if (!conversation || event.persisted || typeof signed === 'function') return;
    const [text, messages] = [conversation.panel.composer.input.value, conversation.outgoing.unconfirmed];
    if (text || messages.length) unsent().value = JSON.stringify({ text, messages });
  });

  const ready = describe(`${server}/v1/widgets/${name}`).then(async (widget) => {
    /** @type {Panel} */
    const panel = new Panel(widget, {
      send: (message, files) => conversation?.outgoing.add({ message, files, view }),
      choose: (message, question_id) => {
        conversation?.outgoing.add({ message, files: [], view, question_id });
        panel.focus();
      },
      askForPerson: async () => conversation?.askForPerson(),
      focus: () => panel.focus(),
      stop: () => conversation?.stop(),
      download: (file) => conversation?.download(file),
      looked: () => conversation?.countUnread(),
    });
    await mount(panel, dataset);
    begin(panel);
    return panel;
  });
  ready.catch((error) => console.error(`Deskbell: is ${location.origin} among the origins of [widgets.${name}]?`, error));

  return {
    open: () => ready.then((panel) => panel.open()),
    close: () => ready.then((panel) => panel.close()),

    /** @param {string | object} next what the visitor is looking at */
    setView(next) {
      // A copy, since every try of a message must be the same request.
      view = JSON.parse(JSON.stringify(next ?? ''));
      conversation?.sendView(view);
    },

    /** @param {Signed} next null when they sign out */
    setToken(next) {
      // A function may speak for another user each time.
      const isSame = typeof next !== 'function' && subjectOf(next || null) === subjectOf(signed);
      signed = next || null;
      if (!conversation) return;
      if (isSame && (!signed || conversation.session.token)) conversation.session.signed = signed;
      else begin(conversation.panel);
    },
  };
}

if (document.currentScript instanceof HTMLScriptElement && !Object.hasOwn(window, 'Deskbell')) {
  Object.assign(window, { Deskbell: start(document.currentScript) });
  window.dispatchEvent(new Event('deskbell:ready'));
}
