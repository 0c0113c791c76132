import { initialisedVkey, initLog } from '../../log/folder.js';
import { createMasterKey } from '../../records/admin/maintenance.js';
import { print } from '../../terminal/output.js';

export async function init(folder: string, { origin, sshKey }: { origin: string; sshKey?: string }): Promise<void> {
  const known = await initialisedVkey(folder, origin, sshKey);
  if (known) return print(known);
  const vkey = await initLog(folder, origin, sshKey);
  await createMasterKey(folder);
  print(vkey);
}
