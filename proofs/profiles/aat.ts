import { sha512, sha512Latin1 } from '#hash';
import { hexToBytes, utf8ToBytes } from '../encoding.js';
import { messageOf, quote } from '../errors.js';
import { canonicalWithout } from '../json/canonical.js';
import { MAX_ONE_PASS_BYTES, readInOnePass } from '../json/one-pass.js';
import type { Parsed } from '../json/splitter.js';
import type { JsonObject } from '../json/strict.js';
import { formatVkey } from '../tlog/keys.js';
import { ConductReview } from './aat-conduct.js';
import { digestProblem, isHexOf } from './hex-digest.js';
import { textIn, type Digested, type JsonRules, type RecordChecker } from './json-profile.js';
import { openingDigest, readOpening, type Opening } from './opening.js';
import { RecordError, type ReadingContext, type RecordFault } from './profile.js';

export const AAT = 'aat-ref-1';
export const AAT_GENESIS = '0'.repeat(128);

const DOMAIN = 'TRUNNION-AUDIT-REF-V1';
const ROLLOVER = 'chain.rollover';

const REQUIRED_FIELDS = [
  'chain_id',
  'sequence',
  'recorded_at',
  'event_type',
  'actor',
  'task_id',
  'action',
  'authority',
  'outcome',
  'schema_version',
  'previous_hash',
  'hash',
];

interface AatRecord extends JsonObject {
  chain_id: string;
  sequence: number;
  previous_hash: string;
  hash: string;
}

/** The digest that belongs in a record's `hash`. Whatever `hash` holds now is left out. */
export function aatDigest(record: JsonObject & { previous_hash: string }): Uint8Array {
  return digestWithText(record).digest;
}

function digestWithText(record: JsonObject & { previous_hash: string }): Digested {
  const { text: payload, whole } = canonicalWithout(record, UNHASHED_FIELDS);
  return { digest: sha512(`${DOMAIN}\n${record.previous_hash}\n${payload}`), text: whole };
}

const UNHASHED_FIELDS = ['hash', 'previous_hash'];
const UNHASHED = UNHASHED_FIELDS.map((key) => utf8ToBytes(`"${key}"`));
const PAYLOAD_START = `${DOMAIN}\n${AAT_GENESIS}\n`.length;
/** What is hashed. The link and the payload are filled in for each record. */
const hashed = new Uint8Array(PAYLOAD_START + MAX_ONE_PASS_BYTES);
hashed.set(utf8ToBytes(`${DOMAIN}\n${AAT_GENESIS}\n`));
const hashedLink = hashed.subarray(DOMAIN.length + 1, PAYLOAD_START - 1);
const utf8 = new TextEncoder();

/** `parseStrictJson` and `aatDigest` at once, for an ordinary line. */
function parseLine(bytes: Uint8Array): Parsed | undefined {
  const read = readInOnePass(bytes, UNHASHED);
  const link = read?.record.previous_hash;
  if (!read || typeof link !== 'string' || link.length !== hashedLink.length) return undefined;
  if (utf8.encodeInto(link, hashedLink).read !== link.length) return undefined;
  hashed.set(read.canonical, PAYLOAD_START);
  const text = sha512Latin1(hashed.subarray(0, PAYLOAD_START + read.canonical.length));
  const digest = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) digest[index] = text.charCodeAt(index);
  return { record: read.record, digest };
}

function schemaProblem(record: JsonObject): string | undefined {
  return (
    fieldProblem(record) ??
    digestProblem('previous_hash', record.previous_hash, 128) ??
    digestProblem('hash', record.hash, 128)
  );
}

function fieldProblem(record: JsonObject): string | undefined {
  const missing = REQUIRED_FIELDS.find((field) => (record[field] ?? null) === null);
  if (missing) return `the required field "${missing}" is missing or null`;
  if (record.schema_version !== AAT) return `"schema_version" is not "${AAT}"`;
  if (typeof record.chain_id !== 'string') return '"chain_id" is not text';
  return Number.isSafeInteger(record.sequence) ? undefined : '"sequence" is not a whole number';
}

class AatChecker implements RecordChecker {
  readonly #context: ReadingContext;
  readonly #eventTypes: Set<unknown> | undefined;
  readonly #conduct: ConductReview;
  #chainId: string | undefined;
  /** Set after a rollover event that kept the old ID, which leaves the change to the next record. */
  #mayRollOver = false;
  #position = 0;
  #line = 0;
  #previous: Uint8Array | undefined;

  constructor(context: ReadingContext) {
    const { vocabulary } = context;
    this.#context = context;
    this.#chainId = context.chain;
    this.#eventTypes = vocabulary && new Set(vocabulary.eventTypes);
    this.#conduct = new ConductReview(context);
    if (vocabulary) context.onScope('checked', `Their event types, against vocabulary ${quote(vocabulary.version)}.`);
    else context.onScope('not_checked', 'Whether the event types are known ones: no vocabulary was given.');
  }

  check(object: JsonObject, line: number, digest?: Uint8Array): Uint8Array {
    const position = ++this.#position;
    this.#line = line;
    const isLinked = this.#previous !== undefined && isHexOf(object.previous_hash, this.#previous);
    const isHashed = digest !== undefined && isHexOf(object.hash, digest);
    // What equals a digest's hex has the right form.
    const problem = isLinked && isHashed ? fieldProblem(object) : schemaProblem(object);
    if (problem) this.#fail('schema', problem);
    const record = object as AatRecord;

    this.#checkEventType(record);
    this.#checkTenant(record);
    const formerId = this.#checkChain(record);
    if (record.sequence !== position) {
      this.#fail('sequence-mismatch', `its sequence number is ${record.sequence}, where ${position} comes next`);
    }
    if (!this.#previous) this.#checkGenesis(record);
    else if (!isLinked) {
      this.#fail('link-mismatch', 'its "previous_hash" is not the hash of the record before it');
    }
    this.#previous = digest ?? aatDigest(record);
    if (!isHashed && !isHexOf(record.hash, this.#previous)) {
      this.#fail('digest-mismatch', 'its content does not match its "hash"');
    }

    if (formerId !== record.chain_id) {
      const message = `At record ${position} the chain's ID rolls over from ${quote(formerId)} to ${quote(record.chain_id)}.`;
      this.#context.onFinding({ code: 'rollover', message, record: position, line });
    }
    this.#conduct.review(record, { record: position, line });
    return this.#previous;
  }

  end(): void {
    this.#conduct.end();
  }

  #fail(fault: RecordFault, message: string): never {
    throw new RecordError(fault, message, this.#line);
  }

  #checkEventType(record: AatRecord): void {
    if (!this.#eventTypes || this.#eventTypes.has(record.event_type)) return;
    const type = quote(textIn(record, 'event_type') ?? JSON.stringify(record.event_type));
    this.#fail('schema', `its event type ${type} is not in vocabulary ${quote(this.#context.vocabulary!.version)}`);
  }

  #checkTenant(record: AatRecord): void {
    const { tenant } = this.#context;
    if (tenant === undefined || (record.tenant ?? tenant) === tenant) return;
    const named = quote(textIn(record, 'tenant') ?? JSON.stringify(record.tenant));
    this.#fail('chain-mismatch', `it belongs to the tenant ${named}, not ${quote(tenant)}`);
  }

  /** @returns the ID that the chain had before this record. */
  #checkChain(record: AatRecord): string {
    const formerId = this.#chainId ?? record.chain_id;
    const isRollover = record.event_type === ROLLOVER;
    const changes = record.chain_id !== formerId;
    // The first record gives the chain its name, so it has nothing to roll over from.
    if (changes && !this.#mayRollOver && !(isRollover && this.#previous)) {
      this.#fail('chain-mismatch', `it belongs to the chain ${quote(record.chain_id)}, not ${quote(formerId)}`);
    }
    this.#mayRollOver = isRollover && (!changes || this.#mayRollOver);
    this.#chainId = record.chain_id;
    return formerId;
  }

  #checkGenesis(record: AatRecord): void {
    const { tenant, openedBy } = this.#context;
    const fail = (problem: string): never => this.#fail('genesis-mismatch', `it is the first record, and ${problem}`);
    if (record.previous_hash === AAT_GENESIS) {
      if (openedBy) fail(`the chain has no opening signed by ${quote(openedBy.name)}`);
      return;
    }

    const note = textIn(record, 'opening');
    if (note === undefined || !isHexOf(record.previous_hash, openingDigest(note))) {
      return fail('its "previous_hash" is neither all zeros nor the hash of a signed "opening"');
    }
    let opening: Opening;
    try {
      opening = readOpening(note);
    } catch (error) {
      return fail(messageOf(error));
    }
    const vkey = formatVkey(opening.key);
    // Only the name is of any length. The rest is what tells two keys apart, so it is never cut off.
    const signer = `${quote(opening.key.name).slice(0, -1)}${vkey.slice(opening.key.name.length)}"`;
    if (opening.chain !== record.chain_id) fail(`its opening is that of the chain ${quote(opening.chain)}`);
    if (opening.tenant !== (tenant ?? opening.tenant)) fail(`its opening is for the tenant ${quote(opening.tenant)}`);
    if (openedBy && formatVkey(openedBy) !== vkey) fail(`its opening is signed by another key, ${signer}`);
    if (openedBy) this.#context.onScope('checked', `That the key given for ${openedBy.name} signed the opening.`);
    else this.#context.onScope('not_checked', `Whose key signed the chain's opening: ${signer}.`);
  }
}

export const aatRules: JsonRules = {
  name: AAT,
  fields: { chain: 'chain_id', time: 'recorded_at', number: 'sequence', link: 'previous_hash', hash: 'hash' },
  firstNumber: 1,
  recognises: (record) => record.schema_version === AAT || 'chain_id' in record,
  schemaProblem,
  digest: (record) => aatDigest(record as AatRecord),
  digestWithText: (record) => digestWithText(record as AatRecord),
  parseLine,
  genesis: () => hexToBytes(AAT_GENESIS),
  checker: (context) => new AatChecker(context),
};
