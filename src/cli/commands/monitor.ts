import { Option, type Command } from 'commander';
import { httpSources } from '../../client/sources.js';
import { withExample } from '../../service/command.js';
import type { RunOptions } from '../monitor/run.js';
import { flags, logUrl, requiredPolicy, wrongCall } from '../options.js';
import { parseDuration } from '../time.js';
import { addAskingOptions, askingSettings, requiredTenant, type AskingFlags } from '../verdict-options.js';

const LONGEST_INTERVAL = 86_400;

interface MonitorFlags extends AskingFlags, RunOptions {
  state: string;
  stallAfter: number;
  chain?: string[];
}

export function addMonitorCommand(program: Command): void {
  const command = withExample(program.command('monitor'), 'anchorlog monitor --policy policy --state ./monitor --once')
    .summary('watch a log and its witnesses for a split view, a rollback, a stall or a false status')
    .description(
      'Follow any tlog-tiles log and its witnesses, and keep evidence of what they do wrong. Exits 0 if all is sound, ' +
        '1 for misbehaviour, and 3 if a party has stalled or cannot be reached.',
    )
    .requiredOption('--state <dir>', 'where to remember what was seen, and to keep evidence');
  addAskingOptions(command, 'a tenant whose roster to check in every round')
    .option('--chain <chain...>', "that tenant's chains whose statuses to check in every round")
    .addOption(new Option('--once', 'look once, and exit').conflicts(['interval', 'listen']))
    .addOption(
      new Option('--interval <duration>', 'the pause between rounds').argParser(parseDuration).default(60, '1m'),
    )
    .addOption(
      new Option('--stall-after <duration>', 'how long a party may make no progress')
        .argParser(parseDuration)
        .default(900, '15m'),
    )
    .option('--listen <host:port>', 'serve /metrics there')
    .addOption(flags.json())
    .action(monitor);
}

async function monitor(options: MonitorFlags): Promise<void> {
  const { state: folder, origin, interval, stallAfter, tenant, chain: chains = [] } = options;
  if (interval < 1 || interval > LONGEST_INTERVAL) throw wrongCall('--interval is from 1s to 1d');
  if (stallAfter < 1) throw wrongCall('--stall-after is at least 1s');
  const named = tenant || chains.length > 0 ? { tenant: requiredTenant(options), chains } : undefined;
  const policy = await requiredPolicy(options);
  const findSource = httpSources(policy, { ...askingSettings(options), log: logUrl(options, policy) });
  const { runMonitor } = await import('../monitor/run.js');
  await runMonitor({ policy, origin, folder, findSource, stallAfter, named }, options);
}
