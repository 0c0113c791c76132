import { base64 } from '@scure/base';
import { equalBytes, hexToBytes, utf8ToBytes } from '../../proofs/encoding.js';
import { AnchorlogError } from '../../proofs/errors.js';
import { contentHash, isPlaceholder } from '../../proofs/hosted/content.js';
import { checkLinkedRecord, type LinkedRecord } from '../../proofs/hosted/linked-record.js';
import { canonicalJson } from '../../proofs/json/canonical.js';
import { isJsonObject, type JsonObject } from '../../proofs/json/strict.js';
import type { JsonRules } from '../../proofs/profiles/json-profile.js';

const CONTENT_FIELDS = ['content', 'content_base64', 'content_salt'];

/**
 * Whether the record that the log linked has every value that was sent. A protected field is accepted unchecked,
 * because the log returns its digest without the salt.
 */
function containsSent(linked: unknown, sent: unknown): boolean {
  if (isPlaceholder(linked)) return true;
  if (!isJsonObject(linked) || !isJsonObject(sent)) return canonicalJson(linked) === canonicalJson(sent);
  return Object.entries(sent).every(
    ([key, value]) => value === undefined || (Object.hasOwn(linked, key) && containsSent(linked[key], value)),
  );
}

/** Whether an `nhe-1` entry has the size of the content that was sent and, if a salt was sent too, its hash. */
function matchesSentContent(linked: JsonObject, { content, content_base64, content_salt }: JsonObject): boolean {
  const bytes =
    typeof content === 'string'
      ? utf8ToBytes(content)
      : typeof content_base64 === 'string'
        ? base64.decode(content_base64)
        : undefined;
  if (!bytes) return true;
  const isCheckable = typeof content_salt === 'string' && linked.content_mode !== 'none';
  return (
    linked.byte_count === bytes.length &&
    (!isCheckable || linked.content_hash === contentHash(hexToBytes(content_salt), bytes))
  );
}

/**
 * Checks that the records that the log returned are those that were sent, each linked to the one before.
 * @returns the position and head of the last record, whose anchor commits to them all.
 * @throws `bad-answer`
 */
export function checkLinkedRecords(
  rules: JsonRules,
  chain: string,
  sent: readonly JsonObject[],
  linked: unknown,
): LinkedRecord {
  const badAnswer = (problem: string): AnchorlogError => new AnchorlogError('bad-answer', `the log ${problem}`);
  if (!Array.isArray(linked) || linked.length !== sent.length) throw badAnswer('did not give back each record');
  const hasContent = rules.name === 'nhe-1';
  let last: LinkedRecord | undefined;
  for (const [index, input] of sent.entries()) {
    const record = linked[index] as JsonObject;
    const placement = checkLinkedRecord(rules, record, `item ${index} of the log's answer`);
    // Nulls are not compared, because the log fills in a null field as it does a missing one.
    const fields = Object.entries(input).filter(
      ([key, value]) => value !== null && !(hasContent && CONTENT_FIELDS.includes(key)),
    );
    if (
      placement.chain !== chain ||
      !containsSent(record, Object.fromEntries(fields)) ||
      (hasContent && !matchesSentContent(record, input))
    ) {
      throw badAnswer(`linked something else than item ${index}`);
    }
    if (last && !equalBytes(placement.link, last.head))
      throw badAnswer(`did not link item ${index} to the one before it`);
    last = placement;
  }
  return last!;
}
