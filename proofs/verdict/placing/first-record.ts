import { AnchorlogError } from '../../errors.js';
import { SequenceError, type ByteStream, type Reader } from '../../profiles/profile.js';
import { Comparison, type ComparisonSubject } from '../comparison.js';

/** Thrown by a hook to stop reading. */
export class Enough extends Error {}

/** A first record that is out of order is followed this far, to see whether the whole file is reversed. */
const MAX_START_BYTES = 4 * 1024 * 1024;

/**
 * Reads a file's first records, for what `hooks` and the result show of them.
 * @throws what the reader throws for a file that is not of its kind.
 */
export async function readStart(
  reader: Reader,
  bytes: ByteStream,
  records = 1,
  hooks: ComparisonSubject = {},
): Promise<Comparison> {
  const onRecord: ComparisonSubject['onRecord'] = (head, position, line) => {
    hooks.onRecord?.(head, position, line);
    if (position === records) throw new Enough();
  };
  const comparison = new Comparison({ ...hooks, onRecord });
  await comparison.read(reader, bytes).catch((error: unknown) => {
    if (!(error instanceof Enough)) throw error;
  });
  return comparison;
}

/**
 * The position that a file's first record claims.
 * @param otherwise is returned if the file has no first record that can be read.
 */
export async function claimedPosition(reader: Reader | undefined, bytes: ByteStream, otherwise = 1): Promise<number> {
  if (!reader?.hasPositions) return 1;
  async function* start(): AsyncGenerator<Uint8Array> {
    let room = MAX_START_BYTES;
    for await (const chunk of bytes) {
      yield chunk;
      if ((room -= chunk.length) < 0) throw new Enough();
    }
  }
  try {
    const { badRecord, identity } = await readStart(reader, start());
    if (badRecord instanceof SequenceError) return Math.max(1, badRecord.found);
    return identity && badRecord?.code !== 'schema' ? 1 : otherwise;
  } catch (error) {
    if (error instanceof AnchorlogError) return otherwise;
    throw error;
  }
}
