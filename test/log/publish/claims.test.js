import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { parsePolicy, verifyCheckpoint } from '../../../dist/proofs/index.js';
import { originHash } from '../../../dist/proofs/tlog/checkpoint.js';
import { readLogFolder } from '../../../dist/src/log/folder.js';
import { signCheckpoint } from '../../../dist/src/log/sequence/sequencer.js';
import { keyHolder } from '../../proofs/signing.js';
import { until } from '../../support/commands.js';
import { api, isProblem, openLog, range } from '../../support/log-harness.js';
import { keepStore } from '../../support/maintenance.js';
import { levelOnly } from '../../support/postgres.js';
import { call, makeLog, mockServer, ORIGIN, policyText, startStack, whenReady } from '../../support/servers.js';

const [claimant, honest] = [keyHolder('w'), keyHolder('honest')];
const cosigning = (holder) => (_request, response, body) =>
  response.end(holder.cosign(`${body.toString().split('\n\n')[1]}\n`));
const honestUrl = await mockServer(t, cosigning(honest));

/** Each way to say that the store is old, with the size of the checkpoint that would prove it. */
const CLAIMS = [
  ['is ahead', 999, () => [409, '999\n']],
  ['gives an empty 409 at its own size', 5, (old) => [409, old === 5 ? '' : '5\n']],
  ['names its own size again', 5, () => [409, '5\n']],
  ['has another root at our size', 5, (old) => (old === 5 ? [422, ''] : [409, '5\n'])],
  ['refuses the proof from its size', 3, (old) => (old === 3 ? [422, ''] : [409, '3\n'])],
  ['holds more leaves than we do', 6, (old) => (Number.isNaN(old) ? [409, '5\n6\n\n'] : [200, ''])],
];

/** A log of five leaves, whose witness `w` answers so. `shown(made)` gives what it shows as its `header` or `published`. */
async function claimed(t, answer, { quorum = 'honest', shown = () => ({}) } = {}) {
  const made = await makeLog(t);
  const alone = await openLog(t, made);
  await alone.entries(range(5, String));
  const own = alone.log.publication.current.note;
  await alone.close();

  const { header, published } = await shown(made, own);
  const state = { isClaiming: true };
  const url = await mockServer(t, (request, response, body) => {
    if (request.method === 'GET') return response.writeHead(published ? 200 : 404).end(published);
    if (!state.isClaiming) return cosigning(claimant)(request, response, body);
    const [status, text] = answer(Number(/^old (\d+)/.exec(body.toString())?.[1]));
    response.writeHead(status, header ? { 'Anchorlog-Latest': Buffer.from(header).toString('base64') } : {}).end(text);
  });
  const witnesses = [
    { name: 'w', vkey: claimant.witnessVkey, url },
    { name: 'honest', vkey: honest.witnessVkey, url: honestUrl },
  ];
  const open = () => openLog(t, made, { witnesses, quorum });
  const server = await open();
  await until(() => server.store.halted.aborted || server.log.publisher.progress()[0].failing, 'the claim');
  return { server, open, state };
}

const otherTree = async ({ folder }, size) =>
  (await signCheckpoint({ size, root: Buffer.alloc(32, 7) }, (await readLogFolder(folder)).signer)).note;

for (const [name, size, answer] of CLAIMS) {
  t.test(`a witness outside the quorum that ${name} stops nothing without proof`, async (t) => {
    const { server, open } = await claimed(t, answer);
    t.equal(server.store.halted.aborted, false);
    t.equal(server.log.publisher.claims.length, 1);
    await whenReady(server);
    await server.close();
    const again = await open();
    await whenReady(again);
    t.equal((await again.entries(['more'])).status, 200, 'nor after a restart');
  });

  for (const place of ['header', 'published']) {
    t.test(`the log halts if a witness ${name}, with the log's own checkpoint as its ${place}`, async (t) => {
      const { server } = await claimed(t, answer, {
        shown: async (made) => ({ [place]: await otherTree(made, size) }),
      });
      t.match(server.store.halted.reason, { code: 'stale', message: /the witness w .*old copy/ });
      isProblem(t, await server.add('more'), 503, 'halted');
      t.equal(server.log.tree.size, 5);
    });
  }
}

for (const [name, shown] of [
  ['rubbish', () => 'not a checkpoint'],
  ['a checkpoint that the store has', (_made, own) => own],
  ['a checkpoint by another key of the same name', async () => otherTree(await makeLog(t), 999)],
  ['a checkpoint whose size was changed', (_made, own) => own.replace('\n5\n', '\n999\n')],
]) {
  t.test(`${name} is no proof`, async (t) => {
    const { server } = await claimed(t, CLAIMS[0][2], { shown: async (...args) => ({ header: await shown(...args) }) });
    t.equal(server.store.halted.aborted, false);
  });
}

t.test('writes wait while a claimant could meet the quorum, at the start or later, and then go on', async (t) => {
  const { server, state } = await claimed(t, CLAIMS[0][2], { quorum: 'any' });
  for (const entry of ['at the start', 'later']) {
    await until(async () => (await server.get('/readyz')).status === 503, 'the claim');
    const refusal = await server.add(entry);
    isProblem(t, refusal, 503, 'not-ready');
    t.match(refusal.json.detail, /waits for a witness: w says that it has seen size 999/);
    state.isClaiming = false;
    await whenReady(server);
    t.equal((await server.entries([entry])).status, 200);
    state.isClaiming = true;
    server.log.publisher.sendHeartbeat();
  }
});

for (const [name, mode, quorum] of [
  ['a mirror of the quorum', 'mirror', 'all'],
  ['a witness outside the quorum', 'checkpoint', 'other'],
]) {
  t.test(`${name} that has gone back is reported once, with evidence, and refilled`, levelOnly, async (t) => {
    const stack = await startStack(t, { witnesses: [{ mode }, { name: 'other' }], quorum });
    const { log, witness, token } = stack;
    const client = api(log, token);
    const sizeAtWitness = async () =>
      (await call(`${witness.url}/${originHash(ORIGIN)}/checkpoint`)).text.split('\n')[1];
    const grow = async (entry, size) => {
      await client.entries([entry]);
      await until(
        async () =>
          (await sizeAtWitness()) === size && (await client.metric('anchorlog_witness_lag{witness="w"}')) === 0,
      );
    };
    const rollbacks = () => client.metric('anchorlog_witness_rollbacks{witness="w"}');
    await grow('kept', '1');
    await witness.stop();
    const putBack = keepStore(witness);
    await witness.start();
    await grow('forgotten', '2');
    t.equal(await rollbacks(), 0, 'a restart is not a rollback');

    await Promise.all([log.stop(), witness.stop()]);
    putBack();
    await witness.start();
    await whenReady(await log.start());
    await grow('more', '3');
    t.equal(await rollbacks(), 1);
    t.match(
      log.logs.filter(({ level }) => level === 'error'),
      { length: 1, 0: { witness: 'w', msg: /w is at size 1, although it had cosigned size 2/ } },
    );
    const folder = join(log.folder, 'evidence', originHash(ORIGIN));
    const kept = readdirSync(folder).map((file) => JSON.parse(readFileSync(join(folder, file))));
    t.match(kept, { length: 1, 0: { version: 1, kind: 'went-back' } });
    t.equal(verifyCheckpoint(kept[0].checkpoint, parsePolicy(policyText(log, [witness]))).size, 2, 'it signed that');
  });
}

t.test(
  'a real mirror proves a checkpoint that it has only as pending, although it is private',
  levelOnly,
  async (t) => {
    const config = { read_token_sha256: '0'.repeat(64) };
    const { log, witnesses, token } = await startStack(t, {
      witnesses: [{ config }, { name: 'other' }],
      quorum: 'other',
    });
    await log.stop();
    const putBack = keepStore(log);
    let pending = '';
    const noLeaves = await mockServer(t, async (request, response, body) => {
      if (request.url === '/add-entries') return response.writeHead(503).end();
      const { status, bytes } = await call(witnesses[0].url + request.url, { body });
      if (status === 200) pending = body.toString();
      response.writeHead(status).end(bytes);
    });
    writeFileSync(join(log.folder, 'policy'), policyText(log, [{ ...witnesses[0], url: noLeaves }], 'none'));
    await whenReady(await log.start());
    await api(log, token).add('pending');
    await until(() => pending.includes('\n1\n'), 'the mirror to accept it');
    await log.stop();
    putBack();
    writeFileSync(join(log.folder, 'policy'), policyText(log, witnesses, 'other'));
    await log.start();
    t.match(await until(() => log.logs.find(({ code }) => code === 'stale'), 'the halt'), { msg: /w has seen size 1/ });
  },
);
