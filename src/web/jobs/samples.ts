import { parseBundleFile } from '../../../proofs/bundle/format.js';
import { parseBase64 } from '../../../proofs/encoding.js';
import type { Report } from '../../../proofs/report/report.js';
import { parsePolicy } from '../../../proofs/tlog/policy-text.js';
import { verify, type ChainResult, type VerdictJob } from './verdicts.js';

/** The build puts the published vectors here. */
declare const SAMPLE: { policy: string; bundle: string; files: Record<string, string> };

export interface JudgedSample {
  text: string;
  alone: Report;
  witnessed: ChainResult<Report>;
}

/** Each sample goes the way of a person's own file: once by itself, and once with the witness's signed answers. */
export async function judgeSamples(samples: readonly { file: string; chain: string }[]): Promise<JudgedSample[]> {
  const policy = parsePolicy(SAMPLE.policy);
  const bytes = Uint8Array.from(parseBase64(SAMPLE.bundle, 'the bundle'));
  // The sample stands for a bundle that the auditor asked for, so it has their nonce.
  const [bundle, { nonce }] = [new File([bytes], 'bundle'), parseBundleFile(bytes)];
  const judged = samples.map(async ({ file: path, chain }) => {
    const text = SAMPLE.files[path]!;
    const files = [{ path, file: new File([text], path) }];
    const judge = (job: Omit<VerdictJob, 'files'>): Promise<ChainResult<Report>> =>
      verify({ files, ...job }, () => undefined);
    const alone = (await judge({ settings: {} })).report;
    return { text, alone, witnessed: await judge({ settings: { policy, tenant: 'acme', chain, nonce }, bundle }) };
  });
  return Promise.all(judged);
}
