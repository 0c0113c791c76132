// This folder has the maintenance that a log and a witness share: checking and repairing a tree (start here), moving a
// store (migration.ts), rotating a key (rotation.ts), and reaching the store of a running server (control.ts). Each
// operation must be safe to interrupt and run again, and must never leave a half-changed store that a server would
// serve.

import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { counted } from '../../../proofs/counted.js';
import { messageOf } from '../../../proofs/errors.js';
import { parseCheckpoint, type CheckpointNote } from '../../../proofs/tlog/checkpoint.js';
import type { VerifierKey } from '../../../proofs/tlog/keys.js';
import { checkSignatures } from '../../../proofs/tlog/note.js';
import { checkWithNode } from '../../crypto/ed25519.js';
import { stripChecksum } from '../../store/checked.js';
import { LevelStore } from '../../store/level.js';
import { StoreError, type Store } from '../../store/store.js';
import { print, printJson } from '../../terminal/output.js';
import { EXIT } from '../../terminal/program.js';
import { startBar } from '../../terminal/progress.js';
import { systemClock } from '../../time/clock.js';
import { rebuildTree, repairWrites, replaceTree, type RebuildPlan, type Rebuilt } from '../../tree/rebuild.js';
import { readMark, repairMarkWrites } from '../store-mark.js';

const SCRATCH_FOLDER = 'rebuilding';

/** What `fsck` found in one tree. */
export interface FsckResult {
  origin: string;
  size: number;
  state: 'sound' | 'repaired' | 'damaged';
  /** A description of the first damage found. */
  damage: string | null;
  /** What the operator should do or know. */
  advice: string | null;
}

export type TreeToCheck = Omit<RebuildPlan, 'scratch' | 'now' | 'onProgress'>;

/**
 * Reads a stored checkpoint, if there is one. `what` names it in the error.
 * @throws `damaged` unless its checksum is right and, if any `keys` are given, one of them signed it.
 */
export async function storedCheckpoint(
  store: Store,
  key: Buffer,
  what: string,
  keys: readonly VerifierKey[],
): Promise<CheckpointNote | undefined> {
  const sealed = await store.get(key);
  if (!sealed) return undefined;
  try {
    const note = stripChecksum(key, sealed);
    if (!note) throw new Error('it does not match its checksum');
    const checkpoint = parseCheckpoint(note.toString());
    if (keys.length === 0 || checkSignatures(checkpoint, keys, checkWithNode).size > 0) return checkpoint;
    throw new Error('it is not signed by a key that it should be');
  } catch (cause) {
    throw new StoreError('damaged', `${what} is damaged: ${messageOf(cause)}`, { cause });
  }
}

/**
 * Rebuilds the tree in a temporary store, runs `action` on the result, and deletes that store. This needs as much free
 * disk as the tree takes up.
 */
export async function withRebuilt<T>(
  folder: string,
  tree: TreeToCheck,
  action: (rebuilt: Rebuilt | { damage: string }) => Promise<T>,
): Promise<T> {
  // The lock on the real store keeps any other process out of this folder.
  const path = join(folder, SCRATCH_FOLDER);
  await rm(path, { recursive: true, force: true });
  const scratch = await LevelStore.open(path, { create: true });
  const bar = startBar(Math.max(0, ...tree.heads.map(({ size }) => size)), 'rebuilt');
  try {
    const rebuilt = await rebuildTree({ ...tree, scratch, now: systemClock(), onProgress: (done) => bar.update(done) });
    bar.stop();
    return await action(rebuilt);
  } finally {
    bar.stop();
    await scratch.close();
    await rm(path, { recursive: true, force: true });
  }
}

/**
 * Checks a stored tree against a rebuilt one. It changes the store only if `repair` is set and the leaves produce every
 * expected root.
 */
export function checkTree(folder: string, origin: string, tree: TreeToCheck, repair: boolean): Promise<FsckResult> {
  const { store, spare } = tree;
  const subject = { origin, size: Math.max(0, ...tree.heads.map(({ size }) => size)) };
  return withRebuilt(folder, tree, async (rebuilt) => {
    if ('damage' in rebuilt) {
      const advice = spare
        ? 'The other copy does not have the right leaves either, or does not let them be read. Try another.'
        : 'Only another copy of the log can mend a leaf: give its URL with --repair --from.';
      return { ...subject, state: 'damaged', damage: rebuilt.damage, advice };
    }
    const mark = await readMark(store);
    const damage =
      (await firstDamage(store, rebuilt)) ?? (mark === 'fsck --repair' ? 'a repair was interrupted' : null);
    if (damage === null) return { ...subject, state: 'sound', damage, advice: null };
    if (!repair) return { ...subject, state: 'damaged', damage, advice: '--repair can mend this.' };

    await replaceTree(store, rebuilt.tree, ...(await repairMarkWrites(store)));
    const advice =
      rebuilt.timesLost > 0 ? `${rebuilt.timesLost} anchors had lost their time, and now have a later one.` : null;
    return { ...subject, state: 'repaired', damage, advice };
  });
}

async function firstDamage(store: Store, { tree, replaced }: Rebuilt): Promise<string | null> {
  if (replaced !== undefined) return `leaf ${replaced} is damaged or missing`;
  for await (const { what } of repairWrites(store, tree)) return what;
  return null;
}

/**
 * Runs `check`. If the store is too damaged for it to finish, that damage is returned as a result instead of thrown.
 */
export async function catchDamage(
  origin: string,
  check: () => Promise<FsckResult[]>,
  advice: string,
): Promise<FsckResult[]> {
  try {
    return await check();
  } catch (error) {
    if (!(error instanceof StoreError && error.code === 'damaged')) throw error;
    return [{ origin, size: 0, state: 'damaged', damage: error.message, advice }];
  }
}

export function reportFsckResults(trees: readonly FsckResult[], json: boolean | undefined): void {
  if (trees.some(({ state }) => state === 'damaged')) process.exitCode = EXIT.failed;
  if (json) return printJson(trees);
  for (const { origin, size, state, damage, advice } of trees) {
    print(`${state}: ${origin}, ${damage ?? counted(size, 'leaf', 'leaves')}`, ...(advice ? [advice] : []));
  }
}
