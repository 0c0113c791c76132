/** How many bytes `describeFileStart` needs from the start of a file. */
export const MAGIC_BYTES = 512;

export const UTF16 = 'is UTF-16';
export const HAS_BYTE_ORDER_MARK = 'starts with a byte order mark';
export const GZIP = 'is compressed with gzip';
export const ZIP = 'is a ZIP archive or an office document';
export const TAR = 'is a tar archive';
export const PDF = 'is a PDF';

/* eslint-disable no-control-regex -- files' magic numbers, as Latin-1 */
const KINDS: [RegExp, string][] = [
  [/^\x1f\x8b/, GZIP],
  [/^PK(\x03\x04|\x05\x06)/, ZIP],
  [/^PK\x07\x08/, 'is a part of a split ZIP archive'],
  [/^\xfd7zXZ\0/, 'is compressed with xz'],
  [/^(\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18)/, 'is compressed with zstd'],
  [/^BZh[1-9](1AY&SY|\x17rE8P\x90)/, 'is compressed with bzip2'],
  [/^(\x04\x22\x4d|\x02\x21\x4c)\x18/, 'is compressed with lz4'],
  [/^\x5d\0\0/, 'is compressed with lzma'],
  [/^\x1f\x9d/, 'is compressed with compress'],
  [/^7z\xbc\xaf\x27\x1c/, 'is a 7z archive'],
  [/^Rar!\x1a\x07/, 'is a rar archive'],
  // The oldest form of tar has no magic number, so it is told by its size, time and checksum in octal.
  [/^([^]{257}ustar(\0| {2}\0)|[^]{99}\0[^]{24}([0-7 ]{11}[\0 ]){2}[0-7 ]{6}\0)/, TAR],
  [/^%PDF/, PDF],
  [/^(\xff\xfe\0\0|\0\0\xfe\xff)/, 'is UTF-32'],
  [/^(\xff\xfe|\xfe\xff|[^\0]\0[^\0]\0|\0[^\0]\0)/, UTF16],
  [/^\xef\xbb\xbf/, HAS_BYTE_ORDER_MARK],
];

/**
 * Names a file's encoding or format from its magic number, as a phrase that follows "the file". Returns undefined for
 * plain text.
 */
export function describeFileStart(start: Uint8Array): string | undefined {
  // Spreading the bytes takes far longer.
  const text = Reflect.apply(String.fromCharCode, undefined, start.subarray(0, MAGIC_BYTES)) as string;
  return KINDS.find(([magic]) => magic.test(text))?.[1];
}
