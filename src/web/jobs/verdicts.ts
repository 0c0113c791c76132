import { auditWith, type AuditOptions } from '../../../proofs/audit.js';
import { toHex } from '../../../proofs/encoding.js';
import type { AuditReport, ChainReport, Report } from '../../../proofs/report/report.js';
import type { Policy } from '../../../proofs/tlog/policy.js';
import { verifyWith } from '../../../proofs/verify.js';
import { httpCollector, type VerifyChainOptions } from '../../client/verify.js';
import { Unpacker } from '../../packing/files.js';
import { collectChainDetails, type ChainDetails } from './chain-details.js';
import { fileOpener, readBytes, type ChosenFile, type Progress } from './files.js';

export type Settings = Omit<VerifyChainOptions, 'bundle' | 'profile'> &
  Pick<AuditOptions, 'exclude' | 'expect'> & { profile?: string };

export interface VerdictJob {
  /** The folder's name, if the user chose a folder. An audit without one is of a single archive. */
  folder?: string;
  files: ChosenFile[];
  settings: Settings;
  bundle?: File;
}

export interface ChainResult<ReportType = ChainReport> {
  report: ReportType;
  details?: ChainDetails;
}

export interface FolderResult {
  report: AuditReport;
  /** The details of each chain, by its tag. */
  detailsByChain: Map<string, ChainDetails>;
}

type OnProgress = (progress: Progress) => void;

export async function verify(
  { files, settings, bundle }: VerdictJob,
  onProgress: OnProgress,
): Promise<ChainResult<Report> | FolderResult> {
  const openFile = fileOpener(files, onProgress);
  const unpacker = new Unpacker();
  const parts = await flatMapInTurn(files, (file) => unpacker.chainFiles(openFile(file)));
  const detailsByChain = new Map<string, ChainDetails>();
  const options = { ...settings, bundle: await readBundle(bundle) };
  const input = parts.length === 1 ? parts[0]! : { files: parts };
  const report = await verifyWith(httpCollector(settings), input, options, {
    onState: (witnessing) => detailsByChain.set(toHex(witnessing.state.tag), collectChainDetails(witnessing)),
  });
  const { generations: chains, missing_chains = null, skipped = [] } = report;
  if (!chains) return { report, details: [...detailsByChain.values()][0] };
  // A rotated series is shown as a folder is, with a row for each generation.
  const missing = { missing: missing_chains?.map(({ tag }) => tag) ?? [], missing_complete: report.anchored !== null };
  return { report: { ...report, ...missing, tenant: report.tenant!, chains, missing_chains, skipped }, detailsByChain };
}

export async function audit(
  { folder: path, files, settings, bundle }: VerdictJob & { settings: { policy: Policy; tenant: string } },
  onProgress: OnProgress,
): Promise<FolderResult> {
  const openFile = fileOpener(files, onProgress);
  const detailsByChain = new Map<string, ChainDetails>();
  const onState: AuditOptions['onState'] = (witnessing) =>
    detailsByChain.set(toHex(witnessing.state.tag), collectChainDetails(witnessing));
  const options = { ...settings, bundle: await readBundle(bundle), onState };
  const unpacker = new Unpacker();
  const folder =
    path === undefined
      ? { path: files[0]!.path, files: await unpacker.archiveAsFolder(openFile(files[0]!)) }
      : { path, files: await flatMapInTurn(files, (file) => unpacker.folderFiles(openFile(file))) };
  return { report: await auditWith(httpCollector(settings), folder, options), detailsByChain };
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
