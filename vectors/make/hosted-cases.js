import { commitToHead, NO_PREVIOUS } from '../../dist/proofs/anchor/leaf.js';
import { chainTag, leafHash, rootOf } from '../../dist/proofs/index.js';
import { proveInclusion } from '../../dist/proofs/merkle/prove.js';
import { formatInclusionProof } from '../../dist/proofs/tlog/inclusion-proof.js';
import { encodeAnchor } from '../../dist/proofs/write/anchor.js';
import { base64, invalid, valid } from './cases.js';
import { ENTRIES } from './chains.js';
import { ANCHORS, checkpointOf, ORIGIN, SIZE } from './log.js';

// The log goes on with a hosted chain of a second tenant, which has an anchor for each record.

const [tenant, chain, profile] = ['beta', ENTRIES[0].subject_id, 'nhe-1'];
const tag = chainTag(tenant, chain);
const leaves = ANCHORS.map(({ leaf }) => leaf);
for (const [slot, { entry_hash }] of ENTRIES.entries()) {
  const commitment = commitToHead(tag, slot + 1, Buffer.from(entry_hash, 'hex'));
  const previous = slot === 0 ? NO_PREVIOUS : leafHash(leaves.at(-1));
  leaves.push(encodeAnchor({ tag, profile, length: slot + 1, commitment, previous }));
}
const hashes = leaves.map(leafHash);
const tree = { origin: ORIGIN, size: hashes.length, root: rootOf(hashes) };
const readNode = async (height, index) => rootOf(hashes.slice(index << height, (index + 1) << height));

async function proven(slot, checkpoint = checkpointOf(tree)) {
  const path = await proveInclusion(readNode, SIZE + slot, tree.size);
  return { record: ENTRIES[slot], proof: formatInclusionProof(leaves[SIZE + slot], SIZE + slot, path, checkpoint) };
}

const common = { format: 'anchorlog/record-proof/v1', tenant, chain, profile };
const first = { ...common, ...(await proven(0)), previous: null, next: await proven(1) };
const second = { ...common, ...(await proven(1)), previous: base64(leaves[SIZE]), next: null };
const file = (proof) => ({ proof: JSON.stringify(proof) });

export const hostedCases = {
  'record-proof': [
    valid('the first record, with the next', file(first), { tenant, chain, position: 1 }),
    valid('with only the next anchor', file({ ...first, next_anchor: first.next.proof, next: null }), {
      tenant,
      chain,
      position: 1,
    }),
    valid('the last record', file(second), { tenant, chain, position: 2 }),
    invalid('another model', file({ ...first, record: { ...first.record, model: 'other' } }), /does not match/),
    invalid('another tenant', file({ ...first, tenant: 'acme' }), /not an anchor of this chain/),
    invalid('no anchor before it', file({ ...second, previous: null }), /does not link/),
    invalid('itself as the next', file({ ...first, next: await proven(0) }), /next record does not link/),
    invalid('its own anchor as the next', file({ ...first, next_anchor: first.proof }), /next anchor does not link/),
    invalid('not cosigned', file({ ...first, ...(await proven(0, checkpointOf(tree, { cosigners: [] }))) }), /quorum/),
  ],
};
