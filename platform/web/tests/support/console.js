import { fileURLToPath } from 'node:url';

import { openPage } from './browser.js';
import { startServer } from './server.js';

export const ADMIN = { name: 'Marta Silva', email: 'marta@clinic.example', password: 'five maples by the door' };
export const PHONE = { width: 390, height: 844 };
export const SOURCE = fileURLToPath(new URL('../../console/', import.meta.url));

/** With `CONSOLE_FROM_DISK` set, a change to a page can be tried without building the binary again. */
export async function openConsole(t, options = {}) {
  const page = await openPage(t, { viewport: { width: 1440, height: 900 }, locale: 'en-GB', ...options });
  if (process.env.CONSOLE_FROM_DISK) {
    await page.route('**/console/**', (route) => route.fulfill({ path: SOURCE + route.request().url().split('/console/')[1] }));
  }
  return page;
}

export const setupLink = (server) => /\S+#\/setup\/\S+/.exec(server.output)[0];

/** A server, and a page on which its first admin is signed in. `go` opens a place such as `inbox/ID`. */
export async function startDesk(t, { admin = ADMIN, browser, ...options } = {}) {
  const [server, page] = await Promise.all([startServer(t, options), openConsole(t, browser)]);
  const data = { ...admin, token: setupLink(server).split('/').at(-1) };
  await page.request.post(`${server.url}/v1/password-resets/redeem`, { data, headers: { 'x-deskbell-console': '1' }, failOnStatusCode: true });
  return {
    server,
    page,
    go: (place) => page.goto(`${server.url}/console#/${place}`),
    chat: (thread_id, message, more = {}, agent = 'health-chat') => server.api(`/v1/agents/${agent}/chat`, { thread_id, message, ...more }),
    press: (name, within = page) => within.getByRole('button', { name, exact: true }).click(),
    /** Waits for a text in the open transcript. */
    sees: (text) => page.getByRole('log').getByText(text, { exact: typeof text === 'string' }).first().waitFor(),
  };
}

/** A weekday at least a week ahead, as YYYY-MM-DD. */
export function comingWednesday() {
  const day = new Date();
  day.setUTCDate(day.getUTCDate() + 14 - day.getUTCDay() + 3);
  return day.toISOString().slice(0, 10);
}
