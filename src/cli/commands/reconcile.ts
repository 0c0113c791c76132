import type { Command } from 'commander';
import type { Reconciliation } from '../../recorder/types.js';
import { EXIT, withExample } from '../../service/command.js';
import { fileError, readSmallFile } from '../../service/files.js';
import { print, printJson, remark } from '../../service/terminal.js';
import { addHostedOptions } from '../hosted-options.js';
import { connectionOptions, flags, optionalPolicy, requiredPolicy, wrongCall, type ClientFlags } from '../options.js';
import { describeDivergence } from '../../../proofs/report/words.js';

/** Longer than the log waits for its witnesses. */
const RECEIPT_TIMEOUT_MS = 15_000;

interface ReconcileFlags extends ClientFlags {
  trustLog?: boolean;
  contentKeyFile?: string;
  json?: boolean;
}

export function addReconcileCommand(program: Command): void {
  const command = withExample(program.command('reconcile'), 'anchorlog reconcile audit.jsonl')
    .summary("bring the log up to a stopped recorder's chain")
    .description(
      "Compare a stopped recorder's chain with the log's, send what is missing, and close what is witnessed. It adds " +
        'records to the file. Exits 0 if all are witnessed, 1 if the file is broken or contradicts the log, 3 if no ' +
        'receipt came, and 2 otherwise.',
    )
    .argument('<file>', 'the chain file, with its .recorder folder beside it')
    .option('--trust-log', 'accept a policy with "quorum none"')
    .option('--content-key-file <file>', "the recorder's content key, as 64 hex digits")
    .addOption(flags.json());
  addHostedOptions(command).action(reconcile);
}

async function readContentKey(path: string): Promise<Uint8Array> {
  const hex = (await readSmallFile(path, 4096)).toString().trim();
  if (!/^[0-9a-f]{64}$/i.test(hex)) throw wrongCall(`${path} must hold 64 hex digits, in UTF-8, and nothing else`);
  return Buffer.from(hex, 'hex');
}

async function reconcile(file: string, options: ReconcileFlags): Promise<void> {
  const [{ Recorder }, { pathsOf, readManifest }, { Diverged, codeOf }] = await Promise.all([
    import('../../recorder/recorder.js'),
    import('../../recorder/chain/folder.js'),
    import('../../recorder/errors.js'),
  ]);
  const paths = await pathsOf(file).catch((error: unknown) => Promise.reject(fileError('read', file, error)));
  const manifest = await readManifest(paths);
  if (!manifest) throw wrongCall(`no recorder wrote ${file}, or ${paths.folder} is gone; use "anchorlog anchor"`);
  const policy = (await optionalPolicy(options)) ?? (await requiredPolicy(options));
  const { chain, profile, hosted } = manifest;
  const log = { ...(await connectionOptions(options, policy)), policy, hosted, trustLog: options.trustLog };
  const contentKey = options.contentKeyFile === undefined ? undefined : await readContentKey(options.contentKeyFile);
  const actor = { type: 'service', id: 'anchorlog-recorder' };

  let recorder;
  try {
    const settings = { file, chain, profile, log, actor, contentKey, receiptTimeoutMs: RECEIPT_TIMEOUT_MS };
    recorder = await Recorder.open(settings);
  } catch (error) {
    if (error instanceof Diverged) return report({ divergence: error.divergence }, options);
    if (codeOf(error) !== 'broken-chain') throw error;
    const detail = (error as Error).message;
    if (options.json) printJson({ reason: 'broken-chain', detail });
    remark(`Not reconciled: ${detail}.`);
    process.exitCode = EXIT.failed;
    return;
  }
  const outcome = await recorder.reconcile().catch(() => ({ sent: null, divergence: null }));
  report({ ...outcome, ...(await recorder.close()) }, options);
}

type Outcome = Partial<Omit<Reconciliation, 'sent'>> & { sent?: number | null };

function report(outcome: Outcome, { json }: ReconcileFlags): void {
  const { divergence, records, witnessed, sent, failure, queue = [], obligations = [] } = outcome;
  const isWhole = !divergence && witnessed === records;
  process.exitCode = divergence ? EXIT.failed : isWhole ? EXIT.ok : EXIT.unconfirmed;
  if (json) return printJson(outcome);

  if (divergence) {
    print(`Diverged: ${divergence.reason}. ${divergence.detail}`, `Divergence: ${describeDivergence(divergence)}.`);
  } else if (isWhole)
    print(`Reconciled: all ${records} records are witnessed${sent ? `; ${sent} were sent now` : ''}.`);
  else print(`Not reconciled: ${failure?.message ?? 'no receipt came'}. Run this again.`);
  for (const { actionId, tool, expiresAt } of queue) print(`Queued until ${expiresAt}: ${tool}, call ${actionId}.`);
  for (const { actionId, tool, owner, deadline, overdue } of obligations) {
    print(`${overdue ? 'Overdue since' : 'Open until'} ${deadline}, for ${owner}: ${tool}, call ${actionId}.`);
  }
}
