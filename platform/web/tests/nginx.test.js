import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';
import { setTimeout as pass } from 'node:timers/promises';

import { until } from './support/http.js';
import { startServer } from './support/server.js';

/** After which nginx gives up on a silent answer. Its clock cannot be set. */
const READ_TIMEOUT_MS = 60_000;

async function freePort() {
  const probe = createServer().listen(0, '127.0.0.1');
  await once(probe, 'listening');
  const { port } = probe.address();
  await once(probe.close(), 'close');
  return port;
}

/** Nothing is set but `proxy_pass`, and where its own files go. */
async function startNginx(t, upstream) {
  const [folder, port] = [await mkdtemp(join(tmpdir(), 'deskbell-nginx-')), await freePort()];
  const places = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map((name) => `${name}_temp_path ${name};`).join(' ');
  await writeFile(join(folder, 'nginx.conf'), `daemon off; master_process off; pid nginx.pid; events {}
    http { access_log off; ${places} server { listen 127.0.0.1:${port}; location / { proxy_pass ${upstream}; } } }`);
  const nginx = spawn('/usr/sbin/nginx', ['-p', folder, '-c', 'nginx.conf', '-e', 'stderr'], { stdio: 'inherit' });
  await once(nginx, 'spawn');
  t.after(async () => {
    if (nginx.kill('SIGKILL')) await once(nginx, 'exit');
    await rm(folder, { recursive: true });
  });
  const url = `http://127.0.0.1:${port}`;
  await until('nginx to listen', () => fetch(`${url}/healthz`).then(({ ok }) => ok, () => false));
  return url;
}

test('every stream passes nginx at once, and outlasts its time-out while idle', async (t) => {
  let endSilence;
  const goOn = new Promise((resolve) => (endSilence = resolve));
  const server = await startServer(t, {
    config: 'agents.helper.instructions = "Help."',
    async *script() {
      yield 'Before';
      yield await goOn;
    },
  });
  const proxy = await startNginx(t, server.url);
  const streams = {};
  const open = async (name, path, body) => {
    const headers = { authorization: `Bearer ${server.key}`, accept: 'text/event-stream', 'content-type': 'application/json' };
    const response = await fetch(proxy + path, { method: body ? 'POST' : 'GET', headers, body: JSON.stringify(body) });
    assert.equal(response.status, 200, name);
    streams[name] = '';
    const write = (text) => void (streams[name] += text);
    // One that breaks is missed below, by name.
    response.body.pipeThrough(new TextDecoderStream()).pipeTo(new WritableStream({ write })).catch(() => {});
  };
  const allGet = async (word) => {
    for (const name of Object.keys(streams)) await until(`${word} in ${name}`, () => streams[name].includes(name === 'inbox' ? 'change' : word));
  };

  await server.api('/v1/agents/helper/threads', { thread_id: 't' });
  await open('events', '/v1/threads/t/events');
  await open('inbox', '/v1/inbox/events');
  await open('graphql', '/graphql', { query: 'subscription { agentEvent(agentId: "t", all: true) { data } }' });
  await open('chat', '/v1/agents/helper/chat', { thread_id: 't', message: 'Hello' });
  await open('useChat', '/v1/agents/helper/ui-chat', { id: 'u', messages: [{ id: 'm', role: 'user', parts: [{ type: 'text', text: 'Hello' }] }] });
  await open('openai', '/v1/chat/completions', { model: 'helper', stream: true, messages: [{ role: 'user', content: 'Hello' }] });
  await allGet('Before');

  await pass(READ_TIMEOUT_MS + 5000);
  streams.inbox = '';
  endSilence('After');
  await allGet('After');
});
