import { printable } from '../../proofs/printable.js';

/**
 * Formats untrusted text as a code span, so that none of it acts as markup, HTML or a link. A backtick or a pipe could
 * end the span or a table's cell. Markdown renderers disagree on how to quote them, so they are written as Unicode
 * escapes, like control codes.
 */
export function literal(text: string): string {
  const shown = printable(text.toWellFormed()).replaceAll('`', '\\u0060').replaceAll('|', '\\u007c');
  return `\`${shown.trim() === '' ? `"${shown}"` : shown}\``;
}

/** A link to a file in the package. The target is not escaped, so it must never come from the user. */
export const linkTo = (path: string): string => `[${literal(path)}](${path})`;

export const list = (items: readonly string[]): string => items.map((item) => `- ${item}`).join('\n');

export const shell = (lines: readonly string[]): string => ['```sh', ...lines, '```'].join('\n');

export function table(head: readonly string[], rows: readonly (readonly string[])[]): string {
  return [head, head.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`).join('\n');
}

export const page = (blocks: readonly string[]): string => `${blocks.join('\n\n')}\n`;
