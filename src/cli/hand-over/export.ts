import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { counted } from '../../../proofs/counted.js';
import { wrongCall } from '../../../proofs/errors.js';
import { headline } from '../../../proofs/report/words.js';
import { shellWord } from '../../../proofs/shell-word.js';
import { formatTime } from '../../../proofs/time.js';
import { auditFolder } from '../../auditor/audit-folder.js';
import { saveExport } from '../../auditor/save-export.js';
import { BUNDLE_FILE } from '../../client/export.js';
import { print, printStderr } from '../../terminal/output.js';
import { VERDICT_EXIT } from '../check/report-text.js';
import { recordsClient } from '../hosted/client.js';
import type { ClientFlags } from '../options.js';

interface ExportFlags extends ClientFlags {
  nonce?: string;
  trustLog?: boolean;
}

/** Saves a tenant's hosted chains and a bundle in a folder, audits it offline, and prints how to repeat that audit. */
export async function exportFolder(folder: string, options: ExportFlags): Promise<void> {
  const { client, policy } = await recordsClient(options);
  if (!policy) throw wrongCall('a policy is needed: give --policy or set ANCHORLOG_POLICY');
  const { tenant, chains, time, notExported, since } = await saveExport(client, folder, options);

  const { nonce } = options;
  const bundle = join(folder, BUNDLE_FILE);
  const bundleOfAnyAge = { bundle: await readFile(bundle), maxAge: Number.MAX_SAFE_INTEGER };
  const report = await auditFolder(folder, { policy, tenant, since, trustLog: options.trustLog, ...bundleOfAnyAge });
  const records = chains.reduce((total, chain) => total + chain.records, 0);
  print(
    `Exported ${counted(records, 'record')} of ${counted(chains.length, 'chain')}. Audited offline: ${headline(report)}.`,
  );
  if (since !== undefined) {
    print(
      `Retention has removed records witnessed before ${formatTime(since)}, so an audit needs --since.`,
      'That time comes from the log. The auditor must choose the period that has to be whole.',
    );
  }
  const period = since === undefined ? '' : ` --since ${formatTime(since)}`;
  const audit = `anchorlog audit ${shellWord(folder)} --tenant ${tenant} --policy ${shellWord(options.policy!)}${period}`;
  const trust = options.trustLog ? ' --trust-log' : '';
  const asOf = `--as-of ${formatTime(time)}`;
  print(
    'The chains go on growing, so an audit needs the bundle or the time of this export. With no network:',
    `  ${audit}${trust} --bundle ${shellWord(bundle)} ${nonce === undefined ? asOf : `--nonce ${nonce}`}`,
    'Or, asking the witnesses:',
    `  ${audit}${trust} ${asOf}`,
  );
  if (report.reason) printStderr(report.detail);
  if (notExported > 0)
    printStderr(
      `${notExported} of the tenant's chains are not here: they are anchored from outside, beyond this token's limits, or lost in a restore.`,
    );
  process.exitCode = VERDICT_EXIT[report.verdict];
}
