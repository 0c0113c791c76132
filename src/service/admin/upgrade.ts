import { TILE_WIDTH } from '../../../proofs/tlog/tiles.js';
import { AnchorlogError, messageOf } from '../../../proofs/errors.js';
import { getJson, jsonWrite } from '../../store/checked.js';
import { fromByteString, pack, toByteString } from '../../store/keys.js';
import { StoreError, type Store, type StoreView, type Write } from '../../store/store.js';
import { printStderr } from '../../terminal/output.js';
import { startBar } from '../../terminal/progress.js';
import { IndexBatch } from '../../tree/indexes.js';
import { Layout } from '../../tree/layout.js';
import { fillsOneCommit, toLeaf } from '../../tree/leaf.js';
import { replay } from '../../tree/replay.js';
import { salvagedTimes, withoutHalting } from '../../tree/salvage.js';
import { fullBundles } from '../../tree/sweep.js';
import { HEAD_VERSION, Tree } from '../../tree/tree.js';
import { readMark, repairMarkWrites } from '../store-mark.js';

// Brings a store of version 1, which has up to three index rows for each leaf, to the indexes of version 2. Leaves,
// tiles and checkpoints are not touched. Each commit indexes some leaves, deletes their old rows and notes how far it has
// come, so a kill loses one commit's work.

const PROGRESS_KEY = Buffer.from('upgrade');
const WITNESS_PREFIX_BYTES = 17;
const VERSION_1_HEAD_BYTES = 40;
/** From this size the upgrade takes long enough to be announced. */
const MANY_LEAVES = 100_000;

/** The trees before `tree`, a prefix as a byte string, are done. So are the first `size` leaves of that one. */
interface Progress {
  tree: string;
  size: number;
}

/**
 * Checks every leaf of a store of version 1, and changes nothing. Only another copy of a log can mend a leaf, and
 * without one an upgraded store could be served by no release.
 * @returns the write for the commit that raises the store's version, after which no earlier release opens it.
 * @throws `unfinished` if a leaf is damaged.
 */
export async function beginUpgrade(store: Store, isLog: boolean): Promise<Write> {
  for await (const prefix of treesIn(store, isLog)) {
    const layout = new Layout(fromByteString(prefix));
    const get = async (key: Buffer): Promise<Buffer | undefined> =>
      key.equals(layout.head()) ? upgradedHead(await store.get(key)) : store.get(key);
    try {
      const tree = await Tree.openLeaves({ ...withoutHalting(store), get }, layout);
      if (tree.size >= MANY_LEAVES) printStderr(`Checking ${tree.size} leaves before an upgrade.`);
      for (let bundle = 0; bundle < fullBundles(tree.size); bundle++) await tree.fullBundle(bundle);
    } catch (error) {
      if (!isDamage(error)) throw error;
      const advice = 'It was not upgraded: mend it with "fsck --repair" of the release that wrote it';
      throw new StoreError('unfinished', `${messageOf(error)}. ${advice}`);
    }
  }
  return jsonWrite(PROGRESS_KEY, { tree: '', size: 0 } satisfies Progress);
}

function upgradedHead(head: Buffer | undefined): Buffer | undefined {
  return head?.length === VERSION_1_HEAD_BYTES ? pack(head.subarray(0, 8), HEAD_VERSION, head.subarray(8)) : head;
}

function isDamage(error: unknown): boolean {
  return error instanceof AnchorlogError || (error instanceof StoreError && error.code === 'damaged');
}

/** The two stores of a move must stay equal until it ends, and neither is served, so they wait. */
export async function needsUpgrade(store: StoreView, isOld: boolean): Promise<boolean> {
  if (!isOld && !(await store.get(PROGRESS_KEY))) return false;
  const mark = await readMark(store);
  return mark !== 'moved' && mark !== 'migrate';
}

/**
 * Finishes the upgrade of a store that no other process has open. A tree with a damaged index is left as it is, and the store is
 * marked for `fsck --repair`, which rebuilds it in the new version.
 */
export async function finishUpgrade(store: Store, isLog: boolean): Promise<void> {
  const progress = await getJson<Progress>(store, PROGRESS_KEY);
  if (!progress) return;
  for await (const tree of treesIn(store, isLog)) {
    if (tree < progress.tree) continue;
    try {
      await upgradeTree(store, { tree, size: tree === progress.tree ? progress.size : 0 });
    } catch (error) {
      if (!isDamage(error)) throw error;
      printStderr(`The upgrade needs a repair: ${messageOf(error)}.`);
      await store.commit((await repairMarkWrites(store))[0]);
    }
  }
  await store.commit([{ key: PROGRESS_KEY, value: undefined }]);
}

/** Yields the prefix of each tree in a store, in order, whether or not a witness still follows its log. */
async function* treesIn(store: Store, isLog: boolean): AsyncGenerator<string> {
  if (isLog) {
    yield 'T';
    return;
  }
  for (let from = 'W'; ;) {
    const [entry] = await store.scan({ gte: fromByteString(from), lt: Buffer.from('X'), limit: 1 });
    if (!entry) return;
    const tree = toByteString(entry.key.subarray(0, WITNESS_PREFIX_BYTES));
    yield tree;
    from = `${tree}\xff`;
  }
}

async function upgradeTree(store: Store, from: Progress): Promise<void> {
  const [view, layout] = [withoutHalting(store), new Layout(fromByteString(from.tree))];
  const head = await view.get(layout.head());
  if (head?.length === VERSION_1_HEAD_BYTES) await store.commit([{ key: layout.head(), value: upgradedHead(head) }]);
  const opaque = (await getJson<{ opaque: boolean }>(view, layout.settings()))?.opaque ?? false;
  const tree = await Tree.openLeaves(view, layout);
  const { indexes } = tree;
  (await replay(indexes, tree, view, from.size))();

  if (tree.size - from.size >= MANY_LEAVES) printStderr(`Upgrading the indexes of ${tree.size - from.size} leaves.`);
  const bar = startBar(tree.size - from.size, 'upgraded');
  try {
    while (indexes.size < tree.size) {
      const chunk: Uint8Array[] = [];
      while (indexes.size + chunk.length < tree.size && !fillsOneCommit(chunk))
        chunk.push(...(await tree.bundle((indexes.size + chunk.length) / TILE_WIDTH)));
      const leaves = chunk.map((bytes) => toLeaf(bytes, opaque));
      const times = await salvagedTimes(store, layout, indexes.size, leaves);
      if (leaves.some(({ anchor }, slot) => anchor && times[slot] === undefined))
        throw new StoreError('damaged', 'an anchor has lost its time');

      const batch = new IndexBatch(indexes);
      await batch.loadFor(leaves);
      leaves.forEach((leaf, slot) => batch.append(leaf, times[slot] ?? 0));
      const oldKeys = leaves.flatMap(({ hash, anchor }) => layout.version1Rows(hash, anchor));
      await store.commit([
        ...(await batch.writes()),
        ...oldKeys.map((key) => ({ key, value: undefined })),
        jsonWrite(PROGRESS_KEY, { tree: from.tree, size: batch.size } satisfies Progress),
      ]);
      batch.onCommitted();
      bar.increment(leaves.length);
    }
  } finally {
    bar.stop();
  }
}
