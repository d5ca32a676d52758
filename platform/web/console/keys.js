// Keyboard shortcuts. A control takes part by naming its key in `data-key`. None of them changes anything.

import { h } from './lib/dom.js';
import { dialog } from './lib/forms.js';
import { facts } from './lib/parts.js';

const KEYS = [
  ['Go to a page', '1 – 6'],
  ['Search the inbox', '/'],
  ['Next thread', 'j'],
  ['Previous thread', 'k'],
  ['Write a reply', 'r'],
  ['Write a note', 'n'],
  ['Write to somebody first', 'c'],
  ['Send', 'Ctrl or ⌘ + Enter'],
  ['Leave a field or a dialog', 'Esc'],
  ['Show these keys', '?'],
];

export function showKeys() {
  dialog('Keyboard shortcuts', h('div', { class: 'keys' }, facts(KEYS.map(([does, key]) => [does, h('kbd', {}, key)]))));
}

/** @param {AbortSignal} signal */
export function listenForKeys(signal) {
  document.addEventListener('keydown', (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || document.querySelector('dialog[open]')) return;
    if (event.target instanceof HTMLElement && event.target.matches('input:not([type=radio]), .composer input, textarea, select')) {
      if (event.key === 'Escape') event.target.blur();
      return;
    }
    if (event.key === '?') return showKeys();
    const control = document.querySelector(`[data-key="${CSS.escape(event.key)}"]`);
    if (!(control instanceof HTMLElement)) return;
    event.preventDefault();
    control.focus();
    control.click();
  }, { signal });
}
