import { pipeline, Readable } from 'node:stream';
import { inspect } from 'node:util';
import t from 'tap';
import { Connection } from '../../dist/src/client/connection.js';
import { retryPauseMs } from '../../dist/src/client/http.js';
import { createToken } from '../../dist/src/client/tokens.js';
import { mockServer } from '../support/servers.js';

const token = 'very-secret-token';

/** A connection to a server that gives these answers in turn, and then the last one for good. */
async function scripted(t, answers, options) {
  const requests = [];
  const url = await mockServer(t, (request, response, body) => {
    requests.push(body.toString());
    (answers[requests.length - 1] ?? answers.at(-1))(response, request);
  });
  return { requests, connection: new Connection({ url, token, ...options }) };
}
const answer =
  (status, json = {}) =>
  (response) =>
    response.writeHead(status).end(JSON.stringify(json));
const hangUp = (response) => response.destroy();

t.test('a lost or busy answer is asked for again, with the same body', async (t) => {
  const { connection, requests } = await scripted(t, [hangUp, answer(503), answer(429), answer(200, { a: 1 })]);
  t.same(await connection.json('x', { method: 'POST', json: [7] }), { a: 1 });
  t.same(requests, Array(4).fill('[7]'));
});

t.test('retries end', async (t) => {
  const { connection, requests } = await scripted(t, [answer(502)], { retries: 2 });
  await t.rejects(connection.call('x'), { status: 502, code: 'http-error' });
  t.equal(requests.length, 3);
});

t.test('a long Retry-After ends the call, which says when to try again', async (t) => {
  const inTwoMinutes = new Date(Date.now() + 120_000).toUTCString();
  for (const [status, header, message] of [
    [429, '60', /wait 60 seconds/],
    [503, inTwoMinutes, /wait \d{2,3} seconds/],
  ]) {
    const busy = (response) => response.writeHead(status, { 'Retry-After': header }).end();
    const { connection, requests } = await scripted(t, [busy, answer(200)]);
    const error = await connection.call('x').catch((refusal) => refusal);
    t.match(error, { status, message });
    t.equal(requests.length, 1);
    t.ok(retryPauseMs(error, 1, { firstMs: 100, longestMs: 1000 }) >= 60_000, 'a follower waits that long');
  }
});

t.test('a shorter one is waited out, unless the requests are aborted', async (t) => {
  const aborting = new AbortController();
  const busy = (response) => response.writeHead(429, { 'Retry-After': '29' }).end();
  const { connection, requests } = await scripted(t, [busy, answer(200)], { signal: aborting.signal });
  const { setTimeout: realSetTimeout } = globalThis;
  t.teardown(() => (globalThis.setTimeout = realSetTimeout));
  globalThis.setTimeout = (work, milliseconds, ...rest) => {
    if (milliseconds === 29_000) setImmediate(() => aborting.abort());
    return realSetTimeout(work, milliseconds, ...rest);
  };
  await t.rejects(connection.call('x'), { code: 'unreachable' });
  t.same([aborting.signal.aborted, requests.length], [true, 1]);
});

t.test('a refusal is final', async (t) => {
  const refusals = { 400: 'bad', 401: 'unreachable', 409: 'head-conflict', 500: 'internal', 503: 'halted' };
  for (const [status, code] of Object.entries(refusals)) {
    const { connection, requests } = await scripted(t, [answer(Number(status), { code, detail: 'why' })]);
    await t.rejects(connection.call('x'), { status: Number(status), code, message: /: why$/ });
    t.equal(requests.length, 1);
  }
});

t.test('making a token is never retried, as it could make two', async (t) => {
  for (const [failure, error] of [
    [hangUp, { code: 'unreachable' }],
    [answer(503), { status: 503 }],
  ]) {
    const { connection, requests } = await scripted(t, [failure, answer(200, { id: 'i', token: 't' })]);
    await t.rejects(createToken(connection, { tenant: 'acme', scopes: ['anchor'] }), error);
    t.equal(requests.length, 1);
  }
});

t.test('the time-out covers silence and a body that stalls', async (t) => {
  for (const stall of [() => {}, (response) => response.write('{')]) {
    const { connection } = await scripted(t, [stall], { timeoutMs: 200, retries: 0 });
    await t.rejects(connection.call('x'), { code: 'unreachable', message: /no answer in 200 ms/ });
  }
});

t.test('an endless answer is cut off', async (t) => {
  function* endless() {
    for (;;) yield Buffer.alloc(65_536);
  }
  const { connection, requests } = await scripted(t, [(out) => pipeline(Readable.from(endless()), out, () => {})]);
  await t.rejects(connection.call('x'), { code: 'bad-answer', message: /more than/ });
  t.equal(requests.length, 1);
});

t.test('a redirect is not followed', async (t) => {
  const elsewhere = await scripted(t, [answer(200)]);
  const Location = elsewhere.connection.endpoint.url.href;
  for (const status of [302, 307]) {
    const { connection } = await scripted(t, [(response) => response.writeHead(status, { Location }).end()]);
    await t.rejects(connection.call('x'), { status, message: `a redirect to "${Location}"` });
  }
  t.same(elsewhere.requests, []);
});

t.test('the token is in no error, even if the server repeats it', async (t) => {
  const echo = (padding) => (response, request) =>
    answer(401, { detail: padding + request.headers.authorization })(response);
  const shown = (value) => inspect(value, { depth: null, showHidden: true });
  for (const failure of [hangUp, echo(''), echo('x'.repeat(481))]) {
    const { connection } = await scripted(t, [failure], { retries: 0 });
    const error = await connection.tenant().catch((error) => error);
    t.type(error, Error);
    t.notMatch(shown([error, connection]), 'very-secret');
    t.throws(() => new Connection({ url: connection.endpoint.url.href, token: `${token}\n` }), {
      message: /^a token is one word of printable ASCII$/,
    });
  }
});
