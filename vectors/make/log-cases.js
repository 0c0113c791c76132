import { signReceipt } from '../../dist/proofs/cose/receipt.js';
import { formatCheckpoint } from '../../dist/proofs/tlog/checkpoint.js';
import { formatConsistencyProof } from '../../dist/proofs/tlog/consistency-proof.js';
import { COSIGNER_KEY, formatVkey } from '../../dist/proofs/tlog/keys.js';
import { formatSignature, signNoteSync } from '../../dist/proofs/write/note.js';
import { base64, hex, invalid, sha256, valid } from './cases.js';
import { ANCHORS, checkpointOf, consistencyPath, cosign, inclusionPath, proofOf, signer, treeOf } from './log.js';
import { COSIGNER, IMPOSTOR, LOG, MIRROR, NOW, ORIGIN, POLICY, SIZE } from './log.js';

const tree = treeOf();
const text = formatCheckpoint(tree);
const checkpoint = checkpointOf();
const unwitnessed = checkpointOf(tree, { cosigners: [] });
const forked = (size) => checkpointOf({ origin: ORIGIN, size, root: sha256('another history') });
const stranger = signer('vectors.example/stranger', COSIGNER_KEY);
const treeFields = { origin: ORIGIN, size: SIZE, root: base64(tree.root) };

const cosignature = cosign(text, NOW, COSIGNER);
const cosigned = (signature) => ({ checkpoint: unwitnessed + formatSignature(signature) });
const timeChanged = cosignature.bytes.with(7, cosignature.bytes[7] ^ 1);

const twoWitnesses = (rules) => ({
  policy: POLICY.replace('quorum w', `witness s ${formatVkey(stranger.key)} https://stranger.example\n${rules}`),
});

const proof = await proofOf(2);
const entry = hex(ANCHORS[2].leaf);
const [path, fromThree] = [await inclusionPath(2), await consistencyPath(3)];
const consistency = (older, hashes, newer = checkpoint) => ({ proof: formatConsistencyProof(older, hashes, newer) });
const older = checkpointOf(treeOf(3));

const receipt = async (claim, by = LOG) => hex(await signReceipt({ size: SIZE, ...claim }, tree.root, by));
const included = { kind: 'inclusion', index: 2, path };
const extended = await receipt({ kind: 'consistency', from: 3, path: fromThree });

export const logCases = {
  checkpoint: [
    valid('cosigned', { checkpoint }, treeFields),
    valid(
      'with an unknown signer',
      { checkpoint: checkpointOf(tree, { cosigners: [stranger, COSIGNER] }) },
      treeFields,
    ),
    valid('of an empty log', { checkpoint: checkpointOf(treeOf(0)) }, { size: 0, root: base64(sha256('')) }),
    invalid('changed after signing', { checkpoint: checkpoint.replace(`\n${SIZE}\n`, '\n7\n') }, /is not valid/),
    invalid('signed by another key', { checkpoint: checkpointOf(tree, { log: IMPOSTOR }) }, /not signed by/),
    invalid('of another log', { checkpoint: checkpointOf({ ...tree, origin: 'other' }) }, /lists no log/),
    invalid('a size with a leading zero', { checkpoint: checkpointOf({ ...tree, size: '06' }) }, /leading zeros/),
    invalid('a short root', { checkpoint: checkpointOf({ ...tree, root: tree.root.subarray(1) }) }, /31 bytes/),
    invalid('CRLF', { checkpoint: checkpoint.replaceAll('\n', '\r\n') }, /CRLF/),
  ],
  cosignature: [
    valid('by the witness', { checkpoint }, { cosigners: { w: NOW } }),
    invalid('none', { checkpoint: unwitnessed }, /quorum/),
    invalid('by an unknown witness', cosigned(cosign(text, NOW, stranger)), /quorum/),
    invalid('with its time changed', cosigned({ ...cosignature, bytes: timeChanged }), /is not valid/),
    invalid('of another checkpoint', cosigned(cosign(formatCheckpoint(treeOf(3)), NOW, COSIGNER)), /is not valid/),
    invalid('of type 0x01', { checkpoint: unwitnessed + signNoteSync(text, MIRROR).split('\n\n')[1] }, /quorum/),
  ],
  policy: [
    valid('one witness', { policy: POLICY }, { quorums: ['w'] }),
    valid('typed on Windows', { policy: `\ufeff# ours\n\n${POLICY}`.replaceAll('\n', '\r\n') }, { quorums: ['w'] }),
    valid('no witness needed', { policy: POLICY.replace('quorum w', 'quorum none') }, { quorums: ['', 'w'] }),
    valid('any of two', twoWitnesses('group g any w s\nquorum g'), { quorums: ['w', 's', 'w s'] }),
    valid('two of two', twoWitnesses('group g 2 w s\nquorum g'), { quorums: ['w s'] }),
    invalid('three of two', twoWitnesses('group g 3 w s\nquorum g'), /threshold/),
    invalid('a member twice', twoWitnesses('group g 2 w w\nquorum g'), /twice/),
    invalid('one key under two names', twoWitnesses(`witness x ${formatVkey(COSIGNER.key)}\nquorum w`), /twice/),
    invalid('a quorum that is not defined', twoWitnesses('quorum g'), /no witness or group/),
    invalid('no quorum', twoWitnesses(''), /no quorum line/),
    invalid('a wrong key ID', { policy: POLICY.replace(LOG.key.id, '00000000') }, /does not match its ID/),
  ],
  'tlog-proof': [
    valid('with its leaf', { proof }, { index: 2, leaf: entry }),
    valid('of the last leaf', { proof: await proofOf(SIZE - 1) }, { index: SIZE - 1 }),
    valid('with the leaf given apart', { proof: proof.replace(/extra .*\n/, ''), entry }, { index: 2, leaf: entry }),
    invalid('another leaf', { proof, entry: hex(ANCHORS[3].leaf) }, /does not lead/),
    invalid('another index', { proof: proof.replace('index 2', 'index 3') }, /does not lead/),
    invalid('a hash too few', { proof: proof.replace(`${base64(path[2])}\n`, '') }, /does not lead/),
    invalid('another valid checkpoint', { proof: await proofOf(2, forked(SIZE)) }, /does not lead/),
    invalid('no cosignature', { proof: await proofOf(2, unwitnessed) }, /quorum/),
  ],
  'consistency-proof': [
    valid('from 3', consistency(older, fromThree), { from: 3, to: SIZE }),
    valid('from a power of two', consistency(checkpointOf(treeOf(4)), await consistencyPath(4)), { from: 4, to: SIZE }),
    valid('between equal trees', consistency(checkpoint, []), { from: SIZE, to: SIZE }),
    invalid('from an empty log', consistency(checkpointOf(treeOf(0)), []), /empty log/),
    invalid('from another history', consistency(forked(3), fromThree), /does not show/),
    invalid('between two roots of one size', consistency(forked(SIZE), []), /does not show/),
    invalid('to a smaller tree', consistency(checkpoint, fromThree, older), /does not show/),
    invalid('to a checkpoint with no cosignature', consistency(older, fromThree, unwitnessed), /quorum/),
  ],
  'cose-receipt': [
    valid('inclusion', { receipt: await receipt(included), entry }, { root: treeFields.root }),
    valid('consistency', { receipt: extended, older }, { root: treeFields.root }),
    invalid('another entry', { receipt: await receipt(included), entry: hex('other') }, /does not lead/),
    invalid('another index', { receipt: await receipt({ ...included, index: 3 }), entry }, /does not lead/),
    invalid('signed by another key', { receipt: await receipt(included, IMPOSTOR), entry }, /does not lead/),
    invalid('from another history', { receipt: extended, older: forked(3) }, /no sound proof/),
    invalid('consistency, offered for inclusion', { receipt: extended, entry }, /no sound proof/),
    invalid('a trailing byte', { receipt: `${await receipt(included)}00`, entry }, /the receipt .*(after|trailing)/),
  ],
};
