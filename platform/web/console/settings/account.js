// One's own password and second factor.

/** @import {Account, Visit} from '../lib/types.js' */
import { get, post, remove } from '../lib/api.js';
import { h, sync } from '../lib/dom.js';
import { words } from '../lib/format.js';
import { ask, form, password, totpCode } from '../lib/forms.js';
import { watch } from '../lib/live.js';
import { avatar, badge, button, toast } from '../lib/parts.js';

export async function signOut() {
  await remove('/v1/session');
  // Nothing that was typed or read stays for the next person at this screen.
  sessionStorage.clear();
  history.replaceState(null, '', location.pathname);
  location.reload();
}

/** @param {Visit} visit */
export function accountSection({ account, signal }) {
  const change = form([password('Current password', 'current', 'current'), password('New password', 'new')], 'Change password', async (values) => {
    await post('/v1/session/password', values);
    change.reset();
    toast('Your password is changed.');
  });
  const totp = h('div');
  watch(signal, async () => {
    /** @type {Account} */
    const { has_totp } = await get('/v1/session');
    sync(totp, [['totp', has_totp, () => secondFactor(has_totp)]]);
  }, totp);

  const who = h('div', {}, h('strong', {}, account.name), h('p', { class: 'muted' }, words(account.role)));
  return h('div', { class: 'stack slim' },
    h('div', { class: 'card padded' }, h('div', { class: 'person' }, avatar(account.name), who, button('Sign out', signOut))),
    h('section', { class: 'card padded' }, h('h2', {}, 'Password'), change),
    totp);
}

/** @param {boolean} isOn */
function secondFactor(isOn) {
  const confirmWith = (/** @type {string} */ title, /** @type {(values: object) => unknown} */ then) => () =>
    ask(title, password('Password', 'current'), 'Continue', then);
  return h('section', { class: 'card padded' },
    h('div', { class: 'row' }, h('h2', {}, 'Two-step sign-in'), isOn ? badge('On', 'good') : badge('Off')),
    h('p', { class: 'muted' }, 'Signing in also takes a code from an authenticator app, so a stolen password is not enough.'),
    h('div', { class: 'row' }, isOn
      ? button('Turn off', confirmWith('Turn off two-step sign-in', (values) => post('/v1/session/totp/remove', values)))
      : button('Turn on', confirmWith('Turn on two-step sign-in', async (values) => enrol(await post('/v1/session/totp', values))))));
}

/** @param {{secret: string, uri: string, qr_svg?: string}} offer */
function enrol({ secret, uri, qr_svg }) {
  const content = [
    h('p', {}, 'Add this to your authenticator app, and type the code that it shows.'),
    // As an image, a drawing can run nothing.
    qr_svg && h('img', { class: 'qr', alt: 'A QR code of the key', src: `data:image/svg+xml,${encodeURIComponent(qr_svg)}`, width: 180, height: 180 }),
    h('pre', {}, secret),
    uri.startsWith('otpauth://') && h('a', { href: uri }, 'Open it in an app on this device'),
    totpCode(),
  ];
  ask('Add the key to your app', content, 'Turn on', (values) => post('/v1/session/totp/confirm', values)).querySelector('input')?.focus();
}
