// Prints output of any length. It is apart from output.ts, which every start loads, because streams are slow to load.

import { pipeline } from 'node:stream/promises';
import { printable } from '../../proofs/printable.js';

const CHARACTERS_PER_WRITE = 64 * 1024;

/** Writes data unchanged to a file or a pipe. On a terminal, control codes are escaped. */
export async function printRaw(chunks: AsyncIterable<Uint8Array | string> | Iterable<Uint8Array>): Promise<void> {
  async function* escaped(): AsyncGenerator<string> {
    const decoder = new TextDecoder();
    for await (const chunk of chunks) {
      const text = typeof chunk === 'string' ? chunk : decoder.decode(chunk, { stream: true });
      yield text.split('\n').map(printable).join('\n');
    }
  }
  await pipeline(process.stdout.isTTY ? escaped() : chunks, process.stdout, { end: false }).catch(
    (error: NodeJS.ErrnoException) => {
      if (error.code !== 'EPIPE') throw error;
    },
  );
}

/** Prints many lines with backpressure, and stops when the reader closes the pipe. */
export async function printStream(lines: Iterable<string> | AsyncIterable<string>): Promise<void> {
  const write = (text: string): Promise<boolean> =>
    new Promise((resolve) => process.stdout.write(text, (error) => resolve(!error)));
  let text = '';
  for await (const line of lines) {
    text += `${printable(line)}\n`;
    if (text.length < CHARACTERS_PER_WRITE) continue;
    if (!(await write(text))) return;
    text = '';
  }
  await write(text);
}

/** Prints what `printJson` would, an item of each list at a time, since the whole may be too long for a string. */
export function printLongJson(object: object): Promise<void> {
  function* linesOf(value: unknown, indent: string, before: string, after: string): Generator<string> {
    for (const line of (before + JSON.stringify(value, null, 2) + after).split('\n')) yield indent + line;
  }
  function* lines(): Generator<string> {
    const fields = Object.entries(object).filter(([, value]) => value !== undefined);
    const comma = (at: number, { length }: unknown[]): string => (at < length - 1 ? ',' : '');
    yield '{';
    for (const [at, [key, value]] of fields.entries()) {
      const name = `${JSON.stringify(key)}: `;
      if (!Array.isArray(value) || value.length === 0) {
        yield* linesOf(value, '  ', name, comma(at, fields));
        continue;
      }
      yield `  ${name}[`;
      for (const [slot, item] of value.entries()) yield* linesOf(item, '    ', '', comma(slot, value));
      yield `  ]${comma(at, fields)}`;
    }
    yield '}';
  }
  return printStream(lines());
}
