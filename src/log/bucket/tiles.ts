import { encodeBundle } from '../../../proofs/tlog/entry-bundle.js';
import { formatTilePath, hashesAtLevel, TILE_WIDTH, type TileId } from '../../../proofs/tlog/tiles.js';
import type { Tree } from '../../tree/tree.js';
import type { Bucket } from './bucket.js';

const PUTS_AT_ONCE = 16;
/** One more bundle may be in memory, of up to 16 MiB. */
const BYTES_AT_ONCE = 16 * 1024 * 1024;

export interface Step {
  tile: TileId;
  /** The size whose full tiles are all there once this step and those before it are done. */
  completes?: number;
}

/** The full tiles that a tree gains between two sizes, in the order in which they fill. */
export function* fullTiles(from: number, to: number): Generator<Step> {
  for (let index = hashesAtLevel(1, from); index < hashesAtLevel(1, to); index++) {
    const size = (index + 1) * TILE_WIDTH;
    for (let level = 0; size % TILE_WIDTH ** (level + 1) === 0; level++) {
      yield { tile: { level, index: hashesAtLevel(level + 1, size) - 1, width: TILE_WIDTH } };
    }
    yield { tile: { level: 'entries', index, width: TILE_WIDTH }, completes: size };
  }
}

/** The partial tiles that a checkpoint of size `to` needs, and one of size `from` does not. */
export function* partialTiles(from: number, to: number): Generator<Step> {
  for (let level = 0; hashesAtLevel(level, to) > hashesAtLevel(level, from); level++) {
    const place = { index: hashesAtLevel(level + 1, to), width: hashesAtLevel(level, to) % TILE_WIDTH };
    if (place.width === 0) continue;
    yield { tile: { level, ...place } };
    if (level === 0) yield { tile: { level: 'entries', ...place } };
  }
}

async function contentOf(tree: Tree, { level, index, width }: TileId): Promise<Uint8Array> {
  if (level !== 'entries') return (await tree.tile(level, index)).hashes(width);
  return width === TILE_WIDTH ? tree.fullBundle(index) : encodeBundle((await tree.bundle(index)).slice(0, width));
}

/** Uploads several at a time, and tells `onDone` of each in their order. The caller ends `signal` after a failure. */
export async function uploadTiles(
  { tree, bucket, signal }: { tree: Tree; bucket: Bucket; signal: AbortSignal },
  steps: Iterable<Step>,
  onDone: (step: Step) => void,
): Promise<void> {
  const open: { step: Step; bytes: number; put: Promise<void> }[] = [];
  const isFull = (): boolean =>
    open.length >= PUTS_AT_ONCE || open.reduce((sum, { bytes }) => sum + bytes, 0) >= BYTES_AT_ONCE;
  const finishOldest = async (): Promise<void> => {
    const { step, put } = open.shift()!;
    await put;
    onDone(step);
  };
  for (const step of steps) {
    signal.throwIfAborted();
    const body = await contentOf(tree, step.tile);
    const put = bucket.putTile(formatTilePath(step.tile), body, signal);
    // It is awaited in its turn, unless one before it fails.
    put.catch(() => undefined);
    open.push({ step, bytes: body.length, put });
    while (isFull()) await finishOldest();
  }
  while (open.length > 0) await finishOldest();
}
