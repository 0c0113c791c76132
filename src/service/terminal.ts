/** Control codes, and the marks that reorder text or break a line. */
const UNPRINTABLE = /[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu;

function escapeCharacter(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
}

/** One line of text that cannot move the cursor, change colours or pass for a further line. */
export function printable(text: string): string {
  return text.replace(UNPRINTABLE, escapeCharacter);
}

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
  printAll(JSON.stringify(value, null, 2).split('\n'));
}
