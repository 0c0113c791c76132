import { once } from 'node:events';
import { connect } from 'node:net';
import t from 'tap';
import { PublishingLag } from '../../../dist/src/log/fairness/publishing-lag.js';
import { until } from '../../support/commands.js';
import { event, member, parseLines } from '../../support/hosted.js';
import { api, holdCommits, isProblem, openLog, range } from '../../support/log-harness.js';
import { call, makeLog, makeToken, startStack } from '../../support/servers.js';

async function send(t, { url }, text) {
  const socket = connect(new URL(url).port, '127.0.0.1').on('error', () => {});
  t.teardown(() => socket.destroy());
  await once(socket, 'connect');
  socket.write(text);
  return socket;
}
const get = (path, token) => `GET ${path} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer ${token}\r\n\r\n`;

t.test("a tenant's batches wait for each other, and small writes wait for none", async (t) => {
  const server = await openLog(t, await makeLog(t));
  const other = api(server, await makeToken(server, 'other'));
  const batch = (name) => range(50, (at) => `${name} ${at} `.padEnd(50_000));
  const pooled = (items) => until(() => server.log.sequencer.pool.items >= items, `a pool of ${items}`);
  const release = holdCommits(server.store);
  const answers = [server.entries(batch('first'))];
  await pooled(50);
  const second = server.entries(batch('second'));
  answers.push(other.add('x'), server.add('y'));
  await pooled(52);
  let isAnswered = false;
  void second.then(() => (isAnswered = true));
  await until(() => isAnswered || server.log.sequencer.pool.items > 52, 'the second to be refused or taken');
  release();
  const refused = await second;
  isProblem(t, refused, 429, 'tenant-busy');
  t.match(refused.json.detail, /share of the log's time.* 5 s/);
  for (const { status } of await Promise.all(answers)) t.equal(status, 200);
  t.equal((await server.entries(batch('second'))).status, 200);
});

t.test('batches wait while the witnesses are far behind, unless those are failing', async (t) => {
  const log = { tree: { size: 16_384 }, publication: { current: { size: 0 } }, publisher: { isFailing: false } };
  log.sequencer = { pool: { items: 0 } };
  const lag = new PublishingLag(log);
  t.equal(lag.isBehind, false);
  log.sequencer.pool.items++;
  t.equal(lag.isBehind, true, 'by leaves');
  log.publication.current.size = 16_000;
  t.equal(lag.isBehind, false);
  lag.noteStored(9_000_000);
  t.equal(lag.isBehind, true, 'by bytes');
  log.publisher.isFailing = true;
  t.equal(lag.isBehind, false);
  log.publisher.isFailing = false;
  log.publication.current.size = log.tree.size;
  t.equal(lag.isBehind, false);
});

t.test('a tenant that takes no answers gets no more, until it hangs up', async (t) => {
  const server = await openLog(t, await makeLog(t));
  const [greedy, other] = [await member(server), await member(server, { tenant: 'other' })];
  const records = range(10, (at) => event({ text: String(at).repeat(at < 2 ? 1 : 1_000_000) }));
  const { json } = await greedy.append('c', records);
  t.same(parseLines((await greedy.read('c')).text), json.records, 'an export in parts is whole');
  const size = server.log.tree.size;
  const sockets = await Promise.all(range(12, () => send(t, server, get('/v1/records', greedy.token))));
  await until(() => server.log.tree.size >= size + 4, 'some searches');
  const refused = await greedy.ask('/v1/chains');
  isProblem(t, refused, 429, 'tenant-busy');
  t.match(refused.json.detail, /16777216 bytes of answers/);
  t.equal((await other.ask('/v1/chains')).status, 200);
  for (const socket of sockets) socket.destroy();
  t.equal((await greedy.ask('/v1/chains')).status, 200);
});

t.test('a broken body of escapes or spaces is refused without a search for the fault', async (t) => {
  const server = await openLog(t, await makeLog(t));
  for (const body of [`["${'\\n'.repeat(1_000_001)}`, `[${' '.repeat(1_000_001)}`]) {
    const { status, json } = await server.get('/v1/entries', { token: server.token, body });
    t.match([status, json.detail], [400, /not strict JSON, and has over 1000000 spaces and escapes/]);
  }
  const spaced = { token: server.token, body: `[${' '.repeat(1_000_001)}"eA=="]` };
  t.equal((await server.get('/v1/entries', spaced)).status, 200);
});

t.test('whoever holds the most connections loses one to a new caller', async (t) => {
  const { log, token } = await startStack(t, { witnesses: [], config: { limits: { connections: 8 } } });
  const noisy = await makeToken(log, 'noisy');
  const ask = async (socket, as) => {
    socket.write(get('/v1/token', as));
    const [answer] = await Promise.race([once(socket, 'data'), once(socket, 'close')]).catch(() => []);
    return String(answer).slice(9, 12);
  };
  const kept = await send(t, log, '');
  t.equal(await ask(kept, token), '200');
  for (let count = 0; count < 20; count++) await send(t, log, 'GET /checkpoint HTTP/1.1\r\n');
  t.equal(await ask(await send(t, log, ''), token), '200', 'beside callers with no token');
  for (let count = 0; count < 20; count++) await ask(await send(t, log, ''), noisy);
  t.equal(await ask(await send(t, log, ''), token), '200', 'beside a tenant');
  t.equal(await ask(kept, token), '200', 'the oldest connection is still open');
  t.match((await call(`${log.url}/metrics`)).text, /reason="too-many-connections"/);
});
