import assert from 'node:assert/strict';
import { EventEmitter, once } from 'node:events';
import { test } from 'node:test';

import { assertAccessible, assertNoFaults } from './support/browser.js';
import { startDesk } from './support/console.js';

async function write(page, text) {
  await page.getByRole('textbox', { name: 'Message' }).fill(text);
  await page.getByRole('button', { name: 'Send' }).click();
}

test('an answer streams in, and is then there once', async (t) => {
  const gate = new EventEmitter();
  async function* script() {
    yield 'We open';
    await once(gate, 'open');
    yield ' at nine.';
  }
  const { page, go, sees } = await startDesk(t, { script });
  await go('playground');
  await page.getByText('Talk to health-chat').waitFor();
  await write(page, 'When do you open?');
  await sees('We open');
  gate.emit('open');
  await sees(/^Turn · /);
  assert.deepEqual(await page.locator('.bubble').allTextContents(), ['When do you open?', 'We open at nine.']);
  await assertAccessible(page);
  assertNoFaults(page);
});

test('a typed agent takes JSON, and says what does not fit', async (t) => {
  const { page, go, sees } = await startDesk(t, { script: () => '{"team": "billing", "urgency": 3, "summary": "Paid twice."}' });
  await go('playground');
  await page.getByLabel('Agent').selectOption('triage');
  await write(page, '{"id": "T-7"}');
  await page.getByRole('alert').getByText(/text/).waitFor();
  await write(page, '{"id": "T-7", "text": "I paid twice."}');
  await sees(/"team": "billing"/);
  assertNoFaults(page);
});

test('as if on WhatsApp and by email, nothing reaches the inbox', async (t) => {
  const { server, page, go, sees } = await startDesk(t);
  await go('playground');
  await page.getByRole('radio', { name: 'WhatsApp' }).check();
  await page.getByText('Message health-chat').waitFor();
  await write(page, 'Hello by phone');
  await sees('Re: Hello by phone');
  await assertAccessible(page);

  await page.getByRole('radio', { name: 'Email' }).check();
  await page.getByLabel('Subject').fill('Parking');
  await write(page, 'Hello by mail');
  await sees('Re: Parking');
  await assertAccessible(page);
  assert.deepEqual((await server.api('/v1/threads')).data, []);
  assertNoFaults(page);
});
