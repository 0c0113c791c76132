import { sha256 } from '#hash';
import { isProfileName, PROFILE_RULE } from '../anchor/names.js';
import { concatBytes, utf8ToBytes } from '../encoding.js';
import { AnchorlogError, quote, wrongCall } from '../errors.js';
import { BUILT_IN_FORMATS } from '../formats/built-in.js';
import type { JsonFormat } from '../formats/format.js';
import { NotJsonProfileError, readFirstRecord } from '../json/records.js';
import { parseScheme } from '../private/scheme.js';
import { aatRules } from './aat.js';
import { jsonReader, recogniseProfile } from './json-profile.js';
import { LINES, linesReader } from './lines.js';
import { nheRules } from './nhe.js';
import { peek } from './peek.js';
import type { ByteStream, Profile, Reader } from './profile.js';

export const JSON_RULES = [aatRules, nheRules];
/** The profiles that define a head of their own, so that their chains can be plain. All others are always private. */
const WITH_PLAIN_HEADS = new Map<string, Reader>([
  ...JSON_RULES.map((rules) => [rules.name, jsonReader(rules)] as const),
  [LINES, linesReader],
]);

export function hasPlainHeads(profile: string): boolean {
  return WITH_PLAIN_HEADS.has(profile);
}

/** Whether the profile's records name their chain, and its specification sets their heads. */
export function isSpecified(profile: string | undefined): boolean {
  return JSON_RULES.some(({ name }) => name === profile);
}

/** Whether the name is that of a user's format description. */
export function isDescribed(profile: string): boolean {
  return /^f-[0-9a-f]{12}$/.test(profile);
}

/** Thrown for a profile that is not built in, and of which no description was given. */
export class UnknownProfileError extends AnchorlogError {
  constructor(name: string) {
    const known = [...WITH_PLAIN_HEADS.keys(), ...BUILT_IN_FORMATS.map((format) => format.name)].join(', ');
    super('bad-argument', `the profile ${quote(name)} is not one that can be read here: ${known}`);
  }
}

/** What a private leaf holds of a JSON record. Another description could read the same bytes otherwise, so it is bound. */
export function jsonContent(canonical: string, descriptionDigest: Uint8Array | undefined): Uint8Array {
  return descriptionDigest ? concatBytes(descriptionDigest, utf8ToBytes(canonical)) : utf8ToBytes(canonical);
}

function formatReader(format: JsonFormat): Reader {
  return {
    hasPositions: format.reader(sha256).hasPositions,
    read(files, context) {
      const hashRecord = (text: string): Uint8Array => {
        const content = jsonContent(text, format.digest);
        context.onContent?.(content);
        return context.leaves?.add(content) ?? sha256(content);
      };
      return format.reader(hashRecord).read(files, context);
    },
  };
}

const recognisingReader: Reader = {
  hasPositions: true,
  async read(files, context) {
    const rest = files[Symbol.iterator]();
    const [first, again] = await peek((rest.next().value as ByteStream | undefined) ?? [], readFirstRecord);
    const isOurs = first && JSON_RULES.some((rules) => rules.recognises(first));
    const format = first && !isOurs ? BUILT_IN_FORMATS.find((one) => one.recognises(first)) : undefined;
    const reader = format ? formatReader(format) : jsonReader((record) => recogniseProfile(JSON_RULES, record));
    function* all(): Generator<ByteStream> {
      yield again;
      yield* { [Symbol.iterator]: () => rest };
    }
    await reader.read(all(), context).catch((error: unknown) => {
      if (!(error instanceof NotJsonProfileError)) throw error;
      const advice = `No anchor was found to name its profile; ask for "json", or for a plain log "${LINES}"`;
      throw new NotJsonProfileError(`${error.message}. ${advice}`, { cause: error });
    });
  },
};

export function profileName(profile: string | Profile | undefined): string | undefined {
  return typeof profile === 'object' ? profile.name : profile;
}

/**
 * Picks the reader for a file: the profile that its anchors name, else the one asked for, else the only description,
 * else that of its first record.
 * @param anchored the `profile` of the chain's anchors.
 * @throws `UnknownProfileError`, or `bad-argument` if the anchored and the requested names differ.
 */
export function chooseReader(
  anchored: string | undefined,
  asked: string | Profile | undefined,
  descriptions: readonly JsonFormat[] = [],
): Reader {
  const askedName = profileName(asked);
  const scheme = anchored === undefined ? undefined : parseScheme(anchored);
  if (asked !== undefined && !isProfileName(askedName)) throw wrongCall(PROFILE_RULE);
  if (scheme && askedName && scheme.profile !== askedName) {
    throw wrongCall(`the chain is anchored as ${quote(scheme.profile)}, not as ${quote(askedName)}`);
  }
  if (typeof asked === 'object') {
    // A custom profile must not take a built-in name. The report would then claim the built-in profile's checks, such
    // as that of an opening, although nobody made them.
    if (!hasPlainHeads(asked.name) && !scheme?.keyId) return asked;
    throw wrongCall(`${quote(asked.name)} is a built-in profile: give yours another name`);
  }
  const name = scheme?.profile ?? asked ?? (descriptions.length === 1 ? descriptions[0]!.name : undefined);
  if (name === undefined) return recognisingReader;
  // A plain chain may bear one of these names too, but its heads are then its sender's own.
  const formats = scheme && !scheme.keyId ? [] : [...BUILT_IN_FORMATS, ...descriptions];
  const format = formats.find((one) => one.name === name);
  const reader = WITH_PLAIN_HEADS.get(name) ?? (format && formatReader(format));
  if (reader) return reader;
  throw new UnknownProfileError(name);
}
