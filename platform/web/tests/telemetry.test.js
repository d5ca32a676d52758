import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { test } from 'node:test';
import { promisify } from 'node:util';

import { serve, until } from './support/http.js';
import { examples } from './support/manual.js';
import { startServer } from './support/server.js';

const example = (language) => examples('telemetry', language)[0];

test("the manual's settings give spans, JSON logs and a file that Prometheus takes", async (t) => {
  const spans = [];
  const collector = await serve(t, ({ url, headers }, body, response) => {
    if (url === '/v1/traces' && headers.authorization === 'Bearer the-token') spans.push(...JSON.parse(body).resourceSpans[0].scopeSpans[0].spans);
    response.end('{}');
  });
  const config = example('toml').replace('http://localhost:4318', collector).replace('${OTLP_TOKEN}', 'the-token');
  const server = await startServer(t, { config, script: () => ({ status: 400 }) });
  await assert.rejects(server.api('/v1/agents/health-chat/chat', { message: 'My own words' }), /502/);

  const turn = await until('the span', () => spans.find(({ name }) => name === 'invoke_agent health-chat'));
  const line = JSON.parse(await until('the line', () => /^.*"a turn failed".*$/m.exec(server.output)?.[0]));
  assert.deepEqual(Object.keys(JSON.parse(example('json'))).filter((key) => !(key in line)), []);
  assert.equal(line.trace_id, turn.traceId);
  assert.doesNotMatch(server.output + JSON.stringify(spans), /My own words/);

  const file = join(server.folder, 'prometheus.yml');
  await writeFile(file, example('yaml'));
  await promisify(execFile)('promtool', ['check', 'config', '--syntax-only', file]);
});
