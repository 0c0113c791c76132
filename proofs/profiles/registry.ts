import { isProfileName, PROFILE_RULE } from '../anchor/names.js';
import { AnchorlogError, quote } from '../errors.js';
import { NotJsonProfileError } from '../json/records.js';
import { aatRules } from './aat.js';
import { jsonReader, recogniseProfile } from './json-profile.js';
import { LINES, linesReader } from './lines.js';
import { nheRules } from './nhe.js';
import type { Profile, Reader } from './profile.js';

export const JSON_RULES = [aatRules, nheRules];
const BUILT_IN = new Map<string, Reader>([
  ...JSON_RULES.map((rules) => [rules.name, jsonReader(() => rules)] as const),
  [LINES, linesReader],
]);

const recognisingReader: Reader = {
  async read(files, context) {
    try {
      await jsonReader((first) => recogniseProfile(JSON_RULES, first)).read(files, context);
    } catch (error) {
      if (!(error instanceof NotJsonProfileError)) throw error;
      throw new NotJsonProfileError(
        `${error.message}. No anchor was found to name its profile; for a plain log, ask for "${LINES}"`,
        { cause: error },
      );
    }
  },
};

export function profileName(profile: string | Profile | undefined): string | undefined {
  return typeof profile === 'object' ? profile.name : profile;
}

/**
 * Picks the reader for a file: the profile that its anchors name, else the one asked for, else that of its first
 * record.
 * @throws `bad-argument` if the anchored and the requested names differ, or the profile is unknown.
 */
export function chooseReader(anchored: string | undefined, asked: string | Profile | undefined): Reader {
  const askedName = profileName(asked);
  if (asked !== undefined && !isProfileName(askedName)) throw new AnchorlogError('bad-argument', PROFILE_RULE);
  if (anchored && askedName && anchored !== askedName) {
    throw new AnchorlogError('bad-argument', `the chain is anchored as ${quote(anchored)}, not as ${quote(askedName)}`);
  }
  if (typeof asked === 'object') {
    // A custom profile must not take a built-in name. The report would then claim the built-in profile's checks, such
    // as that of an opening, although nobody made them.
    if (!BUILT_IN.has(asked.name)) return asked;
    throw new AnchorlogError('bad-argument', `${quote(asked.name)} is a built-in profile: give yours another name`);
  }
  const name = anchored ?? asked;
  if (name === undefined) return recognisingReader;
  const reader = BUILT_IN.get(name);
  if (reader) return reader;
  const known = [...BUILT_IN.keys()].join(', ');
  throw new AnchorlogError('bad-argument', `the profile ${quote(name)} is not one that can be read here: ${known}`);
}
