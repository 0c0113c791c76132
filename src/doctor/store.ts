import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { messageOf } from '../../proofs/errors.js';
import { withReadOnlyStore, type ReadOnlyStore } from '../evidence/read-only-store.js';
import type { ServerKey } from '../files/key-file.js';
import type { LogConfig } from '../log/config.js';
import { requireOwnMasterKey } from '../records/admin/master-key-check.js';
import { MasterKey } from '../records/storage/master-key.js';
import { requireCurrentOwner } from '../service/admin/rotation.js';
import { readDatabaseUrl, STORE_FOLDER } from '../service/engine.js';
import { failed, ok, unchecked, type Check } from './check.js';

const IF_LOST = 'If the store is lost, see "anchorlog recover".';

/** Checks that the store is there, and that the signing key and the master key are its own. */
export async function checkStore(folder: string, signer: ServerKey, config: LogConfig): Promise<Check[]> {
  const readMaster = (): Promise<MasterKey> => MasterKey.read(resolve(folder, config.master_key_file));
  const badMaster = (error: unknown): Check =>
    failed('master key', messageOf(error), "Put the log's own back, and let only the log read it.");
  const check = async (store: ReadOnlyStore): Promise<Check[]> => [
    await requireCurrentOwner(store, 'log', signer).then(
      () => ok('store', "it is this key's"),
      (error: unknown) => failed('store', messageOf(error), 'Until then, the log will not start.'),
    ),
    await readMaster()
      .then((master) => requireOwnMasterKey(store, master))
      .then(() => ok('master key', 'it fits the store'), badMaster),
  ];

  // The check of the disk reports a bad `database.json`, and a missing Level store.
  const database = await readDatabaseUrl(folder).catch(() => undefined);
  const found: Check[] = [];
  try {
    if (database !== undefined || existsSync(join(folder, STORE_FOLDER)))
      return await withReadOnlyStore(folder, database, check);
  } catch (error) {
    // A Level store is read from a copy, which may fail although the store is sound.
    found.push(
      database === undefined
        ? unchecked(
            'store',
            `no copy of it could be read: ${messageOf(error)}`,
            'Stop the log, and run "anchorlog fsck".',
          )
        : failed('store', messageOf(error), `Check the database and its URL. ${IF_LOST}`),
    );
  }
  const unmatched = unchecked('master key', 'it can be read, but the store cannot', 'The log checks it at each start.');
  return [...found, await readMaster().then(() => unmatched, badMaster)];
}
