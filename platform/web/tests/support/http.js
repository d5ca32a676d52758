import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';

/**
 * A server on a free local port, which stops with the test.
 * @param {import('node:test').TestContext} t
 * @param {(request: import('node:http').IncomingMessage, body: string, response: import('node:http').ServerResponse) => unknown} answer
 * @returns {Promise<string>} its address
 */
export async function serve(t, answer) {
  const server = createServer(async (request, response) => answer(request, await text(request), response));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

/**
 * The first truthy value of `look`.
 * @template T
 * @param {string} what
 * @param {() => T | Promise<T>} look
 */
export async function until(what, look) {
  for (const deadline = Date.now() + 30_000; Date.now() < deadline; ) {
    const found = await look();
    if (found) return found;
    await new Promise((resolve) => setTimeout(resolve, 25));
  }
  throw new Error(`gave up waiting for ${what}`);
}
