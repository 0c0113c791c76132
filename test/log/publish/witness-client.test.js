import t from 'tap';
import { COSIGNER_KEY, parseVkey } from '../../../dist/proofs/tlog/keys.js';
import { WitnessClient } from '../../../dist/src/log/publish/witness-client.js';
import { initWitness } from '../../../dist/witness/folder.js';
import { keyHolder } from '../../proofs/signing.js';
import { scratch, until } from '../../support/commands.js';
import { openLog } from '../../support/log-harness.js';
import { makeLog, mockServer, startWitness } from '../../support/servers.js';

const vkey = await initWitness(scratch(), 'w.example.org', 'mirror');

t.test('a mirror that answers 202 for ever is not asked for ever', async (t) => {
  const server = await openLog(t, await makeLog(t));
  await server.entries(['a']);
  const overtaken = server.log.publication.current;
  await server.entries(['b']);

  let uploads = 0;
  const client = new WitnessClient({
    witnesses: [{ name: 'w', key: parseVkey(vkey, COSIGNER_KEY) }],
    tree: server.log.tree,
    signer: server.signer,
    async transport(route) {
      if (route === 'add-checkpoint') return { status: 200, body: '' };
      if (++uploads > 100) throw new Error('it was asked 100 times');
      return { status: 202, body: '2\n2\n\n' };
    },
  });
  await t.rejects(client.cosign(overtaken), /no progress/);
});

/** A log whose witness has two keys at one URL. The first cosigns at `add-checkpoint`; `upload` answers `add-entries`. */
async function withTwoKeys(t, quorum, upload) {
  const [first, second] = [keyHolder('first'), keyHolder('second')];
  let text;
  const url = await mockServer(t, (request, response, body) => {
    if (request.url === '/add-entries') return response.writeHead(upload()).end(second.cosign(text));
    text = `${body.toString().split('\n\n')[1]}\n`;
    response.end(first.cosign(text));
  });
  const witnesses = [first, second].map(({ name, witnessVkey }) => ({ name, vkey: witnessVkey, url }));
  const server = await openLog(t, await makeLog(t, { config: { heartbeat_seconds: 86_400 } }), { witnesses, quorum });
  await until(async () => (await server.get('/readyz')).status === 200, 'readiness');
  return server;
}

t.test('a failed upload is tried again, though another key at that URL has cosigned', async (t) => {
  let failures = 0;
  const server = await withTwoKeys(t, 'all', () => (failures-- > 0 ? 500 : 200));
  await server.entries(['a']);
  failures = 2;
  t.match(await server.entries(['b']), { status: 200, json: { checkpoint: /\n2\n[^]*— first [^]*— second / } });
});

for (const [status, failing] of [
  [500, true],
  [404, false],
]) {
  t.test(`the key that did cosign counts when add-entries answers ${status}`, async (t) => {
    const server = await withTwoKeys(t, 'first', () => status);
    t.equal((await server.entries(['a'])).status, 200);
    t.has(server.log.publisher.progress(), [{ failing }]);
  });
}

/** A log with one mock witness, which notes each request. `answer(text)` gives `[status, body]` for a checkpoint. */
async function withMock(t, answer, settings) {
  const [holder, requests] = [keyHolder('w'), []];
  const serve = (place) =>
    mockServer(t, ({ url }, response, body) => {
      requests.push({ route: place + url, at: performance.now() });
      const [status, text] = answer(`${body.toString().split('\n\n')[1]}\n`, holder);
      response.writeHead(status).end(text);
    });
  const [url, submit_url] = [await serve('policy'), await serve('submit')];
  const config = { publish_wait_seconds: 0.01, witnesses: settings && { w: settings(submit_url) } };
  const witnesses = [{ name: 'w', vkey: holder.witnessVkey, url }];
  return { requests, server: await openLog(t, await makeLog(t, { config }), { witnesses, quorum: 'none' }) };
}

t.test('a witness that signs with another key gets no leaves', async (t) => {
  const { requests, server } = await withMock(t, (text) => [200, keyHolder('other').cosign(text)]);
  await until(async () => (await server.entries(['a'])).status === 200 && requests.length >= 4, 'some attempts');
  t.strictSame([...new Set(requests.map(({ route }) => route))], ['policy/add-checkpoint']);
});

t.test('a witness is sent no more than its qpd, a corrected request included, at its submission prefix', async (t) => {
  let isFirst = true;
  const answer = (text, holder) => (isFirst ? ((isFirst = false), [409, '0\n']) : [200, holder.cosign(text)]);
  const { requests, server } = await withMock(t, answer, (submit_url) => ({ qpd: 864_000, submit_url }));
  await until(async () => (await server.entries([String(Math.random())])) && requests.length >= 5, 'five requests');
  const gaps = requests.slice(1).map(({ at }, index) => at - requests[index].at);
  t.ok(gaps[1] >= 199 && gaps.slice(2).every((gap) => gap >= 99), gaps.join());
  t.strictSame([...new Set(requests.map(({ route }) => route))], ['submit/add-checkpoint']);
});

t.test("a refusal is told from a server's passing trouble", async (t) => {
  const server = await openLog(t, await makeLog(t));
  for (const [reply, isRefusal] of [
    [{ status: 404 }, true],
    [{ status: 403 }, true],
    [{ status: 429, waitMs: 1000 }, false],
    [{ status: 502 }, false],
  ]) {
    const witnesses = [{ name: 'w', key: parseVkey(vkey, COSIGNER_KEY) }];
    const transport = async () => ({ body: '', ...reply });
    const client = new WitnessClient({ witnesses, tree: server.log.tree, signer: server.signer, transport });
    await t.rejects(client.cosign(server.log.publication.current), { isRefusal });
  }
});

t.test('a connection that is refused spends nothing of a qpd', async (t) => {
  const log = await makeLog(t, { config: { witnesses: { w: { qpd: 1 } } } });
  const witness = await startWitness(t, { logs: [log.vkey] });
  await witness.takeDown();
  const server = await openLog(t, log, { witnesses: [witness] });
  await until(() => server.log.publisher.isFailing, 'a failed attempt');
  await witness.start();
  t.ok(await until(async () => (await server.get('/readyz')).status === 200, 'readiness'));
});
