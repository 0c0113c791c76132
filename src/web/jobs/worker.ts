import { messageOf } from '../../../proofs/errors.js';
import { listAnchors, prove } from './anchors.js';
import type { Progress } from './files.js';
import { judgeSamples } from './samples.js';
import { survey } from './survey.js';
import { audit, verify } from './verdicts.js';

// All that reads a file or the network runs here, off the page's thread.

const JOBS = { verify, audit, judgeSamples, survey, listAnchors, prove };

export type JobName = keyof typeof JOBS;
export type JobInput<Name extends JobName> = Parameters<(typeof JOBS)[Name]>[0];
export type JobResult<Name extends JobName> = Awaited<ReturnType<(typeof JOBS)[Name]>>;
export type Reply<Name extends JobName> = { progress: Progress } | { result: JobResult<Name> } | { error: string };

export function takeJobs(): void {
  addEventListener('message', ({ data: { job, input } }: MessageEvent<{ job: JobName; input: never }>) => {
    const run = async (): Promise<void> =>
      postMessage({ result: await JOBS[job](input, (progress) => postMessage({ progress })) });
    run().catch((error: unknown) => postMessage({ error: messageOf(error) }));
  });
}
