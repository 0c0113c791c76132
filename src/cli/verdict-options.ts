import { InvalidArgumentError, Option, type Command } from 'commander';
import { NONCE_PATTERN } from '../../proofs/anchor/status.js';
import { MAX_BUNDLE_BYTES } from '../../proofs/bundle/format.js';
import type { QuestionOptions } from '../../proofs/options.js';
import type { Vocabulary } from '../../proofs/profiles/profile.js';
import type { HttpOptions } from '../client/http.js';
import { withReadTokens } from '../service/command.js';
import { readSmallFile } from '../service/files.js';
import { flags, wholeNumber, wrongCall, type ClientFlags } from './options.js';
import { parseDuration, parseTime } from './time.js';

// The options of the commands that question the log and its witnesses.

export interface AskingFlags extends ClientFlags {
  timeout: number;
}

export interface VerdictFlags extends AskingFlags, Omit<QuestionOptions, 'bundle'> {
  bundle?: string;
  vocabulary?: string;
  json?: boolean;
}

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
  return new Option('--nonce <hex>', help).argParser((text) => {
    const nonce = text.trim().toLowerCase();
    if (!NONCE_PATTERN.test(nonce)) throw new InvalidArgumentError('Expected 16 to 64 hex digits.');
    return nonce;
  });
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

export function requiredTenant({ tenant }: ClientFlags): string {
  if (!tenant) throw wrongCall('a tenant is needed: give --tenant or set ANCHORLOG_TENANT');
  return tenant;
}

export function askingSettings({
  log,
  timeout,
  readTokens,
}: AskingFlags): HttpOptions & { log?: string; timeoutMs: number } {
  return { log: log || undefined, timeoutMs: timeout * 1000, readTokens };
}

export async function verdictSettings(options: VerdictFlags): Promise<QuestionOptions & { vocabulary?: Vocabulary }> {
  const { origin, asOf, nonce, allowTail, maxAge, lateAfter, trustLog } = options;
  const bundle = options.bundle === undefined ? undefined : await readSmallFile(options.bundle, MAX_BUNDLE_BYTES);
  // Its schema library is slow to load, and most calls do without.
  const vocabulary =
    options.vocabulary === undefined
      ? undefined
      : await (await import('./vocabulary-file.js')).readVocabulary(options.vocabulary);
  return { origin, asOf, nonce, allowTail, maxAge, lateAfter, trustLog, bundle, vocabulary };
}
