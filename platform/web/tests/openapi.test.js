import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { test } from 'node:test';
import { promisify } from 'node:util';

import { assertAccessible, assertNoFaults } from './support/browser.js';
import { PHONE, comingWednesday, startDesk } from './support/console.js';
import { serve, until } from './support/http.js';
import { DESK, examples } from './support/manual.js';
import { echo } from './support/model.js';
import { runPython } from './support/programs.js';
import { startBilling, startMeta } from './support/providers.js';
import { startServer } from './support/server.js';

const CHECKS = 'not_a_server_error,status_code_conformance,content_type_conformance,response_headers_conformance,response_schema_conformance';

/** A value that fits one of the examples' schemas. */
function sample(schema) {
  if (schema.enum) return schema.enum[0];
  const type = [schema.type].flat()[0];
  if (type === 'object') return Object.fromEntries(Object.entries(schema.properties).map(([name, part]) => [name, sample(part)]));
  if (type === 'array') return [sample(schema.items)];
  return { string: 'Words.', boolean: false, integer: 1, number: 1 }[type];
}

/** A model that never fails, since a failed turn is rightly a 5xx. */
function script(asked) {
  const schema = asked.request.response_format?.json_schema?.schema;
  if (schema) return JSON.stringify(sample(schema));
  return asked.words === 'refund' && !asked.result ? { tool: 'refund', arguments: { invoice: 'R-1' } } : echo(asked);
}

/** One of each thing that a path can name, by the start of that path. */
async function furnish(server, meta) {
  const first = async (path) => (await server.api(path)).data[0];
  const { turn_id } = await server.api('/v1/agents/health-chat/chat', { thread_id: 't', user: 'ana', message: `book Ana ${comingWednesday()} at 10:00` });
  await server.api('/v1/agents/billing/chat', { message: 'refund' });
  await meta.write(server, { text: 'Hello' });
  await until('the reply', () => meta.sent.length);
  await server.api('/v1/records/fees', { value: 40 }, 'PUT');
  return {
    '/v1/agents/{agent}': { agent: 'health-chat', id: 't' },
    '/v1/models/{agent}': { agent: 'health-chat' },
    '/v1/threads/{id}': { id: 't', number: '1' },
    '/v1/turns/{id}': { id: turn_id },
    '/v1/users/{id}': { id: (await server.api('/v1/threads/t')).user_id },
    '/v1/snapshots/{id}': { id: (await server.api('/v1/threads/t/snapshots', {})).id },
    '/v1/runs/{id}': { id: (await first('/v1/runs')).id },
    '/v1/workflows/{workflow}': { workflow: 'booking' },
    '/v1/records/{key}': { key: 'fees' },
    '/v1/approvals/{id}': { id: (await first('/v1/approvals')).id },
    '/v1/channels/{channel}': { channel: 'whatsapp.main' },
    '/v1/keys/{id}': { id: (await server.api('/v1/keys', { name: 'Site', scopes: ['chat'] })).id },
    '/v1/webhooks/{name}': { name: 'crm' },
    '/v1/playgrounds/{id}': { id: (await server.api('/v1/playgrounds', { agent: 'health-chat', channel: 'whatsapp' })).id },
    '/v1/staff/{id}': { id: (await server.api('/v1/staff', { name: 'Lee', email: 'lee@clinic.example', role: 'staff' })).id },
    '/v1/widgets/{widget}': { widget: 'main' },
    '/webhooks/{kind}/{name}': { kind: 'whatsapp', name: 'main' },
  };
}

async function schemathesis(server, headers, settings, ...choice) {
  await writeFile(join(server.folder, 'schemathesis.toml'), settings);
  await writeFile(join(server.folder, 'openapi.json'), JSON.stringify(await server.api('/openapi.json')));
  const { stdout } = await runPython('schemathesis', [
    'run', 'openapi.json', '--url', server.url, '--checks', CHECKS, '--seed', '1', '--max-examples', '20', '--generation-database', 'none',
    '--max-redirects', '0', '--suppress-health-check', 'all', '--no-color', ...headers.flatMap((header) => ['--header', header]), ...choice,
  ], { cwd: server.folder });
  assert.match(stdout, /[1-9]\d+ generated/);
}

test('schemathesis finds no 5xx and no answer outside the schema', async (t) => {
  const [meta, billing] = [await startMeta(t), await startBilling(t)];
  const widget = '[widgets.main]\nagent = "health-chat"\norigins = ["https://clinic.example"]\n';
  const crm = examples('webhooks', 'toml')[0]
    .replace('https://crm.example', await serve(t, (_, __, response) => response.end()))
    .replace('${CRM_WEBHOOK_SECRET}', `whsec_${btoa('a secret of thirty-two bytes, or so')}`);
  const { server, page } = await startDesk(t, { config: [billing.config, meta.config, widget, crm].join('\n'), script });
  const real = Object.entries(await furnish(server, meta)).map(([start, values]) => `[[operations]]
include-path-regex = '^${start.replace(/[{}]/g, '\\$&')}'
parameters = { ${Object.entries(values).map(([name, value]) => `"path.${name}" = "${value}"`).join(', ')} }`);

  const key = [`Authorization: Bearer ${server.key}`];
  // That stream never ends.
  const finite = ['--exclude-path', '/v1/inbox/events'];
  await schemathesis(server, key, real.join('\n'), ...finite, '--phases', 'coverage,fuzzing');
  await schemathesis(server, key, '', ...finite, '--phases', 'fuzzing', '--include-path-regex', '\\{');
  const [{ name, value }] = await page.context().cookies();
  const session = [`Cookie: ${name}=${value}`, 'X-Deskbell-Console: 1'];
  await schemathesis(server, session, '', '--phases', 'coverage,fuzzing', '--include-path-regex', '^/v1/session(/|$)', '--exclude-method', 'DELETE');
});

test("the manual's line fetches a valid OpenAPI document", async (t) => {
  const server = await startServer(t);
  const line = examples('openapi', 'sh')[0].replace(DESK, server.url);
  await promisify(execFile)('sh', ['-c', line], { cwd: server.folder, env: { PATH: process.env.PATH, KEY: server.key } });
  assert.match((await runPython('openapi-spec-validator', ['openapi.json'], { cwd: server.folder })).stdout, /OK/);
});

test('an admin reads every route as a page', async (t) => {
  const { server, page, go } = await startDesk(t, { browser: { viewport: PHONE } });
  await go('settings/api');
  await page.getByRole('heading', { name: 'Threads' }).waitFor();
  const count = Object.values((await server.api('/openapi.json')).paths).flatMap(Object.keys).length;
  await page.locator('.route').evaluateAll((routes) => routes.forEach((route) => (route.open = true)));
  await until('every route to open', async () => (await page.locator('.route > .stack').count()) === count);

  await page.getByRole('searchbox').fill('post booking');
  await page.getByText('Start a run of booking').click();
  await page.locator('pre').filter({ hasText: /input: \{[^}]*date: string/ }).waitFor();
  await assertAccessible(page);
  assertNoFaults(page);
});
