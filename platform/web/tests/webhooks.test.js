import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { test } from 'node:test';

import { serve, until } from './support/http.js';
import { examples, load } from './support/manual.js';
import { startServer } from './support/server.js';

const example = (language) => examples('webhooks', language)[0];
const newSecret = () => `whsec_${randomBytes(32).toString('base64')}`;

test("the manual's receiver verifies events with either secret, and nothing else", async (t) => {
  const { readEvent } = await load(example('js'));
  const [secrets, posts] = [[newSecret(), newSecret()], []];
  const url = await serve(t, ({ headers }, body, response) => {
    posts.push({ headers, body });
    response.writeHead(posts.length < 4 ? [500, 204, 410][posts.length - 1] : 204).end();
  });
  const config = example('toml')
    .replace('https://crm.example/deskbell', `${url}/private-path?key=private-query`)
    .replace('${CRM_WEBHOOK_SECRET}', secrets.join('", "'));
  const server = await startServer(t, { config });

  await server.api('/v1/agents/health-chat/chat', { message: 'Olá 👋' });
  await until('the endpoint to be disabled', async () => (await server.api('/v1/webhooks')).data[0].is_disabled);
  assert.deepEqual(await server.api('/v1/webhooks/crm/resend', {}), { resent: 1 });
  await until('the resend', () => posts.length === 4);

  for (const secret of secrets) {
    const events = posts.map(({ headers, body }) => readEvent(headers, body, secret));
    assert.deepEqual(events.map((event) => event.data.content), ['Olá 👋', 'Olá 👋', 'Re: Olá 👋', 'Re: Olá 👋']);
    assert.deepEqual(Object.keys(events[0]), Object.keys(JSON.parse(example('json'))));
  }
  const [{ headers, body }] = posts;
  assert.throws(() => readEvent(headers, body, newSecret()), /No matching signature/);
  assert.throws(() => readEvent(headers, body.replace('Olá', 'Ola'), secrets[0]), /No matching signature/);

  await until('the warning', () => server.output.includes('webhooks.crm is disabled'));
  for (const hidden of ['private-', ...secrets.map((secret) => secret.slice(6, 30))]) {
    assert.ok(!server.output.includes(hidden), server.output);
  }
});
