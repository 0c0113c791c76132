import { counted } from '../../../proofs/counted.js';
import { messageOf } from '../../../proofs/errors.js';
import { backUpLog } from '../../log/admin/backup.js';
import { restoreLog, type RestoreOptions } from '../../log/admin/restore.js';
import { checkHosted } from '../../records/admin/maintenance.js';
import { print, printStderr } from '../../terminal/output.js';
import { EXIT } from '../../terminal/program.js';
import { CONFIRM_TOKENS } from './recover.js';

export async function backup(folder: string, options: { out: string; withKey?: boolean }): Promise<void> {
  await backUpLog(folder, options.out, options);
  print(
    `Saved ${options.out}, ${options.withKey ? "with the log's private key" : "without the log's key: keep that apart"}.`,
  );
}

export async function restore(file: string, folder: string, options: RestoreOptions): Promise<void> {
  const tree = await restoreLog(file, folder, options);
  print(`Restored ${counted(tree.size, 'leaf', 'leaves')} of ${tree.origin}.`);
  if (!options.nothingSignedSince)
    printStderr('The log may have signed more since: run "anchorlog recover" before you serve it.');
  printStderr(CONFIRM_TOKENS);
  const { damage } = await checkHosted(folder, tree, false).catch((error: unknown) => {
    printStderr(`The hosted records were not checked: ${messageOf(error)}. Put that right, and run "anchorlog fsck".`);
    return tree;
  });
  if (!damage) return;
  printStderr(`A hosted record was damaged when it was backed up: ${damage}.`);
  process.exitCode = EXIT.failed;
}
