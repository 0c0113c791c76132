import { existsSync } from 'node:fs';
import { messageOf, wrongCall } from '../../../proofs/errors.js';
import { applyAnswerFile, exportToFile } from '../../log/publish/exchange.js';
import { print, printStderr } from '../../terminal/output.js';
import { EXIT } from '../../terminal/program.js';

/** Saves the file that is carried to a witness with no network connection. */
export async function saveWitnessExport(
  folder: string,
  options: { out: string; witness?: string[]; policy?: string },
): Promise<void> {
  if (existsSync(options.out)) throw wrongCall(`${options.out} exists already, and an export never overwrites`);
  const state = await exportToFile(folder, options.out, options);
  print(`Saved ${options.out}.`);
  if (state === 'stopped')
    printStderr('The log is stopped, so the answer to this will not count for its check at start.');
}

/** Gives the log the file with which such a witness answered. */
export async function takeAnswer(folder: string, file: string, options: { policy?: string }): Promise<void> {
  try {
    const { witnesses, cosigned, quorate, published, cleared } = await applyAnswerFile(folder, file, options);
    const what =
      cosigned === null ? 'nothing' : `size ${cosigned}, which ${quorate ? 'has its' : 'still lacks a'} quorum`;
    print(
      `${witnesses.join(', ')} cosigned ${what}. Published: ${published === null ? 'nothing' : `size ${published}`}.`,
    );
    if (cleared === false)
      printStderr('The log still takes no writes: it needs answers to an export made since it started.');
    if (!quorate) process.exitCode = EXIT.unconfirmed;
  } catch (error) {
    if ((error as { code?: string }).code !== 'stale') throw error;
    printStderr(`The log must sign nothing more: ${messageOf(error)}.`);
    process.exitCode = EXIT.failed;
  }
}
