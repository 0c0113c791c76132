import { printable, printableJson } from '../../proofs/printable.js';

/** Prints lines on standard output, with unprintable characters escaped. */
export function print(...lines: readonly string[]): void {
  printAll(lines);
}

/** Like `print`, for a list that may be too long to spread into arguments. */
export function printAll(lines: readonly string[]): void {
  process.stdout.write(lines.map((line) => `${printable(line)}\n`).join(''));
}

/** Prints a line on standard error, so that it stays out of piped output. */
export function printStderr(line: string): void {
  process.stderr.write(`${printable(line)}\n`);
}

export function printJson(value: unknown): void {
  process.stdout.write(printableJson(value));
}
