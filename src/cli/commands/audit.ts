import type { Command } from 'commander';
import { auditWith, parseNames } from '../../../proofs/audit.js';
import { httpCollector } from '../../client/verify.js';
import { withExample } from '../../service/command.js';
import { inFile, readSmallFile } from '../../service/files.js';
import { checkWithNode } from '../../service/signing.js';
import { printAll, printJson } from '../../service/terminal.js';
import { auditLines } from '../audit-text.js';
import { listFolder } from '../inputs.js';
import { requiredPolicy } from '../options.js';
import { startBar } from '../../service/progress.js';
import { VERDICT_EXIT } from '../report-text.js';
import {
  addAskingOptions,
  addVerdictOptions,
  askingSettings,
  requiredTenant,
  verdictSettings,
  type VerdictFlags,
} from '../verdict-options.js';

const MAX_NAMES_BYTES = 64 * 1024 * 1024;

interface AuditFlags extends VerdictFlags {
  expect?: string;
  exclude?: string[];
}

export function addAuditCommand(program: Command): void {
  const command = withExample(program.command('audit'), 'anchorlog audit ./export --policy policy --tenant acme')
    .summary("tell whether a folder holds all of a tenant's chains, whole and unaltered")
    .description(
      "Verify every chain in a folder, and hold the folder against the witnesses' roster of the tenant's chains. A " +
        'JSON chain is named by its first record, and any other file by its path. Exits as "verify" does.',
    )
    .argument('<dir>', 'the folder, which is read with its subfolders')
    .option('--expect <file>', 'names of chains, one on each line, by which to report a missing one')
    .option('--exclude <glob>', 'pass over the files that match; may be repeated', (glob, globs: string[] = []) => [
      ...globs,
      glob,
    ]);
  addVerdictOptions(addAskingOptions(command, 'whose chains these are')).action(audit);
}

async function audit(folder: string, options: AuditFlags): Promise<void> {
  const policy = await requiredPolicy(options);
  const settings = { policy, tenant: requiredTenant(options), ...(await verdictSettings(options)) };
  const collect = httpCollector({ policy, ...askingSettings(options) });
  const expect = options.expect === undefined ? [] : await readNames(options.expect);
  const listed = await listFolder(folder);

  const bar = startBar(listed.files.length, 'checked');
  const onProgress = (done: number, total: number): void => {
    bar.setTotal(total);
    bar.update(done);
  };
  const ofFolder = { expect, exclude: options.exclude, onProgress, signatureCheck: checkWithNode };
  const report = await auditWith(collect, listed, { ...settings, ...ofFolder }).finally(() => bar.stop());
  if (options.json) printJson(report);
  else printAll(auditLines(report));
  process.exitCode = VERDICT_EXIT[report.verdict];
}

async function readNames(path: string): Promise<string[]> {
  const bytes = await readSmallFile(path, MAX_NAMES_BYTES);
  return inFile(path, () => parseNames(bytes.toString()));
}
