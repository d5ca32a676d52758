import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';

import { until } from './http.js';
import { echo, startModel } from './model.js';

const root = fileURLToPath(new URL('../../../..', import.meta.url));
const binary = process.env.DESKBELL_BINARY ?? resolve(root, process.env.CARGO_TARGET_DIR ?? 'target', 'debug/deskbell');
const key = 'the-admin-key-of-the-browser-tests';

/**
 * Runs the built `deskbell serve` in a temporary folder, with a scripted model, until the test ends.
 * @param {import('node:test').TestContext} t
 * @param {{config?: string, script?: import('./model.js').Script}} [options] `config` is added to `deskbell.toml`
 */
export async function startServer(t, { config = '', script = echo } = {}) {
  const model = await startModel(t, script);
  const folder = await mkdtemp(join(tmpdir(), 'deskbell-web-'));
  const settings = `api_keys = ["${key}"]
providers.test.base_url = "${model.url}/v1"
models.default = { id = "test/model", price = { input = 3.0, output = 15.0 } }
${config}`;
  await writeFile(join(folder, 'deskbell.toml'), settings);

  let child;
  const isRunning = () => child.exitCode === null && child.signalCode === null;
  const server = {
    url: '',
    key,
    model,
    folder,
    /** All that it has printed since it last started. */
    output: '',

    /** Starts it again after `stop`, at the same address. */
    async start() {
      const address = server.url ? new URL(server.url).host : '127.0.0.1:0';
      child = spawn(binary, ['serve', '--listen', address], { cwd: folder, env: {} });
      await once(child, 'spawn');
      server.output = '';
      for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (server.output += text));
      await until('the server to start', () => server.output.includes('Try it:') || !isRunning());
      server.url = /listening on (\S+)/.exec(server.output)?.[1];
      if (!server.url) throw new Error(`the server did not start: ${server.output}`);
    },

    async stop() {
      if (isRunning() && child.kill('SIGKILL')) await once(child, 'exit');
    },

    /** Calls a route with the admin key: a POST if there is a body. Throws unless the answer is a 2xx. */
    async api(path, body, method = body === undefined ? 'GET' : 'POST') {
      const headers = { authorization: `Bearer ${key}`, 'content-type': 'application/json' };
      const response = await fetch(server.url + path, { method, headers, body: JSON.stringify(body) });
      const text = await response.text();
      if (!response.ok) throw new Error(`${method} ${path} gave ${response.status}: ${text}`);
      return text ? JSON.parse(text) : null;
    },
  };
  t.after(async () => {
    await server.stop();
    await rm(folder, { recursive: true });
  });
  await server.start();
  return server;
}
