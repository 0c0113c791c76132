import { encodeBundle } from '../../../proofs/tlog/entry-bundle.js';
import { formatTilePath, hashesAtLevel, TILE_WIDTH, type TileId } from '../../../proofs/tlog/tiles.js';
import type { Tree } from '../../tree/tree.js';
import type { Bucket } from './bucket.js';

const PUTS_AT_ONCE = 16;
/** The limit on bytes in flight. It can be exceeded by one bundle, of up to 16 MiB. */
const BYTES_AT_ONCE = 16 * 1024 * 1024;

export interface TileUpload {
  tile: TileId;
  /** If set, the bucket has every full tile of a tree of this size once this upload and those before it are done. */
  completes?: number;
}

/** The full tiles that a tree gains between two sizes, in the order in which they fill. */
export function* fullTiles(from: number, to: number): Generator<TileUpload> {
  for (let index = hashesAtLevel(1, from); index < hashesAtLevel(1, to); index++) {
    const size = (index + 1) * TILE_WIDTH;
    for (let level = 0; size % TILE_WIDTH ** (level + 1) === 0; level++) {
      yield { tile: { level, index: hashesAtLevel(level + 1, size) - 1, width: TILE_WIDTH } };
    }
    yield { tile: { level: 'entries', index, width: TILE_WIDTH }, completes: size };
  }
}

/** The partial tiles that a checkpoint of size `to` needs, and one of size `from` does not. */
export function* partialTiles(from: number, to: number): Generator<TileUpload> {
  for (let level = 0; hashesAtLevel(level, to) > hashesAtLevel(level, from); level++) {
    const position = { index: hashesAtLevel(level + 1, to), width: hashesAtLevel(level, to) % TILE_WIDTH };
    if (position.width === 0) continue;
    yield { tile: { level, ...position } };
    if (level === 0) yield { tile: { level: 'entries', ...position } };
  }
}

async function readTileBytes(tree: Tree, { level, index, width }: TileId): Promise<Uint8Array> {
  if (level !== 'entries') return (await tree.tile(level, index)).hashes(width);
  return width === TILE_WIDTH ? tree.fullBundle(index) : encodeBundle((await tree.bundle(index)).slice(0, width));
}

/**
 * Uploads several tiles at a time, and calls `onDone` for each in their original order. After a failure, the caller
 * must abort `signal` to cancel the uploads that are still in flight.
 */
export async function uploadTiles(
  { tree, bucket, signal }: { tree: Tree; bucket: Bucket; signal: AbortSignal },
  uploads: Iterable<TileUpload>,
  onDone: (upload: TileUpload) => void,
): Promise<void> {
  const inFlight: { step: TileUpload; bytes: number; put: Promise<void> }[] = [];
  const isFull = (): boolean =>
    inFlight.length >= PUTS_AT_ONCE || inFlight.reduce((sum, { bytes }) => sum + bytes, 0) >= BYTES_AT_ONCE;
  const finishOldest = async (): Promise<void> => {
    const { step: upload, put } = inFlight.shift()!;
    await put;
    onDone(upload);
  };
  for (const upload of uploads) {
    signal.throwIfAborted();
    const body = await readTileBytes(tree, upload.tile);
    const put = bucket.putTile(formatTilePath(upload.tile), body, signal);
    // Avoid an unhandled rejection. The put is awaited later, but not if an earlier one fails.
    put.catch(() => undefined);
    inFlight.push({ step: upload, bytes: body.length, put });
    while (isFull()) await finishOldest();
  }
  while (inFlight.length > 0) await finishOldest();
}
