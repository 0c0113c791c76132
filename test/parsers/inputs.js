import fc from 'fast-check';

/** What tends to lie on the edge of a text or a binary format. */
const PIECES = [
  ...[
    '\n',
    '\n\n',
    '\r\n',
    ' ',
    '\t',
    '\0',
    '\ufeff',
    '\u2028',
    '— ',
    '+',
    '=',
    '/',
    '"',
    '\\',
    '\\ud800',
    '-',
    '0',
    '.',
  ],
  ...['{', '}', '[', ']', ',', 'null', '__proto__', 'constructor', '1e999', '4294967296', '9007199254740993'],
].map((text) => Buffer.from(text));
const BINARY = [
  'ff',
  'c0',
  'eda080',
  'ffff',
  'ffffffff',
  '1bffffffffffffffff',
  '5b7fffffffffffffff',
  '9f',
  'a1',
  '81',
  'f6',
];

const piece = fc.oneof(
  fc.constantFrom(...PIECES, ...BINARY.map((hex) => Buffer.from(hex, 'hex'))),
  fc.uint8Array({ minLength: 1, maxLength: 4 }),
);

const EDITS = {
  flip: (bytes, at, length) => [
    bytes.subarray(0, at),
    Buffer.of(bytes[at] ^ (1 << (length % 8))),
    bytes.subarray(at + 1),
  ],
  cut: (bytes, at) => [bytes.subarray(0, at)],
  remove: (bytes, at, length) => [bytes.subarray(0, at), bytes.subarray(at + length)],
  insert: (bytes, at, _, added) => [bytes.subarray(0, at), added, bytes.subarray(at)],
  overwrite: (bytes, at, _, added) => [bytes.subarray(0, at), added, bytes.subarray(at + added.length)],
  double: (bytes, at, length) => [bytes.subarray(0, at + length), bytes.subarray(at)],
  // Deep enough to overflow a stack, and long enough to stall a pattern that backtracks.
  flood: (bytes, at, _, added) => [bytes.subarray(0, at), Buffer.alloc(20_000, added), bytes.subarray(at)],
};

const edit = fc.tuple(
  fc.constantFrom(...Object.keys(EDITS)),
  fc.noBias(fc.nat()),
  fc.integer({ min: 1, max: 80 }),
  piece,
);
const applied = (bytes, [name, at, ...rest]) => Buffer.concat(EDITS[name](bytes, at % (bytes.length + 1), ...rest));

/** Random bytes, or, mostly, one of the valid samples after a few edits. */
export function inputsFrom(samples) {
  const edited = fc
    .tuple(fc.constantFrom(...samples), fc.array(edit, { minLength: 1, maxLength: 3 }))
    .map(([sample, edits]) => edits.reduce(applied, sample));
  const random = fc.uint8Array({ maxLength: 200, size: 'max' }).map((bytes) => Buffer.from(bytes));
  return fc.oneof({ arbitrary: edited, weight: 6 }, random);
}
