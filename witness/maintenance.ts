import { AnchorlogError, quote } from '../proofs/errors.js';
import type { ReadTokens } from '../proofs/read-tokens.js';
import { originHash } from '../proofs/tlog/checkpoint.js';
import {
  checkTree,
  storedCheckpoint,
  unlessUnreadable,
  withRebuilt,
  type Health,
  type TreeToCheck,
} from '../src/service/admin/fsck.js';
import { findCopy } from '../src/service/admin/published-log.js';
import { keysEverUsed, openOwnStore } from '../src/service/admin/rotation.js';
import { markWrite, readMark, requireFinished } from '../src/service/store-mark.js';
import { getJson } from '../src/store/checked.js';
import { StoreError, type Store } from '../src/store/store.js';
import { systemClock } from '../src/time/clock.js';
import { checkpointWrite } from '../src/tree/checkpoints.js';
import { replaceTree } from '../src/tree/rebuild.js';
import { storedHead } from '../src/tree/tree.js';
import { writeEvidence } from './evidence.js';
import { listLogHashes, readLogFile, readWitnessFolder } from './folder.js';
import { FollowedLog, layoutOf } from './followed-log.js';
import type { Mode } from './modes.js';

// What an operator does to the store of a witness that is not running.

const NEW_KEY = 'A witness that does not know what it cosigned must not go on: make a new one, with a new key.';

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

/** `from` is the URL of the log or of another mirror, which has sound leaves. */
export async function checkWitness(
  folder: string,
  options: { origin?: string; repair?: boolean; from?: string; readTokens?: ReadTokens },
): Promise<Health[]> {
  const { signer } = await readWitnessFolder(folder);
  const origins = await followedOrigins(folder, options.origin);
  if (options.from !== undefined && origins.length > 1)
    throw new AnchorlogError('bad-argument', '--from is a copy of one log: name it with --origin');

  async function checkOne(store: Store, mode: Mode, origin: string): Promise<Health[]> {
    const layout = layoutOf(origin);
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
    // Only in the middle of an upload is the stored root all that there is to go by.
    const heads = signed.some(({ size }) => size >= head.size) ? signed : [...signed, head];
    const storedSize = Math.max(...heads.map(({ size }) => size));
    const tree = { store, layout, storedSize, heads, opaque: settings?.opaque ?? false, spare };
    return [await checkTree(folder, origin, tree, options.repair ?? false)];
  }

  const checkAll = async (store: Store, mode: Mode): Promise<Health[]> => {
    const trees: Health[] = [];
    for (const origin of origins) {
      // The mark of an interrupted repair may be another log's, so it stays until all of them are sound.
      const mark = await readMark(store);
      trees.push(...(await unlessUnreadable(origin, () => checkOne(store, mode, origin), NEW_KEY)));
      if (mark && options.repair) await store.commit([markWrite(mark)]);
    }
    const isWhole = options.repair && options.origin === undefined && trees.every(({ state }) => state !== 'damaged');
    if (isWhole) await store.commit([markWrite(undefined)]);
    return trees;
  };
  return unlessUnreadable(signer.key.name, () => withStore(folder, checkAll), NEW_KEY);
}

/**
 * Goes back from a pending checkpoint to the last cosigned one, and forgets the leaves between them.
 * @returns the two sizes and the evidence file; undefined if nothing is pending.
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
    const back = [
      checkpointWrite(layout.latestCheckpoint(), published),
      ...(published ? [] : [{ key: layout.settings(), value: undefined }]),
    ];
    if (tree.size === size) await store.commit(back);
    else {
      const cut: TreeToCheck = { store, layout, storedSize: tree.size, heads: published ? [published] : [], opaque };
      await withRebuilt(folder, cut, async (rebuilt) => {
        if ('damage' in rebuilt) throw new StoreError('damaged', `the store is damaged: ${rebuilt.damage}`);
        await replaceTree(store, rebuilt.tree, [...back, markWrite('fsck --repair')], [markWrite(undefined)]);
      });
    }
    return { from: latest.size, to: size, file };
  });
}
