import { AnchorlogError } from '../errors.js';
import { readJsonRecords } from '../json/records.js';
import type { JsonObject } from '../json/strict.js';
import type { ByteStream, ChainContext, Profile } from './profile.js';

/** Checks a chain's next record, and gives its digest. @throws `RecordError` */
export type RecordChecker = (record: JsonObject, line: number) => Uint8Array;

/** The rules of a chain whose records are JSON objects. */
export interface JsonRules {
  name: string;
  /** The field of the first record that names the chain. */
  nameField: string;
  /** Whether a first record, sound or not, is meant to be of this profile. */
  recognises(record: JsonObject): boolean;
  checker(context: ChainContext): RecordChecker;
}

async function readChain(
  input: ByteStream,
  context: ChainContext,
  choose: (first: JsonObject) => JsonRules,
): Promise<void> {
  let check: RecordChecker | undefined;
  await readJsonRecords(input, {
    onUnfinished: (line) => context.onUnfinished(line),
    onObject(record, line) {
      if (!check) {
        const rules = choose(record);
        const chain = record[rules.nameField];
        context.onIdentity({ profile: rules.name, chain: typeof chain === 'string' ? chain : undefined });
        check = rules.checker(context);
      }
      context.onRecord(check(record, line), line);
    },
  });
}

export function jsonProfile(rules: JsonRules): Profile {
  return { name: rules.name, read: (input, context) => readChain(input, context, () => rules) };
}

/** Reads a chain by whichever of the rules recognises its first record. */
export function recognisingReader(candidates: readonly JsonRules[]): Pick<Profile, 'read'> {
  const choose = (first: JsonObject): JsonRules => {
    const rules = candidates.find((candidate) => candidate.recognises(first));
    if (rules) return rules;
    const names = candidates.map(({ name }) => name).join(' or ');
    throw new AnchorlogError('unreadable', `the file is JSON, but its first record is not of the profile ${names}`);
  };
  return { read: (input, context) => readChain(input, context, choose) };
}
