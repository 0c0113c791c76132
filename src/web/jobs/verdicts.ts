import { auditWith, type AuditOptions } from '../../../proofs/audit.js';
import type { AuditReport, ChainReport, Report } from '../../../proofs/report/report.js';
import type { Policy } from '../../../proofs/tlog/policy.js';
import { verifyWith } from '../../../proofs/verify.js';
import { httpCollector, type VerifyChainOptions } from '../../client/verify.js';
import { fileOpener, readBytes, type PlacedFile, type Progress } from './files.js';
import { sketchOf, type Sketch } from './sketch.js';

export type Settings = Omit<VerifyChainOptions, 'bundle' | 'profile'> &
  Pick<AuditOptions, 'exclude' | 'expect'> & { profile?: string };

export interface VerdictJob {
  /** The folder's name, if the user chose a folder. */
  folder?: string;
  files: PlacedFile[];
  settings: Settings;
  bundle?: File;
}

export interface ChainResult<ReportType = ChainReport> {
  report: ReportType;
  sketch?: Sketch;
}

export interface FolderResult {
  report: AuditReport;
  /** The details of each chain, by its name. */
  sketches: Map<string, Sketch>;
}

type OnProgress = (progress: Progress) => void;

export async function verify(
  { files, settings, bundle }: VerdictJob,
  onProgress: OnProgress,
): Promise<ChainResult<Report>> {
  const openFile = fileOpener(files, onProgress);
  const parts = files.map((file) => {
    const { open, stored } = openFile(file);
    return { name: file.path, bytes: open(), stored };
  });
  let details: Sketch | undefined;
  const options = { ...settings, bundle: await readBundle(bundle) };
  const input = parts.length === 1 ? parts[0]! : { files: parts };
  const report = await verifyWith(httpCollector(settings), input, options, {
    onState: (witnessing) => (details = sketchOf(witnessing)),
  });
  return { report, sketch: details };
}

export async function audit(
  { folder: path, files, settings, bundle }: VerdictJob & { settings: { policy: Policy; tenant: string } },
  onProgress: OnProgress,
): Promise<FolderResult> {
  const openFile = fileOpener(files, onProgress);
  const detailsByChain = new Map<string, Sketch>();
  const onState: AuditOptions['onState'] = (witnessing, chain) => detailsByChain.set(chain, sketchOf(witnessing));
  const options = { ...settings, bundle: await readBundle(bundle), onState };
  const folder = { path, files: files.map((file) => ({ path: file.path, ...openFile(file) })) };
  return { report: await auditWith(httpCollector(settings), folder, options), sketches: detailsByChain };
}

async function readBundle(file: File | undefined): Promise<Uint8Array | undefined> {
  return file && readBytes(file, file.name);
}
