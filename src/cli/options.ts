import { Option, type Command } from 'commander';
import type { QuestionOptions } from '../../proofs/options.js';
import type { ReadTokens } from '../../proofs/read-tokens.js';
import { lazily, withReadTokens } from '../terminal/program.js';
import { parseDuration, parseNonce, parseTime, wholeNumber } from './parsers.js';

// The options that several commands share. Every start loads this file, so it imports nothing that is slow to load.

export interface ClientFlags {
  log?: string;
  tokenFile?: string;
  tenant?: string;
  policy?: string;
  origin?: string;
  readTokens?: ReadTokens;
  purpose?: string;
}

export const flags = {
  log: () => new Option('--log <url>', "the log's URL (default: the one in the policy)").env('ANCHORLOG_URL'),
  tokenFile: () => new Option('--token-file <file>', 'a file that holds the token (default: env ANCHORLOG_TOKEN)'),
  tenant: (help: string) => new Option('--tenant <tenant>', help).env('ANCHORLOG_TENANT'),
  policy: () => new Option('--policy <file>', 'the log and the witnesses to trust').env('ANCHORLOG_POLICY'),
  origin: () => new Option('--origin <origin>', 'which log, if the policy lists several'),
  purpose: () =>
    new Option('--purpose <purpose>', 'why; a token that is for one purpose needs it').env('ANCHORLOG_PURPOSE'),
  json: () => new Option('--json', 'print JSON'),
};

/** For a command that talks to the log with a token. */
export function addTokenOptions(command: Command): Command {
  return command
    .addOption(flags.log())
    .addOption(flags.tokenFile())
    .addOption(flags.purpose())
    .addOption(flags.tenant("refuse a token that is not this tenant's"))
    .addOption(flags.policy())
    .addOption(flags.origin());
}

export interface AskingFlags extends ClientFlags {
  timeout: number;
}

export interface VerdictFlags extends AskingFlags, Omit<QuestionOptions, 'bundle'> {
  bundle?: string;
  vocabulary?: string;
  json?: boolean;
}

/** For a command that questions the log and its witnesses. */
export function addAskingOptions(command: Command, tenantHelp: string): Command {
  return withReadTokens(command)
    .addOption(flags.policy())
    .addOption(flags.tenant(tenantHelp))
    .addOption(flags.origin())
    .addOption(flags.log())
    .option('--timeout <seconds>', 'how long to wait for each answer', wholeNumber(1, 3600), 10);
}

export function asOfOption(help: string): Option {
  return new Option('--as-of <time>', `${help}; a date means 00:00 UTC`).argParser(parseTime);
}

export function nonceOption(help: string): Option {
  return new Option('--nonce <hex>', help).argParser(parseNonce);
}

export function maxAgeOption(): Option {
  const help = 'how old the answers from a bundle or a scan may be (default: 1h, or any age with --nonce or --as-of)';
  return new Option('--max-age <duration>', help).argParser(parseDuration);
}

export function addVerdictOptions(command: Command): Command {
  return command
    .option('--allow-tail <records>', 'accept up to this many records after the last witnessed anchor', wholeNumber(0))
    .addOption(asOfOption('ask only for what was anchored by then'))
    .option('--bundle <file>', 'take the answers from what "anchorlog bundle" made, and use no network')
    .addOption(nonceOption('refuse a bundle that was not made with this nonce'))
    .addOption(maxAgeOption())
    .option('--vocabulary <file>', 'the only event types that aat-ref-1 records may have')
    .option(
      '--late-after <duration>',
      'how long after its own time a record may be witnessed (default: 48h)',
      parseDuration,
    )
    .option('--trust-log', 'under "quorum none", accept the word of the log alone')
    .addOption(flags.json());
}

/** For `--store` and `migrate`. */
export const logOwner = lazily(() => import('../log/folder.js'), 'logOwnerIn');
