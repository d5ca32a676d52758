/** @import {Row} from '../lib/dom.js' */
import { h, sync } from '../lib/dom.js';
import { button } from '../lib/parts.js';

/** How near the end, in pixels, still counts as being there. */
const SLACK = 60;

/** Messages that follow the newest, unless the reader has scrolled away: then what they read stays where it is. */
export function scroller() {
  const rows = h('div', { class: 'transcript', role: 'log', 'aria-label': 'Messages', tabindex: 0 });
  const isAtEnd = () => rows.scrollHeight - rows.scrollTop - rows.clientHeight < SLACK;
  const toEnd = () => rows.scrollTo(0, rows.scrollHeight);
  const jump = button('New messages', toEnd, { class: 'button small primary jump', hidden: true });
  let wasAtEnd = true;
  rows.addEventListener('scroll', () => {
    wasAtEnd = isAtEnd();
    jump.hidden ||= wasAtEnd;
  });
  // The reply box grows, and a phone's keyboard opens.
  new ResizeObserver(() => wasAtEnd && toEnd()).observe(rows);

  return {
    element: h('div', { class: 'scroller' }, rows, jump),
    rows,
    toEnd,
    /** @param {(Row | false)[]} wanted */
    show(wanted) {
      const messages = () => [...rows.querySelectorAll('article')];
      const [follows, before] = [isAtEnd(), messages()];
      const anchor = before.find((message) => message.offsetTop + message.offsetHeight > rows.scrollTop);
      const offset = (anchor?.offsetTop ?? 0) - rows.scrollTop;
      sync(rows, wanted);
      if (follows) return toEnd();
      if (anchor?.isConnected) rows.scrollTop = anchor.offsetTop - offset;
      const after = messages();
      if (after.length > before.length && after.at(-1) !== before.at(-1)) jump.hidden = false;
    },
  };
}
