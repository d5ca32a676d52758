// Messages, response time, failures and cost by day.

/** @import {Page, Visit} from '../lib/types.js' */
import { all, get } from '../lib/api.js';
import { h, sync } from '../lib/dom.js';
import { calendarDay, compact, cost, count, duration, number } from '../lib/format.js';
import { segments, select } from '../lib/forms.js';
import { watch } from '../lib/live.js';
import { empty, page, table, tableRow } from '../lib/parts.js';
import { plot } from './plot.js';

/** @typedef {{id: string, messages: number, turns: number, failures: number, response_ms: number | null, tokens: number, cost: number}} Day */

const DAY_MS = 86_400_000;
/** Adding up is too much work to repeat for each message. */
const FRESH_MS = 25_000;
const HEADINGS = ['Day', 'Messages', 'Turns', 'Response time', 'Failures', 'Tokens', 'Cost'];

/** @param {Visit} visit @returns {Page} */
export function usagePage({ signal }) {
  const [place, body] = [h('div', { class: 'stack' }), h('tbody')];
  let [length, loaded] = [30, { choice: '', at: 0 }];
  const agent = select([['', 'All agents']], { 'aria-label': 'Agent', onchange: () => refresh() });
  const period = segments('Period', [['7', '7 days'], ['30', '30 days'], ['90', '90 days']], '30', (days) => {
    length = Number(days);
    refresh();
  });
  /** @type {() => Promise<void>} */
  const refresh = watch(signal, async () => {
    const choice = `${length}/${agent.value}`;
    if (choice === loaded.choice && Date.now() - loaded.at < FRESH_MS) return;
    if (agent.length === 1) agent.append(...(await all('/v1/agents')).map(({ id }) => new Option(id, id)));
    const days = await lastDays(length, agent.value);
    loaded = { choice, at: Date.now() };
    sync(body, days.toReversed().map((day) => [day.id, day, () => dayRow(day)]));
    sync(place, days.some((day) => day.messages || day.turns || day.tokens || day.failures)
      ? [['plots', days, () => plots(days)], ['table', null, () => h('details', {}, h('summary', {}, 'Show as a table'), table('Usage by day', HEADINGS, body))]]
      : [['none', null, () => empty('usage', 'Nothing in this period', 'The plots fill as people write.')]]);
  }, place);
  return { element: page('Usage', 'By day, in the desk’s time zone.', [agent, period], place) };
}

/** @param {number} length @param {string} agent @returns {Promise<Day[]>} */
async function lastDays(length, agent) {
  // Only the server knows which day it is at the desk, so ask for a few more.
  const from = new Date(Date.now() - (length + 1) * DAY_MS).toISOString().slice(0, 10);
  return (await get('/v1/stats', { from, agent, limit: 1000 })).data.slice(-length);
}

/** @param {Day[]} days */
function plots(days) {
  const sum = (/** @type {(day: Day) => number} */ read) => days.reduce((total, day) => total + read(day), 0);
  const timed = sum((day) => (day.response_ms == null ? 0 : day.turns));
  const mean = timed ? duration(sum((day) => (day.response_ms ?? 0) * day.turns) / timed) : '–';
  const [spent, tokens] = [sum((day) => day.cost), sum((day) => day.tokens)];

  /** @param {string} title @param {Exclude<keyof Day, 'id'>} key @param {string} total @param {string} note @param {(value: number) => string} format @param {number} least */
  const card = (title, key, total, note, format, least) => h('section', { class: `card padded ${key}` },
    h('h2', {}, title),
    h('p', {}, h('strong', {}, total), ' ', h('small', {}, note)),
    plot(title, days.map((day) => ({ day: day.id, value: day[key] ?? 0 })), format, least));
  return h('div', { class: 'plots' },
    card('Messages', 'messages', number(sum((day) => day.messages)), `with ${count(sum((day) => day.turns), 'turn')}`, number, 2),
    card('Response time', 'response_ms', mean, 'on average', duration, 10),
    card('Failures', 'failures', number(sum((day) => day.failures)), 'in all', number, 2),
    card('Cost', 'cost', cost(spent), `for ${compact(tokens)} tokens${tokens && !spent ? ', of models with no price' : ''}`, cost, 0.01));
}

/** @param {Day} day */
function dayRow({ id, messages, turns, response_ms, failures, tokens, cost: spent }) {
  const response = response_ms == null ? '–' : duration(response_ms);
  return tableRow(HEADINGS, [calendarDay(id), number(messages), number(turns), response, number(failures), number(tokens), cost(spent)]);
}
