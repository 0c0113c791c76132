import { once } from 'node:events';
import { connect } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { pino } from 'pino';
import { Registry } from 'prom-client';
import t from 'tap';
import { createApp, strictRouter } from '../../../dist/src/service/http/app.js';
import { serverSettings } from '../../../dist/src/service/config.js';
import { createListener } from '../../../dist/src/service/http/listener.js';
import { readQueue } from '../../../dist/src/service/http/read-queue.js';
import { readBody } from '../../../dist/src/service/http/request.js';
import { until } from '../../support/commands.js';
import { isProblem, range } from '../../support/log-harness.js';
import { call } from '../../support/servers.js';

/** The largest entry bundle. */
const LARGE = Buffer.alloc(256 * (2 + 65_535));
const get = (path) => `GET ${path} HTTP/1.1\r\nHost: x\r\n\r\n`;

/** The servers' own listener, app and queue, around reads that the test answers. */
async function serving(t, wanted) {
  const limits = serverSettings.limits.parse(wanted);
  const telemetry = { logger: pino({ level: 'silent' }), metrics: new Registry() };
  const held = [];
  const arrived = [];
  const routes = [
    strictRouter().post('/write', async (request, response) => response.end(await readBody(request, { limit: 100 }))),
    (_request, response, next) => void (arrived.push(response), next()),
    readQueue(limits),
    strictRouter()
      .get('/held', (_request, response) => void held.push(response))
      .get('/echo/:word', ({ params }, response) => response.end(`<${params.word}>`))
      .get('/tile/entries/000', (_request, response) => response.end(LARGE)),
  ];
  const app = createApp({ ...telemetry, store: { halted: new AbortController().signal }, routes });
  const server = await createListener(app, { ...telemetry, config: { limits } });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.teardown(() => server.close().closeAllConnections());
  const { port } = server.address();
  return {
    port,
    held,
    arrived,
    call: (path, options) => call(`http://127.0.0.1:${port}${path}`, options),
    async send(text) {
      const socket = connect(port, '127.0.0.1').on('error', () => {});
      t.teardown(() => socket.destroy());
      await once(socket, 'connect');
      socket.write(text);
      return socket;
    },
    refusals: (reason, count = 1) =>
      until(async () => (await telemetry.metrics.metrics()).includes(`{reason="${reason}"} ${count}\n`), reason),
  };
}
const closed = (socket) => socket.closed || new Promise((resolve) => socket.resume().on('close', resolve));

t.test('reads past the queue are refused, and writes go on', async (t) => {
  const server = await serving(t, { reads_at_once: 1, reads_waiting: 1 });
  const first = await server.send(get('/held'));
  await until(() => server.held.length === 1);
  const second = server.call('/echo/second');
  await until(() => server.arrived.length === 2);
  isProblem(t, await server.call('/echo/third'), 503, 'busy');
  await server.refusals('busy');
  t.equal((await server.call('/write', { body: 'written' })).text, 'written');
  t.equal((await server.call('/healthz')).status, 200);

  first.destroy();
  await once(server.held[0], 'close');
  isProblem(t, await server.call('/echo/third'), 503, 'busy', 'hanging up frees no place while the work goes on');
  server.held[0].end();
  t.equal((await second).text, '<second>');
});

t.test('a read whose caller left the queue is not run, and keeps no place', async (t) => {
  const server = await serving(t, { reads_at_once: 1 });
  const first = server.call('/held');
  await until(() => server.held.length === 1);
  const second = await server.send(get('/held') + get('/held'));
  await until(() => server.arrived.length === 2);
  second.destroy();
  await once(server.arrived[1], 'close');
  server.held[0].end();
  await first;
  t.equal((await server.call('/nowhere')).status, 404);
  t.equal((await server.call('/echo/a')).text, '<a>');
  t.equal(server.held.length, 1);
});

t.test('pipelined requests are answered in turn, up to a limit', async (t) => {
  const server = await serving(t, {});
  let text = '';
  (await server.send(range(20, (at) => get(`/echo/${at}`)).join(''))).on('data', (chunk) => (text += chunk));
  await until(() => text.includes('<19>'));
  t.same(
    text.match(/<\d+>/g),
    range(20, (at) => `<${at}>`),
  );
  const greedy = await server.send(get('/held'));
  await until(() => server.held.length === 1);
  greedy.write(get('/held').repeat(100));
  await closed(greedy);
  await server.refusals('too-many-pipelined');
  t.equal(server.held.length, 1);
});

t.test('connections past the limit are dropped', async (t) => {
  const server = await serving(t, { connections: 1 });
  await server.send(get('/held'));
  await closed(await server.send(get('/held')));
  await server.refusals('too-many-connections');
  await until(() => server.held.length > 0);
  t.equal(server.held.length, 1);
});

const HALF_A_BODY = 'POST /write HTTP/1.1\r\nHost: x\r\nContent-Length: 10\r\n\r\n12345';
for (const [name, limits, text] of [
  ['says nothing', { headers_seconds: 0.1 }, ''],
  ['never ends its headers', { headers_seconds: 0.1 }, 'GET /held HTTP/1.1\r\n'],
  ['stalls in its body', { stall_seconds: 0.1 }, HALF_A_BODY],
  ['takes too long over its body', { transfer_seconds: 0.1 }, HALF_A_BODY],
  ['stalls in taking its answer', { stall_seconds: 0.1 }, get('/tile/entries/000')],
  ['takes too long over its answer', { transfer_seconds: 0.2 }, get('/tile/entries/000')],
]) {
  t.test(`a client that ${name} is cut off`, async (t) => {
    const server = await serving(t, { stall_seconds: 3600, transfer_seconds: 3600, ...limits });
    const socket = await server.send(text);
    await server.refusals('slow-client');
    await closed(socket);
    t.ok(socket.bytesRead < LARGE.length);
  });
}

t.test('a slow reader of bundles holds up no other read, and our own slowness is no stall', async (t) => {
  const server = await serving(t, { bundles_at_once: 1, reads_at_once: 1, reads_waiting: 0 });
  await server.send(get('/tile/entries/000'));
  await until(() => server.arrived.length === 1);
  t.equal((await server.call('/tile/entries/000')).status, 200);
  t.equal((await server.call('/echo/a')).status, 200);

  const slow = await serving(t, { stall_seconds: 0.5 });
  const answer = slow.call('/held');
  await until(() => slow.held.length === 1);
  await sleep(1200);
  slow.held[0].end('late');
  t.equal((await answer).text, 'late');
});

t.test('readers that pipeline bundles and take none hold up no other, and hold limited memory', async (t) => {
  const server = await serving(t, { stall_seconds: 3600, transfer_seconds: 3600 });
  const sockets = () => [...new Set(server.arrived.map(({ req }) => req.socket))];
  for (let count = 1; count <= 4; count++) {
    await server.send(get('/tile/entries/000').repeat(10));
    await until(() => sockets().length === count);
  }
  const { status, bytes } = await server.call('/tile/entries/000');
  t.same([status, bytes.length], [200, LARGE.length]);
  await until(
    () =>
      sockets()
        .slice(0, 4)
        .filter(({ destroyed }) => destroyed).length >= 3,
    'the idle readers to be cut off',
  );
});

t.test('readers that take their answers are all served, however many there are', async (t) => {
  const server = await serving(t, {});
  const read = async () => {
    const { body } = await fetch(`http://127.0.0.1:${server.port}/tile/entries/000`);
    let length = 0;
    for await (const chunk of body) length += chunk.length;
    return length;
  };
  t.same(await Promise.all(range(6, read)), Array(6).fill(LARGE.length));
});
