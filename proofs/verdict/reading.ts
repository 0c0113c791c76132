import type { JsonFormat } from '../formats/format.js';
import { keyIdOf, parseScheme, type KeyFinder } from '../private/scheme.js';
import type { ChainRequirements, Profile, Reader } from '../profiles/profile.js';
import { chooseReader, UnknownProfileError } from '../profiles/registry.js';
import type { ChainState } from './chain-state.js';
import type { ComparisonSubject } from './comparison.js';
import type { Outcome } from './reasons.js';

/** Which chain the records must be, and how to read them. */
export interface ChainSubject extends ChainRequirements {
  tenant?: string;
  chain?: string;
  profile?: string | Profile;
  /** Replaces the profile's reader, for a caller that asks more of each record, as a key history does. */
  reader?: Reader;
  tenantKey?: KeyFinder;
  descriptions?: readonly JsonFormat[];
}

/** How a chain's files are to be read and compared. */
export interface Reading {
  /** Absent if the files cannot be read at all. */
  reader?: Reader;
  /** Absent if they cannot be compared with the anchors. They can still be counted, which shows a cut. */
  anchored?: ComparisonSubject['anchored'];
  /** Why one of those is absent, if the chain has anchors. */
  lacking?: Outcome;
}

/** @throws `bad-argument` */
export async function planReading(state: ChainState | undefined, subject: ChainSubject): Promise<Reading> {
  let reader: Reader;
  try {
    reader = subject.reader ?? chooseReader(state?.profile, subject.profile, subject.descriptions);
  } catch (error) {
    if (error instanceof UnknownProfileError && state?.profile) return { lacking: { reason: 'no-format' } };
    throw error;
  }
  const keyId = state?.profile && parseScheme(state.profile).keyId;
  if (!keyId) return { reader, anchored: state };
  const key = await subject.tenantKey?.();
  if (!key || keyIdOf(key) !== keyId) return { reader, lacking: { reason: 'no-key', cause: key && 'other-key' } };
  // A private head covers only the records since the anchor before, so an anchor beyond the history says nothing.
  return { reader, anchored: { tag: state.tag, anchors: state.anchors.history, key } };
}
