import type { ReadTokens } from '../../../proofs/read-tokens.js';
import { catchDamage, checkTree, storedCheckpoint, type FsckResult } from '../../service/admin/fsck.js';
import { findCopy } from '../../service/admin/published-log.js';
import { keysEverUsed } from '../../service/admin/rotation.js';
import { requireFinished } from '../../service/store-mark.js';
import { stripChecksum } from '../../store/checked.js';
import { StoreError } from '../../store/store.js';
import { damagedTokens } from '../auth/tokens.js';
import { openLogStore, readLogFolder } from '../folder.js';
import { LOG_LAYOUT } from '../log.js';
import { OFFLINE_STATE_KEY } from '../publish/offline-witness-state.js';

const RECOVERY_ADVICE = 'Move the store away, restore a backup if you have one, and run "anchorlog recover".';

/**
 * Checks, and optionally repairs, the store of a stopped log. `from` is the URL of another copy that has sound leaves.
 */
export async function checkLog(
  folder: string,
  options: { repair?: boolean; from?: string; readTokens?: ReadTokens },
): Promise<FsckResult> {
  const { signer } = await readLogFolder(folder);
  const { key } = signer;
  const { repair = false, from } = options;
  const spare = from === undefined ? undefined : await findCopy(from, key.name, options.readTokens);

  async function check(): Promise<FsckResult[]> {
    const { store } = await openLogStore(folder, { orOlder: true });
    try {
      await requireFinished(store, 'fsck --repair');
      const latest = await storedCheckpoint(
        store,
        LOG_LAYOUT.latestCheckpoint(),
        'the latest checkpoint',
        keysEverUsed(signer),
      );
      const published = await storedCheckpoint(store, LOG_LAYOUT.publishedCheckpoint(), 'the published checkpoint', []);
      if (!latest || latest.size < (published?.size ?? 0))
        throw new StoreError('damaged', 'the latest checkpoint is missing');
      const heads = published ? [published, latest] : [latest];
      const tree = { store, layout: LOG_LAYOUT, storedSize: latest.size, heads, opaque: false, spare };
      let health = await checkTree(folder, key.name, tree, repair);

      const offlineState = health.state === 'damaged' ? undefined : await store.get(OFFLINE_STATE_KEY);
      if (offlineState && !stripChecksum(OFFLINE_STATE_KEY, offlineState)) {
        if (repair) await store.commit([{ key: OFFLINE_STATE_KEY, value: undefined }]);
        const damage = health.damage ?? 'the record of exports does not match its checksum';
        const advice = '--repair forgets the exports so far, and the next one holds every leaf.';
        health = { ...health, state: repair ? 'repaired' : 'damaged', damage, advice };
      }

      const tokens = health.state === 'damaged' ? [] : await damagedTokens(store);
      if (tokens.length === 0) return [health];
      if (repair) await store.commit(tokens.map((token) => ({ key: token, value: undefined })));
      const damage = health.damage ?? `${tokens.length} tokens do not match their checksums`;
      const advice = `${tokens.length} damaged tokens ${repair ? 'were' : 'would be, with --repair,'} removed.`;
      return [{ ...health, state: repair ? 'repaired' : 'damaged', damage, advice }];
    } finally {
      await store.close();
    }
  }
  return (await catchDamage(key.name, check, RECOVERY_ADVICE))[0]!;
}
