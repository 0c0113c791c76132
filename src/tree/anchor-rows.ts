import { commitToHead, findBrokenRule, NO_PREVIOUS } from '../../proofs/anchor/leaf.js';
import { TENANT_TAG_BYTES } from '../../proofs/anchor/names.js';
import { HASH_BYTES } from '../../proofs/encoding.js';
import { AnchorlogError } from '../../proofs/errors.js';
import { fromByteString, pack, readNumber, toByteString, writeByteString } from '../store/keys.js';
import { toAnchor, type AnchorFields } from './leaf.js';
import { nextMonotonicSince, type TimedRow } from './ordered-index.js';

// What the index keeps of an anchor, and the bytes of that, which layout.ts describes.

export const NO_PREVIOUS_STRING = toByteString(NO_PREVIOUS);

/** With its chain's tag and profile and the hash of the anchor before it, this is enough to make an anchor's leaf. */
export interface AnchorPoint extends TimedRow {
  length: number;
  /** The length of the chain's anchor before this one, or 0. It shows whether the index lacks one. */
  previousLength: number;
  commitment: string;
}

/** All that is needed to add to a chain after this anchor, or to sign that it is the latest. */
export interface ChainTip extends AnchorPoint, AnchorFields {
  /** The leaf hash. */
  hash: string;
  /** When this server received the chain's first anchor, in Unix seconds. */
  firstTime: number;
}

/** The first half of a tag is the tenant's, so the sweep goes by the next byte. */
export function partOfTag(tag: string): number {
  return tag.charCodeAt(TENANT_TAG_BYTES);
}

export function commitsTo(anchor: { commitment: string }, tag: Uint8Array, length: number, head: Uint8Array): boolean {
  return anchor.commitment === toByteString(commitToHead(tag, length, head));
}

/** @throws `anchor-rule` unless the anchor may follow `latest`. */
export function nextTip(
  latest: ChainTip | undefined,
  anchor: AnchorFields,
  hash: string,
  index: number,
  time: number,
): ChainTip {
  const { length, commitment } = anchor;
  // The strings of `latest` are used where they are equal, so that a chain's unswept anchors share them.
  const { tag, profile } = latest ?? anchor;
  const previous = latest?.hash ?? NO_PREVIOUS_STRING;
  const previousLength = latest?.length ?? 0;
  if (anchor.previous !== previous || length <= previousLength || anchor.profile !== profile) {
    const before = latest && { anchor: latest, hash: fromByteString(previous) };
    throw new AnchorlogError('anchor-rule', findBrokenRule(before, toAnchor(anchor))!);
  }
  const firstTime = latest?.firstTime ?? time;
  const monotonicSince = nextMonotonicSince(latest, length, time);
  return { tag, profile, length, commitment, previous, hash, index, time, firstTime, monotonicSince, previousLength };
}

export function encodeTip(tip: ChainTip): Buffer {
  const { length, previousLength, index, time, firstTime, monotonicSince, commitment, previous, hash, profile } = tip;
  return pack(length, previousLength, index, time, firstTime, monotonicSince, commitment, previous, hash, profile);
}

export function decodeTip(tag: string, value: Buffer): ChainTip {
  const hashAt = (slot: number): string => value.toString('latin1', 48 + slot * HASH_BYTES, 80 + slot * HASH_BYTES);
  return {
    tag,
    profile: value.toString('latin1', 48 + 3 * HASH_BYTES),
    length: readNumber(value, 0),
    commitment: hashAt(0),
    previous: hashAt(1),
    hash: hashAt(2),
    index: readNumber(value, 16),
    time: readNumber(value, 24),
    firstTime: readNumber(value, 32),
    monotonicSince: readNumber(value, 40),
    previousLength: readNumber(value, 8),
  };
}

/** A number takes at most eight bytes at seven bits each. */
const MAX_POINT_BYTES = HASH_BYTES + 3 * 8;

/** Encodes a run of one chain's anchors. The index is a quarter of a log's disk, so its numbers are kept short. */
export function encodeRun(points: readonly AnchorPoint[]): Buffer {
  const run = Buffer.allocUnsafe(16 + points.length * MAX_POINT_BYTES);
  let offset = 0;
  const write = (value: number): void => {
    for (; value >= 128; value = Math.floor(value / 128)) run[offset++] = 128 + (value % 128);
    run[offset++] = value;
  };
  write(points[0]!.previousLength);
  write(points[0]!.monotonicSince);
  let before = { index: 0, time: 0 };
  for (const point of points) {
    write(point.length - point.previousLength);
    write(point.index - before.index);
    write(point.time >= before.time ? 2 * (point.time - before.time) : 2 * (before.time - point.time) - 1);
    offset = writeByteString(run, point.commitment, offset);
    before = point;
  }
  return run.subarray(0, offset);
}

export function decodeRun(run: Buffer): AnchorPoint[] {
  let offset = 0;
  const read = (): number => {
    let value = 0;
    for (let scale = 1, more = true; more; scale *= 128) {
      more = run[offset]! >= 128;
      value += (run[offset++]! % 128) * scale;
    }
    return value;
  };
  const points: AnchorPoint[] = [];
  for (let [length, monotonicSince, index, time] = [read(), read(), 0, 0]; offset < run.length;) {
    const previousLength = length;
    length += read();
    index += read();
    const step = read();
    time += step % 2 === 0 ? step / 2 : -(step + 1) / 2;
    if (step % 2 === 1) monotonicSince = length;
    const commitment = run.toString('latin1', offset, (offset += HASH_BYTES));
    points.push({ length, previousLength, index, time, monotonicSince, commitment });
  }
  return points;
}
