import { wrongCall } from '../../../proofs/errors.js';
import { readPolicy } from '../../files/policy-file.js';
import { copyWrite, markWrite, requireFinished } from '../../service/store-mark.js';
import { logFilePath, openLogStore, POLICY_FILE } from '../folder.js';

/**
 * Records the operator's word that a copied or restored store has all that the key has signed. Returns false if nothing
 * needed confirming. Tokens stay unconfirmed, since a revocation may have signed nothing.
 */
export async function confirmCopy(folder: string, options: { policy?: string }): Promise<boolean> {
  const { store } = await openLogStore(folder);
  try {
    const isRestored = (await requireFinished(store)) === 'restored';
    if (!isRestored && !store.copy) return false;
    if ((await readPolicy(options.policy ?? logFilePath(folder, POLICY_FILE))).quorum !== 'none')
      throw wrongCall('only its witnesses can say that this store is the latest: serve it, or run "anchorlog recover"');
    await (store.copy?.accept([markWrite(undefined), copyWrite()]) ?? store.commit([markWrite(undefined)]));
    return true;
  } finally {
    await store.close();
  }
}
