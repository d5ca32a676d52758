import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { test } from 'node:test';

import { buildClientSchema, getIntrospectionQuery, parse, validate } from 'graphql';
import { createClient } from 'graphql-sse';

import { assertNoFaults } from './support/browser.js';
import { startDesk } from './support/console.js';
import { until } from './support/http.js';
import { DESK, examples } from './support/manual.js';
import { startServer } from './support/server.js';

const [START, READ] = examples('graphql', 'graphql');
const FOLLOW = 'subscription { agentEvent(agentId: "fridge-1") { name data timestamp } }';
const check = (server, readings) => server.api('/v1/threads/fridge-1/messages', { name: 'check', data: readings });

/** The real client, once the manual's instance has been started through it. */
async function connect(t, server) {
  const client = createClient({ url: `${server.url}/graphql`, headers: { authorization: `Bearer ${server.key}` }, retry: async () => {}, retryAttempts: Infinity });
  t.after(() => client.dispose());
  const ask = async (query) => (await client.iterate({ query }).next()).value;
  return { client, ask, started: await ask(START) };
}

test("the manual's operations work through graphql-sse, and fit the schema that tools read", async (t) => {
  const { ask, started } = await connect(t, await startServer(t));
  const tally = { readings: 2, alarms: 1 };
  assert.deepEqual(started, { data: { startInstance: { id: 'fridge-1' }, sendMessage: { output: tally } } });
  const { instance } = (await ask(READ)).data;
  assert.deepEqual([instance.status, instance.state], ['ACTIVE', { tally }]);

  const schema = buildClientSchema((await ask(getIntrospectionQuery())).data);
  for (const query of [START, READ, FOLLOW]) assert.deepEqual(validate(schema, parse(query)), []);
  assert.equal((await ask('{ nothing }')).errors[0].extensions.code, 'invalid_query');
});

test('graphql-sse follows an instance', async (t) => {
  const server = await startServer(t);
  const { client } = await connect(t, server);
  const events = [];
  await new Promise((connected, error) => {
    const next = ({ data }) => events.push([data.agentEvent.name, data.agentEvent.data]);
    client.subscribe({ query: FOLLOW }, { next, error, complete() {} }, { connected });
  });
  await check(server, [11]);
  await until('both events', () => events.length === 2);
  assert.deepEqual(events, [['alarm', 11], ['progress', { done: 1, total: 1 }]]);
  client.dispose();
});

test("the manual's curl line follows an instance", async (t) => {
  const server = await startServer(t);
  await connect(t, server);
  const line = examples('graphql', 'sh')[0].replace(DESK, server.url);
  const curl = spawn('sh', ['-c', `exec ${line}`], { env: { PATH: process.env.PATH, KEY: server.key } });
  t.after(() => curl.kill());
  let printed = '';
  curl.stdout.on('data', (text) => (printed += text));
  await until('the stream to open', () => printed);
  await check(server, [12.5]);
  await until('the alarm', () => /^data: ?\{"data":\{"agentEvent":\{"name":"alarm","data":12\.5,"timestamp":"20/m.test(printed));
});

test("a browser's EventSource follows an instance, and misses nothing across a restart", async (t) => {
  const { server, page, go } = await startDesk(t);
  await connect(t, server);
  await go('usage');
  await page.evaluate(async (query) => {
    const source = new EventSource(`/graphql?${new URLSearchParams({ query })}`);
    window.events = [];
    source.addEventListener('next', ({ data }) => window.events.push(JSON.parse(data).data.agentEvent));
    await new Promise((resolve) => source.addEventListener('open', resolve));
  }, FOLLOW);
  const alarms = () => page.evaluate(() => window.events.filter(({ name }) => name === 'alarm').map(({ data }) => data));
  await check(server, [9]);
  await until('the first alarm', async () => (await alarms()).length);
  await server.stop();
  await server.start();
  await check(server, [10]);
  await until('the second alarm', async () => (await alarms()).length > 1);
  assert.deepEqual(await alarms(), [9, 10]);
  assertNoFaults(page);
});
