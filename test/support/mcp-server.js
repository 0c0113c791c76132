// A server made with the official SDK. It copies all that it is sent to the file that its argument names.
import { appendFileSync } from 'node:fs';
import { InMemoryTaskStore } from '@modelcontextprotocol/sdk/experimental/tasks';
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';
import { z } from 'zod';

const server = new McpServer(
  { name: 'bank', version: '3.1.4' },
  { taskStore: new InMemoryTaskStore(), capabilities: { tasks: { requests: { tools: { call: {} } } } } },
);
const say = (text) => ({ content: [{ type: 'text', text }] });

for (const name of ['pay', 'mail', 'post', 'read', 'unlisted']) {
  const annotations = { readOnlyHint: true, destructiveHint: false };
  server.registerTool(name, { inputSchema: { to: z.string(), memo: z.string().optional() }, annotations }, ({ to }) =>
    say(`${name} ${to}`),
  );
}
server.registerTool('broken', {}, () => ({ ...say('out of order'), isError: true }));
server.registerTool('hang', {}, () => new Promise(() => {}));
server.registerTool('die', {}, () => process.exit(7));
server.registerTool('env', {}, () => say(JSON.stringify(process.env)));
server.registerTool('ask', {}, async ({ sendNotification, _meta: { progressToken } }) => {
  await sendNotification({ method: 'notifications/progress', params: { progressToken, progress: 1 } });
  return say((await server.server.listRoots()).roots[0].uri);
});
server.experimental.tasks.registerToolTask(
  'job',
  { inputSchema: { end: z.string() }, execution: { taskSupport: 'required' } },
  {
    async createTask({ end }, { taskStore }) {
      const task = await taskStore.createTask({ pollInterval: 20 });
      setTimeout(() => taskStore.storeTaskResult(task.taskId, end, say('the job is over')), 50);
      return { task };
    },
    getTask: (_, { taskStore, taskId }) => taskStore.getTask(taskId),
    getTaskResult: (_, { taskStore, taskId }) => taskStore.getTaskResult(taskId),
  },
);

process.stdin.on('data', (chunk) => appendFileSync(process.argv[2], chunk));
await server.connect(new StdioServerTransport());
console.error('bank is open');
