// A turn, which opens to show why the agent said what it said.

/** @import {Child, Row} from '../lib/dom.js' */
/** @import {ThreadEvent, Usage} from '../lib/types.js' */
import { get, path, post } from '../lib/api.js';
import { fill, h } from '../lib/dom.js';
import { cost, count, duration, number } from '../lib/format.js';
import { badge, button, code, facts, failure, loading, prose, toast } from '../lib/parts.js';

export const TURN_ENDINGS = new Map([
  ['turn.done', 'Turn'],
  ['turn.failed', 'Turn failed'],
  ['turn.refused', 'Turn refused'],
  ['turn.cancelled', 'Turn cancelled'],
]);

/** @param {ThreadEvent} ending @param {ThreadEvent[]} ofTurn @returns {Row} */
export function turnRow(ending, ofTurn) {
  const events = ofTurn.filter((event) => event.id <= ending.id);
  return [`turn/${ending.id}`, events.length, () => {
    const calls = events.filter((event) => event.name === 'tool.started');
    const started = events.findLast((event) => event.name === 'turn.started');
    const took = started && duration(Date.parse(ending.timestamp) - Date.parse(started.timestamp));
    const summary = [TURN_ENDINGS.get(ending.name), took, calls.length && count(calls.length, 'tool call')];
    const body = h('div', { class: 'card' });
    const load = async () => {
      try {
        const told = await get(path`/v1/turns/${ending.turn_id}/told`);
        fill(body, outcome(ending, took), telling(told), calls.length > 0 && part('Tool calls', calls.map((call) => toolCall(call, events))));
      } catch (error) {
        fill(body, failure(error, load));
      }
    };
    const element = h('details', { class: ending.name === 'turn.failed' ? 'turn bad' : 'turn' }, h('summary', {}, summary.filter(Boolean).join(' · ')), body);
    element.addEventListener('toggle', () => (fill(body, loading()), load()), { once: true });
    return element;
  }];
}

/** @param {string} title @param {Child[]} content */
const part = (title, ...content) => h('section', {}, h('h3', {}, title), ...content);

/** @param {ThreadEvent} ending @param {string | undefined} took */
function outcome({ name, turn_id, data }, took) {
  const retry = () => post(path`/v1/turns/${turn_id}/retry`).then(() => toast('The agent is trying again.'));
  /** @type {Usage} */
  const usage = data.usage ?? { input_tokens: 0, output_tokens: 0 };
  const about = usage.is_estimate ? 'about ' : '';
  return h('div', { class: 'figures' },
    data.error && h('p', { class: 'callout bad' }, prose(data.error.message)),
    name === 'turn.failed' && h('p', {}, button('Retry', retry, { class: 'button small' })),
    facts([
      ['Time', took],
      ['Tokens in', about + number(usage.input_tokens)],
      ['Cached', usage.cached_tokens ? number(usage.cached_tokens) : null],
      ['Tokens out', about + number(usage.output_tokens)],
      ['Cost', usage.cost !== undefined && about + cost(usage.cost)],
    ]));
}

/** @param {{blocks: {name: string, text: string}[], unchanged: string[], messages: string[]}} told */
function telling({ blocks, unchanged, messages }) {
  return part('What the model was told',
    blocks.map(({ name, text }) => h('div', { class: 'told' }, badge(name, 'info'), h('pre', {}, text || 'nothing now'))),
    !blocks.length && h('p', { class: 'muted' }, 'No new context.'),
    unchanged.length > 0 && h('p', { class: 'row muted' }, 'Left out as unchanged:', unchanged.map((name) => badge(name))),
    messages.length > 0 && h('details', {}, h('summary', {}, 'The input, word for word'), messages.map((text) => h('pre', {}, text))));
}

/** @param {ThreadEvent} call @param {ThreadEvent[]} events */
function toolCall({ id, data }, events) {
  const done = events.find((event) => event.id > id && event.name === 'tool.done' && event.data.call === data.call)?.data;
  return h('div', { class: 'told' },
    h('p', { class: 'row' }, h('code', {}, data.tool), done?.is_error && badge('Error', 'bad'), !done && badge('No result')),
    code(data.arguments),
    done && [h('small', {}, 'Result'), code(done.result)]);
}
