// This folder has COSE receipts (RFC 9942), a second encoding of the log's inclusion and consistency proofs. Start at
// `verifyCoseReceipt` below. receipt.ts has the format, and sign1.ts the envelope.
// A receipt bears no cosignature, so it must never meet a policy that asks for witnesses unless `trustLog` is set.

import { equalBytes, parseBase64, toHex } from '../encoding.js';
import { AnchorlogError, malformed } from '../errors.js';
import { rootFromPath, type TreeHead } from '../merkle/check.js';
import { leafHash } from '../merkle/hash.js';
import { checkEd25519, formatVkey, NOTE_KEY, parseVkey, verifierKey, type VerifierKey } from '../tlog/keys.js';
import { originOf, type Policy } from '../tlog/policy.js';
import { parseReceipt, type CoseProof, type Receipt } from './receipt.js';
import { toBeSigned } from './sign1.js';

/** RFC 8410: an Ed25519 key in SubjectPublicKeyInfo. */
const SPKI_PATTERN = /^302a300506032b6570032100[0-9a-f]{64}$/;

/** What a receipt is to prove: that an entry is in the log, or that the log extends a tree that the caller trusts. */
export type ReceiptClaim = { entry: Uint8Array } | { older: TreeHead & { origin?: string } };

export interface CheckedReceipt {
  /** The log of the policy that signed. Absent with a PEM key. */
  origin?: string;
  root: Uint8Array;
  /** The size and index that the receipt states. They are not signed, and other numbers may fit the same path. */
  unsigned: { size: number; index?: number };
}

/**
 * Checks a COSE receipt. It bears the log's signature alone, and that covers the root but not the tree's size.
 * @param trusted a policy, or the log's Ed25519 public key as PEM text.
 * @throws `malformed`, `bad-proof`, `bad-signature`; and `no-quorum` if all else holds, the policy asks for witnesses,
 * and `trustLog` is not set.
 */
export function verifyCoseReceipt(
  bytes: Uint8Array,
  trusted: Policy | string,
  claim: ReceiptClaim & { trustLog?: boolean },
): CheckedReceipt {
  const policy = typeof trusted === 'string' ? undefined : trusted;
  const origin = 'older' in claim ? claim.older.origin : undefined;
  const logs = typeof trusted === 'string' ? [{ key: parsePemKey(trusted) }] : trusted.logs;
  const candidates = logs.filter((log) => !policy || origin === undefined || originOf(log) === origin);
  const receipt = parseReceipt(bytes);

  for (const checked of computeReceiptRoots(receipt, claim)) {
    const message = toBeSigned(receipt.protectedBytes, checked.root);
    const signer = candidates.find(({ key }) => checkEd25519(receipt.signature, message, key));
    if (!signer) continue;
    if (policy && policy.quorum !== 'none' && claim.trustLog !== true) {
      throw new AnchorlogError('no-quorum', 'the policy asks for witnesses, and a COSE receipt bears no cosignature');
    }
    return policy ? { origin: originOf(signer), ...checked } : checked;
  }
  const subject = 'entry' in claim ? 'this entry' : 'the older tree';
  throw new AnchorlogError('bad-signature', `the receipt does not lead from ${subject} to a root that the log signed`);
}

/**
 * Computes the roots to which the receipt's proofs lead, and checks no signature.
 * @throws `bad-proof` if no proof fits the claim.
 */
export function computeReceiptRoots({ proofs, payload }: Receipt, claim: ReceiptClaim): CheckedReceipt[] {
  if ('entry' in claim === 'older' in claim) throw new AnchorlogError('bad-argument', 'give one of entry and older');
  const roots = proofs.flatMap((proof) => {
    const root = rootOfProof(proof, claim);
    if (!root || (payload && !equalBytes(payload, root))) return [];
    return { root, unsigned: { size: proof.size, ...(proof.kind === 'inclusion' && { index: proof.index }) } };
  });
  if (roots.length > 0) return roots;
  const wanted =
    'entry' in claim ? 'inclusion for this entry' : `consistency from this tree of size ${claim.older.size}`;
  throw new AnchorlogError('bad-proof', `the receipt has no sound proof of ${wanted}`);
}

function rootOfProof(proof: CoseProof, claim: ReceiptClaim): Uint8Array | undefined {
  if (proof.kind === 'inclusion' && 'entry' in claim) {
    return rootFromPath({ start: proof.index, end: proof.index + 1 }, leafHash(claim.entry), proof.size, proof.path);
  }
  if (proof.kind === 'consistency' && 'older' in claim && proof.from === claim.older.size) {
    return rootFromPath({ start: 0, end: proof.from }, claim.older.root, proof.size, proof.path);
  }
  return undefined;
}

/** @throws `malformed`, which never repeats the text: it may be a private key given by mistake. */
export function parsePemKey(pem: string): VerifierKey {
  const body = /^-----BEGIN PUBLIC KEY-----([^-]+)-----END PUBLIC KEY-----$/.exec(pem.trim())?.[1];
  const der = parseBase64(body?.replace(/\s/g, '') ?? '', 'the key');
  if (!SPKI_PATTERN.test(toHex(der))) throw malformed('the key is not one Ed25519 "PUBLIC KEY" in PEM, saved as UTF-8');
  // Round-trip through a vkey, because `parseVkey` refuses weak Ed25519 keys.
  return parseVkey(formatVkey(verifierKey('PEM', NOTE_KEY, der.subarray(-32))), NOTE_KEY);
}
