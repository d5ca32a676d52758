import { serve } from './http.js';

/**
 * @typedef {object} Asked
 * @property {string} words the last user message, without its blocks and time
 * @property {string | undefined} result a tool's result, if the request ends with one
 * @property {any} request the whole body
 *
 * @typedef {string | AsyncIterable<string> | {tool: string, arguments: unknown} | {status: number}} Answer
 *   text, text piece by piece, a tool call, or a refusal
 * @typedef {(asked: Asked) => Answer | Promise<Answer>} Script
 */

/**
 * Books on "book Ana 2027-01-06 at 10:00", and answers all else with "Re: " and the message.
 * @type {Script}
 */
export function echo({ words, result }) {
  const [, name, date, time] = /^book (\S+) (\S+) at (\S+)$/.exec(words) ?? [];
  return name && result === undefined ? { tool: 'book_appointment', arguments: { name, date, time } } : `Re: ${words}`;
}

/** A model that says each piece only when the test gives it. An empty one ends its answer. */
export function dictation() {
  const { readable, writable } = new TransformStream();
  const writer = writable.getWriter();
  return { script: () => readable, give: (piece) => void (piece ? writer.write(piece) : writer.close()) };
}

/**
 * A model that speaks OpenAI's chat format. Its `script` may be replaced at any time.
 * @param {import('node:test').TestContext} t
 * @param {Script} script
 */
export async function startModel(t, script) {
  const model = { url: '', script, requests: [] };
  model.url = await serve(t, async (_, body, response) => {
    const request = JSON.parse(body);
    model.requests.push(request);
    const answer = await model.script(read(request));
    if (answer.status) return response.writeHead(answer.status).end('{"error": {"message": "The model refused the request."}}');

    response.writeHead(200, { 'content-type': 'text/event-stream' });
    const send = (chunk) => response.write(`data: ${JSON.stringify(chunk)}\n\n`);
    if (answer.tool) {
      const call = { name: answer.tool, arguments: JSON.stringify(answer.arguments) };
      send({ choices: [{ index: 0, delta: { tool_calls: [{ index: 0, id: 'call_0', type: 'function', function: call }] } }] });
    } else {
      for await (const content of typeof answer === 'string' ? answer.split(/(?<= )/) : answer) {
        send({ choices: [{ index: 0, delta: { content } }] });
      }
    }
    const usage = { prompt_tokens: Math.ceil(body.length / 4), completion_tokens: 24 };
    send({ choices: [{ index: 0, delta: {}, finish_reason: answer.tool ? 'tool_calls' : 'stop' }], usage });
    response.end('data: [DONE]\n\n');
  });
  return model;
}

/** @returns {Asked} */
function read(request) {
  const content = request.messages.findLast((message) => message.role === 'user')?.content ?? '';
  const told = typeof content === 'string' ? content : (content[0].text ?? '');
  const words = told.replace(/^(<block name=[^]*?<\/block>\n*)*(unchanged since .*\n\n)?(\[\d\d:\d\d\] )?/, '');
  const last = request.messages.at(-1);
  return { words, result: last.role === 'tool' ? last.content : undefined, request };
}
