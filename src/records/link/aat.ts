import { z } from 'zod';
import { quote } from '../../../proofs/errors.js';
import { isPlaceholder, placeholderOf } from '../../../proofs/hosted/content.js';
import { canonicalJson } from '../../../proofs/json/canonical.js';
import { isJsonObject, MAX_JSON_DEPTH, type JsonObject } from '../../../proofs/json/strict.js';
import { AAT, aatRules } from '../../../proofs/profiles/aat.js';
import { isEventType, vocabularyVersion } from '../settings.js';
import {
  checkAndHash,
  fillChainFields,
  fillIfMissing,
  invalidRecord,
  type HostedProfile,
  type LinkContext,
  type LinkResult,
} from './linking.js';
import { randomBits } from './random-bits.js';

const OUTCOME_STATES = [
  'proposed',
  'requested',
  'accepted',
  'denied',
  'failed',
  'completed',
  'verified',
  'unknown',
] as const;

const NONCE = 'anchorlog_nonce';

const name = z.string().min(1);

/**
 * What a hosted record must have, beyond what the verifier asks of any `aat-ref-1` record. Other fields are allowed.
 */
export const recordSchema = z.object({
  event_type: name,
  actor: z.object({ type: name, id: name }),
  task_id: name,
  action: z.object({ verb: name }),
  authority: z.object({}),
  outcome: z.object({ state: z.enum(OUTCOME_STATES) }),
});

/** Receipts, search results and proofs nest a record inside further JSON, which must stay within the parser's limit. */
const MAX_DEPTH = MAX_JSON_DEPTH - 4;

function isDeeperThan(levels: number, value: unknown): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return levels === 0 || Object.values(value).some((inner) => isDeeperThan(levels - 1, inner));
}

function validate(record: JsonObject, { tenant, chain, position, settings }: LinkContext): void {
  const [issue] = recordSchema.safeParse(record).error?.issues ?? [];
  if (issue) throw invalidRecord(`"${issue.path.join('.')}" is wrong: ${issue.message}`);
  if (isDeeperThan(MAX_DEPTH, record)) throw invalidRecord(`it nests deeper than ${MAX_DEPTH}`);
  if ((record.tenant ?? tenant) !== tenant) throw invalidRecord(`"tenant" is not "${tenant}", whose token this is`);
  // Chains whose names start with "_" are written only by the log, which has its own event types.
  if (!chain.startsWith('_') && !isEventType(settings, record.event_type)) {
    throw invalidRecord(
      `"event_type" is ${quote(record.event_type as string)}, which vocabulary ${vocabularyVersion(settings)} lacks`,
    );
  }
  const corrects = record.corrects as number;
  if (
    record.event_type === 'record.corrected' &&
    !(Number.isInteger(corrects) && corrects >= 1 && corrects < position)
  ) {
    throw invalidRecord('"corrects" is not the sequence number of an earlier record');
  }
}

/**
 * Returns the value at a dotted path, or undefined if it is absent or null.
 * @throws a 422 problem if the path crosses a list.
 */
function valueAt(record: JsonObject, path: string): unknown {
  let value: unknown = record;
  for (const key of path.split('.')) {
    // Skipping the list would leave values in the record that the tenant believes to be protected.
    if (Array.isArray(value))
      throw invalidRecord(`the protected field ${quote(path)} lies in a list; protect the whole list`);
    value = isJsonObject(value) && Object.hasOwn(value, key) ? value[key] : undefined;
  }
  return value ?? undefined;
}

function withValue(record: JsonObject, [key, ...rest]: readonly string[], value: unknown): JsonObject {
  return { ...record, [key!]: rest.length > 0 ? withValue(record[key!] as JsonObject, rest, value) : value };
}

/**
 * Moves the value of each protected field out of the record, and puts a salted digest in its place. The value can then
 * be erased without changing the record's hash.
 */
function extractProtectedFields(
  input: JsonObject,
  { settings, earlier }: LinkContext,
): Pick<LinkResult, 'record' | 'contents'> {
  const contents: LinkResult['contents'] = new Map();
  let record = input;
  for (const path of earlier?.salts.keys() ?? settings.protected_fields.map((field) => field.path)) {
    const value = valueAt(input, path);
    if (value === undefined) continue;
    const [salt, bytes] = [earlier ? earlier.salts.get(path) : randomBits(), Buffer.from(canonicalJson(value))];
    // A retry has no salt if the content was erased. Its value cannot be compared then, so the stored digest is reused.
    record = withValue(record, path.split('.'), salt ? placeholderOf(salt, bytes) : valueAt(earlier!.record, path));
    contents.set(path, salt && { salt, bytes });
  }
  return { record, contents };
}

function link(input: JsonObject, context: LinkContext): LinkResult {
  const record = fillChainFields(aatRules, input, context, new Date(context.now).toISOString());
  fillIfMissing(record, 'schema_version', AAT);
  validate(record, context);
  // A record that comes with its hash cannot be changed, so its protected fields must be digests already.
  if (input.hash !== undefined) {
    const fields = context.isAnchored ? [] : context.settings.protected_fields;
    const exposed = fields.find(
      ({ path }) => valueAt(record, path) !== undefined && !isPlaceholder(valueAt(record, path)),
    );
    if (exposed)
      throw invalidRecord(
        `${quote(exposed.path)} is protected, and cannot be lifted out of a record that has its "hash"`,
      );
    return { ...checkAndHash(aatRules, record, context), contents: new Map() };
  }

  if (input[NONCE] !== undefined)
    throw invalidRecord(`"${NONCE}" is for the log to fill in, in a record that has no "hash"`);
  record.tenant = context.tenant;
  record[NONCE] = context.earlier?.record[NONCE] ?? randomBits().toString('hex');
  const { record: withDigests, contents } = extractProtectedFields(record, context);
  const { text, head } = checkAndHash(aatRules, withDigests, context);
  return { record: withDigests, text, head, contents };
}

export const hostedAat: HostedProfile = {
  rules: aatRules,
  link,
  facets: ({ task_id, actor, event_type }) => ({
    task: task_id as string,
    actor: (actor as JsonObject).id as string,
    event_type: event_type as string,
  }),
};
