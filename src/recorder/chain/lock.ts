import { setTimeout as sleep } from 'node:timers/promises';
import { AnchorlogError } from '../../../proofs/errors.js';
import type { RecorderPaths } from './folder.js';
import { OwnerFile } from './owner-file.js';

const POLL_MS = 50;

// The locks that this process holds. Opening one a second time would release it, so `tryLock` looks here first.
const heldPaths = new Set<string>();

async function tryLock(path: string): Promise<(() => Promise<void>) | undefined> {
  const { Level } = await import('level');
  if (heldPaths.has(path)) return undefined;
  heldPaths.add(path);
  const db = new Level(path);
  const release = (): Promise<void> => db.close().finally(() => heldPaths.delete(path));
  try {
    await db.open();
    return release;
  } catch (error) {
    await release();
    const cause = (error as Error).cause ?? error;
    if ((cause as { code?: string }).code === 'LEVEL_LOCKED') return undefined;
    throw cause;
  }
}

/**
 * Takes the chain's single-writer lock, waiting up to `waitMs` for it. Node has no call for a kernel file lock, so this
 * opens an empty Level store, which takes one. A kernel lock ends with its process and, unlike a lock file that
 * expires, is never taken from a writer that was only paused.
 * @throws `locked`
 */
export async function lockChain(
  paths: RecorderPaths,
  waitMs: number,
): Promise<{ owner: OwnerFile; unlock: () => Promise<void> }> {
  for (const deadline = performance.now() + waitMs; ; await sleep(POLL_MS)) {
    const unlock = await tryLock(paths.lock);
    let owner;
    try {
      owner = unlock && (await OwnerFile.claim(paths));
    } finally {
      if (!owner) await unlock?.();
    }
    if (owner) return { owner, unlock: unlock! };
    if (performance.now() >= deadline) throw new AnchorlogError('locked', `another recorder is writing ${paths.chain}`);
  }
}
