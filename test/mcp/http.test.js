// The Streamable HTTP proxy, between requests and answers that the test writes itself.
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { request as httpRequest } from 'node:http';
import { createServer } from 'node:https';
import { join } from 'node:path';
import { brotliCompressSync, gzipSync } from 'node:zlib';
import { generate } from 'selfsigned';
import t from 'tap';
import { fullOnly } from '../runner/modes.js';
import { fileOf, refuses } from '../support/cli.js';
import { anchorlog, freePort, scratch, until } from '../support/commands.js';
import { gatewayOf, httpProxy } from '../support/mcp.js';
import { mockServer, startStack } from '../support/servers.js';

const stack = await startStack(t);
const JSON_TYPE = { 'content-type': 'application/json' };
const STREAM_TYPE = { 'content-type': 'text/event-stream' };
const SECRET = 'secret-of-the-client';
const toText = (body) => (typeof body === 'string' || Buffer.isBuffer(body) ? body : JSON.stringify(body));
const event = (message) => `data: ${JSON.stringify(message)}\n\n`;
const call = (name, params, id = 1) => ({ jsonrpc: '2.0', id, method: 'tools/call', params: { name, ...params } });
const modern = ({ method, params }) => ({
  'mcp-protocol-version': '2026-07-28',
  'mcp-method': method,
  'mcp-name': params.name ?? params.taskId,
});

const arrivals = [];
const upstream = await mockServer(t, (request, response, body) => {
  const closed = new Promise((resolve) => response.on('close', resolve));
  const json = (value, status = 200, headers = {}) =>
    response.writeHead(status, { ...JSON_TYPE, ...headers }).end(toText(value));
  const stream = (events = '') => (response.writeHead(200, STREAM_TYPE).write(`: open\n\n${events}`), response);
  arrivals.push({ url: request.url, headers: request.headers, body: body.toString(), response, closed, json, stream });
});
const proxy = await httpProxy(t, stack, `${upstream}/v1?key=${SECRET}`);

/** Starts a request. `head` gives its response, and `whole` its status, headers and body. */
function send(body, headers, { method = 'POST', url = proxy.url } = {}) {
  const request = httpRequest(url, { method, headers: { ...JSON_TYPE, ...headers }, agent: false });
  request.on('error', () => {}).end(body && toText(body));
  const sent = { request, received: '', head: once(request, 'response').then(([response]) => response) };
  sent.whole = sent.head.then(async (response) => {
    await once(
      response.on('data', (chunk) => (sent.received += chunk)),
      'end',
    );
    return { status: response.statusCode, headers: response.headers, text: sent.received };
  });
  sent.whole.catch(() => {});
  return sent;
}

/** Starts a request, and waits until the server has it. */
async function pass(...request) {
  const at = arrivals.length;
  const sent = send(...request);
  return Object.assign(sent, { server: await until(() => arrivals[at], 'the server to get a request') });
}

/** A whole exchange, in which the server answers with `json`'s arguments. */
async function exchange(body, headers, ...answer) {
  const { server, whole } = await pass(body, headers);
  server.json(...answer);
  return whole;
}

async function openSession(name, headers) {
  const initialize = { id: 0, method: 'initialize', params: { clientInfo: { name } } };
  await exchange(initialize, headers, { id: 0, result: {} }, 200, { 'mcp-session-id': `of-${name}` });
  return { ...headers, 'mcp-session-id': `of-${name}` };
}

t.test('a call passes with its bytes and its headers, and its result is recorded first', async (t) => {
  const body = `{\r\n "id": 9007199254740993, "method": "tools/call", "params": { "name": "zahlé" } }`;
  const headers = { authorization: `Bearer ${SECRET}`, 'mcp-param-region': 'eu', 'mcp-name': '=?base64?emFobMOp?=' };
  const { server, whole } = await pass(
    body,
    { ...headers, connection: 'x-hop', 'x-hop': '1' },
    { url: `${proxy.url}?a` },
  );
  t.strictSame(proxy.actions('zahlé'), ['requested']);
  t.strictSame([server.url, server.body], [`/v1?key=${SECRET}`, body]);
  t.strictSame(
    { ...server.headers },
    {
      ...JSON_TYPE,
      ...headers,
      'accept-encoding': 'identity',
      host: new URL(upstream).host,
      connection: 'keep-alive',
      'content-length': String(Buffer.byteLength(body)),
    },
  );
  const answer = '{ "id": 9007199254740993, "result": {} }';
  server.json(answer, 200, { 'x-request-id': '7' });
  t.has(await whole, { status: 200, text: answer, headers: { 'x-request-id': '7' } });
  t.strictSame(proxy.actions('zahlé'), ['requested completed']);
});

t.test('what the server must not get is refused', async (t) => {
  const [before, pay] = [arrivals.length, call('pay')];
  const withVersion = call('pay', { _meta: { 'io.modelcontextprotocol/protocolVersion': '2026-07-28' } });
  for (const [status, why, ...request] of [
    [403, /Origin/, pay, { origin: 'https://evil.example' }],
    [403, /Origin/, pay, { origin: 'http://localhost:1' }],
    [403, /Origin/, pay, { origin: 'null' }],
    [403, /Host/, pay, { host: '127.0.0.1.evil.example' }],
    [404, /only \/mcp/, pay, {}, { url: `${proxy.url}/../token` }],
    [405, /POST, GET or DELETE/, pay, {}, { method: 'PUT' }],
    [415, /UTF-8/, pay, { 'content-type': 'text/plain' }],
    [415, /UTF-8/, pay, { 'content-type': 'application/json; charset=utf-7' }],
    [415, /not compressed/, gzipSync(toText(pay)), { 'content-encoding': 'gzip' }],
    [413, /32 MiB/, '', { 'content-length': 2 ** 25 + 1 }],
    [400, /log's token/, pay, { authorization: `Bearer ${stack.token}` }],
    [400, /-32700/, '{"id":1,'],
    [400, /could be taken/, { ...pay, method: 'Tools/Call' }],
    [400, /did not send this client/, { id: 1, result: {} }],
    [400, /-32020.*Mcp-Method/, { id: 1, method: 'ping' }, { 'mcp-method': 'tools/call' }],
    [400, /-32020.*Mcp-Name/, pay, { ...modern(pay), 'mcp-name': 'wipe' }],
    [400, /-32020.*Mcp-Name/, pay, { ...modern(pay), 'mcp-name': ['pay', 'wipe'] }],
    [400, /-32020.*Mcp-Name/, pay, { ...modern(pay), 'mcp-name': '=?base64?cG!F5?=' }],
    [400, /-32020.*Mcp-Method/, pay, { 'mcp-protocol-version': '2026-07-28' }],
    [400, /-32020.*Protocol-Version/, withVersion, { ...modern(pay), 'mcp-protocol-version': '2025-11-25' }],
    [200, /-32602/, call('')],
  ]) {
    t.match(await send(...request).whole, { status, text: why }, `${status} ${why}`);
  }
  t.equal(arrivals.length, before);
  const { server } = await pass(pay, { 'content-length': toText(pay).length }, { method: 'GET' });
  t.equal(server.body, '', 'a GET has no body');
  server.json('', 405);
});

t.test('answers that are compressed, are errors or lead elsewhere', async (t) => {
  const answer = toText({ id: 1, result: {} });
  for (const [tool, reply, wanted, outcome] of [
    ['gzip', [gzipSync(answer), 200, { 'content-encoding': 'gzip' }], { text: answer }, 'completed'],
    [
      'br',
      [brotliCompressSync(`data: ${answer}\n\n`), 200, { ...STREAM_TYPE, 'content-encoding': 'br' }],
      { text: `data: ${answer}\n\n` },
      'completed',
    ],
    ['zstd', [answer, 200, { 'content-encoding': 'zstd' }], { status: 502, text: /Encoding/ }, 'failed:server-ended'],
    [
      'moved',
      ['', 307, { location: `${upstream}/b?${SECRET}` }],
      { status: 502, text: /not followed/ },
      'failed:http-307',
    ],
    [
      'locked',
      ['', 401, { 'www-authenticate': 'Bearer scope="pay"' }],
      { status: 401, headers: { 'www-authenticate': 'Bearer scope="pay"' } },
      'failed:http-401',
    ],
    ['wrong', [{ id: 1, error: { code: -32602 } }, 400], { status: 400 }, 'failed'],
    ['crashed', [answer, 500], { status: 500 }, 'failed:http-500'],
    ['page', ['<html>'], { status: 200, text: '<html>' }, 'failed:unknown-result'],
    ['cut', ['data: {"id":1,"result":{}}', 200, STREAM_TYPE], { text: /^data: .*taken effect/ }, 'failed:server-ended'],
  ]) {
    const got = await exchange(call(tool), {}, ...reply);
    t.match(got, wanted, tool);
    t.strictSame([got.headers.location, got.headers['content-encoding']], [undefined, undefined]);
    t.strictSame(proxy.actions(tool), [`requested ${outcome}`]);
  }
  const dropped = await pass(call('dropped'));
  dropped.server.response.destroy();
  t.match(await dropped.whole, { status: 502, text: /"id":1.*may have taken effect/ });
  t.strictSame(proxy.actions('dropped'), ['requested failed:no-answer']);

  const old = await pass('', {}, { method: 'GET' });
  old.server.stream(`event: endpoint\ndata: ${upstream}/messages\n\n`);
  t.equal((await old.whole).text, ': open\n\n', 'the address of an HTTP+SSE server is withheld');
});

t.test('a closed stream cancels under 2026-07-28, and not before', async (t) => {
  const cancelled = await pass(call('cancelled'), modern(call('cancelled')));
  cancelled.server.stream();
  await cancelled.head;
  cancelled.request.destroy();
  await cancelled.server.closed;
  await until(() => proxy.actions('cancelled')[0] === 'requested failed:cancelled-while-running');

  const kept = await pass(call('kept'));
  kept.request.destroy();
  await exchange({ id: 1, method: 'ping' }, {}, {});
  kept.server.json({ id: 1, result: {} });
  await until(() => proxy.of('kept')[1]);
  t.strictSame(proxy.actions('kept'), ['requested completed']);
});

t.test('a stream is resumed, with a session or without', async (t) => {
  for (const [tool, headers] of [
    ['resumed', await openSession('resumer')],
    ['resumed alone', {}],
  ]) {
    const first = await pass(call(tool), headers);
    first.server.stream('id: e1\nretry: 10\ndata:\n\n').end();
    t.match((await first.whole).text, /retry: 10\n\nid: e1\ndata: \n\n$/);
    const other = await pass('', { 'last-event-id': 'e1', authorization: 'Bearer other' }, { method: 'GET' });
    other.server.stream(event({ id: 1, result: { isError: true } })).end();
    await other.whole;
    t.strictSame(proxy.actions(tool), ['requested']);
    const rest = await pass('', { ...headers, 'last-event-id': 'e1' }, { method: 'GET' });
    rest.server.stream(event({ id: 1, result: {} })).end();
    await rest.whole;
    t.strictSame(proxy.actions(tool), ['requested completed']);
  }
});

t.test("one client never settles or continues another's action", async (t) => {
  const [ann, bob] = [await openSession('ann', { authorization: 'Bearer ann' }), await openSession('bob')];
  const anns = await pass(call('of ann'), ann);
  anns.server.stream(event({ id: 'q', method: 'elicitation/create' }));
  await until(() => anns.received.includes('elicitation'));
  const cancel = { method: 'notifications/cancelled', params: { requestId: 1 } };
  const thief = { ...ann, authorization: 'Bearer bob' };
  await exchange(call('of bob'), bob, { id: 1, result: { isError: true } });
  await exchange(call('of nobody'), {}, { id: 1, result: { isError: true } });
  for (const headers of [bob, {}]) await exchange(cancel, headers, '', 202);
  await exchange(cancel, thief, '', 404);
  await exchange({ id: 'q', result: {} }, thief, '', 403);
  t.equal((await send({ id: 'q', result: {} }, bob).whole).status, 400);
  t.strictSame(proxy.actions('of ann'), ['requested']);
  await exchange({ id: 'q', result: {} }, ann, '', 202);
  anns.server.response.end(event({ id: 1, result: {} }));
  await anns.whole;
  t.strictSame(proxy.actions('of ann'), ['requested continued completed']);
  t.strictSame(
    ['of ann', 'of bob', 'of nobody'].map((tool) => proxy.of(tool)[0].actor.id),
    ['ann', 'bob', 'mcp-client'],
  );

  const as = (user, message, result) =>
    exchange(message, { ...modern(message), authorization: user, 'mcp-session-id': 'of-ann' }, { id: 1, result });
  const [retry, poll] = [call('round', { requestState: 's' }), { id: 1, method: 'tasks/get', params: { taskId: 't' } }];
  await as('a', call('round'), { resultType: 'input_required', requestState: 's' });
  await as('b', retry, { resultType: 'task', taskId: 't', status: 'working' });
  await as('a', retry, { resultType: 'task', taskId: 't', status: 'working' });
  await as('b', poll, { taskId: 't', status: 'failed' });
  t.strictSame(proxy.actions('round'), ['requested continued', 'requested continued failed']);
  await as('a', poll, { taskId: 't', status: 'completed', result: {} });
  t.equal(proxy.actions('round')[0], 'requested continued completed');
});

t.test('without sessions, an answer that fits two streams is tied to neither call', async (t) => {
  const streams = [await pass(call('twin')), await pass(call('twin'))];
  for (const { server } of streams) server.stream(event({ id: 0, method: 'elicitation/create' }));
  await until(() => streams.every(({ received }) => received.includes('elicitation')));
  await exchange({ id: 0, result: {} }, {}, '', 202);
  t.equal(proxy.of('elicitation/create').at(-1).evidence_refs.length, 3);
  for (const { server, whole } of streams) await (server.response.end(event({ id: 1, result: {} })), whole);
  t.strictSame(proxy.actions('twin'), ['requested completed', 'requested completed']);
});

t.test('in a session an ID can be used again, and the end of the session ends its calls', async (t) => {
  const session = await openSession('again', { authorization: 'Bearer old' });
  await exchange(call('again'), session, '', 401);
  session.authorization = 'Bearer new';
  const slow = await pass(call('again'), session);
  slow.server.stream(event({ id: 1, result: {} }));
  await until(() => slow.received.includes('result'));
  const task = await pass(call('again', { task: {} }), session);
  await (slow.server.response.end(), slow.whole);
  await (task.server.json({ id: 1, result: { task: { taskId: 't', status: 'working' } } }), task.whole);
  for (const [status, last] of [
    [405, 'requested'],
    [200, 'requested failed:session-ended'],
  ]) {
    const { server, whole } = await pass('', session, { method: 'DELETE' });
    await (server.json('', status), whole);
    t.strictSame(proxy.actions('again'), ['requested failed:http-401', 'requested completed', last]);
  }
});

t.test('a cancellation with a renewed token counts once the server has taken it', async (t) => {
  const session = await openSession('renewer', { authorization: 'Bearer old' });
  const { server, whole } = await pass(call('renewed'), session);
  const cancel = { method: 'notifications/cancelled', params: { requestId: 1 } };
  await exchange(cancel, { ...session, authorization: 'Bearer new' }, '', 202);
  await until(() => proxy.of('renewed')[1]);
  t.strictSame(proxy.actions('renewed'), ['requested failed:cancelled-while-running']);
  await (server.json('', 202), whole);
});

t.test("without sessions, a cancellation does not end a running call, which may be another's", fullOnly, async (t) => {
  const { server, whole } = await pass(call('unmoved'));
  await exchange({ method: 'notifications/cancelled', params: { requestId: 1 } }, {}, '', 202);
  await (server.json({ id: 1, result: {} }), whole);
  t.strictSame(proxy.actions('unmoved'), ['requested completed']);
});

t.test('without sessions, a name is kept while its credentials have had no other', fullOnly, async (t) => {
  const headers = { authorization: 'Bearer shared' };
  const greet = (name, version, ...answer) =>
    exchange({ id: 0, method: 'initialize', params: { clientInfo: { name, version } } }, headers, {}, ...answer);
  const nameOf = async (sent = headers, params) => {
    await exchange(call('named', params), sent, { id: 1, result: {} });
    const { actor, release } = proxy.of('named').at(-1);
    return `${actor.id} ${release.software}`;
  };
  await greet('desk', '1');
  await greet('refused', '1', 401);
  await greet('in a session', '1', 200, { 'mcp-session-id': 'apart' });
  const later = { ...headers, ...modern(call('named')) };
  t.match(await nameOf(later), /^mcp-client/);
  await nameOf(later, { _meta: { 'io.modelcontextprotocol/clientInfo': { name: 'later', version: '3' } } });
  t.strictSame([await nameOf(), await nameOf(later)], ['desk desk/1', 'later later/3']);
  t.match(await nameOf({ authorization: 'Bearer apart' }), /^mcp-client/);
  await greet('desk', '2');
  t.equal(await nameOf(), 'desk desk');
  for (const name of ['shop', 'desk']) {
    await greet(name, '1');
    t.match(await nameOf(), /^mcp-client/);
  }
});

t.test('bodies past the limit are refused both ways', fullOnly, async (t) => {
  const long = Buffer.alloc(2 ** 25 + 1, 32);
  t.equal((await send(long, { 'transfer-encoding': 'chunked', connection: 'keep-alive' }).whole).status, 413);
  t.match(await exchange(call('bomb'), {}, gzipSync(long), 200, { 'content-encoding': 'gzip' }), { text: /32 MiB/ });
  t.match(await exchange(call('bomb'), {}, `data: ${long}\n\n`, 200, STREAM_TYPE), { text: /32 MiB/ });
  t.strictSame(proxy.actions('bomb'), Array(2).fill('requested failed:server-ended'));

  const notify = `{"method":"x"}${' '.repeat(30 * 2 ** 20)}`;
  const open = [];
  while (open.length < 4) open.push(await pass(notify));
  t.match(await send(notify, { connection: 'keep-alive' }).whole, { status: 503, text: /128 MiB/ });
  for (const { server, whole } of open) await (server.json('', 202), whole);
  t.equal((await exchange(notify, {}, '', 202)).status, 202);
});

t.test('a signal lets a running call end, no secret is kept, and the chain verifies', async (t) => {
  const [last, listening] = [await pass(call('last')), await pass('', {}, { method: 'GET' })];
  await (listening.server.stream(), listening.head);
  const stopped = proxy.stop();
  const isRefused = () => send('', {}, { method: 'PUT' }).whole.then(() => false, Boolean);
  await until(isRefused, 'the proxy to stop listening');
  last.server.json({ id: 1, result: {} });
  t.equal(await stopped, 0);
  t.strictSame(proxy.actions('last'), ['requested completed']);
  const folder = `${proxy.file}.recorder`;
  const notes = readdirSync(folder).flatMap((name) => (name.includes('.json') ? join(folder, name) : []));
  t.notMatch([proxy.stdout, proxy.stderr, ...[proxy.file, ...notes].map((path) => readFileSync(path))].join(), SECRET);
  t.notMatch(proxy.stderr + JSON.stringify(arrivals.map(({ headers }) => headers)), stack.token);
  t.equal(await proxy.verdict(), 0);
});

t.test('a call that outlasts the signal, and a server that is not there', fullOnly, async (t) => {
  const stopping = await httpProxy(t, stack, upstream);
  const { whole } = await pass(call('slow'), {}, { url: stopping.url });
  t.equal(await stopping.stop(), 0);
  t.match(await whole, { status: 502, text: /proxy stopped/ });
  t.strictSame(stopping.actions('slow'), ['requested failed:proxy-stopped']);

  const { url } = await httpProxy(t, stack, `http://127.0.0.1:${await freePort()}`);
  t.match(await send({ id: 1, method: 'ping' }, {}, { url }).whole, { status: 502, text: /ECONNREFUSED/ });
});

t.test('a server behind HTTPS is reached only with a trusted certificate', fullOnly, async (t) => {
  const extensions = [{ name: 'subjectAltName', altNames: [{ type: 7, ip: '127.0.0.1' }] }];
  const pems = await generate([{ name: 'commonName', value: 'm' }], { keyType: 'ec', algorithm: 'sha256', extensions });
  const server = createServer({ cert: pems.cert, key: pems.private }, (_, reply) => reply.end('{"id":1,"result":{}}'));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.teardown(() => server.close().closeAllConnections());
  for (const [trust, wanted] of [
    [{ NODE_EXTRA_CA_CERTS: fileOf(pems.cert) }, { status: 200, text: /result/ }],
    [{}, { status: 502, text: /SELF_SIGNED/ }],
  ]) {
    const { url } = await httpProxy(
      t,
      { env: { ...stack.env, ...trust } },
      `https://127.0.0.1:${server.address().port}`,
    );
    t.match(await send(call('pay'), {}, { url }).whole, wanted);
  }
});

t.test('a wrong --url or --listen is refused', fullOnly, async (t) => {
  const file = join(scratch(), 'c.jsonl');
  const { host } = new URL(upstream);
  for (const [why, ...flags] of [
    [/needs https:/, '--url', 'http://mcp.invalid/mcp'],
    [/user or password/, '--url', `http://a:b@${host}`],
    [/not an http/, '--url', host],
    [/not both/, '--url', upstream, '--', 'true'],
    [/own address/, '--url', upstream, '--listen', host],
    [/EADDRINUSE/, '--url', `http://127.0.0.1:${await freePort()}`, '--listen', host],
  ]) {
    refuses(t, await anchorlog(['mcp', '--chain', 'c', '--file', file, ...flags], { env: stack.env }), why);
  }
  await until(() => !gatewayOf(file), 'the gateway to stop');
});

t.test(
  'without sessions, a cancellation withdraws the waiting calls with its ID and credentials',
  fullOnly,
  async (t) => {
    const stack = await startStack(t);
    const tools = Object.fromEntries(
      ['twice', 'other-id', 'other-user'].map((tool) => [tool, { on_failure: { mode: 'queue', lease_seconds: 600 } }]),
    );
    const queuing = await httpProxy(t, stack, upstream, { config: { tools, receipt_timeout_seconds: 1 } });
    const [ann, to, before] = [{ authorization: 'Bearer ann' }, { url: queuing.url }, arrivals.length];
    await stack.log.stop('SIGKILL');
    const cancelled = [send(call('twice'), ann, to), send([call('twice')], ann, to)];
    const kept = [send(call('other-id', {}, 2), ann, to), send(call('other-user'), {}, to)];
    const all = () => Object.keys(tools).flatMap(queuing.actions, queuing);
    await until(() => all().filter((action) => action === 'requested queued').length === 4, 'the calls to be queued');
    (await pass({ method: 'notifications/cancelled', params: { requestId: 1 } }, ann, to)).server.json('', 202);
    await until(() => all().filter((action) => action.endsWith('denied:cancelled')).length === 2, 'the withdrawals');
    for (const { whole } of cancelled) t.match(await whole, { status: 200, text: /"id":1.*"reason":"cancelled"/ });
    await stack.log.start();
    await until(() => arrivals.length >= before + 3, 'the other calls to run');
    const ran = arrivals.slice(before + 1);
    for (const { json, body } of ran) json({ id: JSON.parse(body).id, result: {} });
    await Promise.all(kept.map(({ whole }) => whole));
    t.strictSame(ran.map(({ body }) => JSON.parse(body).params.name).sort(), ['other-id', 'other-user']);
    t.strictSame(queuing.actions('twice'), Array(2).fill('requested queued denied:cancelled'));
  },
);

t.test('a queued call is withdrawn when its client cancels or leaves', fullOnly, async (t) => {
  const tools = { mail: { on_failure: { mode: 'queue', lease_seconds: 600 } } };
  const queuing = await httpProxy(t, stack, upstream, { config: { tools, receipt_timeout_seconds: 1 } });
  await stack.log.stop('SIGKILL');
  const [session, to] = [{ 'mcp-session-id': 'from before the proxy started' }, { url: queuing.url }];
  const [cancelled, left] = [send(call('mail'), session, to), send(call('mail'), {}, to)];
  const allAre = (action) => until(() => queuing.actions('mail').join() === `${action},${action}`, action);
  await allAre('requested queued');
  left.request.destroy();
  (await pass({ method: 'notifications/cancelled', params: { requestId: 1 } }, session, to)).server.json('', 202);
  t.has(await cancelled.whole, { status: 202, text: '' });
  await allAre('requested queued denied:cancelled');
  t.notMatch(arrivals.map(({ body }) => body).join(), 'mail');
  await stack.log.start();
});
