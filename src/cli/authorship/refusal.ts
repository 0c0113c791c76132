import { EXIT } from '../../service/command.js';
import { printJson, remark } from '../../service/terminal.js';
import { Refusal } from '../refusal.js';

/** A broken file ends a command with exit code 1, where any other error ends it with 2. */
export async function unlessRefused(path: string, action: () => Promise<void>, json = false): Promise<void> {
  try {
    await action();
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    if (json) printJson({ reason: error.code, detail: error.message });
    remark(`${path} is refused: ${error.code}. ${error.message}`);
    process.exitCode = EXIT.failed;
  }
}
