import type { Policy } from '../../../proofs/tlog/policy.js';
import { judgeFolder, type AuditReport } from '../../../proofs/verdict/audit.js';
import type { Report } from '../../../proofs/verdict/report.js';
import type { Testimony } from '../../../proofs/verdict/testimony.js';
import { judgeChain } from '../../../proofs/verdict/verify.js';
import { httpSources } from '../../client/sources.js';
import type { VerifyChainOptions } from '../../client/verify.js';
import { fileOpener, readBytes, type PlacedFile, type Progress } from './files.js';
import { sketchOf, type Sketch } from './sketch.js';

export type Settings = Omit<VerifyChainOptions, 'bundle' | 'profile'> & { profile?: string };

export interface VerdictJob {
  files: PlacedFile[];
  settings: Settings;
  bundle?: File;
}

export interface ChainResult {
  report: Report;
  sketch?: Sketch;
}

export interface FolderResult {
  report: AuditReport;
  /** By chain. */
  sketches: Map<string, Sketch>;
}

type OnProgress = (progress: Progress) => void;

export async function verify({ files, settings, bundle }: VerdictJob, onProgress: OnProgress): Promise<ChainResult> {
  const open = fileOpener(files, onProgress);
  const parts = files.map((file) => ({ name: file.path, bytes: open(file) }));
  let sketch: Sketch | undefined;
  const onTestimony = (testimony: Testimony): void => void (sketch = sketchOf(testimony));
  const options = { ...settings, bundle: await bytesOf(bundle), onTestimony };
  const input = parts.length === 1 ? parts[0]!.bytes : { files: parts };
  const report = await judgeChain(input, options, httpSources(settings.policy, settings));
  return { report, sketch };
}

export async function audit(
  { files, settings, bundle }: VerdictJob & { settings: { policy: Policy; tenant: string } },
  onProgress: OnProgress,
): Promise<FolderResult> {
  const open = fileOpener(files, onProgress);
  const sketches = new Map<string, Sketch>();
  const onTestimony = (testimony: Testimony, chain: string): void => void sketches.set(chain, sketchOf(testimony));
  const options = { ...settings, bundle: await bytesOf(bundle), onTestimony };
  const folder = files.map((file) => ({ path: file.path, open: () => open(file) }));
  return { report: await judgeFolder(folder, options, httpSources(settings.policy, settings)), sketches };
}

async function bytesOf(file: File | undefined): Promise<Uint8Array | undefined> {
  return file && readBytes(file, file.name);
}
