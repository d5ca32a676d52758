import { createHmac } from 'node:crypto';

import { openPage } from './browser.js';
import { serve } from './http.js';
import { startServer } from './server.js';

const secret = 'the-secret-that-the-site-signs-with';

/** A JWT for one of the site's users. */
export function sign(claims) {
  const parts = [{ alg: 'HS256', typ: 'JWT' }, { exp: Date.now() / 1000 + 3600, ...claims }];
  const signed = parts.map((part) => Buffer.from(JSON.stringify(part)).toString('base64url')).join('.');
  return `${signed}.${createHmac('sha256', secret).update(signed).digest('base64url')}`;
}

/**
 * A site with the widget, on an origin of its own and under the strictest policy, and a visitor who has come to it.
 * @param {import('node:test').TestContext} t
 * @param {{keys?: string, tag?: string, script?: import('./model.js').Script, browser?: object}} [options]
 *   `keys` go in the widget's table, and `tag` among its script's attributes
 */
export async function visitSite(t, { keys = '', tag = '', script, browser } = {}) {
  const url = await serve(t, (_, __, response) => {
    const policy = `default-src 'none'; script-src ${server.url}; connect-src ${server.url}; require-trusted-types-for 'script'`;
    response.writeHead(200, { 'content-type': 'text/html; charset=utf-8', 'content-security-policy': policy });
    response.end(`<!doctype html><html lang="en"><title>Maple Clinic</title>
      <meta name="viewport" content="width=device-width, initial-scale=1"><meta name="color-scheme" content="light dark">
      <main><h1>Maple Clinic</h1></main><script src="${server.url}/widget.js" ${tag} async></script>`);
  });
  const config = `[widgets.main]\nagent = "health-chat"\norigins = ["${url}"]\nsecret = "${secret}"\n${keys}`;
  const server = await startServer(t, { config, script });
  const page = await openPage(t, browser);
  await page.goto(url);

  const button = (name) => page.getByRole('button', { name, exact: typeof name === 'string' });
  const field = page.getByRole('textbox', { name: 'Message' });
  const log = page.getByRole('log');
  return {
    server,
    page,
    button,
    field,
    log,
    open: () => button(/^Open the chat/).click(),
    /** Waits until the conversation shows this text. */
    sees: (text) => log.getByText(text).last().waitFor(),
    /** All but the greeting, in order. */
    bubbles: () => log.locator('.message:not(.greeting):not([hidden]) .bubble').allTextContents(),
    /** The path of the latest thread. */
    thread: async () => `/v1/threads/${(await server.api('/v1/threads')).data.at(-1).id}`,
    async say(text) {
      await field.fill(text);
      await field.press('Enter');
    },
  };
}
