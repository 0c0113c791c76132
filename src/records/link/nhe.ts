import { contentHash } from '../../../proofs/hosted/content.js';
import type { JsonObject } from '../../../proofs/json/strict.js';
import { nheRules, NO_CONTENT } from '../../../proofs/profiles/nhe.js';
import { NHE_CONTENT_FIELD } from '../settings.js';
import {
  checkAndHash,
  fillChainFields,
  invalidRecord,
  type HostedProfile,
  type LinkContext,
  type LinkResult,
} from './linking.js';
import { randomBits } from './random-bits.js';

const NULL_DEFAULTS = { provider: null, model: null, token_count: null, tokenizer_id: null };

function parseContent(text: unknown, base64: unknown): Buffer | undefined {
  if (text !== undefined && base64 !== undefined) throw invalidRecord('it has both "content" and "content_base64"');
  if (text !== undefined && typeof text !== 'string') throw invalidRecord('"content" is not text');
  if (base64 === undefined) return text === undefined ? undefined : Buffer.from(text);
  const bytes = Buffer.from(typeof base64 === 'string' ? base64 : '', 'base64');
  if (bytes.toString('base64') !== base64) throw invalidRecord('"content_base64" is not standard, padded base64');
  return bytes;
}

/**
 * Chooses the salt of an entry's content. If the writer gives a hash and no salt, the hash is taken to be unsalted. A
 * hash that the log computes is always salted. Returns undefined for a retry whose stored salt was erased.
 */
function chooseSalt(given: unknown, entry: JsonObject, { earlier }: LinkContext): Uint8Array | undefined {
  if (given !== undefined) {
    if (typeof given !== 'string' || !/^([0-9a-f]{32})?$/.test(given))
      throw invalidRecord('"content_salt" is not 32 lowercase hex digits');
    if (given === '' && entry.content_hash === undefined)
      throw invalidRecord('"content_salt" is empty, and the log salts what it hashes');
    return Buffer.from(given, 'hex');
  }
  if (entry.content_hash !== undefined) return Buffer.of();
  return earlier ? earlier.salts.get(NHE_CONTENT_FIELD) : randomBits();
}

function defaultContentMode(entry: JsonObject, content: Buffer | undefined): string {
  if (content) return 'full';
  return (entry.content_hash ?? NO_CONTENT) === NO_CONTENT ? 'none' : 'hash-only';
}

/** Moves the content out of the entry, derives the fields that describe it, and links the entry. */
function link(input: JsonObject, context: LinkContext): LinkResult {
  const { content, content_base64, content_salt, ...entry } = input;
  const bytes = parseContent(content ?? undefined, content_base64 ?? undefined);
  const mode = entry.content_mode ?? defaultContentMode(entry, bytes);
  const contents: LinkResult['contents'] = new Map();
  const derived: JsonObject = bytes ? { byte_count: bytes.length } : {};

  if (mode === 'none') {
    derived.content_hash = NO_CONTENT;
  } else if (bytes) {
    const salt = chooseSalt(content_salt ?? undefined, entry, context);
    // A retry has no salt if the content was erased. It cannot be compared then, so the stored hash is reused.
    derived.content_hash = salt ? contentHash(salt, bytes) : context.earlier!.record.content_hash;
    if (mode === 'full' || salt?.length)
      contents.set(NHE_CONTENT_FIELD, salt && { salt, bytes: mode === 'full' ? bytes : undefined });
  } else if (mode === 'full') {
    if (!context.isAnchored)
      throw invalidRecord('"content_mode" is "full", and it has neither "content" nor "content_base64"');
    contents.set(NHE_CONTENT_FIELD, undefined);
  } else if (content_salt) {
    contents.set(NHE_CONTENT_FIELD, { salt: chooseSalt(content_salt, entry, context)! });
  }
  const wrong = Object.keys(derived).find((field) => (entry[field] ?? derived[field]) !== derived[field]);
  if (wrong)
    throw invalidRecord(
      `"${wrong}" does not fit ${mode === 'none' && wrong === 'content_hash' ? '"content_mode"' : 'its content'}`,
    );

  const completed = {
    ...NULL_DEFAULTS,
    ...(mode === 'none' && { byte_count: 0 }),
    ...entry,
    ...derived,
    content_mode: mode,
  };
  const time = new Date(context.now).toISOString().replace('Z', '000000Z');
  return { ...checkAndHash(nheRules, fillChainFields(nheRules, completed, context, time), context), contents };
}

export const hostedNhe: HostedProfile = {
  rules: nheRules,
  link,
  facets: ({ request_id, subject_id, capture_mode }) => ({
    task: request_id as string,
    actor: subject_id as string,
    event_type: capture_mode as string,
  }),
};
