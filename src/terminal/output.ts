import { pipeline } from 'node:stream/promises';
import { printable, printableJson } from '../../proofs/printable.js';

export function print(...lines: readonly string[]): void {
  printAll(lines);
}

/** For more lines than a call can have arguments. */
export function printAll(lines: readonly string[]): void {
  process.stdout.write(lines.map((line) => `${printable(line)}\n`).join(''));
}

/** For remarks that must stay out of a pipe. */
export function remark(line: string): void {
  process.stderr.write(`${printable(line)}\n`);
}

export function printJson(value: unknown): void {
  process.stdout.write(printableJson(value));
}

/** Exactly as it is into a file or a pipe, and with no control code onto a terminal. */
export async function printRaw(chunks: AsyncIterable<Uint8Array | string> | Iterable<Uint8Array>): Promise<void> {
  async function* harmless(): AsyncGenerator<string> {
    const decoder = new TextDecoder();
    for await (const chunk of chunks) {
      const text = typeof chunk === 'string' ? chunk : decoder.decode(chunk, { stream: true });
      yield text.split('\n').map(printable).join('\n');
    }
  }
  await pipeline(process.stdout.isTTY ? harmless() : chunks, process.stdout, { end: false }).catch(
    (error: NodeJS.ErrnoException) => {
      if (error.code !== 'EPIPE') throw error;
    },
  );
}

const CHARACTERS_PER_WRITE = 64 * 1024;

/** No faster than the reader takes them, and no further once it has closed the pipe. */
export async function printStream(lines: Iterable<string>): Promise<void> {
  const write = (text: string): Promise<boolean> =>
    new Promise((resolve) => process.stdout.write(text, (error) => resolve(!error)));
  let text = '';
  for (const line of lines) {
    text += `${printable(line)}\n`;
    if (text.length < CHARACTERS_PER_WRITE) continue;
    if (!(await write(text))) return;
    text = '';
  }
  await write(text);
}
