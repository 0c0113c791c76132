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
