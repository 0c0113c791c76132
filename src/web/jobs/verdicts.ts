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
  /** Its name, if the files are a folder's. */
  folder?: string;
  files: PlacedFile[];
  settings: Settings;
  bundle?: File;
}

export interface ChainResult<Of = ChainReport> {
  report: Of;
  sketch?: Sketch;
}

export interface FolderResult {
  report: AuditReport;
  /** By chain. */
  sketches: Map<string, Sketch>;
}

type OnProgress = (progress: Progress) => void;

export async function verify(
  { files, settings, bundle }: VerdictJob,
  onProgress: OnProgress,
): Promise<ChainResult<Report>> {
  const streamsOf = fileOpener(files, onProgress);
  const parts = files.map((file) => {
    const { open, stored } = streamsOf(file);
    return { name: file.path, bytes: open(), stored };
  });
  let sketch: Sketch | undefined;
  const options = { ...settings, bundle: await bytesOf(bundle) };
  const input = parts.length === 1 ? parts[0]! : { files: parts };
  const report = await verifyWith(httpCollector(settings), input, options, {
    onState: (witnessing) => (sketch = sketchOf(witnessing)),
  });
  return { report, sketch };
}

export async function audit(
  { folder: path, files, settings, bundle }: VerdictJob & { settings: { policy: Policy; tenant: string } },
  onProgress: OnProgress,
): Promise<FolderResult> {
  const streamsOf = fileOpener(files, onProgress);
  const sketches = new Map<string, Sketch>();
  const onState: AuditOptions['onState'] = (witnessing, chain) => sketches.set(chain, sketchOf(witnessing));
  const options = { ...settings, bundle: await bytesOf(bundle), onState };
  const folder = { path, files: files.map((file) => ({ path: file.path, ...streamsOf(file) })) };
  return { report: await auditWith(httpCollector(settings), folder, options), sketches };
}

async function bytesOf(file: File | undefined): Promise<Uint8Array | undefined> {
  return file && readBytes(file, file.name);
}
