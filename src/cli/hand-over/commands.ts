// This folder has the commands that prepare files for an auditor or a buyer. Start with this file, which declares
// them. None of them may leave a partly written file behind.

import type { Command } from 'commander';
import { lazily, withExample, withReadTokens } from '../../terminal/program.js';
import {
  addQueryOptions,
  addReadingOptions,
  addTokenOptions,
  asOfOption,
  commonOptions,
  firstRecordOption,
  helpText,
  nonceOption,
  sinceOption,
} from '../options.js';

export function addHandOverCommands(program: Command): void {
  program.commandsGroup('Prepare for an audit:');
  addBundleCommand(program);
  addExtractCommand(program);
  addChainsCommand(program);
  addTenantKeyCommand(program);
  addExportCommand(program);
  addEvidenceCommand(program);
}

function addBundleCommand(program: Command): void {
  const description = helpText(`
    Save the signed answers of the log and its witnesses in one file for --bundle, and print the options with which
    to use it. With a token, the chains' names go in too. Exits 0 if enough answered for a verdict, 3 if not, and 1 if
    the answers show a split view. If nobody answered, it writes nothing.`);
  const command = withExample(
    program.command('bundle'),
    'anchorlog bundle --policy policy --tenant acme --out acme.bundle',
  )
    .summary('save what "verify" and "audit" need to work offline')
    .description(description)
    .requiredOption('--out <file>', 'where to save it')
    .option('--chain <chains...>', 'only these chains, which is enough for "verify" (default: all, and the roster)')
    .addOption(nonceOption("the auditor's own 16 to 64 hex digits, which show that the bundle is new"))
    .addOption(sinceOption("the start of the auditor's period, so that much older anchors are left out"))
    .addOption(asOfOption("the end of the auditor's period"))
    .addOption(commonOptions.tokenFile())
    .addOption(commonOptions.purpose());
  addQueryOptions(command, 'whose chains to ask about').action(lazily(() => import('./bundle.js'), 'bundle'));
}

function addExtractCommand(program: Command): void {
  const description = helpText(`
    Copy the records that were witnessed in a period into a folder, cut at anchors, and verify the copy. Where records
    do not carry their position, a file beside them does. Exits as "verify" does.`);
  const command = withExample(
    program.command('extract'),
    'anchorlog extract app.log* --chain app.log --since 2026-09-01 --as-of 2026-10-01 --out september',
  )
    .summary("cut a period out of a chain's files")
    .description(description)
    .argument('<files...>', "the chain's records, as for verify")
    .requiredOption('--chain <chain>', 'which chain or series they are')
    .requiredOption('--out <dir>', 'where to save the files')
    .addOption(sinceOption('the start of the period'))
    .addOption(asOfOption('its end'))
    .addOption(firstRecordOption())
    .addOption(commonOptions.encoding())
    .addOption(commonOptions.trustLog())
    .addOption(commonOptions.json());
  addQueryOptions(addReadingOptions(command).addOption(commonOptions.tokenFile()), 'whose chain this is').action(
    lazily(() => import('./extract.js'), 'extract'),
  );
}

function addChainsCommand(program: Command): void {
  const description = helpText(`
    Print the name of each published chain of the token's tenant, one on each line, as "audit --expect" takes them.
    Each name is checked against its tag, but only the log says that the list is complete. With --json it prints
    {tenant, chains: [{tag, name, profile, length}]}. A name that the log lacks is null until the chain's next
    anchor.`);
  const command = withExample(program.command('chains'), 'anchorlog chains > expected.txt')
    .summary("list the names of a tenant's chains")
    .description(description)
    .addOption(commonOptions.json());
  addTokenOptions(command).action(lazily(() => import('./chains.js'), 'showChains'));
}

function addTenantKeyCommand(program: Command): void {
  const description = helpText(`
    Print the key with which the tenant's private chains are checked. It never changes. Give it to auditors with the
    policy, and to nobody else: with it, a reader of the log can test guesses at your records.`);
  const command = withExample(program.command('tenant-key'), 'anchorlog tenant-key > tenant.key')
    .summary("print the key of the tenant's private chains")
    .description(description);
  addTokenOptions(command).action(lazily(() => import('./tenant-key.js'), 'showTenantKey'));
}

function addExportCommand(program: Command): void {
  const description = helpText(`
    Save each hosted chain, without content, and a bundle. Then audit the folder offline, and exit as "audit" does.`);
  const command = withExample(withReadTokens(program.command('export')), 'anchorlog export ./export')
    .summary("save a tenant's hosted chains for an offline audit")
    .description(description)
    .argument('<dir>', 'a new or empty folder')
    .addOption(nonceOption("the auditor's own 16 to 64 hex digits, which show that the export is new"))
    .addOption(commonOptions.trustLog());
  addTokenOptions(command).action(lazily(() => import('./export.js'), 'exportFolder'));
}

function addEvidenceCommand(program: Command): void {
  const description = helpText(`
    Run the negative and cross-tenant tests on a scratch log, and write their results with the schemas, the design and
    the configuration. Exits 0 if all passed, 1 if one failed, and 3 if one could not run. It reads no ANCHORLOG_
    variable.`);
  withExample(
    program.command('evidence'),
    'anchorlog evidence ./evidence --log-dir ./log --tenant acme --coverage coverage.json',
  )
    .summary('test this release, and write up the results for a buyer')
    .description(description)
    .argument('<dir>', 'a new or empty folder')
    .option('--log-dir <dir>', 'the folder of the log to describe, running or not; it is only read')
    .option('--log-policy <file>', 'what that log is given as "serve --policy" (default: the one in its folder)')
    .option('--tenant <tenant>', "give this tenant's settings (default: all rules of retention, with no names)")
    .option(
      '--coverage <file>',
      'the JSON of recorder.coverage() or "mcp --coverage"; give it again for each chain',
      (path: string, earlier: string[] = []) => [...earlier, path],
    )
    .addOption(commonOptions.json())
    .action(lazily(() => import('./evidence.js'), 'runEvidence'));
}
