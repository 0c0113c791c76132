import type { JsonFormat } from '../formats/format.js';
import type { Workers } from '../parallel/workers.js';
import { keyIdOf, parseScheme, type KeyFinder } from '../private/scheme.js';
import type { ChainRequirements, Profile, Reader } from '../profiles/profile.js';
import { chooseReader, UnknownProfileError } from '../profiles/registry.js';
import type { ChainState } from './chain-state.js';
import type { ChainStart, ComparisonSubject } from './comparison.js';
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
  /** Set if the records do not start with the chain's first. */
  start?: ChainStart;
  /** The question's `since`, for a check with no policy. */
  since?: number;
  workers?: Workers;
}

/** How a chain's files are to be read and compared. */
export interface Reading {
  /** Absent if the files cannot be read at all. */
  reader?: Reader;
  /** Absent if they cannot be compared with the anchors. They can still be counted, which shows a cut. */
  anchored?: ComparisonSubject['anchored'];
  /** Why one of those is absent, if the chain has anchors. */
  lacking?: Outcome;
  start?: ChainStart;
}

/** @throws `bad-argument` */
export async function planReading(state: ChainState | undefined, subject: ChainSubject): Promise<Reading> {
  const { reader, key, lacking } = await findReader(state?.profile, subject);
  const { start } = subject;
  if (!state || lacking) return { reader, lacking, start };
  const { history: anchors, beyond } = state.anchors;
  // A private head covers only the records since the anchor before, so an anchor beyond the history says nothing.
  return { reader, start, anchored: { tag: state.tag, anchors, ...(key ? { key } : { beyond }) } };
}

/** Finds the reader for anchors of this profile and, if they are private, the key. @throws `bad-argument` */
export async function findReader(
  profile: string | undefined,
  subject: ChainSubject,
): Promise<Pick<Reading, 'reader' | 'lacking'> & { key?: Uint8Array }> {
  let reader: Reader;
  try {
    reader = subject.reader ?? chooseReader(profile, subject.profile, subject.descriptions);
  } catch (error) {
    if (error instanceof UnknownProfileError && profile) return { lacking: { reason: 'no-format' } };
    throw error;
  }
  const keyId = profile && parseScheme(profile).keyId;
  if (!keyId) return { reader };
  const key = await subject.tenantKey?.();
  if (!key || keyIdOf(key) !== keyId) return { reader, lacking: { reason: 'no-key', cause: key && 'other-key' } };
  return { reader, key };
}
