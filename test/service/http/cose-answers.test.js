import t from 'tap';
import { verifyCoseReceipt } from '../../../dist/proofs/index.js';
import { haltAsDamaged } from '../../../dist/src/store/store.js';
import { HandMadeLog, plainLeaves } from '../../support/hand-made-log.js';
import { isProblem, openLog } from '../../support/log-harness.js';
import { hashLeaf, treeHash } from '../../support/merkle.js';
import { makeLog, startWitness } from '../../support/servers.js';

const COSE = 'application/cose';
const accepting = (Accept) => ({ headers: { Accept } });
const leaves = plainLeaves(300);
const treeOf = (size) => ({ size, root: treeHash(leaves.slice(0, size).map(hashLeaf)) });
const log = await openLog(t, await makeLog(t));
await log.entries(leaves);

t.test('the receipts are of the tree that was asked for', async (t) => {
  for (const [path, claim, size] of [
    ['proof/299', { entry: leaves[299] }, 300],
    ['consistency?from=256', { older: treeOf(256) }, 300],
    ['consistency?from=7&to=260', { older: treeOf(7) }, 260],
    ['consistency?from=300', { older: treeOf(300) }, 300],
  ]) {
    const { root, unsigned } = verifyCoseReceipt(
      (await log.get(`/v1/${path}`, accepting(COSE))).bytes,
      log.policy,
      claim,
    );
    t.same([Buffer.from(root), unsigned.size], [treeOf(size).root, size], path);
  }
  isProblem(t, await log.get('/v1/consistency?from=0', accepting(COSE)), 400, 'bad-request');
  isProblem(t, await log.get('/v1/consistency?from=1&to=301', accepting(COSE)), 404, 'not-found');
  isProblem(t, await log.get('/v1/proof/300', accepting(COSE)), 404, 'not-found');
});

t.test('only the log gives one, and only to a caller who prefers it', async (t) => {
  const mirror = await HandMadeLog.followed(await startWitness(t), leaves);
  await mirror.publish(0, 300);
  const seen = ({ status, headers }) => [status, headers.get('Content-Type').split(';')[0], headers.get('Vary')];
  for (const [path, usual] of [
    ['v1/proof/1', 'text/plain'],
    ['v1/consistency?from=1', 'application/json'],
  ]) {
    for (const [accept, fromLog, fromMirror] of [
      ['*/*', usual, usual],
      ['image/png', usual, usual],
      [`${COSE};q=0, */*`, usual, usual],
      [`${COSE};q=0.5, ${usual}`, usual, usual],
      [`${COSE}, */*;q=0.1`, COSE, usual],
      [COSE, COSE],
      [`${COSE}; cose-type="cose-sign1"`, COSE],
    ]) {
      t.same(seen(await log.get(`/${path}`, accepting(accept))), [200, fromLog, 'Accept'], accept);
      const wanted = fromMirror ? [200, fromMirror] : [406, 'application/problem+json'];
      t.same(seen(await mirror.read(path, accepting(accept))), [...wanted, 'Accept'], accept);
    }
  }
});

t.test('a halted log signs neither a receipt nor a roster', async (t) => {
  haltAsDamaged(log.store, 'a test says so');
  for (const path of ['proof/1', 'consistency?from=1', `roster/${'0'.repeat(32)}`]) {
    isProblem(t, await log.get(`/v1/${path}`, accepting(COSE)), 503, 'halted', path);
  }
});
