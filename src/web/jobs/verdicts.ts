import { auditWith, type AuditOptions } from '../../../proofs/audit.js';
import type { Policy } from '../../../proofs/tlog/policy.js';
import { verifyWith } from '../../../proofs/verify.js';
import { httpCollector, type VerifyChainOptions } from '../../client/verify.js';
import { Unpacker } from '../../packing/files.js';
import { keepDetails } from '../../view/chain-details.js';
import type { Result } from '../../view/check.js';
import { fileOpener, readBytes, type ChosenFile, type Progress } from './files.js';

export type Settings = Omit<VerifyChainOptions, 'bundle' | 'profile'> &
  Pick<AuditOptions, 'exclude' | 'expect'> & { profile?: string; encoding?: string };

export interface VerdictJob {
  /** The folder's name, if the user chose a folder. An audit without one is of a single archive. */
  folder?: string;
  files: ChosenFile[];
  settings: Settings;
  bundle?: File;
}

type OnProgress = (progress: Progress) => void;

export async function verify({ files, settings, bundle }: VerdictJob, onProgress: OnProgress): Promise<Result> {
  const openFile = fileOpener(files, onProgress);
  const unpacker = new Unpacker(settings.encoding);
  const parts = await flatMapInTurn(files, (file) => unpacker.chainFiles(openFile(file)));
  const details: Result['details'] = new Map();
  const options = { ...settings, bundle: await readBundle(bundle) };
  const input = parts.length === 1 ? parts[0]! : { files: parts };
  const report = await verifyWith(httpCollector(settings), input, options, { onState: keepDetails(details) });
  return { report, details };
}

export async function audit(
  { folder: path, files, settings, bundle }: VerdictJob & { settings: { policy: Policy; tenant: string } },
  onProgress: OnProgress,
): Promise<Result> {
  const openFile = fileOpener(files, onProgress);
  const details: Result['details'] = new Map();
  const options = { ...settings, bundle: await readBundle(bundle), onState: keepDetails(details) };
  const unpacker = new Unpacker(settings.encoding);
  const folder =
    path === undefined
      ? { path: files[0]!.path, files: await unpacker.archiveAsFolder(openFile(files[0]!)) }
      : { path, files: await flatMapInTurn(files, (file) => unpacker.folderFiles(openFile(file))) };
  return { report: await auditWith(httpCollector(settings), folder, options), details };
}

/** Takes one file at a time, so that only one archive is being unpacked. */
async function flatMapInTurn<T>(files: readonly ChosenFile[], list: (file: ChosenFile) => Promise<T[]>): Promise<T[]> {
  const lists: T[][] = [];
  for (const file of files) lists.push(await list(file));
  return lists.flat();
}

async function readBundle(file: File | undefined): Promise<Uint8Array | undefined> {
  return file && readBytes(file, file.name);
}
