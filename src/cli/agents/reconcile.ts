import { existsSync } from 'node:fs';
import { wrongCall } from '../../../proofs/errors.js';
import { describeDivergence } from '../../../proofs/report/words.js';
import { fileError } from '../../files/files.js';
import { createPaths, readManifest, resolvePaths } from '../../recorder/chain/folder.js';
import { Diverged, errorCode } from '../../recorder/errors.js';
import { Recorder } from '../../recorder/recorder.js';
import type { Reconciliation } from '../../recorder/types.js';
import { print, printJson, printStderr } from '../../terminal/output.js';
import { EXIT } from '../../terminal/program.js';
import type { ClientFlags } from '../options.js';
import { connectionOptions, optionalPolicy, requiredPolicy } from '../settings.js';
import { readContentKey } from './recorder-options.js';

/** How long to wait for a receipt. It is longer than the log waits for its witnesses. */
const RECEIPT_TIMEOUT_MS = 15_000;

interface ReconcileFlags extends ClientFlags {
  trustLog?: boolean;
  contentKeyFile?: string;
  json?: boolean;
}

/**
 * Sends the log whatever a recorder's chain file has that is not witnessed yet, and lists the calls that are still
 * open.
 */
export async function reconcile(file: string, options: ReconcileFlags): Promise<void> {
  // A crash in the middle of a roll can leave the folder with no live file.
  const finding = existsSync(`${file}.recorder/recorder.json`) ? createPaths(file) : resolvePaths(file);
  const paths = await finding.catch((error: unknown) => Promise.reject(fileError('read', file, error)));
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
    if (error instanceof Diverged) return reportOutcome({ divergence: error.divergence }, options);
    if (errorCode(error) !== 'broken-chain') throw error;
    const detail = (error as Error).message;
    if (options.json) printJson({ reason: 'broken-chain', detail });
    printStderr(`Not reconciled: ${detail}.`);
    process.exitCode = EXIT.failed;
    return;
  }
  const outcome = await recorder.reconcile().catch(() => ({ sent: null, divergence: null }));
  reportOutcome({ ...outcome, ...(await recorder.close()) }, options);
}

type Outcome = Partial<Omit<Reconciliation, 'sent'>> & { sent?: number | null };

function reportOutcome(outcome: Outcome, { json }: ReconcileFlags): void {
  const { divergence, records, witnessed, sent, failure, queue = [], obligations = [] } = outcome;
  const isAllWitnessed = !divergence && witnessed === records;
  if (divergence) process.exitCode = EXIT.failed;
  else process.exitCode = isAllWitnessed ? EXIT.ok : EXIT.unconfirmed;
  if (json) return printJson(outcome);

  if (divergence) {
    print(
      `Diverged: ${divergence.reason}. ${divergence.detail}`,
      `Divergence: ${describeDivergence(divergence, divergence.reason)}.`,
    );
  } else if (isAllWitnessed)
    print(`Reconciled: all ${records} records are witnessed${sent ? `; ${sent} were sent now` : ''}.`);
  else print(`Not reconciled: ${failure?.message ?? 'no receipt came'}. Run this again.`);
  for (const { actionId, tool, expiresAt } of queue) print(`Queued until ${expiresAt}: ${tool}, call ${actionId}.`);
  for (const { actionId, tool, owner, deadline, overdue } of obligations) {
    print(`${overdue ? 'Overdue since' : 'Open until'} ${deadline}, for ${owner}: ${tool}, call ${actionId}.`);
  }
}
