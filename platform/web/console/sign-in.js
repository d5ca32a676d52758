// The pages for somebody who is not signed in.

/** @import {Child} from './lib/dom.js' */
/** @import {Account} from './lib/types.js' */
import { Problem, post } from './lib/api.js';
import { fill, h } from './lib/dom.js';
import { form, input, password, totpCode } from './lib/forms.js';

/** @typedef {(account: Account) => void} Enter */

const email = () => input('Email', 'email', { type: 'email', autocomplete: 'username' });
const back = () => h('a', { href: '#/inbox' }, 'Back to sign-in');

/** @param {string} title @param {string} about @param {Child[]} content */
function gate(title, about, ...content) {
  document.title = `${title} · Deskbell`;
  const logo = h('img', { src: 'console/icon.svg', alt: 'Deskbell', width: 44, height: 44 });
  return h('main', { class: 'gate' }, h('div', { class: 'card' }, logo, h('h1', {}, title), h('p', { class: 'muted' }, about), ...content));
}

/**
 * A form that signs in, and asks for a code once the server wants one.
 * @param {HTMLElement[]} fields @param {string} label @param {(values: Record<string, string>) => Promise<Account>} send @param {Enter} enter
 */
function entry(fields, label, send, enter) {
  const second = h('div', { hidden: true });
  return form([...fields, second], label, async (values) => {
    try {
      enter(await send(values));
    } catch (error) {
      if (!(error instanceof Problem && error.code === 'code_required' && second.hidden)) throw error;
      second.hidden = false;
      fill(second, totpCode()).querySelector('input')?.focus();
    }
  });
}

/** @param {Enter} enter */
export function signInPage(enter) {
  const fields = [email(), password('Password', 'current')];
  return gate(
    'Sign in',
    'Welcome back to the desk.',
    entry(fields, 'Sign in', (values) => post('/v1/sessions', values), enter),
    h('a', { href: '#/forgot' }, 'Forgot your password?'),
    h('small', {}, 'No account yet? Ask an admin. The first admin uses the link that ', h('code', {}, 'deskbell serve'), ' prints.'),
  );
}

export function forgotPage() {
  const place = h('div', { 'aria-live': 'polite' });
  const sent = 'If that address has an account and this desk can send mail, a link is on its way. If none comes, ask an admin for one.';
  place.append(form(email(), 'Send me a link', async (values) => {
    await post('/v1/password-resets', values);
    fill(place, h('p', { class: 'callout good' }, sent));
  }));
  return gate('Reset your password', 'We will mail you a link that works once.', place, back());
}

/** What a one-time link opens. @param {boolean} isFirstAdmin @param {string} token @param {Enter} enter */
export function linkPage(isFirstAdmin, token, enter) {
  const redeem = (/** @type {object} */ values) => post('/v1/password-resets/redeem', { ...values, token });
  if (!isFirstAdmin) {
    return gate('Choose a password', 'This link works once.', entry([password('New password', 'new')], 'Save and sign in', redeem, enter), back());
  }
  const fields = [input('Name', 'name', { autocomplete: 'name' }, 'Customers see it on your replies.'), email(), password('Password', 'new')];
  return gate('Set up your desk', 'Make the first admin account. You can invite the others next.', entry(fields, 'Create account', redeem, enter), back());
}
