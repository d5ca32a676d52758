import assert from 'node:assert/strict';
import { createHmac } from 'node:crypto';
import { readFile, readdir } from 'node:fs/promises';
import { test } from 'node:test';

import { assertAccessible, assertNoFaults } from './support/browser.js';
import { ADMIN, SOURCE, openConsole, setupLink, startDesk } from './support/console.js';
import { startServer } from './support/server.js';

async function submit(page, values, button) {
  for (const [label, value] of Object.entries(values)) await page.getByLabel(label, { exact: true }).last().fill(value);
  await page.getByRole('button', { name: button, exact: true }).last().click();
}

const isSignedIn = (page) => page.getByRole('navigation', { name: 'Pages' }).waitFor();

/** RFC 6238, for the half minute that is `steps` ahead. */
function totp(secret, steps) {
  const bits = [...secret].map((letter) => 'ABCDEFGHIJKLMNOPQRSTUVWXYZ234567'.indexOf(letter).toString(2).padStart(5, '0')).join('');
  const counter = Buffer.alloc(8);
  counter.writeBigUInt64BE(BigInt(Math.floor(Date.now() / 30_000) + steps));
  const hash = createHmac('sha1', Buffer.from(bits.match(/.{8}/g).map((byte) => parseInt(byte, 2)))).update(counter).digest();
  return String((hash.readUInt32BE(hash[19] & 15) & 0x7fffffff) % 1e6).padStart(6, '0');
}

test('every file is served with no key, under the policy, and is not sent twice', async (t) => {
  const { url } = await startServer(t);
  const names = (await readdir(SOURCE, { recursive: true })).filter((name) => name.includes('.') && name !== 'lib/types.js');
  for (const name of names) {
    const address = name === 'index.html' ? `${url}/console` : `${url}/console/${name}`;
    const response = await fetch(address);
    assert.equal(await response.text(), await readFile(SOURCE + name, 'utf8'), `${name} is not in src/console/files.rs, or the binary is old`);
    const policy = response.headers.get('content-security-policy');
    for (const part of ["default-src 'none'", "frame-ancestors 'none'", "require-trusted-types-for 'script'"]) assert.ok(policy.includes(part));
    assert.doesNotMatch(policy, /unsafe/);
    assert.equal(response.headers.get('x-content-type-options'), 'nosniff');
    assert.equal(response.headers.get('referrer-policy'), 'no-referrer');
    assert.equal((await fetch(address, { headers: { 'if-none-match': response.headers.get('etag') } })).status, 304);
  }
  assert.equal((await fetch(`${url}/console/`)).url, `${url}/console`);
  assert.equal((await fetch(`${url}/console/..%2Fpackage.json`)).status, 404);
});

test('the printed link makes the first admin once, who then signs out and in', async (t) => {
  const [server, page] = await Promise.all([startServer(t), openConsole(t)]);
  const account = { Name: ADMIN.name, Email: ADMIN.email, Password: ADMIN.password };
  await page.goto(setupLink(server));
  await page.getByRole('heading', { name: 'Set up your desk' }).waitFor();
  await assertAccessible(page);
  await submit(page, account, 'Create account');
  await page.getByText('No threads yet').waitFor();
  assert.equal(page.url(), `${server.url}/console#/inbox`);
  await assertAccessible(page);

  await page.getByRole('button', { name: 'Sign out' }).click();
  await page.getByRole('link', { name: 'Forgot your password?' }).click();
  await page.getByRole('heading', { name: 'Reset your password' }).waitFor();
  await submit(page, { Email: ADMIN.email }, 'Send me a link');
  await page.getByText('a link is on its way').waitFor();
  await assertAccessible(page);

  await page.goto(setupLink(server));
  await submit(page, { ...account, Email: 'second@clinic.example' }, 'Create account');
  await page.getByRole('alert').getByText(/link/).waitFor();

  await page.goto(`${server.url}/console#/runs`);
  await page.getByRole('heading', { name: 'Sign in' }).waitFor();
  await submit(page, { Email: ADMIN.email, Password: 'not the password' }, 'Sign in');
  await page.getByRole('alert').getByText(/password/).waitFor();
  await assertAccessible(page);
  await submit(page, { Password: ADMIN.password }, 'Sign in');
  await page.getByText('No runs').waitFor();
  assertNoFaults(page);
});

test('with a new password and two-step sign-in, signing in takes both', async (t) => {
  const { page, go, press } = await startDesk(t);
  const Password = 'six birches by the gate';
  await go('settings');
  await submit(page, { 'Current password': ADMIN.password, 'New password': Password }, 'Change password');
  await page.getByText('Your password is changed.').waitFor();
  await press('Turn on');
  await submit(page, { Password }, 'Continue');
  const secret = await page.locator('dialog pre').textContent();
  await page.getByAltText('A QR code').evaluate((image) => image.decode());
  await assertAccessible(page);
  await submit(page, { Code: totp(secret, 0) }, 'Turn on');
  await page.getByRole('button', { name: 'Turn off' }).waitFor();

  await press('Sign out', page.getByRole('main'));
  await submit(page, { Email: ADMIN.email, Password }, 'Sign in');
  await submit(page, { Code: totp(secret, 1) }, 'Sign in');
  await isSignedIn(page);
  assertNoFaults(page);
});

test('an admin invites and removes a member, who never sees the pages for admins', async (t) => {
  const { page, go, press } = await startDesk(t);
  await go('settings/staff');
  await press('Invite');
  await submit(page, { Name: 'Rui Lopes', Email: 'rui@clinic.example' }, 'Invite');
  const member = await openConsole(t);
  await member.goto(await page.getByLabel('Link', { exact: true }).inputValue());
  await press('Done');
  await member.getByRole('heading', { name: 'Choose a password' }).waitFor();
  await assertAccessible(member);
  await submit(member, { 'New password': 'a password of his own' }, 'Save and sign in');
  await member.getByRole('link', { name: 'Settings' }).click();
  await member.getByRole('heading', { name: 'Two-step sign-in' }).waitFor();
  assert.equal(await member.getByRole('link', { name: 'API keys' }).count(), 0);

  await press('Remove: Rui Lopes');
  await press('Remove');
  await member.getByRole('heading', { name: 'Sign in', exact: true }).waitFor();
  await go('settings/audit');
  await page.getByRole('row').filter({ hasText: ADMIN.name }).filter({ hasText: 'DELETE /v1/staff/' }).waitFor();
  assertNoFaults(page);
});

test('a key that is made in the console works until it is revoked', async (t) => {
  const { server, page, go, press } = await startDesk(t);
  await go('settings/keys');
  await press('New key');
  await submit(page, { Name: 'Web site' }, 'Create');
  const headers = { authorization: `Bearer ${await page.getByLabel('Key', { exact: true }).inputValue()}` };
  const status = async (path) => (await fetch(server.url + path, { headers })).status;
  assert.deepEqual([await status('/v1/agents'), await status('/v1/threads')], [200, 403]);
  await press('Done');
  await press('Revoke: Web site');
  await press('Revoke');
  await page.getByText('No keys yet').waitFor();
  assert.equal(await status('/v1/agents'), 401);
  assertNoFaults(page);
});
