import { parseBundleFile } from '../../../proofs/bundle/format.js';
import { parseBase64 } from '../../../proofs/encoding.js';
import type { Report } from '../../../proofs/report/report.js';
import { parsePolicy } from '../../../proofs/tlog/policy-text.js';
import type { ChainResult } from '../../view/check.js';
import { verify, type VerdictJob } from './verdicts.js';

/** The published test vectors, which build.js inlines under this name. */
declare const SAMPLE: { policy: string; bundle: string; files: Record<string, string> };

export interface VerifiedSample {
  text: string;
  alone: Report;
  witnessed: ChainResult & { report: Report };
}

/**
 * Verifies each sample with the same code as a user's own file: once alone, and once with the witness's signed answers.
 */
export async function verifySamples(samples: readonly { file: string; chain: string }[]): Promise<VerifiedSample[]> {
  const policy = parsePolicy(SAMPLE.policy);
  const bytes = Uint8Array.from(parseBase64(SAMPLE.bundle, 'the bundle'));
  // The sample's bundle plays the part of one that the auditor asked for, so its nonce is used as the auditor's own.
  const { nonce } = parseBundleFile(bytes);
  const bundle = new File([bytes], 'bundle');
  const results = samples.map(async ({ file: path, chain }) => {
    const text = SAMPLE.files[path]!;
    const files = [{ path, file: new File([text], path) }];
    const verifySample = async (job: Omit<VerdictJob, 'files'>): Promise<VerifiedSample['witnessed']> => {
      const { report, details } = await verify({ files, ...job }, () => undefined);
      return { report: report as Report, details: [...details.values()][0] };
    };
    const alone = (await verifySample({ settings: {} })).report;
    return {
      text,
      alone,
      witnessed: await verifySample({ settings: { policy, tenant: 'acme', chain, nonce }, bundle }),
    };
  });
  return Promise.all(results);
}
