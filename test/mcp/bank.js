// A server made with version 2 of the official SDK. Run as a program, it serves on stdio, and notes each tool that runs
// in the file that its argument names.
import { appendFileSync } from 'node:fs';
import { acceptedContent, inputRequired, McpServer } from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import { z } from 'zod';

export const say = (text) => ({ content: [{ type: 'text', text }] });
export const PAYEE_FORM = {
  message: 'To whom?',
  requestedSchema: { type: 'object', properties: { to: { type: 'string' } } },
};

export function newBank(onRun) {
  const server = new McpServer({ name: 'bank', version: '2' });
  server.registerTool(
    'pay',
    { inputSchema: z.object({ to: z.string() }) },
    ({ to }) => (onRun('pay'), say(`paid ${to}`)),
  );
  server.registerTool('broken', {}, () => ({ ...say('out of order'), isError: true }));
  server.registerTool('ask', {}, ({ mcpReq }) => {
    const payee = acceptedContent(mcpReq.inputResponses, 'who');
    return payee
      ? say(`paid ${payee.to}`)
      : inputRequired({ inputRequests: { who: inputRequired.elicit(PAYEE_FORM) } });
  });
  server.registerTool('hang', {}, ({ mcpReq }) => {
    onRun('hang');
    return new Promise(() => mcpReq.signal.addEventListener('abort', () => onRun('stopped')));
  });
  return server;
}

if (process.argv[1] === import.meta.filename) {
  serveStdio(() => newBank((tool) => appendFileSync(process.argv[2], `${tool}\n`)));
}
