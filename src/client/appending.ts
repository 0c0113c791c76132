import { base64 } from '@scure/base';
import { equalBytes, hexToBytes, utf8ToBytes } from '../../proofs/encoding.js';
import { AnchorlogError } from '../../proofs/errors.js';
import { contentHash, isPlaceholder } from '../../proofs/hosted/content.js';
import { placementOf, type Placement } from '../../proofs/hosted/linked-record.js';
import { canonicalJson } from '../../proofs/json/canonical.js';
import { isJsonObject, type JsonObject } from '../../proofs/json/strict.js';
import type { JsonRules } from '../../proofs/profiles/json-profile.js';

const CONTENT_FIELDS = ['content', 'content_base64', 'content_salt'];

/** Whether `linked` has all that was sent. A protected field's digest cannot be checked, since its salt is not given out. */
function holds(linked: unknown, sent: unknown): boolean {
  if (isPlaceholder(linked)) return true;
  if (!isJsonObject(linked) || !isJsonObject(sent)) return canonicalJson(linked) === canonicalJson(sent);
  return Object.entries(sent).every(
    ([key, value]) => value === undefined || (Object.hasOwn(linked, key) && holds(linked[key], value)),
  );
}

function holdsContent(linked: JsonObject, { content, content_base64, content_salt }: JsonObject): boolean {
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
 * Checks that the records that came back are those that were sent, each linked to the one before.
 * @returns where the last one stands, whose anchor commits to them all. @throws `bad-answer`
 */
export function checkLinked(rules: JsonRules, chain: string, sent: readonly JsonObject[], linked: unknown): Placement {
  const wrong = (problem: string): AnchorlogError => new AnchorlogError('bad-answer', `the log ${problem}`);
  if (!Array.isArray(linked) || linked.length !== sent.length) throw wrong('did not give back each record');
  const hasContent = rules.name === 'nhe-1';
  let last: Placement | undefined;
  for (const [slot, input] of sent.entries()) {
    const record = linked[slot] as JsonObject;
    const placement = placementOf(rules, record, `item ${slot} of the log's answer`);
    // The log fills in a null as it does a missing field.
    const fields = Object.entries(input).filter(
      ([key, value]) => value !== null && !(hasContent && CONTENT_FIELDS.includes(key)),
    );
    if (
      placement.chain !== chain ||
      !holds(record, Object.fromEntries(fields)) ||
      (hasContent && !holdsContent(record, input))
    ) {
      throw wrong(`linked something else than item ${slot}`);
    }
    if (last && !equalBytes(placement.link, last.head)) throw wrong(`did not link item ${slot} to the one before it`);
    last = placement;
  }
  return last!;
}
