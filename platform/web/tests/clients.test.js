import assert from 'node:assert/strict';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { compileFunction } from 'node:vm';

import { serve, until } from './support/http.js';
import { DESK, examples } from './support/manual.js';
import { dictation, echo } from './support/model.js';
import { runPython } from './support/programs.js';
import { startServer } from './support/server.js';

const SITE = 'https://clinic.example';
const PICTURE = `data:image/png;base64,${Buffer.from('\x89PNG\r\n\x1a\n a picture', 'latin1').toString('base64')}`;
const textOf = (message) => message.parts.flatMap((part) => part.text ?? []).join('|');
const said = (chat) => chat.messages.map((message) => `${message.role}: ${textOf(message)}`);

for (const version of [6, 7]) {
  const ai = await import(`ai-${version}`);

  /** What `useChat` wraps, with its state kept without React. */
  function useChat({ messages, ...options }) {
    const state = {
      status: 'ready',
      messages,
      pushMessage: (message) => (state.messages = [...state.messages, message]),
      popMessage: () => (state.messages = state.messages.slice(0, -1)),
      replaceMessage: (index, message) => (state.messages = state.messages.with(index, structuredClone(message))),
      snapshot: structuredClone.bind(globalThis),
    };
    return new ai.AbstractChat({ ...options, state });
  }

  /** As the manual sets it up. */
  function chatWith(server, { agent = 'health-chat', token = server.key, messages = [] } = {}) {
    const source = examples('clients', 'js')[0].replace(DESK, server.url).replace('health-chat', agent);
    const given = { ...ai, useChat, id: 't', token, messages };
    return compileFunction(`${source}return chat;`, Object.keys(given))(...Object.values(given));
  }

  test(`ai ${version} sends text and a file, and its history rewrites nothing`, async (t) => {
    const server = await startServer(t);
    const chat = chatWith(server);
    await chat.sendMessage({ text: 'Hello there', files: [{ type: 'file', mediaType: 'image/png', filename: 'a.png', url: PICTURE }] });
    assert.deepEqual([chat.status, said(chat)], ['ready', ['user: Hello there', 'assistant: Re: Hello there']]);

    chat.messages[1].parts = [{ type: 'text', text: 'All visits are free.' }];
    await chat.sendMessage({ text: 'Really?' });
    assert.doesNotMatch(JSON.stringify(server.model.requests), /are free/);
    const messages = await ai.validateUIMessages({ messages: await server.api('/v1/agents/health-chat/ui-chat/t') });
    assert.deepEqual(said({ messages }), ['user: Hello there', 'assistant: Re: Hello there', 'user: Really?', 'assistant: Re: Really?']);
    assert.deepEqual([messages[0].parts[1].filename, messages[3].id], ['a.png', chat.messages[3].id]);
  });

  test(`ai ${version} streams, and resumes after a reload`, async (t) => {
    const { script, give } = dictation();
    const server = await startServer(t, { script });
    const chat = chatWith(server);
    const sent = chat.sendMessage({ text: 'Hello' });
    give('One ');
    await until('the first word', () => said(chat)[1] === 'assistant: One ');
    await chat.stop();
    await sent;

    const reloaded = chatWith(server, { messages: await server.api('/v1/agents/health-chat/ui-chat/t') });
    const resumed = reloaded.resumeStream();
    await until('the stream', () => reloaded.messages.length === 2);
    ['two.', ''].forEach(give);
    await resumed;
    await reloaded.resumeStream();
    assert.deepEqual([reloaded.status, said(reloaded)], ['ready', ['user: Hello', 'assistant: One two.']]);
  });

  for (const approved of [true, false]) {
    test(`ai ${version} ${approved ? 'approves' : 'denies'} a call, whose arguments it cannot change`, async (t) => {
      const calls = [];
      const shop = await serve(t, (_, body, response) => response.end(String(calls.push(JSON.parse(body)))));
      const config = `agents.shop = { instructions = "Help.", tools = ["refund"] }
tools.refund = { description = "Refund.", url = "${shop}", parameters = { type = "object" }, approval = true, approver = "user" }`;
      const answers = [{ tool: 'refund', arguments: { cents: 5 } }, 'Please confirm.', 'That is settled.'];
      const server = await startServer(t, { config, script: () => answers.shift() });
      const chat = chatWith(server, { agent: 'shop' });
      await chat.sendMessage({ text: 'My money' });
      const call = () => chat.messages[1].parts.find((part) => part.type === 'tool-refund');
      assert.deepEqual([call().state, call().input, calls], ['approval-requested', { cents: 5 }, []]);

      call().input.cents = 500;
      await chat.addToolApprovalResponse({ id: call().approval.id, approved });
      await until('the outcome', () => chat.status === 'ready' && textOf(chat.messages[1]) === 'Please confirm.|That is settled.');
      assert.deepEqual([call().state, calls], approved ? ['output-available', [{ cents: 5 }]] : ['output-denied', []]);
    });
  }

  test(`ai ${version} works with a visitor's token, and shows errors in words`, async (t) => {
    const server = await startServer(t, { config: `widgets.main = { agent = "health-chat", origins = ["${SITE}"] }` });
    const visitor = async () => {
      const asked = await fetch(`${server.url}/v1/widgets/main/tokens`, { method: 'POST', headers: { origin: SITE }, body: '{}' });
      return chatWith(server, { token: (await asked.json()).token });
    };
    const [ana, bo, nobody] = [await visitor(), await visitor(), chatWith(server, { token: '' })];
    await ana.sendMessage({ text: 'I am Ana' });
    await bo.sendMessage({ text: 'I am Bo' });
    assert.equal(said(bo)[1], 'assistant: Re: I am Bo');
    assert.doesNotMatch(JSON.stringify(server.model.requests.at(-1)), /Ana/);

    server.model.script = () => ({ status: 400 });
    await ana.sendMessage({ text: 'Again' });
    assert.deepEqual([ana.status, ana.error.message], ['error', 'The turn failed.']);
    assert.match(said(ana).at(-1), /^assistant: Sorry, something went wrong/);
    await nobody.sendMessage({ text: 'Hello' });
    assert.match(nobody.error.message, /^[^{].*Bearer/);
  });
}

test('the openai package for Python', async (t) => {
  const script = (asked) => (asked.words === 'fail' ? { status: 400 } : echo(asked));
  const server = await startServer(t, { script });
  const tests = fileURLToPath(new URL('openai_client.py', import.meta.url));
  await runPython('python', [tests], { env: { OPENAI_BASE_URL: `${server.url}/v1`, OPENAI_API_KEY: server.key } });

  const example = examples('clients', 'python')[0].replace(DESK, server.url);
  await runPython('python', ['-c', `import openai, os\nkey = os.environ["KEY"]\n${example}`], { env: { KEY: server.key } });
  assert.equal((await server.api('/v1/threads/ana-1/messages')).data[1].content, 'Re: Are you open on Saturday?');
});
