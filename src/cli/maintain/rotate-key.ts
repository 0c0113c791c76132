import { counted } from '../../../proofs/counted.js';
import { existsSync } from 'node:fs';
import { formatVkey } from '../../../proofs/tlog/keys.js';
import type { Signer } from '../../../proofs/write/note.js';
import { PolicyEditor } from '../../files/policy-editor.js';
import { readPolicy } from '../../files/policy-file.js';
import { requireQuorumHasKey } from '../../log/admin/witness-probe.js';
import { logFilePath, POLICY_FILE, readLogFolder, rotateLogKey } from '../../log/folder.js';
import { rotateMasterKey } from '../../records/admin/maintenance.js';
import { print, printStderr } from '../../terminal/output.js';

export async function rotate(
  folder: string,
  options: { finish?: boolean; sshKey?: string; policy?: string },
): Promise<void> {
  const path = options.policy ?? logFilePath(folder, POLICY_FILE);
  const beforeFinish = async (next: Signer): Promise<void> =>
    requireQuorumHasKey(next, await readPolicy(path), (await readLogFolder(folder)).config);
  const { vkey, old } = await rotateLogKey(folder, { ...options, beforeFinish });
  await addKeyToPolicy(path, vkey, old);
  print(vkey);
  printStderr(
    options.finish
      ? `The log signs with this key alone. Start it, so that its mirrors get that signature. Its witnesses can drop the old one: ${old}`
      : 'The log signs with both keys. Give this one to its witnesses, writers and auditors before you --finish.',
  );
}

export async function rotateMaster(folder: string): Promise<void> {
  const { tenants, retired } = await rotateMasterKey(folder);
  print(
    `The keys of ${counted(tenants, 'tenant')} are under a new master key. Copy it to where you keep the log's key.`,
  );
  if (retired === undefined) return print("The old one was missing, so each chain's name returns at its next anchor.");
  print(`Earlier backups need the old one, now in ${retired}. Move it away, and destroy it with the last of them.`);
}

/** Adds the log's new key to its policy file, if there is one, with the URL of the old key. */
async function addKeyToPolicy(path: string, vkey: string, old: string): Promise<void> {
  if (!existsSync(path)) return;
  const editor = await PolicyEditor.open(path);
  const { logs } = editor.policy;
  if (logs.some(({ key }) => formatVkey(key) === vkey)) return;
  editor.add('log', vkey, logs.find(({ key }) => formatVkey(key) === old)?.url);
  await editor.save();
}
