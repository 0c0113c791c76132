import { parseBase64 } from '../../../proofs/encoding.js';
import { parsePolicy } from '../../../proofs/tlog/policy.js';
import type { Report } from '../../../proofs/verdict/report.js';
import { verify, type ChainResult, type VerdictJob } from './verdicts.js';

/** The build puts the published vectors here. */
declare const SAMPLE: { policy: string; bundle: string; files: Record<string, string> };

export interface JudgedSample {
  text: string;
  alone: Report;
  witnessed: ChainResult;
}

/** Each sample goes the way of a person's own file: once by itself, and once with the witness's signed answers. */
export async function judgeSamples(samples: readonly { file: string; chain: string }[]): Promise<JudgedSample[]> {
  const policy = parsePolicy(SAMPLE.policy);
  const bundle = new File([Uint8Array.from(parseBase64(SAMPLE.bundle, 'the bundle'))], 'bundle');
  const judged = samples.map(async ({ file: path, chain }) => {
    const text = SAMPLE.files[path]!;
    const files = [{ path, file: new File([text], path) }];
    const judge = (job: Omit<VerdictJob, 'files'>): Promise<ChainResult> => verify({ files, ...job }, () => undefined);
    const alone = (await judge({ settings: {} })).report;
    return { text, alone, witnessed: await judge({ settings: { policy, tenant: 'acme', chain }, bundle }) };
  });
  return Promise.all(judged);
}
