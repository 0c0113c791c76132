import type { Command } from 'commander';
import { verifyChain } from '../../client/verify.js';
import { withExample } from '../../service/command.js';
import { print, printJson } from '../../service/terminal.js';
import { ChainFile } from '../chain-file.js';
import { flags, optionalPolicy, wholeNumber, wrongCall, type ClientFlags } from '../options.js';
import { reportLines, VERDICT_EXIT } from '../report-text.js';
import { parseTime } from '../time.js';

interface VerifyFlags extends ClientFlags {
  chain?: string;
  profile?: string;
  allowTail?: number;
  asOf?: number;
  trustLog?: boolean;
  timeout: number;
  json?: boolean;
}

export function addVerifyCommand(program: Command): void {
  withExample(program.command('verify'), 'anchorlog verify audit.jsonl --policy policy --tenant acme --chain ach_1')
    .summary('tell whether a chain is whole and unaltered')
    .description(
      'Ask the log and its witnesses what was anchored, and hold the file against it. Exits 0 for verified, 1 for ' +
        'failed, 3 for unconfirmed, and 2 for a wrong call or a file that is not one of records.',
    )
    .argument('<file>', "the chain's records")
    .addOption(flags.policy())
    .addOption(flags.tenant('whose chain this is; required with a policy'))
    .option('--chain <chain>', 'which chain this must be; required with a policy')
    .addOption(flags.origin())
    .addOption(flags.log())
    .option('--profile <profile>', "the records' format (default: that of the anchors, or of the first record)")
    .option('--allow-tail <records>', 'accept up to this many records after the last witnessed anchor', wholeNumber(0))
    .option('--as-of <time>', 'the file need only reach what was anchored by then; a date means 00:00 UTC', parseTime)
    .option('--trust-log', 'under "quorum none", accept the word of the log alone')
    .option('--timeout <seconds>', 'how long to wait for each answer', wholeNumber(1, 3600), 10)
    .addOption(flags.json())
    .action(verify);
}

async function verify(path: string, options: VerifyFlags): Promise<void> {
  const policy = await optionalPolicy(options);
  const tenant = options.tenant || undefined;
  if (policy && (tenant === undefined || options.chain === undefined)) {
    const reason = 'a file that could name itself could be swapped for another chain';
    throw wrongCall(`with a policy, --tenant and --chain are required: ${reason}`);
  }
  const settings = { ...options, policy, tenant, log: options.log || undefined, timeoutMs: options.timeout * 1000 };
  const report = await ChainFile.use(path, (file) => verifyChain(file.bytes(), settings));
  if (options.json) printJson(report);
  else print(...reportLines(report));
  process.exitCode = VERDICT_EXIT[report.verdict];
}
