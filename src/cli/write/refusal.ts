import { printJson, remark } from '../../terminal/output.js';
import { EXIT } from '../../terminal/program.js';
import { Refusal } from '../../writer/refusal.js';

/** Runs `action`, and reports a `FileRefusal` with exit code 1. Any other error is rethrown, and so exits with 2. */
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
