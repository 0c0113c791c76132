// This folder verifies single records of hosted chains, which the log stores and anchors record by record. Start at
// `verifyRecordProof` below. content.ts has the salted hashes that keep content out of a record.
// A record proof must be checkable with a policy alone, without the rest of its chain.

import { readAnchorOf } from '../anchor/history.js';
import { commitToHead, findBrokenRule, type HashedAnchor } from '../anchor/leaf.js';
import { chainTag, isChainName, isTenant } from '../anchor/names.js';
import { equalBytes, parseBase64 } from '../encoding.js';
import { AnchorlogError, malformed, quote } from '../errors.js';
import { parseExactJson } from '../json/exact.js';
import { MAX_RECORD_BYTES } from '../json/splitter.js';
import { isJsonObject, parseStrictJson, type JsonObject } from '../json/strict.js';
import { FILE_RECORD_PROOF_FORMAT, verifyFileRecordProof } from '../private/record-proof.js';
import { verifyInclusionProof } from '../tlog/inclusion-proof.js';
import type { Policy } from '../tlog/policy.js';
import type { CheckedCheckpoint } from '../tlog/trust.js';
import { checkLinkedRecord, rulesForProfile, type LinkedRecord } from './linked-record.js';

export const RECORD_PROOF_FORMAT = 'anchorlog/record-proof/v1';
/** Two records and three proofs, with room for someone's pretty-printing. */
export const MAX_RECORD_PROOF_BYTES = 8 * MAX_RECORD_BYTES;

/** A record proof as it is sent and saved, in JSON. */
export interface RecordProof {
  format: typeof RECORD_PROOF_FORMAT;
  tenant: string;
  chain: string;
  profile: string;
  record: JsonObject;
  /** The tlog-proof of the record's anchor. */
  proof: string;
  /** The anchor before that one, in base64; null for a chain's first. */
  previous: string | null;
  /** The tlog-proof of the next record's anchor, which shows nothing of that record. Proofs of 0.1.0 lack it. */
  next_anchor?: string | null;
  /** Null unless the next record was asked for. */
  next: { record: JsonObject; proof: string } | null;
}

export interface ProvenRecord {
  tenant: string;
  chain: string;
  profile: string;
  /** The record's position in its chain, from 1. */
  position: number;
  /** A JSON record, or a line of a `lines` chain. */
  record: JsonObject | string;
  /** The record after it. Null if the proof has none, which does not show that there is none. */
  next: JsonObject | null;
  /** Whether the proof shows that the chain goes on, by the next record or by its anchor. */
  isFollowed: boolean;
  checkpoint: CheckedCheckpoint;
  /** Only for a record of a file: the time by which a quorum had its anchor, or null if no witness dates it. */
  witnessed?: number | null;
}

interface AnchoredRecord extends LinkedRecord, Pick<ProvenRecord, 'checkpoint'> {
  record: JsonObject;
  anchored: HashedAnchor;
}

function badProof(message: string): AnchorlogError {
  return new AnchorlogError('bad-proof', message);
}

/**
 * Checks that a record is at its position, and if hosted is linked to its neighbours, under a checkpoint that the policy's quorum
 * cosigned. The tenant and the chain in the result are proven, but the caller must check that they are the expected
 * ones.
 * @throws `malformed`, `unknown-log`, `bad-signature`, `no-quorum` or `bad-proof`
 */
export function verifyRecordProof(text: string, policy: Policy): ProvenRecord {
  if (text.length > MAX_RECORD_PROOF_BYTES) throw malformed(`the proof is over ${MAX_RECORD_PROOF_BYTES} bytes`);
  const unmarked = text.replace(/^\ufeff/, '');
  const exact = parseExactJson(unmarked, 'the proof');
  if (isJsonObject(exact) && exact.format === FILE_RECORD_PROOF_FORMAT)
    return { ...verifyFileRecordProof(exact, unmarked, policy), next: null, isFollowed: false };
  const file = parseStrictJson(unmarked, 'the proof');
  if (!isJsonObject(file) || file.format !== RECORD_PROOF_FORMAT) {
    throw malformed(`the proof's "format" is neither "${RECORD_PROOF_FORMAT}" nor "${FILE_RECORD_PROOF_FORMAT}"`);
  }
  const { tenant, chain, previous, next } = file;
  if (!isTenant(tenant) || !isChainName(chain)) throw malformed('the proof names no tenant and chain');
  const rules = rulesForProfile(file.profile);
  const tag = chainTag(tenant, chain);
  const commitsTo = ({ anchor }: HashedAnchor, length: number, head: Uint8Array): boolean =>
    anchor.profile === rules.name &&
    anchor.length === length &&
    equalBytes(anchor.commitment, commitToHead(tag, length, head));

  const prove = ({ record, proof }: JsonObject, what: string): AnchoredRecord => {
    if (typeof proof !== 'string') throw malformed(`${what} comes with no proof of its anchor`);
    const placement = checkLinkedRecord(rules, record, what);
    const { leaf, checkpoint } = verifyInclusionProof(proof, policy);
    const anchored = readAnchorOf(tag, leaf);
    if (!commitsTo(anchored, placement.position, placement.head)) throw badProof(`${what} is not what was anchored`);
    if (placement.chain !== chain) throw badProof(`${what} is of the chain ${quote(placement.chain)}`);
    if (((record as JsonObject).tenant ?? tenant) !== tenant) throw badProof(`${what} is of another tenant`);
    return { ...placement, anchored, checkpoint, record: record as JsonObject };
  };

  const own = prove(file, 'the record');
  const before = typeof previous === 'string' ? readAnchorOf(tag, parseBase64(previous, '"previous"')) : undefined;
  // A first record may link to a signed opening in place of the genesis value. The record's hash covers the opening,
  // and checking who signed it is left to "verify --opened-by".
  const isFirst = own.position === 1 && (equalBytes(own.link, rules.genesis(chain)) || 'opening' in own.record);
  if (
    findBrokenRule(before, own.anchored.anchor) ||
    !(before ? commitsTo(before, own.position - 1, own.link) : isFirst)
  ) {
    throw badProof('the record does not link to the one that was anchored before it');
  }

  if (next !== null && !isJsonObject(next)) throw malformed('"next" is neither null nor a record with its proof');
  const after = next && prove(next, 'the next record');
  if (after) {
    const follows = after.position === own.position + 1 && equalBytes(after.link, own.head);
    const isAnchoredNext =
      after.checkpoint.origin === own.checkpoint.origin && !findBrokenRule(own.anchored, after.anchored.anchor);
    if (!follows || !isAnchoredNext) throw badProof('the next record does not link to this one');
  }
  const nextAnchor = file.next_anchor ?? null;
  if (nextAnchor !== null) checkNextAnchor(nextAnchor, own, policy);
  const { position, record, checkpoint } = own;
  const isFollowed = next !== null || nextAnchor !== null;
  return { tenant, chain, profile: rules.name, position, record, next: after?.record ?? null, isFollowed, checkpoint };
}

/** Checks that the log anchored one more record directly after this one. */
function checkNextAnchor(proof: unknown, own: AnchoredRecord, policy: Policy): void {
  if (typeof proof !== 'string') throw malformed('"next_anchor" is neither null nor a tlog-proof');
  const { leaf, checkpoint } = verifyInclusionProof(proof, policy);
  const { anchor } = readAnchorOf(own.anchored.anchor.tag, leaf);
  const follows = anchor.length === own.position + 1 && !findBrokenRule(own.anchored, anchor);
  if (!follows || checkpoint.origin !== own.checkpoint.origin)
    throw badProof('the next anchor does not link to this one');
}
