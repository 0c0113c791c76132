import { getHeapStatistics, setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';

/** Ordinary batches stay under this, and are left to V8. */
const FLOOR_BYTES = 128 * 1024 * 1024;
/** Level frees its copy of a commit only in a collection, and V8 does not know that copy's size. */
const LARGE_COMMIT_BYTES = 4 * 1024 * 1024;
const GROWTH_BYTES = 32 * 1024 * 1024;

let collect: (() => void) | undefined;
let liveBytes = 0;

function usedBytes(): number {
  const { used_heap_size, external_memory } = getHeapStatistics();
  return used_heap_size + external_memory;
}

/**
 * Collects garbage at once if there is much of it. The largest requests each leave several copies of their bytes behind,
 * and V8 would let those of several requests pile up.
 * @param committedBytes the size of a write that has just been stored.
 */
export function collectLargeGarbage(committedBytes = 0): void {
  const used = usedBytes();
  liveBytes = Math.min(liveBytes, used);
  if (committedBytes < LARGE_COMMIT_BYTES && used < Math.max(FLOOR_BYTES, liveBytes + GROWTH_BYTES)) return;
  if (!collect) {
    setFlagsFromString('--expose-gc');
    collect = runInNewContext('gc') as () => void;
  }
  collect();
  liveBytes = usedBytes();
}
