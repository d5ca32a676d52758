// A Mastra agent with LibSQL memory, behind node:http.
import http from 'node:http';
import { env } from 'node:process';
import { json } from 'node:stream/consumers';
import { Agent } from '@mastra/core/agent';
import { Mastra } from '@mastra/core/mastra';
import { LibSQLStore } from '@mastra/libsql';
import { Memory } from '@mastra/memory';

const storage = new LibSQLStore({ id: 'bench', url: 'file:mastra.db' });
// The default, 10, would cut the thread short.
const memory = new Memory({ options: { lastMessages: 20 } });
const model = { id: 'local/scripted', url: env.MODEL_URL, apiKey: 'unused' };
const chat = new Agent({ id: 'chat', name: 'chat', instructions: 'You are helpful.', model, memory });
const agent = new Mastra({ agents: { chat }, storage }).getAgent('chat');
await storage.init();

/**
 * @param {{ method: string }} request
 * @param {{ end: (body: string) => void }} response
 */
async function answer(request, response) {
  if (request.method === 'GET') return response.end('ready');
  try {
    const { thread_id, message } = await json(request);
    const { text } = await agent.generate(message, { memory: { thread: thread_id, resource: thread_id } });
    response.end(JSON.stringify({ reply: text }));
  } catch (error) {
    response.end(String(error));
  }
}

http.createServer({ keepAliveTimeout: 120_000 }, answer).listen(Number(env.PORT), '127.0.0.1');
