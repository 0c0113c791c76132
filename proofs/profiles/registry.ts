import { AnchorlogError, quote } from '../errors.js';
import { aatRules } from './aat.js';
import { jsonProfile, recognisingReader } from './json-profile.js';
import type { Profile } from './profile.js';

const JSON_RULES = [aatRules];
const BUILT_IN = JSON_RULES.map(jsonProfile);

/**
 * What to read a file with: the profile that its anchors name, else the one asked for, else its first record's.
 * @throws `bad-argument` if the two names differ or the profile is unknown.
 */
export function chooseReader(anchored: string | undefined, asked: string | undefined): Pick<Profile, 'read'> {
  if (anchored && asked && anchored !== asked) {
    throw new AnchorlogError('bad-argument', `the chain is anchored as ${quote(anchored)}, not as ${quote(asked)}`);
  }
  const name = anchored ?? asked;
  if (name === undefined) return recognisingReader(JSON_RULES);
  const profile = BUILT_IN.find((candidate) => candidate.name === name);
  if (profile) return profile;
  const known = BUILT_IN.map((candidate) => candidate.name).join(', ');
  throw new AnchorlogError('bad-argument', `the profile ${quote(name)} is not one that can be read here: ${known}`);
}
