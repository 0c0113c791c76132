import { counted } from '../../../proofs/counted.js';
import { messageOf } from '../../../proofs/errors.js';
import type { ReadTokens } from '../../../proofs/read-tokens.js';
import { Divergent, recoverLog } from '../../log/admin/recover.js';
import { findLosses } from '../../records/admin/maintenance.js';
import { print, printStderr } from '../../terminal/output.js';
import { EXIT } from '../../terminal/program.js';

export async function recover(
  folder: string,
  options: { from: string; policy?: string; readTokens?: ReadTokens },
): Promise<void> {
  try {
    const { from, to, ahead, unheard } = await recoverLog(folder, options);
    print(
      to > from
        ? `Recovered ${counted(to - from, 'leaf', 'leaves')}; the store has ${to}.`
        : `The store has all that the mirror serves: ${counted(to, 'leaf', 'leaves')}.`,
    );
    if (to > from)
      printStderr(
        'A mirror holds no hosted record, content or token: those of the recovered leaves are lost, with any hosted chain that began among them.',
      );
    const losses = await findLosses(folder).catch((error: unknown) => [
      `Hosted chains were not looked at: ${messageOf(error)}.`,
    ]);
    for (const loss of losses) printStderr(loss);
    for (const witness of unheard) printStderr(`The log takes no write until this witness answers: ${witness}.`);
    if (ahead.length === 0) return;
    for (const finding of ahead) printStderr(`The log cannot go on: ${finding}.`);
    printStderr(
      'Recover from a mirror that has more. If none has, those leaves are lost: a mirror that has the checkpoint only as ' +
        'pending can drop it with "anchorlog-witness drop-pending". Otherwise the log needs a new origin.',
    );
  } catch (error) {
    if (!(error instanceof Divergent)) throw error;
    printStderr(`Not recovered: ${error.message}.`);
  }
  process.exitCode = EXIT.failed;
}
