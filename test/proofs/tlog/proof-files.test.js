import t from 'tap';
import { parsePolicy, verifyConsistencyProof, verifyInclusionProof } from '../../../dist/proofs/index.js';
import { formatConsistencyProof } from '../../../dist/proofs/tlog/consistency-proof.js';
import { consistencyPath, hashLeaf, inclusionPath, treeHash } from '../../support/merkle.js';
import { flipped, keyHolder, proofFile, signedCheckpoint } from '../signing.js';

const [log, otherLog, witness] = ['log', 'other', 'witness'].map((name) => keyHolder(name));
const policy = parsePolicy(`log ${log.logVkey}\nlog ${otherLog.logVkey}\nwitness w ${witness.witnessVkey}\nquorum w`);
const leaves = ['', ...'bcdefgh'].map((text) => Buffer.from(text));
const hashes = (size) => leaves.slice(0, size).map(hashLeaf);
const at = (size, cosigners = [witness], signer = log) =>
  signedCheckpoint(signer, size, treeHash(hashes(size)), cosigners);

t.test('tlog-proof', async (t) => {
  const proof = (checkpoint, index = 2) => proofFile(leaves[index], index, inclusionPath(index, hashes(7)), checkpoint);
  const good = proof(at(7));
  const bare = good.replace(/extra .*\n/, '');
  t.has(verifyInclusionProof(good, policy), { index: 2, leaf: { 0: 0x63, length: 1 }, checkpoint: { size: 7 } });
  t.equal(verifyInclusionProof(bare, policy, leaves[2]).index, 2);
  t.equal(verifyInclusionProof(proof(at(7), 0), policy).leaf.length, 0, 'an empty entry');
  for (const [name, text, code, entry] of [
    ['another valid checkpoint', proof(at(8)), 'bad-proof'],
    ['another index', good.replace('index 2', 'index 3'), 'bad-proof'],
    ['another entry than the extra line', good, 'bad-proof', leaves[3]],
    ['no entry', bare, 'bad-proof'],
    ['no cosignature', proof(at(7, [])), 'no-quorum'],
    ['another version', good.replace('@v1', '@v2'), 'malformed'],
    ['no index', good.replace('index 2\n', ''), 'malformed'],
    ['a leading zero', good.replace('index 2', 'index 02'), 'malformed'],
    ['CRLF', good.replaceAll('\n', '\r\n'), 'malformed'],
    ['64 hashes', proofFile(leaves[2], 2, Array(64).fill(hashes(1)[0]), at(7)), 'malformed'],
  ]) {
    t.throws(() => verifyInclusionProof(text, policy, entry), { code }, name);
  }
});

t.test('the consistency proof file', async (t) => {
  const path = consistencyPath(3, hashes(7));
  const verify = (...parts) => verifyConsistencyProof(formatConsistencyProof(...parts), policy);
  t.has(verify(at(3, []), path, at(7)), { older: { size: 3 }, newer: { size: 7 } });
  t.has(verify(at(7), [], at(7)), { older: { size: 7 }, newer: { size: 7 } });
  for (const [name, code, ...parts] of [
    ['another newer checkpoint', 'bad-proof', at(3), path, at(8)],
    ['another older checkpoint', 'bad-proof', at(2), path, at(7)],
    ['a fork of equal size', 'bad-proof', signedCheckpoint(log, 7, treeHash(hashes(6))), [], at(7)],
    ['a damaged hash', 'bad-proof', at(3), path.with(0, flipped(path[0])), at(7)],
    ['shrinking', 'bad-proof', at(7), path, at(3)],
    ['from size 0', 'bad-proof', at(0), [], at(7)],
    ['two logs', 'bad-proof', at(3, [], otherLog), path, at(7)],
    ['an older one that the log did not sign', 'bad-signature', at(3, [], keyHolder('log', witness.seed)), path, at(7)],
    ['no quorum on the newer one', 'no-quorum', at(3), path, at(7, [])],
  ]) {
    t.throws(() => verify(...parts), { code }, name);
  }
});
