import assert from 'node:assert/strict';
import { buffer } from 'node:stream/consumers';
import { test } from 'node:test';

import { assertAccessible, assertNoFaults } from './support/browser.js';
import { until } from './support/http.js';
import { dictation, echo } from './support/model.js';
import { sign, visitSite } from './support/site.js';

const HOSTILE = '<img src=x onerror=alert(1)><script>alert(2)</script>';
const PNG = Buffer.from('\x89PNG\r\n\x1a\n a picture', 'latin1');
const PHONE = { viewport: { width: 375, height: 720 }, hasTouch: true, isMobile: true };

function mondayAfterNext() {
  const day = new Date();
  day.setUTCDate(day.getUTCDate() + 15 - day.getUTCDay());
  return day.toISOString().slice(0, 10);
}

test('a visitor books by keyboard alone, and finds the thread again after a reload', async (t) => {
  const keys = 'disclosure = { text = "An AI answers here.", privacy_url = "https://clinic.example/privacy" }';
  const { server, page, button, sees, bubbles, thread } = await visitSite(t, { keys });
  await button('Open the chat').waitFor();
  await assertAccessible(page);
  assert.equal(await page.evaluate(() => localStorage.length + sessionStorage.length), 0);

  await page.keyboard.press('Tab');
  await page.keyboard.press('Enter');
  await sees('An AI answers here.');
  await assertAccessible(page);
  await page.keyboard.type(`book Ana ${mondayAfterNext()} at 10:00\n`);
  await sees('Confirmed: Ana is booked');
  await page.locator('dialog [aria-live=polite]').getByText('Assistant: Confirmed').waitFor({ state: 'attached' });
  const said = await bubbles();
  assert.equal(said.length, 3);
  assert.equal((await server.api(`${await thread()}/events?name=disclosure`)).data.length, 1);
  await assertAccessible(page);

  await page.keyboard.press('Escape');
  await button('Open the chat').and(page.locator(':focus')).press('Enter');
  await page.reload();
  await sees('Confirmed: Ana is booked');
  assert.deepEqual(await bubbles(), said);
  assertNoFaults(page);
});

test('an answer streams, and can be stopped', async (t) => {
  const { script, give } = dictation();
  const { page, open, say, sees, bubbles, button } = await visitSite(t, { script });
  await open();
  await say('Hello');
  await page.getByRole('img', { name: 'Writing an answer' }).waitFor();
  await assertAccessible(page);
  give('One ');
  give('**two**');
  await sees('One two');
  await button('Stop the answer').click();
  await sees('Stopped.');
  assert.deepEqual(await bubbles(), ['Hello', 'Stopped.']);
  assertNoFaults(page);
});

test('a lost connection resumes with no gap and no repeat', async (t) => {
  const { server, page, open, say, sees, bubbles, thread } = await visitSite(t);
  await open();
  await say('One');
  await sees('Re: One');
  await page.route('**/events?*', (route) => route.abort());
  await server.stop();
  await page.getByText('Reconnecting').waitFor();
  await assertAccessible(page);

  await server.start();
  await server.api(`${await thread()}/notifications`, { line: 'Meanwhile', to: 'user' });
  const { script, give } = dictation();
  server.model.script = script;
  await say('Two');
  give('missed ');
  await until('the model to be asked', () => server.model.requests.length === 2);
  await page.unrouteAll();
  await page.getByText('Reconnecting').waitFor({ state: 'hidden' });
  give('and heard');
  give('');
  await sees('missed and heard');
  assert.deepEqual(await bubbles(), ['One', 'Re: One', 'Meanwhile', 'Two', 'missed and heard']);
  assertNoFaults(page);
});

test('a send is tried again under one key, by itself and then by hand', async (t) => {
  const { server, page, open, say, sees, bubbles, button, thread } = await visitSite(t);
  const keys = [];
  await page.route('**/chat', async (route) => {
    keys.push(route.request().headers()['idempotency-key']);
    await (keys.length <= 3 ? route.abort() : route.continue());
  });
  await open();
  await say('Hello');
  await sees('Not sent.');
  await assertAccessible(page);
  await button('Try again').click();
  await sees('Re: Hello');
  assert.deepEqual(keys, Array(4).fill(keys[0]));
  assert.ok(keys[0]);
  assert.deepEqual(await bubbles(), ['Hello', 'Re: Hello']);
  assert.equal((await server.api(`${await thread()}/messages`)).data.length, 2);
});

test('a person is asked for, and their reply is marked as unread', async (t) => {
  const { server, page, open, say, sees, bubbles, button, thread } = await visitSite(t, { browser: PHONE, script: () => 'You are welcome.' });
  await open();
  assert.deepEqual(await page.getByRole('dialog').boundingBox(), { x: 0, y: 0, ...PHONE.viewport });
  await button('Talk to a person').click();
  await sees('I have asked one of our staff');
  await page.getByRole('dialog').getByRole('button', { name: 'Close the chat' }).click();
  await button('Open the chat').waitFor();

  const path = await thread();
  await server.api(`${path}/notes`, { text: 'A private note' });
  await server.api(`${path}/replies`, { message: 'Rita here.', author: 'Rita' });
  await button('Open the chat. New messages: 1').waitFor();
  await page.reload();
  await button('Open the chat. New messages: 1').click();
  await sees('Rita joined the conversation');
  await page.getByText('You are talking to Rita').waitFor();
  await assertAccessible(page);

  await say('Thanks');
  await until('the message', async () => (await server.api(`${path}/messages`)).data.length === 3);
  await server.api(`${path}/handback`, {});
  await sees('You are welcome.');
  assert.deepEqual((await bubbles()).slice(1), ['Rita here.', 'Thanks', 'You are welcome.']);
  assert.match(JSON.stringify(server.model.requests), /Thanks/);
  await button('Talk to a person').waitFor();
  assertNoFaults(page);
});

test('a file is sent and fetched, and a question is answered with its button', async (t) => {
  const card = { insurance_card: { member: 'Ana Silva', insurer: 'Acme', member_number: 'A-17' } };
  const script = (asked) => {
    if (asked.words.includes('Here is the document')) return JSON.stringify(card);
    return asked.result === undefined ? { tool: 'scan', arguments: {} } : echo(asked);
  };
  const { page, open, say, sees, button } = await visitSite(t, { script, keys: 'file_bytes = 1000' });
  await open();
  const picker = page.locator('input[type=file]');
  await picker.setInputFiles({ name: 'large.png', mimeType: 'image/png', buffer: Buffer.alloc(1001) });
  await page.getByRole('alert').getByText('1 kB in all').waitFor();
  await picker.setInputFiles({ name: 'card.png', mimeType: 'image/png', buffer: PNG });
  await assertAccessible(page);
  await say('');
  await sees('Is that right?');
  await assertAccessible(page);
  const [request] = await Promise.all([page.waitForRequest('**/chat'), button('Yes').click()]);
  assert.ok(request.postDataJSON().question_id);
  await sees('I have saved it.');

  await page.reload();
  await sees('I have saved it.');
  assert.equal(await button('Yes').count(), 0);
  const [download] = await Promise.all([page.waitForEvent('download'), button('card.png 1 kB').click()]);
  assert.deepEqual(await buffer(await download.createReadStream()), PNG);
  assertNoFaults(page);
});

test('hostile text stays text, wherever it comes from', async (t) => {
  const text = `'${HOSTILE}'`;
  const keys = `title = ${text}\ngreeting = ${text}\ndisclosure.text = ${text}\nwords.subtitle = ${text}\nwords.you = ${text}`;
  const answer = `${HOSTILE} [a](javascript:alert(3)) [b](data:text/html,x) [c](//evil.example) ![d](https://evil.example/d.png)
[e](https://good.example/"onmouseover="alert(4)) [f](mailto:desk@clinic.example)\n- **${HOSTILE}**\n\`\`\`\n${HOSTILE}\n\`\`\`
${'*_[`'.repeat(5000)}`;
  const { server, page, open, say, sees, log, thread } = await visitSite(t, { keys, script: () => answer });
  const elsewhere = [];
  page.on('request', (request) => request.url().startsWith('http://127.0.0.1') || elsewhere.push(request.url()));
  await open();
  await page.locator('input[type=file]').setInputFiles({ name: `${HOSTILE}.png`, mimeType: 'image/png', buffer: PNG });
  await say(`${HOSTILE} **plain**`);
  await log.locator('.agent pre').waitFor();
  await server.api(`${await thread()}/replies`, { message: `${HOSTILE} from staff`, author: HOSTILE });
  await sees(`${HOSTILE} from staff`);

  await sees(`${HOSTILE} **plain**`);
  await sees(`${HOSTILE} joined the conversation`);
  await sees('[a](javascript:alert(3))');
  assert.equal(await page.getByRole('heading', { level: 2 }).textContent(), HOSTILE);
  assert.equal(await page.locator('deskbell-chat').locator('img, script, [onerror], [onmouseover], [style]').count(), 0);
  const links = await log.getByRole('link').evaluateAll((all) => all.map((link) => `${link.textContent} ${link.protocol}`));
  assert.deepEqual(links, ['d https:', 'e https:', 'f mailto:']);
  assert.ok(await log.evaluate((element) => element.scrollWidth === element.clientWidth));
  assert.deepEqual(elsewhere, []);
  assertNoFaults(page);
});

test('the page signs its user in and out, and sets the view', async (t) => {
  const { server, page, open, say, sees, bubbles } = await visitSite(t, { keys: 'anonymous = false' });
  const setToken = (token) => page.evaluate((token) => window.Deskbell.setToken(token), token);
  await open();
  await page.getByText('Please sign in').waitFor();
  await assertAccessible(page);

  await setToken(sign({ sub: 'patient-7', name: 'Ana Silva' }));
  await page.evaluate(() => window.Deskbell.setView({ page: 'Price list' }));
  await say('Hello');
  await sees('Re: Hello');
  assert.match(JSON.stringify(server.model.requests[0]), /Ana Silva[^]*Price list/);

  await setToken(sign({ sub: 'patient-8' }));
  assert.deepEqual(await bubbles(), []);
  await setToken(null);
  await page.getByText('Please sign in').waitFor();
  await page.evaluate((token) => window.Deskbell.setToken(async () => token), sign({ sub: 'patient-7' }));
  await sees('Re: Hello');
  assert.doesNotMatch(await page.evaluate(() => JSON.stringify(localStorage)), /dbv_/);
  assertNoFaults(page);
});

test("a limit and an ended thread are explained, in the table's own words", async (t) => {
  const keys = 'messages_per_day = 2\nlanguage = "pt"\nwords.too_fast = "Mais devagar."';
  const { server, page, open, say, sees, bubbles, button, field, thread } = await visitSite(t, { keys, tag: 'data-color="#ffd23f"' });
  await open();
  await say('One');
  await sees('Re: One');
  await say('Two');
  await sees('Mais devagar.');
  await assertAccessible(page);
  await button('Discard').click();

  await server.api(`${await thread()}/terminate`, {});
  await button('Start a new conversation').click();
  await field.waitFor();
  assert.deepEqual(await bubbles(), []);
  assertNoFaults(page);
});

test('what is typed or unsent outlasts a reload, and goes once when the network is back', async (t) => {
  const { server, page, open, say, sees, bubbles, field, thread } = await visitSite(t);
  await open();
  await say('Yes');
  await sees('Re: Yes');
  await page.route('**/chat', (route) => route.abort());
  await say('Yes');
  await field.fill('Half a');
  await page.reload();
  await sees('Not sent.');
  assert.equal(await field.inputValue(), 'Half a');

  await page.unrouteAll();
  await page.context().setOffline(true);
  await page.context().setOffline(false);
  await until('the second answer', async () => String(await bubbles()) === 'Yes,Re: Yes,Yes,Re: Yes');
  assert.equal((await server.api(`${await thread()}/messages`)).data.length, 4);
  assert.match(JSON.stringify((await server.api('/v1/inbox')).data), /"address":null/);
  assertNoFaults(page);
});
