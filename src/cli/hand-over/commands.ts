import type { Command } from 'commander';
import { lazily, withExample, withReadTokens } from '../../terminal/program.js';
import { addAskingOptions, addTokenOptions, asOfOption, flags, nonceOption } from '../options.js';

// This folder has the commands that prepare files for an auditor or a buyer. None leaves a partial file behind.

export function addHandOverCommands(program: Command): void {
  program.commandsGroup('Prepare for an audit:');
  addBundleCommand(program);
  addChainsCommand(program);
  addExportCommand(program);
  addEvidenceCommand(program);
}

function addBundleCommand(program: Command): void {
  const command = withExample(
    program.command('bundle'),
    'anchorlog bundle --policy policy --tenant acme --out acme.bundle',
  )
    .summary('save what "verify" and "audit" need, for use with no network')
    .description(
      "Gather the signed statuses and rosters, with their histories, timelines and proofs, into one file for --bundle. With a token, the chains' names go in too. Exits 0 " +
        'if enough answered for a verdict, 3 if not, and 1 if the answers show a split view.',
    )
    .requiredOption('--out <file>', 'where to save it')
    .option('--chain <chains...>', 'only these chains, which is enough for "verify" (default: all, and the roster)')
    .addOption(nonceOption("the auditor's own 16 to 64 hex digits, which show that the bundle is new"))
    .addOption(asOfOption('the time that the auditor will ask about, which the bundle must reach'))
    .addOption(flags.tokenFile())
    .addOption(flags.purpose());
  addAskingOptions(command, 'whose chains to ask about').action(lazily(() => import('./bundle.js'), 'bundle'));
}

function addChainsCommand(program: Command): void {
  const command = withExample(program.command('chains'), 'anchorlog chains > expected.txt')
    .summary("list the names of a tenant's chains")
    .description(
      "Print the name of each chain of the token's tenant, hosted or anchored from outside, one on a line. " +
        '"audit --expect" takes that as it is.',
    )
    .addOption(flags.json());
  addTokenOptions(command).action(lazily(() => import('./chains.js'), 'showChains'));
}

function addExportCommand(program: Command): void {
  const command = withExample(withReadTokens(program.command('export')), 'anchorlog export ./export')
    .summary("save a tenant's hosted chains with a bundle, for an audit with no network")
    .description(
      'Save each hosted chain, without content, and a bundle. Then audit the folder offline, and exit as "audit" does.',
    )
    .argument('<dir>', 'a new or empty folder')
    .addOption(nonceOption("the auditor's own 16 to 64 hex digits, which show that the export is new"))
    .option('--trust-log', 'under "quorum none", accept the word of the log alone');
  addTokenOptions(command).action(lazily(() => import('./export.js'), 'exportFolder'));
}

function addEvidenceCommand(program: Command): void {
  withExample(
    program.command('evidence'),
    'anchorlog evidence ./evidence --log-dir ./log --tenant acme --coverage coverage.json',
  )
    .summary('test this release on a scratch log, and write a package of evidence for a buyer')
    .description(
      'Run the negative and cross-tenant tests on a scratch log, and write their results with the schemas, the design ' +
        'and the configuration. Exits 0 if all passed, 1 if one failed, and 3 if one could not run.',
    )
    .argument('<dir>', 'a new or empty folder')
    .option('--log-dir <dir>', 'the folder of the log to describe, running or not; it is only read')
    .option('--log-policy <file>', 'what that log is given as "serve --policy" (default: the one in its folder)')
    .option('--tenant <tenant>', "give this tenant's settings (default: all rules of retention, with no names)")
    .option(
      '--coverage <file>',
      'the JSON of recorder.coverage() or "mcp --coverage"; give it again for each chain',
      (path: string, earlier: string[] = []) => [...earlier, path],
    )
    .addOption(flags.json())
    .action(lazily(() => import('./evidence.js'), 'runEvidence'));
}
