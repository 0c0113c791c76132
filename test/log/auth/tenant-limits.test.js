import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { once } from 'node:events';
import { request } from 'node:http';
import { PassThrough } from 'node:stream';
import t from 'tap';
import { entryJob } from '../../../dist/src/log/sequence/entry-job.js';
import { readLogFolder } from '../../../dist/src/log/folder.js';
import { until } from '../../support/commands.js';
import { anchor, api, heldPost, holdCommits, isProblem, openLog, range } from '../../support/log-harness.js';
import { call, makeLog, makeToken } from '../../support/servers.js';

const open = async (t, config) => openLog(t, await makeLog(t, { config }));
const tenantOf = async (server, name) => api(server, await makeToken(server, name));
const pooled = ({ log }, items) => until(() => log.sequencer.pool.items === items, `a pool of ${items}`);
const hourly = (items) => ({ items, per_seconds: 3600 });

t.test('a rate counts items on every route, for each tenant by itself', async (t) => {
  const tenants = { big: { rate_limit: hourly(100) }, free: { rate_limit: null } };
  const server = await open(t, { rate_limit: hourly(5), tenants });
  t.equal((await server.anchors(range(3, (at) => anchor('a', at + 1)))).status, 200);
  const refused = await server.entries(['x', 'y', 'z']);
  isProblem(t, refused, 429, 'rate-limited');
  const wait = Number(refused.headers.get('Retry-After'));
  t.ok(Number.isInteger(wait) && wait > 3000 && wait <= 3600);
  t.equal((await server.entries(['x', 'y'])).status, 200, 'a refusal costs nothing');
  isProblem(t, await server.add('z'), 429, 'rate-limited');
  isProblem(t, await server.entries(range(6, String)), 413, 'too-large');
  t.equal(await server.size(), 5);
  t.equal(await server.metric('anchorlog_refusals_total{reason="rate-limited"}'), 2);

  for (const [name, items] of Object.entries({ other: 5, constructor: 5, big: 100, free: 500 })) {
    t.equal((await (await tenantOf(server, name)).entries(range(items, String))).status, 200, name);
  }
});

t.test('a rate is fresh in the next window', async (t) => {
  const server = await open(t, { rate_limit: { items: 1, per_seconds: 1 } });
  await server.add('first');
  await until(async () => (await server.add('second')).status === 200, 'the next window');
  t.equal(await server.size(), 2);
});

t.test('a tenant past its share of the pool leaves room for the rest', async (t) => {
  const server = await open(t, { pool_items: 10_000, tenant_share: 0.001, rate_limit: hourly(21) });
  const other = await tenantOf(server, 'other');
  const release = holdCommits(server.store);
  const large = server.entries(range(20, String));
  await pooled(server, 20);
  isProblem(t, await server.add('more'), 429, 'tenant-busy');
  const small = other.add('mine');
  await pooled(server, 21);
  release();
  t.same([(await large).status, (await small).status, (await server.add('more')).status], [200, 200, 200]);
});

const MIB = 1024 * 1024;

/** Declares the longest body and sends a part of it. Gives the request, with `status` once it is answered. */
async function startBody(t, server, token, bytes) {
  const headers = { Authorization: `Bearer ${token}`, Expect: '100-continue', 'Content-Length': 16 * MIB };
  const post = request(`${server.url}/v1/entries`, { method: 'POST', headers, agent: false }).on('error', () => {});
  post.on('response', (response) => (post.status = response.resume().statusCode));
  t.teardown(() => post.destroy());
  let socket;
  const onRequest = (started) => (socket = started.socket);
  subscribe('http.server.request.start', onRequest);
  await once(post, 'continue');
  unsubscribe('http.server.request.start', onRequest);
  const wanted = socket.bytesRead + bytes;
  post.write(Buffer.alloc(bytes));
  await until(() => post.status || socket.bytesRead >= wanted, 'the log to read it');
  return post;
}

t.test('bodies that are declared and not sent hold up nobody', async (t) => {
  const server = await open(t, {});
  for (const token of [await makeToken(server, 'second'), await makeToken(server, 'third')]) {
    for (let count = 0; count < 8; count++) await startBody(t, server, token, 1);
  }
  t.equal((await server.add('x')).status, 200);
});

t.test("a tenant's slow bodies leave room for the rest, and give it back however they end", async (t) => {
  const server = await open(t, { body_bytes: 32 * MIB });
  const [second, third] = [await makeToken(server, 'second'), await makeToken(server, 'third')];
  const addAs = async (token) => (await api(server, token).add('x')).status;
  async function fillShare(token, bytes) {
    const post = await startBody(t, server, token, bytes);
    await until(async () => (await addAs(token)) === 429, 'the share to be used');
    return post;
  }
  const first = await fillShare(server.token, 16 * MIB - 1);
  isProblem(t, await server.add('x'), 429, 'tenant-busy');
  t.equal(await addAs(second), 200);

  const dropped = await fillShare(second, 16 * MIB - 40_000);
  t.equal(await addAs(third), 200, 'with the memory full');
  t.equal(await until(() => first.status, 'a refusal'), 503, 'the tenant that held the most made room');
  t.equal(await addAs(server.token), 200);
  dropped.destroy();
  await until(async () => (await addAs(second)) === 200, 'room');
  t.equal(await (await heldPost(`${server.url}/v1/entries`, second))('rubbish'), 400);

  const overShare = [await startBody(t, server, third, 10 * MIB), await startBody(t, server, third, 10 * MIB)];
  t.equal(await until(() => overShare[0].status ?? overShare[1].status, 'a refusal'), 429, 'in the middle of a body');
});

t.test('only so much waits for the quorum, and nothing for a caller that has gone', async (t) => {
  const server = await open(t, { waiting_bytes: 40_000, publish_wait_seconds: 3600 });
  const { log } = server;
  log.publication.show = () => {};
  const reach = t.capture(log.publication, 'waitForSize', log.publication.waitForSize);
  const hangUp = new AbortController();
  const options = { token: server.token, json: anchor('a', 1), signal: hangUp.signal };
  const first = call(`${server.url}/v1/anchors`, options).catch(() => {});
  await until(() => reach.calls[0], 'a waiter');
  t.match(await server.anchors(anchor('a', 2)), { status: 202, json: { indexes: [1], proof: null } });

  const others = new PassThrough();
  const wait = (tenant) => log.whenPublished(entryJob([Buffer.from('x')], tenant), 9, others);
  const second = wait('second');
  t.equal(await wait('third'), undefined);
  hangUp.abort();
  await first;
  t.equal(await reach.calls[0].returned, undefined);
  const again = wait('acme');
  others.destroy();
  await Promise.all([second, again]);
  t.same(
    reach.calls.map(({ args }) => args[1] > 0),
    [true, false, true, false, true],
  );
});

t.test('a misspelt tenant in the config is an error', async (t) => {
  const { folder } = await makeLog(t, { config: { tenants: { Acme: { rate_limit: null } } } });
  await t.rejects(readLogFolder(folder), /tenants.*a tenant is/);
});
