// Elements, icons and words. Strings only ever become text nodes.

/**
 * @typedef {object} Widget what `GET /v1/widgets/{name}` answers
 * @property {string} id
 * @property {string} agent
 * @property {string | null} title
 * @property {string | null} greeting
 * @property {{text: string, privacy_url: string | null} | null} disclosure
 * @property {string | null} language
 * @property {Record<string, string>} words
 * @property {boolean} anonymous
 * @property {boolean} person
 * @property {number} message_bytes
 * @property {number} file_bytes
 */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string>} [attributes]
 * @param {(Node | string | false | null | undefined)[]} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  for (const child of children) if (child) element.append(child);
  return element;
}

/**
 * @param {string} className
 * @param {(event: MouseEvent) => unknown} act
 * @param {(Node | string | false)[]} children
 */
export function button(className, act, ...children) {
  const element = h('button', { type: 'button', class: className }, ...children);
  element.addEventListener('click', act);
  return element;
}

/**
 * Names a control that shows no words.
 * @template {HTMLElement} T
 * @param {T} element
 * @param {string} label
 */
export function labelled(element, label) {
  element.title = label;
  element.setAttribute('aria-label', label);
  return element;
}

/**
 * @param {string} href
 * @param {(Node | string)[]} children
 */
export function link(href, ...children) {
  return h('a', { href, target: '_blank', rel: 'noopener noreferrer nofollow' }, ...children);
}

const ICONS = {
  bell: 'M3 19h18M5 16a7 7 0 0 1 14 0zM12 9V6M10 6h4',
  chat: 'M7 4h10a4 4 0 0 1 4 4v5a4 4 0 0 1-4 4h-4l-5 4v-4H7a4 4 0 0 1-4-4V8a4 4 0 0 1 4-4zM8 9h8M8 12.5h5',
  clip: 'M20 11.5l-8 8a5 5 0 0 1-7-7l8.5-8.5a3.3 3.3 0 0 1 4.7 4.7l-8.4 8.4a1.6 1.6 0 0 1-2.3-2.3L15 7.3',
  close: 'M6 6l12 12M18 6L6 18',
  down: 'M6 9.5l6 6 6-6',
  file: 'M14 3H7a2 2 0 0 0-2 2v14a2 2 0 0 0 2 2h10a2 2 0 0 0 2-2V8zM14 3v5h5',
  person: 'M12 4a4 4 0 1 0 0 8 4 4 0 0 0 0-8zM4.5 20a7.5 5 0 0 1 15 0',
  send: 'M12 19V5M6 11l6-6 6 6',
  stop: 'M8 8h8v8H8z',
};

/** @param {keyof typeof ICONS} name */
export function icon(name) {
  const [svg, path] = ['svg', 'path'].map((tag) => document.createElementNS('http://www.w3.org/2000/svg', tag));
  svg.setAttribute('viewBox', '0 0 24 24');
  svg.setAttribute('aria-hidden', 'true');
  path.setAttribute('d', ICONS[name]);
  svg.append(path);
  return svg;
}

/**
 * @param {string} words with at most one `{place}`
 * @param {string | number} value
 */
export function fill(words, value) {
  return words.replace(/\{\w+\}/, () => String(value));
}

/** @param {number} bytes */
export function showSize(bytes) {
  return bytes < 1e6 ? `${Math.ceil(bytes / 1e3)} kB` : `${Math.round(bytes / 1e5) / 10} MB`;
}

/**
 * One value in the browser's storage. Where that is forbidden, it lasts as long as the page.
 * @param {'localStorage' | 'sessionStorage'} storage
 * @param {string} key
 */
export function stored(storage, key) {
  let fallback = '';
  return {
    get value() {
      try {
        return window[storage].getItem(key) ?? fallback;
      } catch {
        return fallback;
      }
    },
    set value(value) {
      try {
        if (value) window[storage].setItem(key, value);
        else window[storage].removeItem(key);
      } catch {
        fallback = value;
      }
    },
  };
}
