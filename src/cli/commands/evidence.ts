import type { Command } from 'commander';
import { withExample } from '../../service/command.js';
import type { EvidenceFlags } from '../evidence/run.js';
import { flags } from '../options.js';

export function addEvidenceCommand(program: Command): void {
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
    .action(async (folder: string, options: EvidenceFlags) =>
      (await import('../evidence/run.js')).runEvidence(folder, options),
    );
}
