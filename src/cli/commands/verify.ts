import type { Command } from 'commander';
import { verifyChain } from '../../client/verify.js';
import { withExample } from '../../service/command.js';
import { print, printJson } from '../../service/terminal.js';
import { addAuthorshipOptions, authorshipSettings, type AuthorshipFlags } from '../authorship/verify-options.js';
import { withChain } from '../inputs.js';
import { optionalPolicy, wrongCall } from '../options.js';
import { reportLines, VERDICT_EXIT } from '../report-text.js';
import {
  addAskingOptions,
  addVerdictOptions,
  askingSettings,
  verdictSettings,
  type VerdictFlags,
} from '../verdict-options.js';

interface VerifyFlags extends VerdictFlags, AuthorshipFlags {
  chain?: string;
  profile?: string;
  openedBy?: string;
}

export function addVerifyCommand(program: Command): void {
  const command = withExample(
    program.command('verify'),
    'anchorlog verify audit.jsonl --policy policy --tenant acme --chain ach_1',
    'anchorlog verify app.log.1.gz app.log --policy policy --tenant acme --chain app.log',
  )
    .summary('tell whether a chain is whole and unaltered')
    .description(
      'Ask the log and its witnesses what was anchored, and hold the file against it. Exits 0 for verified, 1 for ' +
        'failed, 3 for unconfirmed, and 2 for a wrong call or a file that is not one of records.',
    )
    .argument('<files...>', 'the chain\'s records, the oldest file first; "-" is standard input, and .gz is unpacked')
    .option('--chain <chain>', 'which chain this must be; required with a policy')
    .option('--profile <profile>', 'aat-ref-1, nhe-1 or lines (default: that of the anchors, or of the first record)')
    .option('--opened-by <vkey>', "the key that must have signed an aat-ref-1 chain's opening")
    .option('--scan', "for witnesses that give no status, read the log's leaves");
  addAuthorshipOptions(command);
  addVerdictOptions(addAskingOptions(command, 'whose chain this is; required with a policy')).action(verify);
}

async function verify(paths: string[], options: VerifyFlags): Promise<void> {
  const policy = await optionalPolicy(options);
  const { chain, profile, scan } = options;
  const tenant = options.tenant || undefined;
  if (policy && (tenant === undefined || chain === undefined)) {
    const reason = 'a file that could name itself could be swapped for another chain';
    throw wrongCall(`with a policy, --tenant and --chain are required: ${reason}`);
  }
  const subject = { policy, tenant, chain, profile, scan, openedBy: options.openedBy?.trim() };
  const settings = { ...subject, ...askingSettings(options), ...(await verdictSettings(options)) };
  const authorship = await authorshipSettings(options, paths);
  const report = await withChain(paths, (input) => verifyChain(input, { ...settings, ...authorship }));
  if (options.json) printJson(report);
  else print(...reportLines(report));
  process.exitCode = VERDICT_EXIT[report.verdict];
}
