import { printable, printableJson } from '../../proofs/printable.js';

/** Masking a shorter value would garble ordinary words. */
const SHORTEST_SECRET = 8;

/** Prints lines on standard output, with unprintable characters escaped. */
export function print(...lines: readonly string[]): void {
  printAll(lines);
}

/** Like `print`, for a list that may be too long to spread into arguments. */
export function printAll(lines: readonly string[]): void {
  process.stdout.write(lines.map((line) => `${printable(line)}\n`).join(''));
}

/** Hides a token that was typed in the wrong place, such as where a file's name belongs. */
export function withoutTokens(text: string): string {
  const own = process.env.ANCHORLOG_TOKEN?.trim() ?? '';
  const masked = own.length >= SHORTEST_SECRET ? text.replaceAll(own, '[token]') : text;
  return masked.replace(/alog1_[\w-]{8,}/g, '[token]');
}

/** Prints a line on standard error, so that it stays out of piped output. Such lines end up in logs. */
export function printStderr(line: string): void {
  process.stderr.write(`${printable(withoutTokens(line))}\n`);
}

export function printJson(value: unknown): void {
  process.stdout.write(printableJson(value));
}
