// The OpenAPI document, as a page.

/** @import {Child} from '../lib/dom.js' */
/** @import {Visit} from '../lib/types.js' */
import { get } from '../lib/api.js';
import { fill, h } from '../lib/dom.js';
import { words } from '../lib/format.js';
import { watch } from '../lib/live.js';
import { badge, empty, facts, prose } from '../lib/parts.js';
import { outline } from './outline.js';

/**
 * @typedef {Record<string, {schema?: unknown}>} Content by media type
 *
 * @typedef {object} Route
 * @property {string} method
 * @property {string} path
 * @property {string[]} tags
 * @property {string} summary
 * @property {string} description
 * @property {{name: string, in: string, description?: string, schema: unknown}[]} parameters
 * @property {{content: Content}} [requestBody]
 * @property {Record<string, {description: string, content?: Content}>} responses
 */

/** @type {Record<string, string>} */
const METHOD_TONES = { GET: 'info', POST: 'good', PUT: 'warn', DELETE: 'bad' };

/** @param {Visit} visit */
export function apiSection({ signal }) {
  /** @type {{paths: Record<string, Record<string, Route>>} | undefined} */
  let document;
  const place = h('div', { class: 'stack' });
  const search = h('input', { type: 'search', placeholder: 'Search', 'aria-label': 'Search routes', oninput: show });

  function show() {
    const sought = search.value.toLowerCase().split(/\s+/);
    const routes = Object.entries(document?.paths ?? {})
      .flatMap(([path, methods]) => Object.entries(methods).map(([method, route]) => ({ ...route, path, method: method.toUpperCase() })))
      .filter(({ method, path, summary }) => sought.every((word) => `${method} ${path} ${summary}`.toLowerCase().includes(word)));
    const groups = [...new Set(routes.map(({ tags }) => tags[0]))].sort().map((tag) => h('section', { class: 'card padded routes' },
      h('h2', {}, words(tag)), routes.filter(({ tags }) => tags[0] === tag).map((route) => routeRow(route, document))));
    fill(place, groups.length ? groups : empty('search', 'Nothing matches', 'Try other words.'));
  }

  watch(signal, async () => {
    if (document) return;
    document = await get('/openapi.json');
    show();
  }, place);
  const link = h('a', { href: './openapi.json', download: true }, 'Download openapi.json');
  return h('div', { class: 'stack' }, h('div', { class: 'row spread' }, h('div', {}, search), link), place);
}

/** @param {Route} route @param {unknown} document */
function routeRow({ method, path, summary, description, parameters, requestBody, responses }, document) {
  /** @param {string} title @param {Content} content @returns {Child} */
  const body = (title, content) => h('div', { class: 'stack' },
    h('h3', {}, title),
    Object.entries(content).flatMap(([type, { schema }]) => [h('small', {}, type), schema !== undefined && h('pre', {}, outline(schema, document))]));
  const element = h('details', { class: 'route' }, h('summary', {}, badge(method, METHOD_TONES[method]), h('code', {}, path), h('span', {}, prose(summary))));
  element.addEventListener('toggle', () => element.append(h('div', { class: 'stack' },
    h('p', {}, prose(description)),
    facts(parameters.map((one) => [`${one.name} (${one.in})`, prose(one.description ?? outline(one.schema, document))])),
    requestBody && body('Takes', requestBody.content),
    ...Object.entries(responses).map(([status, response]) => body(`${status}: ${response.description}`, response.content ?? {})))), { once: true });
  return element;
}
