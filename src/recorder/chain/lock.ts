import { setTimeout as sleep } from 'node:timers/promises';
import { AnchorlogError } from '../../../proofs/errors.js';
import type { Paths } from './folder.js';
import { Owner } from './owner.js';

const POLL_MS = 50;

// A second open by the process that holds the lock would release it.
const held = new Set<string>();

async function tryLock(path: string): Promise<(() => Promise<void>) | undefined> {
  const { Level } = await import('level');
  if (held.has(path)) return undefined;
  held.add(path);
  const db = new Level(path);
  const release = (): Promise<void> => db.close().finally(() => held.delete(path));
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
 * An empty Level store is how Node gets a lock of the kernel's: it ends with its process, and, unlike a lock file with a
 * time in it, is never taken from a writer that was only paused.
 * @throws `locked`
 */
export async function lockChain(paths: Paths, waitMs: number): Promise<{ owner: Owner; unlock: () => Promise<void> }> {
  for (const deadline = performance.now() + waitMs; ; await sleep(POLL_MS)) {
    const unlock = await tryLock(paths.lock);
    let owner;
    try {
      owner = unlock && (await Owner.claim(paths));
    } finally {
      if (!owner) await unlock?.();
    }
    if (owner) return { owner, unlock: unlock! };
    if (performance.now() >= deadline) throw new AnchorlogError('locked', `another recorder is writing ${paths.chain}`);
  }
}
