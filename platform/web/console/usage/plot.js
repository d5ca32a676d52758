import { svg } from '../lib/dom.js';
import { calendarDay } from '../lib/format.js';

const [TOP, BASE, HEIGHT] = [8, 148, 170];

/** The least round number that is at least `value`, and whose half is round too. @param {number} value */
function ceiling(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * ([1, 2, 4, 6, 8].find((step) => step * unit >= value) ?? 10);
}

/**
 * Bars by day. Widths are in percent, so the plot fills its card while its text keeps its size.
 * @param {string} title
 * @param {{day: string, value: number}[]} points
 * @param {(value: number) => string} format
 * @param {number} least the lowest top of the scale
 */
export function plot(title, points, format, least) {
  const peak = points.reduce((best, point) => (point.value > best.value ? point : best));
  const top = ceiling(Math.max(peak.value, least));
  const y = (/** @type {number} */ value) => BASE - (value / top) * (BASE - TOP);
  const x = (/** @type {number} */ days) => `${(100 * days) / points.length}%`;

  const grid = [0, top / 2, top].flatMap((value) => [
    svg('line', { x1: 0, x2: '100%', y1: y(value), y2: y(value) }),
    svg('text', { x: -8, y: y(value) + 4, 'text-anchor': 'end' }, value ? format(value) : '0'),
  ]);
  const bars = points.map(({ day, value }, index) => svg('g', {},
    svg('title', {}, `${calendarDay(day)}: ${format(value)}`),
    svg('rect', { class: 'column', x: x(index), width: x(1), y: TOP, height: BASE - TOP }),
    svg('rect', { class: 'bar', x: x(index + 0.15), width: x(0.7), y: y(value), height: BASE - y(value), rx: 2 })));
  const middle = Math.floor(points.length / 2);
  /** @type {[index: number, at: number, anchor: string][]} */
  const marks = [[0, 0, 'start'], [middle, middle + 0.5, 'middle'], [points.length - 1, points.length, 'end']];
  const days = marks.map(([index, at, anchor]) => svg('text', { x: x(at), y: HEIGHT - 4, 'text-anchor': anchor }, calendarDay(points[index].day)));

  const label = `${title} by day. ${peak.value ? `The highest was ${format(peak.value)}, on ${calendarDay(peak.day)}.` : 'There was none.'}`;
  return svg('svg', { class: 'plot', width: '100%', height: HEIGHT, role: 'img', 'aria-label': label }, grid, bars, days);
}
