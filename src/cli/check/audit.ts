import { parseChainNames } from '../../../proofs/audit.js';
import { auditFolderWith } from '../../auditor/audit-folder.js';
import { withWorkers } from '../../auditor/worker-pool.js';
import { readSmallFile, withPathInErrors } from '../../files/files.js';
import { startBar } from '../../terminal/progress.js';
import { printLongJson, printStream } from '../../terminal/streams.js';
import type { ReadingFlags, VerdictFlags } from '../options.js';
import { readingSettings } from '../reading-settings.js';
import { httpSettings, requiredPolicy, requiredTenant, verdictSettings } from '../settings.js';
import { keepHeapSmall } from '../small-heap.js';
import { auditLines } from './audit-text.js';
import { VERDICT_EXIT } from './report-text.js';

const MAX_NAMES_BYTES = 64 * 1024 * 1024;

interface AuditFlags extends VerdictFlags, ReadingFlags {
  expect?: string;
  exclude?: string[];
  threads?: number;
}

export async function audit(folder: string, options: AuditFlags): Promise<void> {
  keepHeapSmall();
  const policy = await requiredPolicy(options);
  const settings = {
    policy,
    tenant: requiredTenant(options),
    ...(await verdictSettings(options)),
    ...(await readingSettings(options, policy)),
  };
  const expect = options.expect === undefined ? [] : await readNames(options.expect);
  const paper =
    options.report === undefined
      ? undefined
      : await (await import('./paper.js')).startPaper(options.report, [folder], options, policy);

  let bar: ReturnType<typeof startBar> | undefined;
  const onProgress = (done: number, total: number): void => {
    bar ??= startBar(total, 'checked');
    bar.setTotal(total);
    bar.update(done);
  };
  const folderOptions = { expect, exclude: options.exclude, encoding: options.encoding, onProgress };
  const report = await withWorkers(options.threads, (workers) =>
    auditFolderWith({ workers, onState: paper?.onState }, folder, {
      ...settings,
      ...httpSettings(options),
      ...folderOptions,
    }),
  ).finally(() => bar?.stop());
  await paper?.save(report);
  process.exitCode = VERDICT_EXIT[report.verdict];
  await (options.json ? printLongJson(report) : printStream(auditLines(report)));
}

async function readNames(path: string): Promise<string[]> {
  const bytes = await readSmallFile(path, MAX_NAMES_BYTES);
  return withPathInErrors(path, () => parseChainNames(bytes.toString()));
}
