import { hash } from 'node:crypto';
import { gzipSync } from 'node:zlib';
import t from 'tap';
import { anchorLeaf, HandMadeLog, makeKey, plainLeaves, sha256 } from '../../support/hand-made-log.js';
import { startWitness } from '../../support/servers.js';
import { Contract } from './contract.js';

const tag = sha256('chain').toString('hex');
const tenant = tag.slice(0, 32);
const leaves = [anchorLeaf(sha256('chain'), 1), ...plainLeaves(299)];

const OF_ANCHORS = {
  getStatus: { tag },
  getStatuses: { tags: tag },
  getHistory: { tag },
  getTimeline: { tag },
  getRoster: { tenant },
  getRosterTags: { tenant },
};
const OF_TREE = {
  getTile: { level: 'entries', index: '000' },
  getPartialTile: { level: 0, index: '001', width: 44 },
  getProof: { index: 0 },
  getInclusion: { index: 0, size: 3 },
  getConsistency: { from: 1, to: 3 },
  ...OF_ANCHORS,
};
const READS = { getCheckpoint: {}, ...OF_TREE };

for (const mode of ['mirror', 'checkpoint']) {
  for (const token of [undefined, 'reader']) {
    t.test(`a ${token ? 'private' : 'public'} witness in ${mode} mode answers as described`, async (t) => {
      const isMirror = mode === 'mirror';
      const witness = await startWitness(t, { mode, config: { read_token_sha256: token && hash('sha256', token) } });
      const contract = await Contract.of(witness);
      const log = await HandMadeLog.followed(witness, leaves);
      const ask = contract.client(witness, { token, origin: log.originHash });
      const submit = contract.client(witness);
      const readAll = async (wanted, more) => {
        for (const [id, request] of Object.entries(READS))
          await ask(t, id, isMirror || id === 'getCheckpoint' ? wanted : '404 checkpoints-only', {
            ...request,
            ...more,
          });
      };

      await readAll('404 no-checkpoint');
      await readAll('404 unknown-log', { origin: '0'.repeat(64) });
      await readAll('404 not-found', { origin: 'log' });
      await submit(t, 'addEntries', isMirror ? '422 no-checkpoint' : '404 checkpoints-only', {
        body: log.entriesBody(0, 1),
      });
      await offerCheckpoints(t, submit, log);
      if (isMirror) await uploadLeaves(t, submit, log);
      await readAll(200);
      if (isMirror) await refuseAsMirror(t, ask, witness);

      for (const id of ['getPage', 'getAbout', 'getHealth', 'getReadiness', 'getDescription']) await submit(t, id, 200);
      await ask(t, 'getMetrics', 200);
      const guarded = contract.operations.filter(({ security }) => security.length > 0).map((one) => one.operationId);
      t.strictSame(guarded, token ? [...Object.keys(READS), 'getMetrics'] : []);
      for (const id of guarded) {
        await ask(t, id, '401 no-token', { ...READS[id], token: undefined });
        await ask(t, id, '401 bad-token', { ...READS[id], token: 'other' });
      }
      // A witness is unready only once it halts or stops.
      t.strictSame(contract.unmet(), ['getReadiness refusing']);
    });
  }
}

async function offerCheckpoints(t, submit, log) {
  const offer = (wanted, body) => submit(t, 'addCheckpoint', wanted, { body });
  const forged = new HandMadeLog(log.witness, leaves, { origin: log.origin, key: makeKey(log.origin) });
  await offer(200, log.checkpointBody(0, 3));
  await offer(409, log.checkpointBody(0, 300));
  await offer('422 inconsistent', log.fork(plainLeaves(300)).checkpointBody(3, 300));
  await offer('403 bad-signature', forged.checkpointBody(3, 300));
  await offer('404 unknown-log', new HandMadeLog(log.witness, leaves).checkpointBody(0, 3));
  await offer('400 bad-request', 'old');
  await offer('413 too-large', Buffer.alloc(600_000));
  await offer(200, log.checkpointBody(3, 300));
}

async function uploadLeaves(t, submit, log) {
  const upload = (wanted, body, more) => submit(t, 'addEntries', wanted, { body, ...more });
  await upload('422 bad-proof', log.fork(plainLeaves(300)).entriesBody(0, 300));
  await upload('404 unknown-log', new HandMadeLog(log.witness, leaves).entriesBody(0, 3));
  await upload('415 bad-encoding', log.entriesBody(0, 300), { 'Content-Encoding': 'br' });
  await upload('400 bad-request', 'x');
  await upload(409, log.entriesBody(256, 300));
  await upload(202, log.entriesBody(0, 300, log.packages(0, 300).slice(0, 1)));
  await upload(200, gzipSync(log.entriesBody(256, 300)), { 'Content-Encoding': 'gzip' });
}

async function refuseAsMirror(t, ask, witness) {
  for (const id of ['getProof', 'getConsistency'])
    await ask(t, id, '406 not-acceptable', { ...READS[id], accept: 'application/cose' });

  const opaque = await HandMadeLog.followed(witness, leaves, { opaque: true });
  await opaque.publish(0, 3);
  for (const [id, request] of Object.entries(OF_ANCHORS))
    await ask(t, id, '404 opaque-log', { ...request, origin: opaque.originHash });

  const broken = await HandMadeLog.followed(witness, [leaves[0], leaves[0]]);
  await broken.addCheckpoint(0, 2);
  await ask(t, 'addEntries', '422 anchor-rule', { body: broken.entriesBody(0, 2) });
}
