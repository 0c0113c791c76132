/** How many bytes `describeFileStart` needs from the start of a file. */
export const MAGIC_BYTES = 4;

export const UTF16 = 'is UTF-16';
export const HAS_BYTE_ORDER_MARK = 'starts with a byte order mark';

/* eslint-disable no-control-regex -- files' magic numbers, as Latin-1 */
const KINDS: [RegExp, string][] = [
  [/^(\xff\xfe|\xfe\xff|[^\0]\0[^\0]\0|\0[^\0]\0)/, UTF16],
  [/^\xef\xbb\xbf/, HAS_BYTE_ORDER_MARK],
  [/^\x1f\x8b/, 'is compressed with gzip'],
  [/^PK\x03\x04/, 'is a ZIP archive or an office document'],
  [/^%PDF/, 'is a PDF'],
];

/**
 * Names a file's encoding or format from its magic number, as a phrase that follows "the file". Returns undefined for
 * plain text.
 */
export function describeFileStart(start: Uint8Array): string | undefined {
  const text = String.fromCharCode(...start.subarray(0, MAGIC_BYTES));
  return KINDS.find(([magic]) => magic.test(text))?.[1];
}
