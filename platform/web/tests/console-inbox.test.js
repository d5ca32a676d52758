import assert from 'node:assert/strict';
import { readFile } from 'node:fs/promises';
import { test } from 'node:test';

import { assertAccessible, assertNoFaults } from './support/browser.js';
import { ADMIN, PHONE, comingWednesday, startDesk } from './support/console.js';
import { until } from './support/http.js';
import { startMeta } from './support/providers.js';

const signed = (text) => `${text}\n\n— ${ADMIN.name}`;
const said = (page) => page.locator('.message:not(.typing) .bubble > p').allTextContents();
const names = (page) => page.locator('.thread-row strong').allTextContents();
const lists = (page, wanted) => until(`the list ${wanted}`, async () => String(await names(page)) === String(wanted));

test('staff take over, reply on WhatsApp and hand back, and the agent answers what is left', async (t) => {
  const meta = await startMeta(t);
  const { server, page, go, press, sees } = await startDesk(t, { config: meta.config });
  await go('inbox');
  await page.getByText('No threads yet').waitFor();
  await meta.write(server, { text: 'Hello' });
  await page.getByRole('link', { name: /Ana Costa/ }).click();
  await until('the reply', () => meta.sent.length);
  await meta.report(server, meta.sent[0], 'read');
  await sees('Read');

  await press('Take over');
  await sees(`${ADMIN.name} took over`);
  await meta.write(server, { text: 'Is anybody there?' });
  await sees('Is anybody there?');
  await page.getByLabel('Your reply').fill('Yes, this is Marta.');
  await press('Send');
  await sees(ADMIN.name);
  await meta.write(server, { text: 'And on Sunday?' });
  await sees('And on Sunday?');
  assert.equal(server.model.requests.length, 1);

  server.model.script = ({ request }) => (JSON.stringify(request).includes('And on Sunday?') ? 'We are closed then.' : 'What?');
  await press('Hand back');
  await until('the answer', () => meta.sent.length === 3);
  assert.deepEqual(meta.texts(), ['Re: Hello', signed('Yes, this is Marta.'), 'We are closed then.']);
  assert.equal(await page.getByLabel('Your reply').inputValue(), '');
  assertNoFaults(page);
});

test('drafts are sent, edited and dropped, and a paused channel keeps its messages', async (t) => {
  const meta = await startMeta(t);
  const { server, page, go, press, sees } = await startDesk(t, { config: meta.config });
  const setMode = async (label) => {
    await go('settings/channels');
    await press('Change mode');
    await page.getByRole('radio', { name: label }).check();
    await press('Save');
    await page.getByRole('dialog').waitFor({ state: 'detached' });
    await go('inbox');
  };
  const judge = async (text, act) => {
    await meta.write(server, { text });
    await page.getByRole('link', { name: /Ana Costa/ }).click();
    await sees('Draft, not sent');
    await page.locator('.thread-row').getByText(`Draft: Re: ${text}`).waitFor();
    await act();
    await page.getByText('Draft, not sent').waitFor({ state: 'detached' });
  };
  await setMode(/^Drafts/);
  await judge('One', () => press('Drop'));
  await judge('Two', async () => {
    await assertAccessible(page);
    assert.deepEqual(meta.sent, []);
    await press('Send draft');
  });
  await judge('Three', async () => {
    await press('Edit');
    await page.getByRole('dialog').getByLabel('Message').fill('In my own words');
    await press('Send', page.getByRole('dialog'));
  });
  await sees('In my own words');
  await until('both', () => meta.sent.length === 2);
  assert.deepEqual(meta.texts(), ['Re: Two', signed('In my own words')]);

  await setMode(/^Paused/);
  await meta.write(server, { text: 'Four' });
  await setMode(/^Live/);
  await page.getByRole('link', { name: /Ana Costa/ }).click();
  await press('Let the agent answer');
  await until('the answer', () => meta.texts().includes('Re: Four'));
  assertNoFaults(page);
});

test('staff write first, and are told that the window is closed', async (t) => {
  const meta = await startMeta(t, 'template = "we_have_news"');
  const { server, page, go, press, sees } = await startDesk(t, { config: meta.config });
  await go('inbox');
  await press('Write first');
  await page.getByLabel('To', { exact: true }).fill('+351912345678');
  await page.getByLabel('Message', { exact: true }).fill('Your results are ready.');
  await press('Send');
  await sees('Held until it may be sent');
  await page.getByText('The 24-hour window is closed.').waitFor();
  await meta.write(server, { text: 'Go on' });
  await page.getByText('The 24-hour window is closed.').waitFor({ state: 'hidden' });
  await until('the held message', () => meta.texts().includes(signed('Your results are ready.')));
  assertNoFaults(page);
});

test('a turn opens to show what the model was told, and the side shows what is known', async (t) => {
  const { page, go, chat, sees } = await startDesk(t);
  await chat('one', 'Hello', { name: 'Ana Costa' });
  await chat('one', `book Ana ${comingWednesday()} at 10:00`);
  await go('inbox/one');
  await page.getByText(/^Turn · .* 1 tool call$/).click();
  await page.getByText('Left out as unchanged:').filter({ hasText: 'where' }).waitFor();
  await sees('book_appointment');
  await sees(/The request is being handled/);
  await page.locator('.turn summary').first().click();
  await page.locator('.told').filter({ hasText: 'Ana Costa' }).waitFor();
  const side = page.getByRole('complementary');
  await side.getByText(comingWednesday()).first().waitFor();
  await side.getByRole('link', { name: 'booking' }).click();
  await page.getByRole('list', { name: 'Timeline' }).waitFor();
  assertNoFaults(page);
});

test('the list puts those who need a person first, searches, filters and works by keyboard', async (t) => {
  const { server, page, go, chat, sees } = await startDesk(t);
  for (const [name, text] of [['Ana', 'About my invoice'], ['Bruno', 'About parking'], ['Carla', 'About my knee']]) await chat(name, text, { name });
  await go('inbox');
  await lists(page, ['Carla', 'Bruno', 'Ana']);
  await server.api('/v1/threads/Ana/person', {});
  await lists(page, ['Ana', 'Carla', 'Bruno']);

  await page.keyboard.press('j');
  await sees('About my invoice');
  await page.keyboard.press('j');
  await sees('About my knee');
  await page.keyboard.type('nAsk Dr Lee');
  await page.keyboard.press('Control+Enter');
  await sees(`Private note by ${ADMIN.name}`);
  assert.deepEqual((await server.api('/v1/threads/Carla/messages')).data.map(({ content }) => content), ['About my knee', 'Re: About my knee']);

  await page.keyboard.press('Escape');
  await page.keyboard.type('/parking');
  await lists(page, ['Bruno']);
  await page.getByRole('searchbox').clear();
  await page.getByRole('radio', { name: 'Needs a person' }).check();
  await lists(page, ['Ana']);
  assertNoFaults(page);
});

test('updates and a restart keep the typing, focus and scroll, and leave no gap or repeat', async (t) => {
  const { server, page, go, chat, press, sees } = await startDesk(t);
  const expected = [];
  const say = async (text) => expected.push(text, (await chat('long', text)).reply.content);
  for (let number = 1; number <= 30; number++) await say(`Message ${number}`);
  await go('inbox/long');
  await sees('Re: Message 30');
  assert.deepEqual(await said(page), expected.slice(-50));
  await press('Show earlier messages');
  await sees('Message 1');

  const [log, box] = [page.getByRole('log'), page.getByLabel('Your reply')];
  await box.pressSequentially('Half a');
  await log.evaluate((element) => element.scrollTo(0, 400));
  await say('While typing');
  await page.getByRole('button', { name: 'New messages' }).waitFor();

  await page.context().setOffline(true);
  await server.stop();
  await page.getByText('Reconnecting…').waitFor();
  await server.start();
  for (let number = 1; number <= 30; number++) await say(`Missed ${number}`);
  await page.context().setOffline(false);
  await sees('Re: Missed 30');
  await page.getByText('Reconnecting…').waitFor({ state: 'detached' });
  assert.deepEqual(await said(page), expected);
  assert.equal(await log.evaluate((element) => element.scrollTop), 400);
  await page.keyboard.type(' sentence');
  await page.reload();
  assert.equal(await box.inputValue(), 'Half a sentence');
  assertNoFaults(page);
});

test('on a phone, staff open a thread, attach a file and download it', async (t) => {
  const { page, go, chat, press } = await startDesk(t, { browser: { viewport: PHONE } });
  await chat('one', 'Hello', { name: 'Ana Costa' });
  await go('inbox');
  await page.getByRole('link', { name: /Ana Costa/ }).click();
  await page.getByLabel('Your reply').fill('Here it is.');
  await page.locator('input[type=file]').setInputFiles({ name: 'fees.txt', mimeType: 'text/plain', buffer: Buffer.from('A visit is 40.') });
  await press('Send');
  const [download] = await Promise.all([page.waitForEvent('download'), page.getByRole('link', { name: /fees\.txt/ }).click()]);
  assert.equal(await readFile(await download.path(), 'utf8'), 'A visit is 40.');
  await assertAccessible(page);
  await press('Details');
  await page.getByRole('heading', { name: 'Memory' }).waitFor();
  await page.keyboard.press('Escape');
  await page.getByRole('heading', { name: 'Memory' }).waitFor({ state: 'hidden' });
  await press('Details');
  await press('Close the details');
  await page.getByRole('link', { name: 'Back to the inbox' }).click();
  await page.getByRole('link', { name: /Marta Silva: Here it is/ }).waitFor();
  assertNoFaults(page);
});

test("a note never turns into a reply, and a colleague's thread says whose it is", async (t) => {
  const { server, page, go, chat, press, sees } = await startDesk(t, { browser: { viewport: { width: 1280, height: 720 } } });
  await chat('one', 'Hello');
  await server.api('/v1/threads/one/takeover', { author: 'Dr Lee' });
  await go('inbox/one');
  await page.getByText('Dr Lee has this thread.').waitFor();
  await page.getByRole('heading', { name: 'Memory' }).waitFor();
  await page.getByRole('radio', { name: 'Note' }).click();
  await page.keyboard.type('rude on the phone');
  await page.keyboard.press('Escape');
  await page.keyboard.press('r');
  assert.equal(await page.getByLabel('Your reply').inputValue(), '');
  await page.getByRole('radio', { name: 'Note' }).click();
  await press('Add note');
  await sees('rude on the phone');
  await press('Hand back');
  await sees(/handed back/);
  assert.deepEqual(await page.locator('.happening bdi').allTextContents(), ['Dr Lee took over', `${ADMIN.name} handed back to the agent`]);
  assert.equal((await server.api('/v1/threads/one/messages')).data.length, 2);
  assertNoFaults(page);
});

test('a failed turn is marked in the list, and is retried from its thread', async (t) => {
  const { server, page, go, chat, press, sees } = await startDesk(t, { script: () => ({ status: 400 }) });
  await assert.rejects(chat('one', 'Hello'), /502/);
  await go('inbox/one');
  const mark = page.locator('.thread-row').getByText('Failure');
  await mark.waitFor();
  server.model.script = () => 'Here I am.';
  await page.getByText(/^Turn failed/).click();
  await press('Retry');
  await sees('Here I am.');
  await mark.waitFor({ state: 'detached' });
  assertNoFaults(page);
});
