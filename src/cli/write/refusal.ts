import { printJson, printStderr } from '../../terminal/output.js';
import { EXIT } from '../../terminal/program.js';
import { FileRefusal } from '../../client/anchoring/refusal.js';

/** Runs `action`, and reports a `FileRefusal` with exit code 1. Any other error is rethrown, and so exits with 2. */
export async function reportingRefusal(path: string, action: () => Promise<void>, json = false): Promise<void> {
  try {
    await action();
  } catch (error) {
    if (!(error instanceof FileRefusal)) throw error;
    if (json) printJson({ reason: error.code, detail: error.message });
    printStderr(`${path} is refused: ${error.code}. ${error.message}`);
    process.exitCode = EXIT.failed;
  }
}
