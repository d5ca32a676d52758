// The only way in which the console makes elements. Strings become text nodes, so nothing is ever parsed as HTML.

/**
 * @typedef {Node | string | number | false | null | undefined} Leaf
 * @typedef {Leaf | Leaf[]} Child
 * @typedef {Record<string, string | number | boolean | null | undefined | ((event: any) => unknown)>} Attributes
 *   `onclick` and the like add listeners; `false`, `null` and `undefined` leave an attribute out
 */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} [attributes]
 * @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  return build(document.createElement(tag), attributes, children);
}

/** @param {keyof SVGElementTagNameMap} tag @param {Attributes} attributes @param {Child[]} children */
export function svg(tag, attributes, ...children) {
  return build(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);
}

/** @template {Element} E @param {E} element @param {Attributes} attributes @param {Child[]} children */
function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === 'function') element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? '' : String(value));
  }
  return fill(element, ...children);
}

/** Replaces an element's children. @template {Element} E @param {E} element @param {Child[]} children */
export function fill(element, ...children) {
  const present = children.flat().filter((child) => child !== false && child != null);
  element.replaceChildren(...present.map((child) => (child instanceof Node ? child : String(child))));
  return element;
}

/**
 * One child of a list: its key, the data that it shows, and how to make it.
 * @typedef {[key: string, data: unknown, make: () => Element]} Row
 */

/** @type {WeakMap<Element, {key: string, data: string}>} */
const shown = new WeakMap();
const FOCUSABLE = 'a, button, input, select, textarea, summary, [tabindex]';

/**
 * Makes `parent` show `rows`. A row whose data is unchanged keeps its element, and so its selection and open parts;
 * one that has changed keeps the focus, and one that has gone leaves it to what is around it.
 * @param {Element} parent
 * @param {(Row | false | null | undefined)[]} rows
 */
export function sync(parent, rows) {
  const focused = document.activeElement;
  const before = new Map([...parent.children].map((child) => [shown.get(child)?.key, child]));
  let focus = focused === document.body ? null : focused;
  const wanted = rows.flatMap((row) => {
    if (!row) return [];
    const [key, data, old] = [row[0], JSON.stringify(row[1] ?? null), before.get(row[0])];
    if (old && shown.get(old)?.data === data) return [old];
    const made = row[2]();
    shown.set(made, { key, data });
    if (old && focused && old.contains(focused)) {
      focus = made.querySelectorAll(FOCUSABLE)[[...old.querySelectorAll(FOCUSABLE)].indexOf(focused)] ?? made;
    }
    return [made];
  });
  const kept = new Set(/** @type {Node[]} */ (wanted));
  for (const child of [...parent.childNodes]) if (!kept.has(child)) child.remove();
  let place = parent.firstChild;
  for (const child of wanted) {
    if (child === place) place = child.nextSibling;
    else parent.insertBefore(child, place);
  }
  if (focus && !focus.isConnected) focus = parent.closest('[tabindex]');
  if (focus instanceof HTMLElement && document.activeElement === document.body) focus.focus({ preventScroll: true });
}
