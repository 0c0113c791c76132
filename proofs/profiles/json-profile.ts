import { readChainFile, type ChainShape } from '../json/mispacked.js';
import { NotJsonProfileError, parseCheckedLine, parseWholeLine } from '../json/records.js';
import type { LineParser } from '../json/splitter.js';
import type { JsonObject } from '../json/strict.js';
import type { FindPrepared } from '../parallel/read-ahead.js';
import type { LineDigest, Prepared } from '../parallel/workers.js';
import { isHexOf } from './hex-digest.js';
import type { Reader, ReadingContext } from './profile.js';

export interface RecordChecker {
  /**
   * Checks the chain's next record, and returns its digest.
   * @param digest skips hashing. Pass only the digest that was made of this very record's line.
   * @throws `RecordError`
   */
  check(record: JsonObject, line: number, digest?: Uint8Array): Uint8Array;
}

export interface DigestedRecord {
  digest: Uint8Array;
  /** The record's RFC 8785 form. Only its hash field may have changed since the digest was taken. */
  text(): string;
}

/** The rules of a chain whose records are JSON objects. */
export interface JsonRules {
  name: string;
  /** The fields that hold the chain's name, the record's time and number, the previous digest, and its own digest. */
  fields: { chain: string; time: string; number: string; link: string; hash: string };
  firstNumber: number;
  /** Whether a first record, valid or not, is meant to be of this profile. */
  recognises(record: JsonObject): boolean;
  /** What is wrong with a record's form, if anything. */
  schemaProblem(record: JsonObject): string | undefined;
  /** Computes the digest that belongs in the record's own hash field, whatever that field holds now. */
  digest(record: JsonObject): Uint8Array;
  /** Optional fast path: computes the digest and the canonical text together, for a record that is to be stored. */
  digestWithText?(record: JsonObject): DigestedRecord;
  /** Optional fast path: computes a line's digest without parsing it. Returns undefined for any unusual line. */
  digestLine?(line: Uint8Array): LineDigest | undefined;
  /** What a chain's first record links to, unless it has an opening. */
  genesis(chain: string): Uint8Array;
  checker(context: ReadingContext): RecordChecker;
}

export function stringField(record: JsonObject, field: string): string | undefined {
  const value = record[field];
  return typeof value === 'string' ? value : undefined;
}

/** Picks the profile that a chain's first record is meant to be of. @throws `unreadable` if there is none. */
export function recogniseProfile(candidates: readonly JsonRules[], first: JsonObject): JsonRules {
  const rules = candidates.find((candidate) => candidate.recognises(first));
  if (rules) return rules;
  throw new NotJsonProfileError('the file is JSON, but its first record is of no known format');
}

/** Does that part of the reader's work on a line which needs no other record. */
export function prepareDigest(rules: JsonRules, line: Uint8Array): LineDigest | undefined {
  const digest = rules.digestLine?.(line);
  if (digest !== undefined) return digest;
  const record = parseWholeLine(line);
  return record && String.fromCharCode(...rules.digest(record));
}

function toBytes(text: LineDigest): Uint8Array {
  const digest = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) digest[index] = text.charCodeAt(index);
  return digest;
}

/** Creates a reader for JSON records, given their rules or a function that picks those by the first record. */
export function jsonReader(given: JsonRules | ((first: JsonObject) => JsonRules)): Reader {
  const choose = typeof given === 'function' ? given : (): JsonRules => given;
  return {
    hasPositions: true,
    async read(files, context) {
      let chain: { rules: JsonRules; checker: RecordChecker } | undefined;
      const share = ({ name }: JsonRules): FindPrepared<LineDigest> | undefined =>
        context.readAhead?.start({ profile: name });
      let findPrepared = typeof given === 'function' ? undefined : share(given);
      const onObject = (record: JsonObject, line: number, prepared?: Prepared): void => {
        if (!chain) {
          const rules = choose(record);
          context.onIdentity({ profile: rules.name, chain: stringField(record, rules.fields.chain) });
          chain = { rules, checker: rules.checker(context) };
          findPrepared ??= share(rules);
        }
        const head = chain.checker.check(record, line, typeof prepared === 'string' ? toBytes(prepared) : undefined);
        context.onRecord(head, line, String(record[chain.rules.fields.time]));
        context.onObject?.(record, chain.rules.name);
      };
      const parseLine: LineParser = (bytes) => {
        const prepared = findPrepared?.(bytes) ?? chain?.rules.digestLine?.(bytes);
        const record = prepared && parseCheckedLine(bytes);
        return record ? { record, prepared } : undefined;
      };
      const { onUnfinished, onFragment, onText } = context;
      const sink = { parseLine, onObject, onUnfinished, onFragment, onText };
      const shape: ChainShape = {
        isRecord(object) {
          const rules = chain?.rules ?? choose(object);
          return rules.recognises(object) && rules.fields.link in object;
        },
        precedes(older, newer) {
          const { schemaProblem, fields, digest } = chain!.rules;
          return !schemaProblem(older) && isHexOf(newer[fields.link], digest(older));
        },
      };
      for (const file of files) await readChainFile(file, sink, shape, chain !== undefined);
    },
  };
}
