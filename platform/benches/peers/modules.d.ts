// The type check runs without the peers installed, so it knows of their packages only what is said here.
declare module '@cloudflare/ai-chat' {
  type Message = { id: string; role: string; parts: { type: string; text?: string }[] };
  export class AIChatAgent {
    env: { MODEL_URL: string };
    messages: Message[];
    saveMessages(change: (messages: Message[]) => Message[]): Promise<unknown>;
  }
}
declare module '@ai-sdk/*';
declare module '@mastra/*';
declare module 'agents';
declare module 'ai';
declare module 'node:*';
