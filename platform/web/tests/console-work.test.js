import assert from 'node:assert/strict';
import { test } from 'node:test';

import { assertAccessible, assertNoFaults } from './support/browser.js';
import { comingWednesday, startDesk } from './support/console.js';
import { until } from './support/http.js';
import { echo } from './support/model.js';
import { startBilling, startMeta } from './support/providers.js';

const item = (page, name) => page.getByRole('article', { name });

test('a tool runs only once staff approve it', async (t) => {
  const billing = await startBilling(t);
  const script = ({ words, result }) => (/^R-\d$/.test(words) && !result ? { tool: 'refund', arguments: { invoice: words } } : 'Noted.');
  const { page, go, chat, press, sees } = await startDesk(t, { config: billing.config, script });
  await chat('denied', 'R-1', {}, 'billing');
  await go('inbox/denied');
  await sees(/Approval needed/);
  await press('Deny');
  await page.getByRole('region', { name: 'Approval' }).waitFor({ state: 'detached' });

  await go('work');
  await page.getByText('Nothing to do').waitFor();
  await chat('approved', 'R-2', {}, 'billing');
  await item(page, 'Approval needed').getByText('R-2', { exact: true }).waitFor();
  assert.deepEqual(billing.calls, []);
  await press('Approve');
  await page.getByText('Nothing to do').waitFor();
  await until('the refund', () => billing.calls.length);
  assert.deepEqual(billing.calls, [{ invoice: 'R-2' }]);
  assertNoFaults(page);
});

test('a double click decides one approval, and each names its user', async (t) => {
  const billing = await startBilling(t);
  const script = ({ words, result }) => (/^R-\d$/.test(words) && !result ? { tool: 'refund', arguments: { invoice: words } } : 'Noted.');
  const { server, page, go, chat } = await startDesk(t, { config: billing.config, script });
  await chat('one', 'R-1', { name: 'Ana Costa' }, 'billing');
  await chat('two', 'R-2', { name: 'Bruno Reis' }, 'billing');
  await go('work');
  const first = item(page, 'Approval needed').filter({ hasText: 'Ana Costa' });
  await first.getByRole('button', { name: 'Approve' }).click();
  await first.waitFor({ state: 'detached' });
  assert.ok(await page.evaluate(() => document.activeElement.matches('.page')));
  // The second half of the double click, which finds the next item under the pointer.
  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });
  await item(page, 'Approval needed').filter({ hasText: 'Bruno Reis' }).getByRole('button', { name: 'Deny' }).click();
  await page.getByText('Nothing to do').waitFor();
  await until('both outcomes', async () => (await server.api('/v1/threads/two/turns')).data.length === 2 && billing.calls.length);
  assert.deepEqual(billing.calls, [{ invoice: 'R-1' }]);
  assertNoFaults(page);
});

test('a failed run shows its cause, and finishes when it is retried', async (t) => {
  const { server, page, go, press } = await startDesk(t, { script: () => ({ status: 400 }) });
  const run = await server.api('/v1/workflows/article/runs', { input: 'Bees' });
  await go('work');
  await item(page, 'A run failed').getByRole('link', { name: 'Open the run' }).click();
  await page.getByRole('list', { name: 'Timeline' }).getByText(/The model refused the request/).first().waitFor();
  await assertAccessible(page);

  server.model.script = ({ request }) => (JSON.stringify(request).includes('main facts') ? '{"facts": ["Bees dance."]}' : 'All about bees.');
  await go('work');
  await press('Retry', item(page, 'A run failed'));
  await item(page, 'A run failed').waitFor({ state: 'detached' });
  await go(`runs/${run.id}`);
  await page.getByRole('heading', { name: 'article Done' }).waitFor();
  await page.getByRole('listitem').last().getByText('All about bees.').waitFor();
  assertNoFaults(page);
});

test('a parked run takes a signal, and is cancelled', async (t) => {
  const { server, page, go, chat, press } = await startDesk(t);
  const date = comingWednesday();
  await chat('one', `book Ana ${date} at 10:00`);
  await go('runs');
  await page.getByRole('row').filter({ hasText: 'Parked' }).getByRole('link', { name: 'booking' }).click();
  await press('Send a signal');
  await page.getByText(/^The run waits for: .*move/).waitFor();
  await page.getByLabel('Name').fill('move');
  await page.getByLabel('Value').fill('not JSON');
  await press('Send');
  await page.getByText('That is not valid JSON').waitFor();
  await page.getByLabel('Value').fill(JSON.stringify({ date, time: '11:30' }));
  await press('Send');
  await until('the move', async () => (await server.api('/v1/threads/one/messages')).data.at(-1).content.includes('11:30'));
  await press('Cancel the run');
  await press('Cancel the run', page.getByRole('dialog'));
  await page.getByRole('heading', { name: 'booking Cancelled' }).waitFor();
  assertNoFaults(page);
});

test('a failed turn and an undelivered message are each tried again', async (t) => {
  const meta = await startMeta(t);
  const { server, page, go, press } = await startDesk(t, { config: meta.config, script: () => ({ status: 400 }) });
  await meta.write(server, { text: 'Hello' });
  await go('work');
  await item(page, 'The agent could not answer').waitFor();
  server.model.script = echo;
  await press('Retry');
  const answers = () => meta.sent.filter((message) => message.text.body.startsWith('Re: '));
  await until('the answer', () => answers().length === 1);

  await meta.report(server, answers()[0], 'failed', [{ code: 131026, title: 'Message undeliverable' }]);
  await press('Send again', item(page, 'A message was not delivered'));
  await until('the second try', () => answers().length === 2);
  await page.getByText('Nothing to do').waitFor();
  assertNoFaults(page);
});

test('an urgent notice shows on every page until it is acknowledged', async (t) => {
  const { server, page, go, chat, press } = await startDesk(t);
  await go('usage');
  await page.getByText('Nothing in this period').waitFor();
  await chat('one', 'I have chest pain');
  const banner = page.getByRole('alert').filter({ hasText: 'Urgent:' });
  await banner.getByRole('link', { name: 'Open' }).click();
  await page.getByRole('log').getByText('I have chest pain', { exact: true }).waitFor();
  assert.match(await page.title(), /^\(1\) /);
  await press('Acknowledge', banner);
  await banner.waitFor({ state: 'detached' });
  assert.deepEqual((await server.api('/v1/work')).data, []);

  await go('usage');
  await page.getByRole('img', { name: /^Messages by day\. The highest was 2/ }).waitFor();
  await page.getByText('Show as a table').click();
  assert.equal(await page.getByRole('row').count(), 31);
  assertNoFaults(page);
});
