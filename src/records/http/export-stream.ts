import type { ServerResponse } from 'node:http';
import { pipeline } from 'node:stream/promises';
import { Problem } from '../../service/http/problem.js';

/** The record separator, which JSON never holds unescaped. */
const PROBLEM_MARK = '\x1e';

/**
 * Sends JSON Lines. A problem at the start is thrown before anything is sent. A later one becomes the last line.
 * @param isInline whether the client looks for that line. If not, the connection is cut after it, so that the answer
 * cannot pass for a whole one. A client that does look needs a proper end, since a cut can lose the last bytes.
 */
export async function sendLines(
  response: ServerResponse,
  lines: AsyncGenerator<string>,
  isInline: boolean,
): Promise<void> {
  const first = await lines.next();
  let failure: { error: unknown } | undefined;
  async function* untilFailure(): AsyncGenerator<string> {
    try {
      if (!first.done) yield first.value;
      yield* lines;
    } catch (error) {
      failure = { error };
    }
  }
  response.setHeader('Content-Type', 'application/jsonl; charset=utf-8');
  await pipeline(untilFailure(), response, { end: false });
  if (!failure) return void response.end();

  if (failure.error instanceof Problem) {
    const { status, code, message: detail } = failure.error;
    const line = `${PROBLEM_MARK}${JSON.stringify({ status, code, detail })}\n`;
    if (isInline) response.end(line);
    else await new Promise((resolve) => response.once('close', resolve).write(line, resolve));
  }
  throw failure.error;
}
