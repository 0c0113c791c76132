import { existsSync } from 'node:fs';
import { wrongCall } from '../../../proofs/errors.js';
import { positionPath } from '../../../proofs/verdict/placing/position-file.js';
import { verifyWith, type NamedFile } from '../../../proofs/verify.js';
import { withWorkers } from '../../auditor/worker-pool.js';
import { httpCollector } from '../../client/verify.js';
import { checkWithNode } from '../../crypto/ed25519.js';
import { inputSize, openChainFiles } from '../../files/records-input.js';
import { print, printJson } from '../../terminal/output.js';
import { startReadingBar } from '../../terminal/progress.js';
import type { ReadingFlags, VerdictFlags } from '../options.js';
import { readingSettings } from '../reading-settings.js';
import { httpSettings, optionalPolicy, verdictSettings } from '../settings.js';
import { authorshipSettings, type AuthorshipFlags } from './authorship-settings.js';
import { reportLines, VERDICT_EXIT } from './report-text.js';

interface VerifyFlags extends VerdictFlags, ReadingFlags, AuthorshipFlags {
  chain?: string;
  firstRecord?: number;
  profile?: string;
  openedBy?: string;
  threads?: number;
}

export async function verify(paths: string[], options: VerifyFlags): Promise<void> {
  const policy = await optionalPolicy(options);
  const { chain, firstRecord, profile, scan } = options;
  const tenant = options.tenant || undefined;
  if (policy && (tenant === undefined || chain === undefined)) {
    const reason = 'a file that could name itself could be swapped for another chain';
    throw wrongCall(`with a policy, --tenant and --chain are required: ${reason}`);
  }
  const subject = { policy, tenant, chain, firstRecord, profile, scan, openedBy: options.openedBy?.trim() };
  const settings = {
    ...subject,
    ...httpSettings(options),
    ...(await verdictSettings(options)),
    ...(await readingSettings(options, policy)),
  };
  const authorship = await authorshipSettings(options, paths);
  const paper =
    options.report === undefined
      ? undefined
      : await (await import('./paper.js')).startPaper(options.report, paths, options, policy);
  const report = await withChain(paths, options.encoding, (input) =>
    withWorkers(options.threads, (workers) =>
      verifyWith(
        httpCollector(settings),
        input,
        { ...settings, ...authorship },
        { signatureCheck: checkWithNode, workers, onState: paper?.onState },
      ),
    ),
  );
  await paper?.save(report);
  if (options.json) printJson(report);
  else print(...reportLines(report));
  process.exitCode = VERDICT_EXIT[report.verdict];
}

/** Runs `action` on the files as one chain, with a progress bar if they are large. */
export async function withChain<T>(
  given: readonly string[],
  encoding: string | undefined,
  action: (input: NamedFile | { files: NamedFile[] }) => Promise<T>,
): Promise<T> {
  // An extract's position file counts whether or not it is named.
  const beside = given.map(positionPath).filter((path) => existsSync(path) && !given.includes(path));
  const paths = [...given, ...beside];
  const bar = startReadingBar((await Promise.all(paths.map(inputSize))).reduce((total, size) => total + size, 0));
  return openChainFiles(paths, { encoding, onRead: (count) => bar?.increment(count) })
    .then((files) => action(files.length === 1 ? files[0]! : { files }))
    .finally(() => bar?.stop());
}
