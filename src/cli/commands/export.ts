import { createWriteStream, existsSync } from 'node:fs';
import { mkdir, mkdtemp, readdir, readFile, rename, rm } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { pipeline } from 'node:stream/promises';
import type { Command } from 'commander';
import { auditWith } from '../../../proofs/audit.js';
import { bundleEvidence } from '../../../proofs/bundle/evidence.js';
import { counted } from '../../../proofs/counted.js';
import { AnchorlogError } from '../../../proofs/errors.js';
import { formatTime } from '../../../proofs/time.js';
import { BUNDLE_FILE, type ExportWriter } from '../../client/export.js';
import { withExample, withReadTokens } from '../../service/command.js';
import { fileError } from '../../service/files.js';
import { checkWithNode } from '../../service/signing.js';
import { print, remark } from '../../service/terminal.js';
import { shellWord } from '../../../proofs/shell-word.js';
import { addHostedOptions, recordsClient, type HostedFlags } from '../hosted-options.js';
import { listFolder } from '../inputs.js';
import { wrongCall } from '../options.js';
import { VERDICT_EXIT } from '../report-text.js';
import { headline } from '../../../proofs/report/words.js';
import { nonceOption } from '../verdict-options.js';

interface ExportFlags extends HostedFlags {
  nonce?: string;
  trustLog?: boolean;
}

export function addExportCommand(program: Command): void {
  const command = withExample(withReadTokens(program.command('export')), 'anchorlog export ./export')
    .summary("save a tenant's hosted chains with a bundle, for an audit with no network")
    .description(
      'Save each hosted chain, without content, and a bundle. Then audit the folder offline, and exit as "audit" does.',
    )
    .argument('<dir>', 'a new or empty folder')
    .addOption(nonceOption("the auditor's own 16 to 64 hex digits, which show that the export is new"))
    .option('--trust-log', 'under "quorum none", accept the word of the log alone');
  addHostedOptions(command).action(exportFolder);
}

async function exportFolder(folder: string, options: ExportFlags): Promise<void> {
  const { client, policy } = await recordsClient(options);
  if (!policy) throw wrongCall('a policy is needed: give --policy or set ANCHORLOG_POLICY');
  if (existsSync(folder) && (await readdir(folder).catch(() => [folder])).length > 0) {
    throw wrongCall(`${folder} is not an empty folder, and an export never overwrites`);
  }

  // Half an export must not be there to be taken for a whole one.
  const partial = await mkdir(dirname(resolve(folder)), { recursive: true })
    .then(() => mkdtemp(`${resolve(folder)}.partial-`))
    .catch((cause: unknown) => Promise.reject(fileError('create', folder, cause)));
  const write: ExportWriter = (name, bytes) =>
    pipeline(bytes, createWriteStream(join(partial, name), { flags: 'wx', flush: true }));
  const { tenant, chains, time, notExported } = await client
    .export(write, options)
    .then((exported) => rename(partial, folder).then(() => exported))
    .catch(async (error: unknown) => {
      await rm(partial, { recursive: true, force: true });
      throw error instanceof AnchorlogError ? error : fileError('write', folder, error);
    });

  const [bundle, { nonce }] = [join(folder, BUNDLE_FILE), options];
  const settings = {
    policy,
    tenant,
    trustLog: options.trustLog,
    bundle: await readFile(bundle),
    signatureCheck: checkWithNode,
  };
  const report = await auditWith(() => bundleEvidence(), await listFolder(folder), {
    ...settings,
    maxAge: Number.MAX_SAFE_INTEGER,
  });
  const records = chains.reduce((total, chain) => total + chain.records, 0);
  print(
    `Exported ${counted(records, 'record')} of ${counted(chains.length, 'chain')}. Audited offline: ${headline(report)}.`,
  );
  const audit = `anchorlog audit ${shellWord(folder)} --tenant ${tenant} --policy ${shellWord(options.policy!)}`;
  const trust = options.trustLog ? ' --trust-log' : '';
  const asOf = `--as-of ${formatTime(time)}`;
  print(
    'The chains go on growing, so an audit needs the bundle or the time of this export. With no network:',
    `  ${audit}${trust} --bundle ${shellWord(bundle)} ${nonce === undefined ? asOf : `--nonce ${nonce}`}`,
    'Or, asking the witnesses:',
    `  ${audit}${trust} ${asOf}`,
  );
  if (report.reason) remark(report.detail);
  if (notExported > 0)
    remark(
      `${notExported} of the tenant's chains are not here: they are anchored from outside, beyond this token's limits, or lost in a restore.`,
    );
  process.exitCode = VERDICT_EXIT[report.verdict];
}
