import { existsSync } from 'node:fs';
import { AnchorlogError } from '../../../proofs/errors.js';
import { formatVkey } from '../../../proofs/tlog/keys.js';
import { isChosenKey } from '../../files/key-file.js';
import type { LogConfig } from '../../log/config.js';
import {
  hasLog,
  initLog,
  KEY_VARIABLE,
  LOG_VARIABLES,
  logFilePath,
  POLICY_FILE,
  readLogFolder,
} from '../../log/folder.js';
import { createMasterKey } from '../../records/admin/master-key-check.js';
import { unlessLocked } from '../../service/admin/control.js';
import { hasUnusedStore } from '../../service/admin/migration.js';
import { pathVariable, refuseMistypedVariables } from '../../service/environment.js';
import { pathIn, refuseMountedKey } from '../../service/folder.js';

/** Returns the log's vkey. */
export async function init(folder: string, { origin, sshKey }: { origin: string; sshKey?: string }): Promise<string> {
  const known = hasLog(folder) ? await readLogFolder(folder) : undefined;
  if (known?.signer.key.name === origin && isChosenKey(known.signer, sshKey)) {
    await requireComplete(folder, known.config);
    return formatVkey(known.signer.key);
  }
  refuseMistypedVariables(LOG_VARIABLES);
  refuseMountedKey(KEY_VARIABLE);
  const masterKeyFile = pathVariable('ANCHORLOG_LOG_MASTER_KEY_FILE');
  const vkey = await initLog(folder, origin, sshKey);
  await createMasterKey(folder, masterKeyFile);
  return vkey;
}

/** Finishes an `init` that was interrupted before its last step. Any other missing file was lost, and is not made up. */
async function requireComplete(folder: string, config: LogConfig): Promise<void> {
  const lost = (path: string, risk: string): AnchorlogError =>
    new AnchorlogError('no-file', `${path} is missing: put it back, since a new one ${risk}`);
  const [policy, master] = [logFilePath(folder, POLICY_FILE), pathIn(folder, config.master_key_file)];
  if (!existsSync(policy)) throw lost(policy, "would leave out the log's witnesses");
  if (existsSync(master)) return;
  if (!(await unlessLocked(hasUnusedStore(folder)))) throw lost(master, 'would not open what the log has stored');
  await createMasterKey(folder, config.master_key_file);
}
