import { sha512, sha512Latin1 } from '#hash';
import { hexToBytes, utf8ToBytes } from '../encoding.js';
import { messageOf, quote } from '../errors.js';
import { canonicalWithout } from '../json/canonical.js';
import { MAX_ONE_PASS_BYTES, readInOnePass } from '../json/one-pass.js';
import { isJsonObject, type JsonObject } from '../json/strict.js';
import { formatVkey, quoteVkey } from '../tlog/keys.js';
import { digestProblem, isHexOf } from './hex-digest.js';
import { stringField, type DigestedRecord, type JsonRules, type RecordChecker } from './json-profile.js';
import { openingDigest, readOpening, type Opening } from './opening.js';
import { RecordError, SequenceError, type ReadingContext, type RecordFault } from './profile.js';

export const AAT = 'aat-ref-1';
export const AAT_GENESIS = '0'.repeat(128);

const DOMAIN = 'TRUNNION-AUDIT-REF-V1';
const ROLLOVER = 'chain.rollover';

const isText = (value: unknown): boolean => typeof value === 'string' && value.trim() !== '';
/** Any text passes here. `schemaProblem` checks the hex digits afterwards, to give a better message. */
const DIGEST = { holds: isText, otherwise: 'is not 128 hex digits' };
const SCALAR = {
  holds: (value: unknown) => isText(value) || typeof value === 'number',
  otherwise: 'is blank, or is neither text nor a number',
};
const TEXT_OR_OBJECT = {
  holds: (value: unknown) => isText(value) || isJsonObject(value),
  otherwise: 'is blank, or is neither text nor an object',
};

/** The required fields. The specification gives no types, so each accepts any type that can serve its purpose. */
const REQUIRED_FIELDS = Object.entries({
  chain_id: { holds: (value: unknown) => typeof value === 'string', otherwise: 'is not text' },
  sequence: { holds: Number.isSafeInteger, otherwise: 'is not a whole number' },
  recorded_at: SCALAR,
  event_type: { holds: isText, otherwise: 'is blank, or is not text' },
  actor: TEXT_OR_OBJECT,
  // The log accepts a hosted record whose task ID is only a space, so such a record must verify.
  task_id: {
    ...SCALAR,
    holds: (value: unknown) => (typeof value === 'string' ? value !== '' : typeof value === 'number'),
  },
  action: TEXT_OR_OBJECT,
  authority: TEXT_OR_OBJECT,
  outcome: TEXT_OR_OBJECT,
  schema_version: { holds: (value: unknown) => value === AAT, otherwise: `is not "${AAT}"` },
  previous_hash: DIGEST,
  hash: DIGEST,
});

interface AatRecord extends JsonObject {
  chain_id: string;
  sequence: number;
  previous_hash: string;
  hash: string;
}

/** Computes the digest that belongs in a record's `hash`. The current value of `hash` is ignored. */
export function aatDigest(record: JsonObject & { previous_hash: string }): Uint8Array {
  return digestWithText(record).digest;
}

function digestWithText(record: JsonObject & { previous_hash: string }): DigestedRecord {
  const { text: payload, whole } = canonicalWithout(record, UNHASHED_FIELDS);
  return { digest: sha512(`${DOMAIN}\n${record.previous_hash}\n${payload}`), text: whole };
}

const UNHASHED_FIELDS = ['hash', 'previous_hash'];
const UNHASHED = UNHASHED_FIELDS.map((key) => utf8ToBytes(`"${key}"`));
const PAYLOAD_START = `${DOMAIN}\n${AAT_GENESIS}\n`.length;
/** A reused buffer for the input of the hash. `digestLine` fills in the link and the payload for each record. */
const hashInput = new Uint8Array(PAYLOAD_START + MAX_ONE_PASS_BYTES);
hashInput.set(utf8ToBytes(`${DOMAIN}\n${AAT_GENESIS}\n`));
const [QUOTE, BACKSLASH] = [0x22, 0x5c];

function digestLine(bytes: Uint8Array): string | undefined {
  const read = readInOnePass(bytes, UNHASHED);
  const [, link] = read?.omitted ?? [];
  // The bytes between a string's quotes are its UTF-8, unless it has an escape.
  if (!read || link?.length !== AAT_GENESIS.length + 2 || link[0] !== QUOTE || link.includes(BACKSLASH))
    return undefined;
  hashInput.set(link.subarray(1, -1), DOMAIN.length + 1);
  hashInput.set(read.canonical, PAYLOAD_START);
  return sha512Latin1(hashInput.subarray(0, PAYLOAD_START + read.canonical.length));
}

function schemaProblem(record: JsonObject): string | undefined {
  return (
    fieldProblem(record) ??
    digestProblem('previous_hash', record.previous_hash, 128) ??
    digestProblem('hash', record.hash, 128)
  );
}

function fieldProblem(record: JsonObject): string | undefined {
  for (const [field, { holds, otherwise }] of REQUIRED_FIELDS) {
    if ((record[field] ?? null) === null) return `the required field "${field}" is missing or null`;
    if (!holds(record[field])) return `"${field}" ${otherwise}`;
  }
  return undefined;
}

/** Checks the records of one `aat-ref-1` chain, in order. */
class AatChecker implements RecordChecker {
  readonly #context: ReadingContext;
  readonly #eventTypes: Set<unknown> | undefined;
  #chainId: string | undefined;
  /** Set after a rollover event that kept the old chain ID. A following record may then change it. */
  #mayRollOver = false;
  #position: number;
  #line = 0;
  #previous: Uint8Array | undefined;

  constructor(context: ReadingContext) {
    const { vocabulary } = context;
    this.#context = context;
    this.#chainId = context.chain;
    this.#position = context.recordsBefore ?? 0;
    this.#previous = context.headBefore;
    this.#eventTypes = vocabulary && new Set(vocabulary.eventTypes);
  }

  check(object: JsonObject, line: number, digest?: Uint8Array): Uint8Array {
    const position = ++this.#position;
    this.#line = line;
    const isLinked = this.#previous !== undefined && isHexOf(object.previous_hash, this.#previous);
    const isHashed = digest !== undefined && isHexOf(object.hash, digest);
    // A field that equals a digest's hex is well formed, so the slower check of both hash fields can be skipped.
    const problem = isLinked && isHashed ? fieldProblem(object) : schemaProblem(object);
    if (problem) this.#fail('schema', problem);
    const record = object as AatRecord;

    this.#checkEventType(record);
    this.#checkTenant(record);
    this.#checkChain(record);
    if (record.sequence !== position) {
      const message = `its sequence number is ${record.sequence}, where ${position} comes next`;
      throw new SequenceError(message, line, record.sequence);
    }
    if (position === 1) this.#checkGenesis(record);
    else if (this.#previous && !isLinked) {
      this.#fail('link-mismatch', 'its "previous_hash" is not the hash of the record before it');
    }
    this.#previous = digest ?? aatDigest(record);
    if (!isHashed && !isHexOf(record.hash, this.#previous)) {
      this.#fail('digest-mismatch', 'its content does not match its "hash"');
    }

    return this.#previous;
  }

  #fail(fault: RecordFault, message: string): never {
    throw new RecordError(fault, message, this.#line);
  }

  #checkEventType(record: AatRecord): void {
    if (!this.#eventTypes || this.#eventTypes.has(record.event_type)) return;
    const type = quote(record.event_type as string);
    this.#fail('schema', `its event type ${type} is not in vocabulary ${quote(this.#context.vocabulary!.version)}`);
  }

  #checkTenant(record: AatRecord): void {
    const { tenant } = this.#context;
    if (tenant === undefined || (record.tenant ?? tenant) === tenant) return;
    const named = quote(stringField(record, 'tenant') ?? JSON.stringify(record.tenant));
    this.#fail('chain-mismatch', `it belongs to the tenant ${named}, not ${quote(tenant)}`);
  }

  #checkChain(record: AatRecord): void {
    const formerId = this.#chainId ?? record.chain_id;
    const isRollover = record.event_type === ROLLOVER;
    const changes = record.chain_id !== formerId;
    // The first record gives the chain its name, so it has nothing to roll over from.
    if (changes && !this.#mayRollOver && !(isRollover && this.#previous)) {
      this.#fail('chain-mismatch', `it belongs to the chain ${quote(record.chain_id)}, not ${quote(formerId)}`);
    }
    this.#mayRollOver = isRollover && (!changes || this.#mayRollOver);
    this.#chainId = record.chain_id;
  }

  #checkGenesis(record: AatRecord): void {
    const { tenant, openedBy } = this.#context;
    const fail = (problem: string): never => this.#fail('genesis-mismatch', `it is the first record, and ${problem}`);
    if (record.previous_hash === AAT_GENESIS) {
      if (openedBy) fail(`the chain has no opening signed by ${quote(openedBy.name)}`);
      return;
    }

    const note = stringField(record, 'opening');
    if (note === undefined || !isHexOf(record.previous_hash, openingDigest(note))) {
      return fail('its "previous_hash" is neither all zeros nor the hash of a signed "opening"');
    }
    let opening: Opening;
    try {
      opening = readOpening(note);
    } catch (error) {
      return fail(messageOf(error));
    }
    if (opening.chain !== record.chain_id) fail(`its opening is that of the chain ${quote(opening.chain)}`);
    if (opening.tenant !== (tenant ?? opening.tenant)) fail(`its opening is for the tenant ${quote(opening.tenant)}`);
    if (openedBy && formatVkey(openedBy) !== formatVkey(opening.key)) {
      fail(`its opening is signed by another key, ${quoteVkey(opening.key)}`);
    }
    this.#context.onOpening?.(opening.key);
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
  digestLine,
  genesis: () => hexToBytes(AAT_GENESIS),
  checker: (context) => new AatChecker(context),
};
