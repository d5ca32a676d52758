// Cloudflare Agents: one AIChatAgent for each thread, which is a Durable Object with a SQLite file of its own.
import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import { AIChatAgent } from '@cloudflare/ai-chat';
import { getAgentByName } from 'agents';
import { convertToModelMessages, generateText } from 'ai';

export class Chat extends AIChatAgent {
  /** @returns {Promise<Response>} */
  async onChatMessage() {
    const model = createOpenAICompatible({ name: 'local', baseURL: this.env.MODEL_URL })('scripted');
    const messages = await convertToModelMessages(this.messages);
    return new Response((await generateText({ model, system: 'You are helpful.', messages })).text);
  }

  /**
   * @param {string} text
   * @returns {Promise<string>}
   */
  async send(text) {
    const id = crypto.randomUUID();
    await this.saveMessages((messages) => [...messages, { id, role: 'user', parts: [{ type: 'text', text }] }]);
    const reply = this.messages[this.messages.findIndex((message) => message.id === id) + 1];
    return reply.parts.map((part) => part.text ?? '').join('');
  }
}

export default {
  /**
   * @param {Request} request
   * @param {{ Chat: unknown }} env
   * @returns {Promise<Response>}
   */
  async fetch(request, env) {
    if (request.method === 'GET') return new Response('ready');
    const { thread_id, message } = await request.json();
    const agent = await getAgentByName(env.Chat, thread_id);
    return Response.json({ reply: await agent.send(message) });
  },
};
