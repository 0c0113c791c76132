import { AnchorlogError, quote } from '../proofs/errors.js';
import type { ReadTokens } from '../proofs/read-tokens.js';
import { originHash } from '../proofs/tlog/checkpoint.js';
import {
  catchDamage,
  checkTree,
  storedCheckpoint,
  withRebuilt,
  type FsckResult,
  type TreeToCheck,
} from '../src/service/admin/fsck.js';
import { findCopy } from '../src/service/admin/published-log.js';
import { keysEverUsed, openOwnStore } from '../src/service/admin/rotation.js';
import { writeEvidence } from '../src/service/evidence.js';
import { markBeforeRepair, markWrite, readMark, requireFinished } from '../src/service/store-mark.js';
import { getJson } from '../src/store/checked.js';
import { StoreError, type Store } from '../src/store/store.js';
import { systemClock } from '../src/time/clock.js';
import { checkpointWrite } from '../src/tree/checkpoints.js';
import { replaceTree } from '../src/tree/rebuild.js';
import { storedHead } from '../src/tree/tree.js';
import { listLogHashes, readLogFile, readWitnessFolder } from './folder.js';
import { FollowedLog, followedLogLayout } from './followed-log.js';
import type { Mode } from './modes.js';

// The commands that check or change the store of a stopped witness.

const NEW_KEY_ADVICE = 'A witness that does not know what it cosigned must not go on: make a new one, with a new key.';

async function withStore<T>(folder: string, action: (store: Store, mode: Mode) => Promise<T>): Promise<T> {
  const { signer, config } = await readWitnessFolder(folder);
  const store = await openOwnStore(folder, config.mode, signer);
  return action(store, config.mode).finally(() => store.close());
}

async function followedOrigins(folder: string, wanted: string | undefined): Promise<string[]> {
  const hashes = wanted === undefined ? await listLogHashes(folder) : [originHash(wanted)];
  const origins = (await Promise.all(hashes.map((hash) => readLogFile(folder, hash)))).flatMap(
    (file) => file?.origin ?? [],
  );
  if (wanted === undefined || origins.length > 0) return origins;
  throw new AnchorlogError('bad-argument', `this witness does not follow the log ${quote(wanted)}`);
}

/**
 * Checks, and optionally repairs, the store of a stopped witness. `from` is the URL of the log or of another mirror,
 * from which to take sound leaves.
 */
export async function checkWitness(
  folder: string,
  options: { origin?: string; repair?: boolean; from?: string; readTokens?: ReadTokens },
): Promise<FsckResult[]> {
  const { signer } = await readWitnessFolder(folder);
  const origins = await followedOrigins(folder, options.origin);
  if (options.from !== undefined && origins.length > 1)
    throw new AnchorlogError('bad-argument', '--from is a copy of one log: name it with --origin');

  async function checkOne(store: Store, mode: Mode, origin: string): Promise<FsckResult[]> {
    const layout = followedLogLayout(origin);
    const latest = await storedCheckpoint(store, layout.latestCheckpoint(), 'the latest checkpoint', []);
    const published = await storedCheckpoint(
      store,
      layout.publishedCheckpoint(),
      'the cosigned checkpoint',
      keysEverUsed(signer),
    );
    const settings = await getJson<{ opaque: boolean }>(store, layout.settings());
    const head = await storedHead(store, layout);
    if (Boolean(settings) !== Boolean(latest) || (latest?.size ?? 0) < Math.max(published?.size ?? 0, head.size)) {
      throw new StoreError('damaged', 'the latest checkpoint is missing');
    }
    if (mode === 'checkpoint')
      return [{ origin, size: published?.size ?? 0, state: 'sound', damage: null, advice: null }];

    const spare = options.from === undefined ? undefined : await findCopy(options.from, origin, options.readTokens);
    const signed = [...(published ? [published] : []), ...(latest?.size === head.size ? [latest] : [])];
    // Prefer signed roots. The stored root is used only if an upload stopped part way, so that no checkpoint covers it.
    const heads = signed.some(({ size }) => size >= head.size) ? signed : [...signed, head];
    const storedSize = Math.max(...heads.map(({ size }) => size));
    const tree = { store, layout, storedSize, heads, opaque: settings?.opaque ?? false, spare };
    return [await checkTree(folder, origin, tree, options.repair ?? false)];
  }

  const checkAll = async (store: Store, mode: Mode): Promise<FsckResult[]> => {
    // A repair ends by removing the mark, and cannot bring back commits that were lost.
    if ((await markBeforeRepair(store)) === 'restored')
      throw new StoreError('damaged', 'the database has lost commits');
    const trees: FsckResult[] = [];
    for (const origin of origins) {
      // The mark of an interrupted repair may be for another log, so put it back until all the logs are known to be
      // sound.
      const mark = await readMark(store);
      trees.push(...(await catchDamage(origin, () => checkOne(store, mode, origin), NEW_KEY_ADVICE)));
      if (mark && options.repair) await store.commit([markWrite(mark)]);
    }
    const areAllRepaired =
      options.repair && options.origin === undefined && trees.every(({ state }) => state !== 'damaged');
    if (areAllRepaired) await store.commit([markWrite(undefined)]);
    return trees;
  };
  return catchDamage(signer.key.name, () => withStore(folder, checkAll), NEW_KEY_ADVICE);
}

/** Records the operator's word that a copied store is the latest. Returns false if the store is no copy. */
export function confirmCopy(folder: string): Promise<boolean> {
  return withStore(folder, async ({ copy }) => {
    await copy?.accept([]);
    return copy !== undefined;
  });
}

/**
 * Takes a mirror back from its pending checkpoint to the last one that it cosigned, and deletes the leaves in between.
 * The dropped checkpoint is first kept as evidence.
 * @returns the two sizes and the evidence file, or undefined if nothing is pending.
 */
export async function dropPending(
  folder: string,
  origin: string | undefined,
): Promise<{ from: number; to: number; file: string } | undefined> {
  const origins = await followedOrigins(folder, origin);
  if (origins.length !== 1)
    throw new AnchorlogError('bad-argument', `name the log with --origin; this witness follows ${origins.length}`);
  const { signer } = await readWitnessFolder(folder);

  return withStore(folder, async (store, mode) => {
    if (mode !== 'mirror')
      throw new AnchorlogError(
        'bad-argument',
        'this witness cosigns each checkpoint that it accepts, so none is pending',
      );
    await requireFinished(store);
    const evidence = { keep: () => Promise.resolve() };
    const { latest, published, tree, opaque } = await FollowedLog.open(origins[0]!, false, {
      store,
      signer,
      mode,
      clock: systemClock,
      evidence,
    });
    const size = published?.size ?? 0;
    if (!latest || latest.size === size) return undefined;

    const detail = `the operator dropped this checkpoint of size ${latest.size}, which was never cosigned`;
    const file = await writeEvidence(
      folder,
      { kind: 'dropped', detail, checkpoint: latest, held: published?.note },
      systemClock(),
    );
    const { layout } = tree;
    const revertWrites = [
      checkpointWrite(layout.latestCheckpoint(), published),
      ...(published ? [] : [{ key: layout.settings(), value: undefined }]),
    ];
    if (tree.size === size) await store.commit(revertWrites);
    else {
      const truncated: TreeToCheck = {
        store,
        layout,
        storedSize: tree.size,
        heads: published ? [published] : [],
        opaque,
      };
      await withRebuilt(folder, truncated, async (rebuilt) => {
        if ('damage' in rebuilt) throw new StoreError('damaged', `the store is damaged: ${rebuilt.damage}`);
        // This takes several commits. A crash between them leaves the mark, and `fsck --repair` then finishes the work.
        await replaceTree(store, rebuilt.tree, [...revertWrites, markWrite('fsck --repair')], [markWrite(undefined)]);
      });
    }
    return { from: latest.size, to: size, file };
  });
}
