// This folder holds the jobs that the page runs in a web worker: all the verifying, and every network request. Start
// with `JOBS` below, which lists them. A job cannot touch the DOM, and its input and result must survive `postMessage`.
// Verdicts come from the same code as the command's.

import { messageOf } from '../../../proofs/errors.js';
import { listAnchors } from './anchors.js';
import { checkProof } from './check-proof.js';
import { fetchOverview } from './checkpoint-overview.js';
import type { Progress } from './files.js';
import { fetchProof } from './inclusion.js';
import { verifySamples } from './samples.js';
import { audit, verify } from './verdicts.js';

const JOBS = {
  verify,
  audit,
  checkProof,
  samples: verifySamples,
  checkpoint: fetchOverview,
  anchors: listAnchors,
  proof: fetchProof,
};

export type JobName = keyof typeof JOBS;
export type JobInput<Name extends JobName> = Parameters<(typeof JOBS)[Name]>[0];
export type JobResult<Name extends JobName> = Awaited<ReturnType<(typeof JOBS)[Name]>>;
export type Reply<Name extends JobName> = { progress: Progress } | { result: JobResult<Name> } | { error: string };

export function listenForJobs(): void {
  addEventListener('message', ({ data: { job, input } }: MessageEvent<{ job: JobName; input: never }>) => {
    const run = async (): Promise<void> =>
      postMessage({ result: await JOBS[job](input, (progress) => postMessage({ progress })) });
    run().catch((error: unknown) => postMessage({ error: messageOf(error) }));
  });
}
