/**
 * Splits a text stream into lines at LF only. Node's `readline` may also split at U+2028 and U+2029, which JSON leaves
 * unescaped.
 */
export async function* textLines(chunks: AsyncIterable<string>): AsyncGenerator<string, void> {
  let unfinished = '';
  for await (const chunk of chunks) {
    const lines = chunk.split('\n');
    lines[0] = unfinished + lines[0]!;
    unfinished = lines.pop()!;
    yield* lines;
  }
  if (unfinished !== '') yield unfinished;
}
