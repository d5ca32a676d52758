/** @import {Row} from '../lib/dom.js' */
/** @import {Visit} from '../lib/types.js' */
import { newest } from '../lib/api.js';
import { h, sync } from '../lib/dom.js';
import { watch } from '../lib/live.js';
import { badge, button, empty, table, tableRow, time } from '../lib/parts.js';

const PAGE = 50;
const HEADINGS = ['When', 'Who', 'Action', 'Outcome'];

/** @param {Visit} visit */
export function auditSection({ signal }) {
  const [place, body] = [h('div', { class: 'stack' }), h('tbody')];
  let most = PAGE;
  const refresh = watch(signal, async () => {
    const { data, hasMore } = await newest('/v1/audit', {}, most);
    sync(body, data.map(entryRow));
    sync(place, [
      data.length ? ['table', null, () => table('Audit trail', HEADINGS, body)] : ['none', null, () => empty('clock', 'Nothing yet', 'Every action by staff is recorded here.')],
      hasMore && ['more', null, () => button('Show more', () => ((most += PAGE), refresh()), { class: 'button more' })],
    ]);
  }, place);
  return place;
}

/** @param {{id: string, author: string, action: string, method: string, path: string, status: number | null, detail?: string | null, created_at: string}} entry @returns {Row} */
function entryRow({ id, author, action, method, path, status, detail, created_at }) {
  return [String(id), status, () => tableRow(HEADINGS, [
    time(created_at),
    author,
    [detail ? `${action}: ${detail}` : action, h('br'), h('small', { class: 'mono' }, `${method} ${path}`)],
    !status ? badge('Unknown') : status < 400 ? badge('Done', 'good') : badge(`Failed (${status})`, 'bad'),
  ])];
}
