import { malformed } from '../errors.js';
import { isJsonObject, parseStrictJson, type JsonObject } from '../json/strict.js';

// The two JSON files: a signed head, and a key history's proofs. Signed text is kept inside JSON strings, so that an
// editor which changes line ends cannot break a signature.

export const MAX_HEAD_FILE_BYTES = 1024 * 1024;
export const MAX_PROOFS_FILE_BYTES = 16 * 1024 * 1024;

export interface HeadFile {
  note: string;
  /** The tlog-proof of the note's entry, if it was logged. */
  proof: string | null;
}

/** @throws `malformed` */
export function parseHeadFile(text: string): HeadFile {
  const what = "the signed head's file";
  const { note, proof = null } = parseVersionOne(text, what, MAX_HEAD_FILE_BYTES);
  if (typeof note === 'string' && (proof === null || typeof proof === 'string')) return { note, proof };
  throw malformed(`${what} needs "note" as text, and "proof" as text or null`);
}

/** @returns tlog-proofs of a key history's anchors. @throws `malformed` */
export function parseProofsFile(text: string): string[] {
  const what = "the file of the key history's proofs";
  const { proofs } = parseVersionOne(text, what, MAX_PROOFS_FILE_BYTES);
  if (Array.isArray(proofs) && proofs.every((proof) => typeof proof === 'string')) return proofs;
  throw malformed(`${what} needs "proofs" as a list of texts`);
}

function parseVersionOne(text: string, what: string, limit: number): JsonObject {
  if (text.length > limit) throw malformed(`${what} is longer than the limit of ${limit} bytes`);
  if (text.includes('\0')) throw malformed(`${what} is UTF-16 or not text; save it as UTF-8`);
  const value = parseStrictJson(text.replace(/^\ufeff/, ''), what);
  if (isJsonObject(value) && value.version === 1) return value;
  throw malformed(`${what} is not of version 1, which this release reads`);
}
