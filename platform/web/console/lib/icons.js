import { svg } from './dom.js';

/** @param {number} x @param {number} y @param {number} r */
const circle = (x, y, r) => `M${x - r} ${y}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`;

/** Outlines on a grid of 24. */
const PATHS = {
  alert: 'M12 4 21.5 20h-19zM12 10v4.5M12 17.2v.1',
  agent: 'M6 8h12a2 2 0 0 1 2 2v7a2 2 0 0 1-2 2H6a2 2 0 0 1-2-2v-7a2 2 0 0 1 2-2zM12 8V4.5M9 12.5v2M15 12.5v2',
  back: 'm14.5 5.5-6.5 6.5 6.5 6.5',
  check: 'm5 12.5 4.5 4.5L19 7.5',
  checks: 'm2.5 12.5 4.5 4.5 9-9.5M12 16.5l.5.5 9-9.5',
  clip: 'm19 11.5-7 7a4.6 4.6 0 0 1-6.5-6.5l7.5-7.5a3 3 0 0 1 4.3 4.3L10 16a1.4 1.4 0 0 1-2-2l6.5-6.5',
  clock: `${circle(12, 12, 8.5)}M12 7.5V12l3 2`,
  close: 'm6 6 12 12M18 6 6 18',
  download: 'M12 4v11m-4.5-4.5L12 15l4.5-4.5M5 19.5h14',
  globe: `${circle(12, 12, 8.5)}M3.5 12h17M12 3.5c-4.5 5-4.5 12 0 17 4.5-5 4.5-12 0-17`,
  inbox: 'M3.5 13 6 5h12l2.5 8v6h-17zM3.5 13h5l1.5 2.5h4l1.5-2.5h5',
  info: `${circle(12, 12, 8.5)}M12 11v5M12 8v.1`,
  keys: 'M3 7h18v11H3zM7 10.5v.1M10.3 10.5v.1M13.7 10.5v.1M17 10.5v.1M8 14.5h8',
  leave: 'M10 5H5v14h5M10 12h10m-4-4 4 4-4 4',
  lock: 'M6 11h12v9H6zM8.5 11V8a3.5 3.5 0 0 1 7 0v3',
  mail: 'M3.5 6h17v12.5h-17zm0 1 8.5 6.5L20.5 7',
  person: `${circle(12, 8.5, 3.5)}M5 20c.5-7 13.5-7 14 0`,
  phone: 'M4 20l1.2-4.1A8.3 8.3 0 1 1 8.2 19z',
  playground: 'M9.5 4v6L5 18.5A1 1 0 0 0 6 20h12a1 1 0 0 0 1-1.5L14.5 10V4M8 4h8M7.5 15h9',
  runs: `${circle(6, 6, 2.5)}${circle(18, 18, 2.5)}M8.5 6H16a3 3 0 0 1 0 6H8a3 3 0 0 0 0 6h7.5`,
  search: `${circle(11, 11, 6.5)}M16 16l4 4`,
  settings: `M4 7.5h9m5 0h2M4 16.5h2m5 0h9${circle(15.5, 7.5, 2.5)}${circle(8.5, 16.5, 2.5)}`,
  usage: 'M4 4v16h16M9 16v-4M13.5 16V7M18 16v-6',
  work: `${circle(12, 12, 8.5)}M8.5 12.2l2.5 2.5 4.7-5`,
  write: 'M4 20l1-4.5L16 4.5 19.5 8l-11 11zM13.5 7l3.5 3.5',
};

/** @typedef {keyof typeof PATHS} Icon */

/** @param {Icon} name */
export function icon(name) {
  return svg('svg', { class: 'icon', viewBox: '0 0 24 24', 'aria-hidden': 'true' }, svg('path', { d: PATHS[name] }));
}
