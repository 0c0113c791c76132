import t from 'tap';
import { COSIGNER_KEY, parseVkey } from '../../../dist/proofs/tlog/keys.js';
import { WitnessClient } from '../../../dist/src/log/publish/witness-client.js';
import { initWitness } from '../../../dist/witness/folder.js';
import { keyHolder } from '../../proofs/signing.js';
import { scratch, until } from '../../support/commands.js';
import { isProblem, openLog, range } from '../../support/log-harness.js';
import { makeLog, mockServer } from '../../support/servers.js';

const vkey = await initWitness(scratch(), 'w.example.org', 'mirror');

for (const [name, answer] of [
  ['is ahead', () => [409, '6\n']],
  ['gives an empty 409 at its own size', (old) => [409, old === 5 ? '' : '5\n']],
  ['names its own size again', () => [409, '5\n']],
  ['has another root at our size', (old) => (old === 5 ? [422, ''] : [409, '5\n'])],
  ['refuses the proof from its size', (old) => (old === 3 ? [422, ''] : [409, '3\n'])],
  ['holds more leaves than we do', (old) => (Number.isNaN(old) ? [409, '5\n6\n\n'] : [200, ''])],
]) {
  t.test(`the log halts if a witness ${name}`, async (t) => {
    const made = await makeLog(t);
    const alone = await openLog(t, made);
    await alone.entries(range(5, String));
    await alone.close();

    const url = await mockServer(t, (_request, response, body) => {
      const [status, text] = answer(Number(/^old (\d+)/.exec(body.toString())?.[1]));
      response.writeHead(status).end(text);
    });
    const server = await openLog(t, made, { witnesses: [{ name: 'w', vkey, url }] });
    await until(() => server.store.halted.aborted, 'the halt');
    t.match(server.store.halted.reason, { code: 'stale', message: /the witness w .*old copy/ });
    isProblem(t, await server.add('more'), 503, 'halted');
    t.equal(server.log.tree.size, 5);
  });
}

t.test('a mirror that answers 202 for ever is not asked for ever', async (t) => {
  const server = await openLog(t, await makeLog(t));
  await server.entries(['a']);
  const overtaken = server.log.publication.current;
  await server.entries(['b']);

  let uploads = 0;
  const client = new WitnessClient(
    [{ name: 'w', key: parseVkey(vkey, COSIGNER_KEY) }],
    server.log.tree,
    async (route) => {
      if (route === 'add-checkpoint') return { status: 200, body: '' };
      if (++uploads > 100) throw new Error('it was asked 100 times');
      return { status: 202, body: '2\n2\n\n' };
    },
  );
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
