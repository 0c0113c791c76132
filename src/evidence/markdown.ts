import { printable } from '../../proofs/printable.js';

/**
 * Anybody's text as a code span, in which nothing is markup, HTML or a link. The two characters that could end the span
 * or a table's cell are written as escapes, like control codes, since readers of Markdown disagree on quoting them.
 */
export function literal(text: string): string {
  const shown = printable(text.toWellFormed()).replaceAll('`', '\\u0060').replaceAll('|', '\\u007c');
  return `\`${shown.trim() === '' ? `"${shown}"` : shown}\``;
}

/** Of a path that we chose. */
export const linkTo = (path: string): string => `[${literal(path)}](${path})`;

export const list = (items: readonly string[]): string => items.map((item) => `- ${item}`).join('\n');

export const shell = (lines: readonly string[]): string => ['```sh', ...lines, '```'].join('\n');

export function table(head: readonly string[], rows: readonly (readonly string[])[]): string {
  return [head, head.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`).join('\n');
}

export const page = (blocks: readonly string[]): string => `${blocks.join('\n\n')}\n`;
