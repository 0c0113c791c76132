import type { Command } from 'commander';
import { judgeFolder } from '../../../proofs/verdict/audit.js';
import { httpSources } from '../../client/sources.js';
import { withExample } from '../../service/command.js';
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

export function addAuditCommand(program: Command): void {
  const command = withExample(program.command('audit'), 'anchorlog audit ./export --policy policy --tenant acme')
    .summary("tell whether a folder holds all of a tenant's chains, whole and unaltered")
    .description(
      "Verify every chain in a folder, and hold the folder against the witnesses' roster of the tenant's chains. A " +
        'JSON chain is named by its first record, and any other file by its path. Exits as "verify" does.',
    )
    .argument('<dir>', 'the folder, which is read with its subfolders');
  addVerdictOptions(addAskingOptions(command, 'whose chains these are')).action(audit);
}

async function audit(folder: string, options: VerdictFlags): Promise<void> {
  const policy = await requiredPolicy(options);
  const settings = { policy, tenant: requiredTenant(options), ...(await verdictSettings(options)) };
  const findSource = httpSources(policy, askingSettings(options));
  const { files, skipped } = await listFolder(folder);

  const bar = startBar(files.length, 'checked');
  const onProgress = (done: number, total: number): void => {
    bar.setTotal(total);
    bar.update(done);
  };
  const report = await judgeFolder(files, { ...settings, skipped, onProgress }, findSource, checkWithNode).finally(() =>
    bar.stop(),
  );
  if (options.json) printJson(report);
  else printAll(auditLines(report));
  process.exitCode = VERDICT_EXIT[report.verdict];
}
