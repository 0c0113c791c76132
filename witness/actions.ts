import { existsSync } from 'node:fs';
import { counted } from '../proofs/counted.js';
import { AnchorlogError } from '../proofs/errors.js';
import { originHash } from '../proofs/tlog/checkpoint.js';
import { formatVkey } from '../proofs/tlog/keys.js';
import { prefixUrl } from '../proofs/url.js';
import { replaceFile } from '../src/files/files.js';
import { reportFsckResults } from '../src/service/admin/fsck.js';
import { print, printStderr } from '../src/terminal/output.js';
import { EXIT } from '../src/terminal/program.js';
import {
  addLog,
  hasWitness,
  initWitness,
  parseLogKey,
  readLogFile,
  readWitnessFolder,
  removeLogKey,
  rotateWitnessKey,
} from './folder.js';
import { importFile } from './import.js';
import { addList } from './lists/following.js';
import { checkWitness, confirmCopy, dropPending } from './maintenance.js';
import type { Mode } from './modes.js';

// The actions behind the commands of `anchorlog-witness`. Each does its work and prints the result.

/** Returns the vkey, which its command prints. */
export function init(
  folder: string,
  { name, mode, sshKey }: { name: string; mode: Mode; sshKey?: string },
): Promise<string> {
  return initWitness(folder, name, mode, sshKey);
}

export async function join(
  folder: string,
  vkey: string,
  options: { url: string; name?: string; mode?: Mode; sshKey?: string },
): Promise<void> {
  // A mistake must not leave a new key behind.
  const { hostname } = prefixUrl(options.url);
  const followed = await readLogFile(folder, originHash(parseLogKey(vkey.trim()).name));
  if (followed && !followed.vkeys.includes(vkey.trim()))
    throw new AnchorlogError(
      'exists',
      `${followed.origin} is followed with another key; only if it is the same log, use "add-log"`,
    );
  const known = hasWitness(folder) ? await readWitnessFolder(folder) : undefined;
  const name = options.name ?? known?.signer.key.name ?? hostname;
  const own = await initWitness(folder, name, options.mode ?? known?.config.mode ?? 'mirror', options.sshKey);
  await addLog(folder, vkey.trim(), {});
  print(`${own} ${options.url.trim()}`);
}

export async function printVkey(folder: string): Promise<void> {
  print(formatVkey((await readWitnessFolder(folder)).signer.key));
}

export async function followLog(
  folder: string,
  vkey: string,
  options: { origin?: string; opaque?: boolean },
): Promise<void> {
  const { origin } = await addLog(folder, vkey.trim(), options);
  print(`Following ${origin}, under /${originHash(origin)}/`);
}

export async function followList(folder: string, source: string): Promise<void> {
  const { added, known, problems } = await addList(folder, source);
  problems.forEach(printStderr);
  print(`Following ${counted(added, 'new log')}. ${known} of the list were known, and stay as they are.`);
}

export async function removeKey(folder: string, vkey: string, options: { origin?: string }): Promise<void> {
  const { origin, vkeys } = await removeLogKey(folder, vkey.trim(), options);
  print(`Accepting for ${origin} only:`, ...vkeys);
}

export async function rotateKey(folder: string, options: { finish?: boolean; sshKey?: string }): Promise<void> {
  print((await rotateWitnessKey(folder, options)).vkey);
  printStderr(
    options.finish
      ? 'The witness signs with this key alone.'
      : 'The witness signs with both keys. Give this one to its logs, and their writers and auditors, before you --finish.',
  );
}

export async function importExport(folder: string, file: string, { out }: { out: string }): Promise<void> {
  if (existsSync(out)) throw new AnchorlogError('exists', `${out} exists already, and an answer never overwrites`);
  const { answer, outcome, size, refusal } = await importFile(folder, file);
  await replaceFile(out, answer);
  const [what, code] = (
    {
      cosigned: [`Cosigned size ${size}`, EXIT.ok],
      ahead: [`This witness is past size ${size} already`, EXIT.ok],
      gap: ['The export does not begin where this witness stands, so it needs another', EXIT.unconfirmed],
      refused: [`Refused: ${refusal}`, EXIT.failed],
    } as const
  )[outcome];
  print(`${what}. Carry ${out} back to the log.`);
  process.exitCode = code;
}

export async function fsck(
  folder: string,
  options: { origin?: string; repair?: boolean; from?: string; json?: boolean },
): Promise<void> {
  const trees = await checkWitness(folder, options);
  reportFsckResults(trees, options.json);
  if (trees.length === 0 && !options.json) print('sound: this witness follows no log');
}

export async function confirmLatest(folder: string): Promise<void> {
  print((await confirmCopy(folder)) ? 'Confirmed. Never serve another copy.' : 'Nothing to confirm: this is no copy.');
}

export async function forgetPending(folder: string, { origin }: { origin?: string }): Promise<void> {
  const dropped = await dropPending(folder, origin);
  if (!dropped) return print('Nothing is pending: this mirror has cosigned the latest checkpoint that it accepted.');
  print(
    `Dropped the checkpoint of size ${dropped.from}, and went back to ${dropped.to}. It is kept in ${dropped.file}`,
  );
}
