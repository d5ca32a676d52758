// A small part of Markdown: paragraphs, lists, code, emphasis and links. All else stays as it was written.

import { h, link } from './dom.js';

// Every run is bounded, so that no text can make matching slow.
const INLINE = new RegExp(
  [
    /`([^`\n]{1,500})`/,
    /!?\[([^[\]\n]{1,300})\]\(((?:[^\s()]|\([^\s()]{0,100}\)){1,2000})\)/,
    /\*\*(\S.{0,500}?)\*\*/,
    /\B\*([^\s*](?:[^*\n]{0,500}[^\s*])?)\*\B/,
    /\b_([^\s_](?:[^_\n]{0,500}[^\s_])?)_\b/,
    /\b(https?:\/\/[^\s<>"]{0,2000}[^\s<>".,;:!?')\]*])/,
  ]
    .map((part) => part.source)
    .join('|'),
  'g',
);

/** @param {string} address */
function isSafe(address) {
  return /^(https?:\/\/|mailto:)/i.test(address);
}

/**
 * @param {string} text
 * @returns {(Node | string)[]}
 */
function inline(text) {
  const nodes = [];
  let end = 0;
  for (const match of text.matchAll(INLINE)) {
    const [whole, code, label, address, strong, starred, underscored, bare] = match;
    nodes.push(text.slice(end, match.index));
    end = match.index + whole.length;
    if (code) nodes.push(h('code', {}, code));
    else if (label) nodes.push(isSafe(address) ? Object.assign(link(address, label), { title: address }) : whole);
    else if (strong) nodes.push(h('strong', {}, ...inline(strong)));
    else if (bare) nodes.push(link(bare, bare));
    else nodes.push(h('em', {}, ...inline(starred ?? underscored)));
  }
  return [...nodes, text.slice(end)];
}

/** @param {string} text */
export function markdown(text) {
  const blocks = document.createDocumentFragment();
  /** @type {HTMLElement | null} the block that the next line may go on with */
  let open = null;
  for (const line of text.split(/\r?\n/)) {
    const isFence = /^\s*```/.test(line);
    const [, number, item] = /^\s*(?:[-*+•]|(\d{1,9})[.)]) +(\S.*)/.exec(line) ?? [];
    const heading = /^#{1,6} +(\S.*)/.exec(line)?.[1];
    if (open?.localName === 'pre') {
      if (isFence) open = null;
      else open.append(`${line}\n`);
    } else if (isFence) {
      open = blocks.appendChild(h('pre'));
    } else if (item) {
      const tag = number ? 'ol' : 'ul';
      if (!open || open.localName !== tag) open = blocks.appendChild(h(tag, number ? { start: number } : {}));
      open.append(h('li', { dir: 'auto' }, ...inline(item)));
    } else if (heading || !line.trim()) {
      if (heading) blocks.append(h('p', { dir: 'auto' }, h('strong', {}, ...inline(heading))));
      open = null;
    } else if (open?.localName === 'p') {
      open.append('\n', ...inline(line));
    } else {
      open = blocks.appendChild(h('p', { dir: 'auto' }, ...inline(line)));
    }
  }
  return blocks;
}
