import { wrongCall } from '../../../proofs/errors.js';
import { headline } from '../../../proofs/report/words.js';
import { shellWord } from '../../../proofs/shell-word.js';
import { formatTime } from '../../../proofs/time.js';
import { extractPeriod } from '../../auditor/extract.js';
import { FileRefusal } from '../../client/anchoring/refusal.js';
import { verifyChain } from '../../client/verify.js';
import { print, printJson, printStderr } from '../../terminal/output.js';
import { EXIT } from '../../terminal/program.js';
import { VERDICT_EXIT } from '../check/report-text.js';
import { withChain } from '../check/verify.js';
import type { ReadingFlags, VerdictFlags } from '../options.js';
import { readingSettings } from '../reading-settings.js';
import { httpSettings, requiredPolicy, requiredTenant, verdictSettings } from '../settings.js';

interface ExtractFlags extends VerdictFlags, ReadingFlags {
  chain: string;
  firstRecord?: number;
  out: string;
}

/** Cuts a period out of a chain's files, verifies what it wrote, and prints how to repeat that. */
export async function extract(paths: string[], options: ExtractFlags): Promise<void> {
  const { chain, since, asOf, firstRecord, out } = options;
  if (since === undefined && asOf === undefined) throw wrongCall('a period is needed: give --since, --as-of or both');
  const policy = await requiredPolicy(options);
  const settings = {
    ...{ policy, tenant: requiredTenant(options), chain },
    ...httpSettings(options),
    ...(await verdictSettings(options)),
    ...(await readingSettings(options, policy)),
  };
  const files = await withChain(paths, options.encoding, (input) =>
    extractPeriod('files' in input ? [...input.files] : [input], { ...settings, firstRecord, out }),
  ).catch((error: unknown) => {
    if (!(error instanceof FileRefusal)) throw error;
    if (options.json) printJson({ reason: error.code, detail: error.message, divergence: error.divergence });
    printStderr(`Not extracted: ${error.code}. ${error.message}`);
    process.exitCode = EXIT.failed;
  });
  if (!files) return;

  const report = await withChain(files, undefined, (input) => verifyChain(input, settings));
  process.exitCode = VERDICT_EXIT[report.verdict];
  if (options.json) return printJson({ files, ...report });
  const period = Object.entries({ since, 'as-of': asOf }).flatMap(([flag, time]) =>
    time === undefined ? [] : `--${flag} ${formatTime(time)}`,
  );
  print(
    ...files.map((path) => `Saved ${path}.`),
    `${headline(report)}: ${report.detail}`,
    ...report.advice,
    `To check it: anchorlog verify ${shellWord(out)}/* --chain ${shellWord(chain)} ${period.join(' ')}`,
  );
}
