import { commitToHead, NO_PREVIOUS } from '../../dist/proofs/anchor/leaf.js';
import { chainTag } from '../../dist/proofs/anchor/names.js';
import { EMPTY_ROSTER_DIGEST, nextRosterDigest } from '../../dist/proofs/anchor/roster.js';
import { encodeCbor } from '../../dist/proofs/cbor.js';
import { leafHash, parsePolicy, rootOf } from '../../dist/proofs/index.js';
import { formatCheckpoint } from '../../dist/proofs/tlog/checkpoint.js';
import { encodeBundle } from '../../dist/proofs/tlog/entry-bundle.js';
import { formatInclusionProof } from '../../dist/proofs/tlog/inclusion-proof.js';
import { COSIGNER_KEY, formatVkey, NOTE_KEY } from '../../dist/proofs/tlog/keys.js';
import { uint64 } from '../../dist/proofs/encoding.js';
import { proveConsistency, proveInclusion, proveInclusions } from '../../dist/proofs/merkle/prove.js';
import { encodeAnchor } from '../../dist/proofs/write/anchor.js';
import { cosignedMessage } from '../../dist/proofs/tlog/note.js';
import { formatSignature, signNoteSync } from '../../dist/proofs/write/note.js';
import {
  encodeListAnswer,
  formatRoster,
  formatStatus,
  formatStatusList,
  formatTimeline,
} from '../../dist/proofs/write/statements.js';
import { gatherBundle } from '../../dist/src/client/bundle.js';
import { signerFromSeed } from '../../dist/src/crypto/ed25519.js';
import { hex, sha256 } from './cases.js';
import { ENTRIES, lineHeads, LINES, ORIGINAL, START, WITH_OMISSION } from './chains.js';

// One small log and its mirror, in memory.

export const ORIGIN = 'vectors.example/log';
export const NONCE = '000102030405060708090a0b0c0d0e0f';
export const NOW = START + 3600;

/** Anyone can work out these keys. */
export const signer = (name, type = NOTE_KEY, seed = sha256(name)) => signerFromSeed(name, type, seed);
export const LOG = signer(ORIGIN);
export const MIRROR = signer('vectors.example/witness');
export const COSIGNER = signer(MIRROR.key.name, COSIGNER_KEY);
export const IMPOSTOR = signer(ORIGIN, NOTE_KEY, sha256('impostor'));

export const POLICY = `log ${formatVkey(LOG.key)}\nwitness w ${formatVkey(COSIGNER.key)}\nquorum w\n`;

/** In the log's order, one a minute. */
export const ANCHORS = [];
for (const [chain, profile, length, head] of [
  ['ach_1', 'aat-ref-1', 2, ORIGINAL[1].hash],
  ['app.log', 'lines', 3, lineHeads(LINES)[2]],
  ['ach_1', 'aat-ref-1', 4, ORIGINAL[3].hash],
  ['agent/β', 'nhe-1', 2, ENTRIES[1].entry_hash],
  ['ach_1', 'aat-ref-1', 6, ORIGINAL[5].hash],
  ['ach_2', 'aat-ref-1', 5, WITH_OMISSION[4].hash],
]) {
  const [tag, index] = [chainTag('acme', chain), ANCHORS.length];
  const previous = ANCHORS.findLast((anchor) => anchor.chain === chain)?.hash ?? NO_PREVIOUS;
  const fields = { tag, profile, length, commitment: commitToHead(tag, length, Buffer.from(head, 'hex')), previous };
  const leaf = encodeAnchor(fields);
  ANCHORS.push({ ...fields, chain, head, index, leaf, hash: leafHash(leaf), time: START + 60 * (index + 1) });
}

export const SIZE = ANCHORS.length;
export const TAGS = ANCHORS.filter(({ previous }) => previous === NO_PREVIOUS).map(({ tag }) => tag);
const HASHES = ANCHORS.map(({ hash }) => hash);
const readNode = async (height, index) => rootOf(HASHES.slice(index << height, (index + 1) << height));
const anchorsOf = (tag) => ANCHORS.filter((anchor) => hex(anchor.tag) === hex(tag));

export const treeOf = (size = SIZE) => ({ origin: ORIGIN, size, root: rootOf(HASHES.slice(0, size)) });
export const inclusionPath = (index) => proveInclusion(readNode, index, SIZE);
export const consistencyPath = (from) => proveConsistency(readNode, from, SIZE);

/** The servers' `cosign` without the wait, which no key here needs. */
export function cosign(text, time, { key, sign }) {
  const bytes = Buffer.concat([uint64(time), sign(cosignedMessage(text, BigInt(time)))]);
  return { name: key.name, keyId: key.id, bytes: Uint8Array.from(bytes) };
}

export function checkpointOf(tree = treeOf(), { log = LOG, cosigners = [COSIGNER] } = {}) {
  const text = formatCheckpoint(tree);
  return signNoteSync(text, log) + cosigners.map((one) => formatSignature(cosign(text, NOW, one))).join('');
}

export async function proofOf(index, checkpoint = checkpointOf()) {
  return formatInclusionProof(ANCHORS[index].leaf, index, await inclusionPath(index), checkpoint);
}

/** What the status route answers. `edit` changes the text before it is signed. */
export async function statusOf(tag, question, { by = MIRROR, edit = (text) => text } = {}) {
  const taken = anchorsOf(tag).filter(({ time }) => time <= (question.asOf ?? NOW));
  const latest = taken.at(-1);
  const times = { first: taken[0]?.time ?? 0, last: latest?.time ?? 0, time: NOW };
  const text = formatStatus({ ...treeOf(), ...question, ...times, tag, latest: latest?.hash });
  const proof = latest ? await proofOf(latest.index) : null;
  return { status: signNoteSync(edit(text), by), checkpoint: checkpointOf(), proof };
}

export async function rosterOf(tenant, question, { by = MIRROR, edit = (text) => text } = {}) {
  const tags = TAGS.filter((tag) => hex(tag).startsWith(hex(tenant)));
  const digest = tags.reduce(nextRosterDigest, EMPTY_ROSTER_DIGEST);
  const text = formatRoster({ ...treeOf(), ...question, tenant, chains: tags.length, digest, time: NOW });
  return { roster: signNoteSync(edit(text), by), checkpoint: checkpointOf() };
}

export async function timelineOf(tag, after, nonce, { by = MIRROR, edit = (text) => text } = {}) {
  const took = anchorsOf(tag).filter(({ length }) => length > after);
  const page = { tag, backlog: 0, ordered: anchorsOf(tag)[0]?.length ?? 0, after, took };
  const text = formatTimeline({
    ...treeOf(),
    ...page,
    last: took.length > 0 ? leafHash(took.at(-1).leaf) : undefined,
    time: NOW,
    nonce,
  });
  return { timeline: signNoteSync(edit(text), by), checkpoint: checkpointOf() };
}

/** What the route of status lists answers. `most` is how many anchors it lists of a chain, and `change` alters the proof. */
export async function statusListOf(tags, nonce, { by = MIRROR, most = 16, edit = (text) => text, change } = {}) {
  const all = tags.map((tag) => anchorsOf(Buffer.from(tag, 'hex')));
  const chains = all.map((own, at) => {
    const times = { first: own[0]?.time ?? 0, last: own.at(-1)?.time ?? 0, took: own.length <= most ? own : [] };
    return { tag: Buffer.from(tags[at], 'hex'), latest: own.at(-1)?.hash, backlog: 0, ...times };
  });
  const anchors = all
    .filter((own) => own.length > 0)
    .map((own) => [own.at(-1).index, encodeBundle(own.slice(own.length <= most ? 0 : -1).map(({ leaf }) => leaf))]);
  const indexes = anchors.map(([index]) => index);
  const proof = { anchors, path: await proveInclusions(readNode, indexes, SIZE) };
  const note = signNoteSync(edit(formatStatusList({ ...treeOf(), chains, time: NOW, nonce })), by);
  return encodeListAnswer(note, checkpointOf(), { ...proof, ...change?.(proof) });
}

const mirror = {
  status: statusOf,
  statuses: (tags, nonce) => statusListOf(tags, nonce, { most: 2 }),
  timeline: timelineOf,
  roster: rosterOf,
  history: async (tag, after) =>
    encodeBundle(anchorsOf(tag).flatMap(({ length, leaf }) => (length > after ? leaf : []))),
  tags: async (_tenant, after) => Buffer.concat(TAGS.slice(after)),
};

/** With the mirror's answers alone, as if the log were gone. No chains means all, and the roster. */
export const bundleOf = (...chains) => gather({ chains });

/** A bundle of all chains in version 3. Its status list lacks the anchors of `ach_1`, which has three. */
export const bundleInParts = () => gather({ listsAbove: 0 });

async function gather(options) {
  const findSource = (_origin, witness) => witness && mirror;
  const names = new Set(ANCHORS.map(({ chain }) => chain));
  const request = { policy: parsePolicy(POLICY), nonce: NONCE, findSource, tenant: 'acme', names };
  return (await gatherBundle({ ...request, ...options })).file;
}

/** A bundle of one chain in version 1, which has no timelines. With `asOf`, it has the status as of then too. */
export async function bundleOfVersionOne(chain, asOf) {
  const tag = chainTag('acme', chain);
  const answers = [];
  for (const time of new Set([undefined, asOf])) {
    const { status, checkpoint, proof } = await statusOf(tag, { nonce: NONCE, asOf: time });
    answers.push([formatVkey(COSIGNER.key), tag, time ?? null, status, checkpoint, proof]);
  }
  const history = [tag, await mirror.history(tag, 0)];
  return encodeCbor(['anchorlog/bundle/v1', ORIGIN, 'acme', NONCE, asOf ?? null, answers, [history], new Uint8Array()]);
}
