import assert from 'node:assert/strict';
import { test } from 'node:test';

import { assertAccessible, openPage } from './support/browser.js';
import { serve } from './support/http.js';
import { startServer } from './support/server.js';

test('the server answers through the scripted model', async (t) => {
  const server = await startServer(t);
  const { reply } = await server.api('/v1/agents/health-chat/chat', { message: 'Hello' });
  assert.equal(reply.content, 'Re: Hello');
});

test('a breach of policy and a serious fault are both noticed', async (t) => {
  const headers = { 'content-type': 'text/html', 'content-security-policy': "default-src 'none'" };
  const url = await serve(t, (_, __, response) => response.writeHead(200, headers).end('<script>1</script><button></button>'));
  const page = await openPage(t);
  await page.goto(url);
  await assert.rejects(assertAccessible(page), /button-name/);
  assert.match(page.faults[0], /Content Security Policy/);
});
