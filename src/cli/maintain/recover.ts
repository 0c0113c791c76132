import { counted } from '../../../proofs/counted.js';
import { messageOf } from '../../../proofs/errors.js';
import type { ReadTokens } from '../../../proofs/read-tokens.js';
import { confirmCopy } from '../../log/admin/confirm-copy.js';
import { Divergent, recoverLog, type Recovery } from '../../log/admin/recover.js';
import { countChainsMaybeLost } from '../../records/admin/losses.js';
import { findLosses } from '../../records/admin/maintenance.js';
import { withStoppedHost } from '../../records/admin/stopped-host.js';
import { print, printStderr } from '../../terminal/output.js';
import { EXIT } from '../../terminal/program.js';
import { describeLocks } from './lost-events.js';

export const CONFIRM_TOKENS = 'No tenant\'s token works until you serve the log and run "anchorlog token confirm".';

export async function recover(
  folder: string,
  options: { from: string; policy?: string; retiredKey?: string; readTokens?: ReadTokens },
): Promise<void> {
  try {
    process.exitCode = await report(folder, await recoverLog(folder, options));
  } catch (error) {
    if (!(error instanceof Divergent)) throw error;
    printStderr(`Not recovered: ${error.message}.`);
    process.exitCode = EXIT.failed;
  }
}

/** Prints what a recovery did and what is left to do, and returns the exit code. */
async function report(folder: string, { from, to, ahead, unheard, needsConfirming }: Recovery): Promise<number> {
  print(
    to > from
      ? `Recovered ${counted(to - from, 'leaf', 'leaves')}; the store has ${to}.`
      : `The store has all that the mirror serves: ${counted(to, 'leaf', 'leaves')}.`,
  );
  const losses = await describeLosses(folder).catch((error: unknown) => [
    `Hosted chains were not looked at: ${messageOf(error)}.`,
  ]);
  for (const loss of losses) printStderr(loss);
  for (const witness of unheard) printStderr(`The log takes no write until this witness answers: ${witness}.`);
  if (ahead.length > 0) {
    for (const finding of ahead) printStderr(`The log cannot go on: ${finding}.`);
    printStderr(
      'Recover from a mirror that has more. If none has, those leaves are lost: a mirror that has the checkpoint only as ' +
        'pending can drop it with "anchorlog-witness drop-pending". Otherwise the log needs a new origin.',
    );
    return EXIT.failed;
  }
  if (needsConfirming)
    printStderr(
      'The quorum is none, so the log may have published more than this. If not, run "anchorlog confirm-copy".',
    );
  printStderr(CONFIRM_TOKENS);
  return losses.length > 0 || needsConfirming ? EXIT.unconfirmed : EXIT.ok;
}

async function describeLosses(folder: string): Promise<string[]> {
  const shortened = await findLosses(folder);
  return withStoppedHost(folder, async (host) => {
    const gone = await countChainsMaybeLost(host);
    const begun = `${counted(gone, 'chain')} began among the recovered leaves: any that was hosted has lost all its records, and its tenant stays locked until "anchorlog restore-events" or "anchorlog unlock-content".`;
    return [...shortened, ...(gone > 0 ? [begun] : []), ...(await describeLocks(host))];
  });
}

export async function confirmLatest(folder: string, options: { policy?: string }): Promise<void> {
  if (!(await confirmCopy(folder, options))) return print('Nothing to confirm: this is no copy.');
  print('Confirmed. Never serve another copy.');
  printStderr(CONFIRM_TOKENS);
}
