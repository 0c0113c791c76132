import { z } from 'zod';
import { quote } from '../../../proofs/errors.js';
import { isPlaceholder, placeholderOf } from '../../../proofs/hosted/content.js';
import { canonicalJson } from '../../../proofs/json/canonical.js';
import { isJsonObject, MAX_JSON_DEPTH, type JsonObject } from '../../../proofs/json/strict.js';
import { AAT, aatRules } from '../../../proofs/profiles/aat.js';
import { isEventType, vocabularyVersion } from '../settings.js';
import { fill, hashed, invalid, placed, type HostedProfile, type Linked, type Place } from './linking.js';
import { randomBits } from './random-bits.js';

const OUTCOME_STATES = ['proposed', 'requested', 'accepted', 'denied', 'failed', 'completed', 'verified'] as const;

const NONCE = 'anchorlog_nonce';

const name = z.string().min(1);

/** Beyond what a verifier asks of any chain. Further fields are free. */
export const recordSchema = z.object({
  event_type: name,
  actor: z.object({ type: name, id: name }),
  task_id: name,
  action: z.object({ verb: name }),
  authority: z.object({}),
  outcome: z.object({ state: z.enum(OUTCOME_STATES) }),
});

/** A receipt, a search and a proof each wrap a record, and must stay within what a reader of JSON takes. */
const MAX_DEPTH = MAX_JSON_DEPTH - 4;

function isDeeperThan(levels: number, value: unknown): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return levels === 0 || Object.values(value).some((inner) => isDeeperThan(levels - 1, inner));
}

function validate(record: JsonObject, { tenant, chain, position, settings }: Place): void {
  const [issue] = recordSchema.safeParse(record).error?.issues ?? [];
  if (issue) throw invalid(`"${issue.path.join('.')}" is wrong: ${issue.message}`);
  if (isDeeperThan(MAX_DEPTH, record)) throw invalid(`it nests deeper than ${MAX_DEPTH}`);
  if ((record.tenant ?? tenant) !== tenant) throw invalid(`"tenant" is not "${tenant}", whose token this is`);
  // Only the log writes a chain of that kind, with types of its own.
  if (!chain.startsWith('_') && !isEventType(settings, record.event_type)) {
    throw invalid(
      `"event_type" is ${quote(record.event_type as string)}, which vocabulary ${vocabularyVersion(settings)} lacks`,
    );
  }
  const corrects = record.corrects as number;
  if (
    record.event_type === 'record.corrected' &&
    !(Number.isInteger(corrects) && corrects >= 1 && corrects < position)
  ) {
    throw invalid('"corrects" is not the sequence number of an earlier record');
  }
}

/** Undefined where the record has no such field. */
function valueAt(record: JsonObject, path: string): unknown {
  let value: unknown = record;
  for (const key of path.split('.')) {
    // Passing over the list would leave in the open what the tenant takes to be protected.
    if (Array.isArray(value))
      throw invalid(`the protected field ${quote(path)} lies in a list; protect the whole list`);
    value = isJsonObject(value) && Object.hasOwn(value, key) ? value[key] : undefined;
  }
  return value ?? undefined;
}

function withValue(record: JsonObject, [key, ...rest]: readonly string[], value: unknown): JsonObject {
  return { ...record, [key!]: rest.length > 0 ? withValue(record[key!] as JsonObject, rest, value) : value };
}

/** Puts a salted digest in place of each protected field. */
function lift(input: JsonObject, { settings, earlier }: Place): Pick<Linked, 'record' | 'contents'> {
  const contents: Linked['contents'] = new Map();
  let record = input;
  for (const path of earlier?.salts.keys() ?? settings.protected_fields.map((field) => field.path)) {
    const value = valueAt(input, path);
    if (value === undefined) continue;
    const [salt, bytes] = [earlier ? earlier.salts.get(path) : randomBits(), Buffer.from(canonicalJson(value))];
    // Once content is erased, nothing can tell whether a retry has the same.
    record = withValue(record, path.split('.'), salt ? placeholderOf(salt, bytes) : valueAt(earlier!.record, path));
    contents.set(path, salt && { salt, bytes });
  }
  return { record, contents };
}

function link(input: JsonObject, place: Place): Linked {
  const record = placed(aatRules, input, place, new Date(place.now).toISOString());
  fill(record, 'schema_version', AAT);
  validate(record, place);
  if (input.hash !== undefined) {
    const fields = place.isAnchored ? [] : place.settings.protected_fields;
    const open = fields.find(
      ({ path }) => valueAt(record, path) !== undefined && !isPlaceholder(valueAt(record, path)),
    );
    if (open)
      throw invalid(`${quote(open.path)} is protected, and cannot be lifted out of a record that has its "hash"`);
    return { ...hashed(aatRules, record, place), contents: new Map() };
  }

  if (input[NONCE] !== undefined) throw invalid(`"${NONCE}" is for the log to fill in, in a record that has no "hash"`);
  record.tenant = place.tenant;
  record[NONCE] = place.earlier?.record[NONCE] ?? randomBits().toString('hex');
  const { record: lifted, contents } = lift(record, place);
  const { text, head } = hashed(aatRules, lifted, place);
  return { record: lifted, text, head, contents };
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
