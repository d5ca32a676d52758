// Times, numbers and names, as staff read them.

const MINUTE = 60_000;
const HOUR = 60 * MINUTE;
const DAY = 24 * HOUR;

/** @param {Intl.DateTimeFormatOptions} options @returns {(time: string) => string} */
function dates(options) {
  const format = new Intl.DateTimeFormat(undefined, options);
  return (time) => format.format(new Date(time));
}

export const clock = dates({ timeStyle: 'short' });
export const moment = dates({ dateStyle: 'medium', timeStyle: 'short' });
export const longDay = dates({ dateStyle: 'full' });
const shortDay = dates({ month: 'short', day: 'numeric' });
/** Of a date such as `2027-01-06`, which has no time zone. */
export const calendarDay = dates({ month: 'short', day: 'numeric', timeZone: 'UTC' });

/** How long ago, in a few characters. @param {string} time */
export function age(time) {
  const passed = Date.now() - Date.parse(time);
  if (passed < MINUTE) return 'now';
  if (passed < HOUR) return `${Math.floor(passed / MINUTE)} min`;
  return passed < DAY ? `${Math.floor(passed / HOUR)} h` : shortDay(time);
}

/** @param {number} ms */
export function duration(ms) {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  return ms < MINUTE ? `${Number((ms / 1000).toFixed(1))} s` : `${Number((ms / MINUTE).toFixed(1))} min`;
}

export const number = new Intl.NumberFormat().format;
export const compact = new Intl.NumberFormat(undefined, { notation: 'compact' }).format;

/** Prices are in whatever currency the configuration uses. @param {number} amount */
export function cost(amount) {
  return amount.toLocaleString(undefined, { minimumFractionDigits: 2, maximumFractionDigits: amount < 0.1 ? 4 : 2 });
}

/** @param {number} amount @param {string} noun */
export function count(amount, noun) {
  return `${number(amount)} ${noun}${amount === 1 ? '' : 's'}`;
}

/** @param {number} size */
export function bytes(size) {
  return size < 1e6 ? `${Math.ceil(size / 1000)} kB` : `${(size / 1e6).toFixed(1)} MB`;
}

/** `timed_out` becomes `Timed out`. @param {string} code */
export function words(code) {
  return code.charAt(0).toUpperCase() + code.slice(1).replaceAll('_', ' ');
}

/** Indented if it is JSON, or a string that holds some. @param {unknown} value */
export function pretty(value) {
  if (typeof value !== 'string') return JSON.stringify(value, null, 2);
  try {
    // Parsing would round a long number, and staff must see what was really sent.
    return /^\s*[[{]/.test(value) && !/\d{16}/.test(value) ? JSON.stringify(JSON.parse(value), null, 2) : value;
  } catch {
    return value;
  }
}

/** @param {string | null} id a channel's, or none for the chat route @returns {{label: string, icon: 'globe' | 'mail' | 'phone'}} */
export function channelKind(id) {
  if (!id) return { label: 'Web', icon: 'globe' };
  if (id.startsWith('email.')) return { label: 'Email', icon: 'mail' };
  return { label: id.startsWith('whatsapp.') ? 'WhatsApp' : 'Twilio', icon: 'phone' };
}

/** @param {string} id */
export function channelName(id) {
  return `${channelKind(id).label} (${id.slice(id.indexOf('.') + 1)})`;
}

/** @param {{name?: string | null, address?: string | null, user_id: string | null}} thread */
export function personName({ name, address, user_id }) {
  return name || address || (user_id ? `Visitor ${user_id.slice(-4)}` : '');
}

/** What somebody typed as JSON. @param {string} text @returns {unknown} */
export function parseJson(text) {
  try {
    return JSON.parse(text);
  } catch {
    throw new Error('That is not valid JSON. Text needs "double quotes" around it.');
  }
}
