// The official SDKs on both sides of the proxy: 1.x for the revisions of 2025, and 2.x for 2026-07-28.
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { join } from 'node:path';
import * as v2 from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { toNodeHandler } from '@modelcontextprotocol/node';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { InMemoryTaskStore } from '@modelcontextprotocol/sdk/experimental/tasks';
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';
import { ElicitRequestSchema } from '@modelcontextprotocol/sdk/types.js';
import { createMcpHandler } from '@modelcontextprotocol/server';
import t from 'tap';
import { z } from 'zod';
import { fullOnly, skipFile } from '../runner/modes.js';
import { ANCHORLOG, until } from '../support/commands.js';
import { httpProxy, proxySetup } from '../support/mcp.js';
import { startStack, whenReady } from '../support/servers.js';
import { newBank, PAYEE_FORM, say } from './bank.js';

await skipFile(t, fullOnly);
const stack = await startStack(t);
const DESK = { name: 'desk', version: '1' };
const CAPABILITIES = { capabilities: { elicitation: { form: {} } } };
const ANSWER = { action: 'accept', content: { to: 'bob' } };
const WITH_TOKEN = { requestInit: { headers: { authorization: 'Bearer good' } } };
const CONFIG = { config: { receipt_timeout_seconds: 3 } };

/** Serves `handle` to those who have the token, and tells others where to sign in. */
async function serve(t, handle) {
  const server = createServer((request, response) => {
    if (request.url === '/metadata')
      return response.end(JSON.stringify({ resource: url, authorization_servers: [origin] }));
    if (request.url !== '/mcp') return response.writeHead(404).end();
    if (request.headers.authorization === 'Bearer good') return handle(request, response);
    response.writeHead(401, { 'www-authenticate': `Bearer resource_metadata="${origin}/metadata"` }).end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.teardown(() => server.close().closeAllConnections());
  const origin = `http://127.0.0.1:${server.address().port}`;
  const url = `${origin}/mcp`;
  return url;
}

function eventStore() {
  const events = [];
  return {
    storeEvent: async (stream, message) => String(events.push({ stream, message })),
    async replayEventsAfter(id, { send }) {
      const { stream } = events[id - 1];
      for (const [at, event] of events.entries()) {
        if (at >= id && event.stream === stream) await send(String(at + 1), event.message);
      }
      return stream;
    },
  };
}

function oldBank(t, onRun) {
  const taskStore = new InMemoryTaskStore();
  t.teardown(() => taskStore.cleanup());
  const capabilities = { tasks: { requests: { tools: { call: {} } } } };
  const bank = new McpServer({ name: 'bank', version: '1' }, { taskStore, capabilities });
  bank.registerTool('pay', { inputSchema: { to: z.string() } }, ({ to }) => (onRun('pay'), say(`paid ${to}`)));
  bank.registerTool('broken', {}, () => ({ ...say('out of order'), isError: true }));
  const ask = async (options) => say(`paid ${(await bank.server.elicitInput(PAYEE_FORM, options)).content.to}`);
  bank.registerTool('ask', {}, ({ requestId }) => ask({ relatedRequestId: requestId }));
  bank.registerTool('ask-by-get', {}, () => ask());
  bank.registerTool('hang', {}, ({ signal }) => {
    onRun('hang');
    return new Promise(() => signal.addEventListener('abort', () => onRun('stopped')));
  });
  bank.registerTool('poll', {}, ({ closeSSEStream }) => (closeSSEStream(), say('polled')));
  const job = {
    async createTask({ taskStore }) {
      const task = await taskStore.createTask({ pollInterval: 20 });
      setImmediate(() => taskStore.storeTaskResult(task.taskId, 'completed', say('done')));
      return { task };
    },
    getTask: ({ taskStore, taskId }) => taskStore.getTask(taskId),
    getTaskResult: ({ taskStore, taskId }) => taskStore.getTaskResult(taskId),
  };
  bank.experimental.tasks.registerToolTask('job', { execution: { taskSupport: 'required' } }, job);
  return bank;
}

function serveOld(t, onRun, options) {
  const sessions = new Map();
  return serve(t, async (request, response) => {
    let transport = sessions.get(request.headers['mcp-session-id']);
    if (!transport) {
      const onsessioninitialized = (id) => sessions.set(id, transport);
      transport = new StreamableHTTPServerTransport({
        sessionIdGenerator: randomUUID,
        onsessioninitialized,
        ...options,
      });
      await oldBank(t, onRun).connect(transport);
    }
    await transport.handleRequest(request, response);
  });
}

const serveNew = (t, onRun, options) => serve(t, toNodeHandler(createMcpHandler(() => newBank(onRun), options)));

/** @param revision replaces the one that the client asks for, which the SDK does not let its user choose. */
async function oldClient(t, url, revision = '2025-11-25') {
  const client = new Client(DESK, CAPABILITIES);
  client.setRequestHandler(ElicitRequestSchema, () => ANSWER);
  const asking = (url, init) => fetch(url, { ...init, body: init.body?.replace('2025-11-25', revision) });
  t.teardown(() => client.close());
  await client.connect(new StreamableHTTPClientTransport(new URL(url), { ...WITH_TOKEN, fetch: asking }));
  t.equal(client.transport.protocolVersion, revision);
  const call = (name, args, options) => client.callTool({ name, arguments: args }, undefined, options);
  return { client, call };
}

async function newClient(t, target, mode = { pin: '2026-07-28' }) {
  const client = new v2.Client(DESK, { ...CAPABILITIES, versionNegotiation: { mode } });
  client.setRequestHandler('elicitation/create', () => ANSWER);
  t.teardown(() => client.close());
  await client.connect(
    typeof target === 'string' ? new v2.StreamableHTTPClientTransport(new URL(target), WITH_TOKEN) : target,
  );
  return { client, call: (name, args = {}, options) => client.callTool({ name, arguments: args }, options) };
}

/** Makes a call that works, one that fails, one that asks for input and one that is cancelled. */
async function everyKindOfCall(t, proxy, { client, call }, ran, adapter, asks = 'ask') {
  const last = (tool) => proxy.actions(tool).at(-1);
  await client.listTools();
  t.has(await call('pay', { to: 'ann' }), say('paid ann'));
  t.equal(last('pay'), 'requested completed');
  t.has(proxy.of('pay').at(-1), { actor: { id: 'desk' }, release: { software: 'desk/1', adapter } });
  t.ok((await call('broken')).isError);
  t.equal(last('broken'), 'requested failed');
  t.has(await call(asks), say('paid bob'));
  t.equal(last(asks), 'requested continued completed');

  const cancel = new AbortController();
  const hanging = t.rejects(call('hang', {}, { signal: cancel.signal }), /abort/);
  await until(() => ran().at(-1) === 'hang');
  await (cancel.abort(), hanging);
  await until(() => ran().at(-1) === 'stopped' && last('hang') !== 'requested', 'the cancellation');
  t.equal(last('hang'), 'requested failed:cancelled-while-running');
}

async function isRefusedWithoutLog(t, { call }, ran) {
  const before = ran().length;
  await stack.log.stop('SIGKILL');
  await t.rejects(call('pay', { to: 'never' }), { code: -32603, data: { reason: 'not-recorded' } });
  t.equal(ran().length, before, 'with the log killed, the tool does not run');
  await whenReady(await stack.log.start());
}

async function verifies(t, proxy) {
  await until(() => proxy.records().at(-1).event_type !== 'recording.failed');
  t.equal(await proxy.stop(), 0);
  t.equal(await proxy.verdict(), 0);
}

t.test('the revisions of 2025 over HTTP, with sessions and streams', async (t) => {
  const ran = [];
  const options = { eventStore: eventStore(), retryInterval: 20 };
  const proxy = await httpProxy(t, stack, await serveOld(t, (tool) => ran.push(tool), options), CONFIG);
  for (const revision of ['2025-03-26', '2025-06-18']) {
    await everyKindOfCall(t, proxy, await oldClient(t, proxy.url, revision), () => ran, 'bank/1');
  }
  await everyKindOfCall(t, proxy, await newClient(t, proxy.url, 'auto'), () => ran, 'bank/1');
  const old = await oldClient(t, proxy.url);
  await everyKindOfCall(t, proxy, old, () => ran, 'bank/1');
  t.has(await old.call('poll'), say('polled'));
  const steps = old.client.experimental.tasks.callToolStream({ name: 'job' }, undefined, { task: {} });
  for await (const { type } of steps) t.not(type, 'error');
  t.strictSame([...proxy.actions('poll'), ...proxy.actions('job')], Array(2).fill('requested completed'));

  const { sessionId } = old.client.transport;
  const batch = ['a', 'b'].map((to) => ({
    ...{ jsonrpc: '2.0', id: to, method: 'tools/call' },
    params: { name: 'pay', arguments: { to } },
  }));
  const headers = {
    ...WITH_TOKEN.requestInit.headers,
    ...{ accept: 'application/json, text/event-stream', 'content-type': 'application/json' },
    ...{ 'mcp-session-id': sessionId, 'mcp-protocol-version': '2025-03-26' },
  };
  t.match(
    await (await fetch(proxy.url, { method: 'POST', headers, body: JSON.stringify(batch) })).text(),
    /paid a.*paid b/s,
  );
  t.strictSame(proxy.actions('pay'), Array(6).fill('requested completed'));
  t.equal(proxy.stderr, '');
  await isRefusedWithoutLog(t, old, () => ran);
  await old.client.transport.terminateSession();
  await verifies(t, proxy);
});

t.test('2025-11-25 over HTTP, with JSON answers and an elicitation on the GET stream', async (t) => {
  const ran = [];
  const proxy = await httpProxy(t, stack, await serveOld(t, (tool) => ran.push(tool), { enableJsonResponse: true }));
  await everyKindOfCall(t, proxy, await oldClient(t, proxy.url), () => ran, 'bank/1', 'ask-by-get');
  await verifies(t, proxy);
});

for (const responseMode of ['auto', 'sse']) {
  t.test(`2026-07-28 over HTTP, with the response mode ${responseMode}`, async (t) => {
    const ran = [];
    const proxy = await httpProxy(t, stack, await serveNew(t, (tool) => ran.push(tool), { responseMode }), CONFIG);
    const modern = await newClient(t, proxy.url);
    await everyKindOfCall(t, proxy, modern, () => ran, 'bank/2');
    t.has(await (await oldClient(t, proxy.url)).call('pay', { to: 'cy' }), say('paid cy'), 'an older client too');
    t.strictSame(proxy.actions('pay'), Array(2).fill('requested completed'));
    t.equal(proxy.stderr, '');
    if (responseMode === 'auto') await isRefusedWithoutLog(t, modern, () => ran);
    await verifies(t, proxy);
  });
}

t.test('2026-07-28 over stdio', async (t) => {
  const setup = proxySetup(t, stack, [process.execPath, join(import.meta.dirname, 'bank.js')], CONFIG);
  const args = ['-u', 'NODE_OPTIONS', process.execPath, ANCHORLOG, ...setup.args];
  const modern = await newClient(
    t,
    new StdioClientTransport({ command: 'env', args, env: stack.env, stderr: 'ignore' }),
  );
  const ran = () => setup.seen().split('\n').slice(0, -1);
  await everyKindOfCall(t, setup, modern, ran, 'bank/2');
  await isRefusedWithoutLog(t, modern, ran);
  await until(() => setup.records().at(-1).event_type === 'recording.reconciled');
  await modern.client.close();
  t.equal(await setup.verdict(), 0);
});

t.test("a client's own sign-in fails, because the server's metadata does not name the proxy", async (t) => {
  const { url } = await httpProxy(t, stack, await serveNew(t, () => {}));
  const authProvider = { tokens: () => undefined, clientInformation: () => undefined, clientMetadata: {} };
  for (const [client, Transport] of [
    [new Client(DESK), StreamableHTTPClientTransport],
    [new v2.Client(DESK), v2.StreamableHTTPClientTransport],
  ]) {
    await t.rejects(
      client.connect(new Transport(new URL(url), { authProvider })),
      /Protected resource .* does not match/,
    );
  }
});
