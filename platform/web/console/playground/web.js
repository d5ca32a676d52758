// The playground on the chat route.

/** @import {scroller} from '../inbox/scroller.js' */
/** @import {Agent, Thread} from '../lib/types.js' */
import { Log } from '../inbox/log.js';
import { transcript, typingRow } from '../inbox/transcript.js';
import { path, randomId, request } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { parseJson } from '../lib/format.js';
import { watch } from '../lib/live.js';
import { code, empty } from '../lib/parts.js';

/** @param {Agent} agent */
export const takesJson = ({ input }) => input !== null && input.type !== 'string';

/** @param {Agent} agent @param {ReturnType<typeof scroller>} messages @param {AbortSignal} signal */
export function webChat(agent, messages, signal) {
  let log = new Log(`playground-${randomId()}`);
  /** @type {Thread | undefined} */
  let thread;
  let [hasStarted, preview] = [false, { turn: '', text: '' }];

  function show() {
    if (!thread) {
      const schema = agent.input && h('details', {}, h('summary', {}, 'The schema of its input'), code(agent.input));
      return messages.show([['none', null, () => empty('playground', `Talk to ${agent.id}`, agent.description ?? 'Each turn opens to show what the model was told.', schema)]]);
    }
    // The stored reply takes the place of its preview.
    const { turn_id: turn } = thread;
    const isAnswering = turn !== null && !log.messages.some((message) => message.role === 'assistant' && message.turn_id === turn);
    messages.show([...transcript(log, thread, { name: 'You', choose: send }, refresh), isAnswering && typingRow((preview.turn === turn && preview.text) || '…')]);
  }

  const refresh = watch(signal, async () => {
    if (hasStarted) thread = await log.load();
    show();
  }, messages.rows);

  /** @param {Response} response */
  async function follow(response) {
    for await (const { name, thread_id, turn_id, data } of events(response)) {
      // A call chooses its own thread.
      if (thread_id !== log.id) log = new Log(thread_id);
      if (name === 'turn.accepted') {
        hasStarted = true;
        refresh();
      }
      if (preview.turn !== turn_id || name === 'text.reset' || name === 'tool.started') preview = { turn: turn_id, text: '' };
      if (name === 'text') preview.text += data.text;
      show();
    }
  }

  /** Resolves once the message is stored. @param {string} message @param {string} [question_id] */
  async function send(message, question_id) {
    const [route, body] = agent.input
      ? [path`/v1/agents/${agent.id}/calls`, { input: takesJson(agent) ? parseJson(message) : message }]
      : [path`/v1/agents/${agent.id}/chat`, { message, question_id, thread_id: log.id, name: 'Playground' }];
    const response = await request(route, { method: 'POST', body: JSON.stringify(body), signal, headers: { accept: 'text/event-stream' } });
    // A stream that breaks loses only the preview.
    follow(response).then(refresh, refresh);
  }
  return (/** @type {string} */ message) => send(message);
}

/** The server-sent events of a response. @param {Response} response */
async function* events(response) {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let rest = '';
  for (let read = await reader?.read(); read && !read.done; read = await reader?.read()) {
    const lines = (rest + read.value).split('\n');
    rest = lines.pop() ?? '';
    for (const line of lines) if (line.startsWith('data:')) yield JSON.parse(line.slice('data:'.length));
  }
}
