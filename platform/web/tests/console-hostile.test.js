import assert from 'node:assert/strict';
import { test } from 'node:test';

import { assertAccessible, assertNoFaults } from './support/browser.js';
import { ADMIN, PHONE, startDesk } from './support/console.js';
import { until } from './support/http.js';
import { startBilling, startMail, startMeta } from './support/providers.js';

/** Markup that bears the name of the field that it was put in. */
const hostile = (field) => `"><img src=x onerror=alert(1)><script>alert(2)</script>${field}`;
const PAGE = `<html><script>alert(3)</script></html>`;

test('hostile text stays text in every field, and every page is accessible and fits a phone', async (t) => {
  const [meta, mail, billing] = await Promise.all([startMeta(t), startMail(t), startBilling(t, hostile('result'))]);
  const script = ({ words, result }) =>
    words === 'Refund' && !result ? { tool: 'refund', arguments: { [hostile('key')]: hostile('argument') } } : `${hostile('model')} [link](javascript:alert(4))`;
  const admin = { ...ADMIN, name: hostile('staff') };
  const { server, page, go, chat, press } = await startDesk(t, { admin, script, config: meta.config + mail.config + billing.config });

  const files = [{ name: '"><img src=x onerror=alert(1)>.html', media_type: 'text/html', data: btoa(PAGE) }];
  await chat('web', `${hostile('message')} ${'w'.repeat(500)}`, { name: hostile('name'), user: hostile('address'), view: hostile('view'), files }, 'billing');
  await chat('web', 'Refund', {}, 'billing');
  await server.api(`/v1/approvals/${(await server.api('/v1/approvals')).data[0].id}`, { approve: true });
  await until('the refund', () => billing.calls.length);
  await chat('web', 'Refund', {}, 'billing');
  const { user_id } = await server.api('/v1/threads/web');
  await server.api(`/v1/users/${user_id}/memory/${encodeURIComponent(hostile('memory'))}`, { value: hostile('value') }, 'PUT');
  await server.api('/v1/threads/web/notes', { text: hostile('note'), author: hostile('author') });
  await server.api('/v1/threads/web/activity', { line: hostile('activity') });
  await server.api('/v1/threads/web/holdings', { subject: 'reference:x', why: hostile('why') });
  await server.api('/v1/threads/web/person', { reason: hostile('reason') });
  await server.api('/v1/keys', { name: hostile('api key'), scopes: ['chat'] });
  const run = await server.api('/v1/workflows/article/runs', { input: hostile('input'), key: hostile('run key') });
  await meta.write(server, { name: hostile('profile'), text: `chest pain ${hostile('urgent')}` });
  await mail.write(server, { name: hostile('sender'), address: 'eve@example.org', subject: hostile('subject'), text: hostile('mail') });
  const mailThread = (await server.api('/v1/inbox?channel=email.desk')).data[0].id;

  async function shows(...fields) {
    for (const field of fields) await page.getByText(hostile(field)).or(page.getByText(JSON.stringify(hostile(field)))).first().waitFor();
    await page.locator('.loading').first().waitFor({ state: 'detached' });
    assert.equal(await page.locator('#app script, img[src=x], [onerror], a[href^=javascript]').count(), 0);
    await assertAccessible(page);
    const desktop = page.viewportSize();
    await page.setViewportSize(PHONE);
    const tooWide = (elements) => elements.filter((element) => element.scrollWidth > element.clientWidth).map((element) => element.className);
    assert.deepEqual(await page.locator('html, .shell, .page, .table, .threads, .transcript').evaluateAll(tooWide), [], page.url());
    await page.setViewportSize(desktop);
  }

  await go('inbox');
  await shows('name', 'profile', 'sender', 'model', 'urgent', 'staff');
  await page.getByRole('searchbox').fill(hostile('message'));
  await shows('message');

  // Before the reply, which settles the request for a person.
  await go('work');
  await shows('key', 'argument', 'reason', 'urgent');

  await go('inbox/web');
  await page.getByLabel('Your reply').fill(hostile('reply'));
  await press('Send');
  await page.getByRole('log').getByText(hostile('reply')).waitFor();
  for (const turn of await page.locator('.turn > summary').all()) await turn.click();
  await page.locator('.told').getByText(/onerror.*view/).first().waitFor();
  await shows('message', 'model', 'address', 'memory', 'value', 'note', 'author', 'activity', 'why', 'reason', 'key', 'argument', 'result');
  const [download] = await Promise.all([page.waitForEvent('download'), page.getByRole('link', { name: /onerror.*\.html/ }).click()]);
  assert.match(download.suggestedFilename(), /\.html$/);

  await go(`inbox/${mailThread}`);
  await page.getByRole('complementary').getByText('eve@example.orgNot verified').waitFor();
  await shows('mail', 'subject');

  const places = {
    runs: [],
    [`runs/${run.id}`]: ['input', 'run key'],
    usage: [],
    settings: [],
    'settings/staff': [],
    'settings/keys': ['api key'],
    'settings/channels': [],
    'settings/audit': [],
  };
  for (const [place, fields] of Object.entries(places)) {
    await go(place);
    await page.locator('.card, .message').first().waitFor();
    await shows(...fields);
  }

  await go('playground');
  await page.getByRole('textbox', { name: 'Message' }).fill(hostile('playground'));
  await press('Send');
  await shows('playground', 'model');
  await go(`inbox/${encodeURIComponent(hostile('place'))}`);
  await page.getByText('This could not be loaded').waitFor();
  await shows();
  assertNoFaults(page);
});
