import { readChainFile, type ChainShape } from '../json/mispacked.js';
import { NotJsonProfileError } from '../json/records.js';
import type { LineParser } from '../json/splitter.js';
import type { JsonObject } from '../json/strict.js';
import { isHexOf } from './hex-digest.js';
import type { Reader, ReadingContext } from './profile.js';

export interface RecordChecker {
  /**
   * Checks the chain's next record, and returns its digest.
   * @param digest skips hashing. Pass only the digest that the rules' `parseLine` returned with this very record.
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
  /** Optional fast path: parses a line and computes its digest together. */
  parseLine?: LineParser;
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

/** Creates a reader for JSON records. `choose` picks the rules when it has seen the first record. */
export function jsonReader(choose: (first: JsonObject) => JsonRules): Reader {
  return {
    hasPositions: true,
    async read(files, context) {
      let chain: { rules: JsonRules; checker: RecordChecker } | undefined;
      const onObject = (record: JsonObject, line: number, digest?: Uint8Array): void => {
        if (!chain) {
          const rules = choose(record);
          context.onIdentity({ profile: rules.name, chain: stringField(record, rules.fields.chain) });
          chain = { rules, checker: rules.checker(context) };
        }
        context.onRecord(chain.checker.check(record, line, digest), line, String(record[chain.rules.fields.time]));
        context.onObject?.(record, chain.rules.name);
      };
      const parseLine: LineParser = (bytes) => chain?.rules.parseLine?.(bytes);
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
