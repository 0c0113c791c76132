import t from 'tap';
import { findBrokenRule, decodeAnchor, isReservedLeaf } from '../../../dist/proofs/anchor/leaf.js';
import { chainTag } from '../../../dist/proofs/anchor/names.js';
import { parseStatus } from '../../../dist/proofs/anchor/status.js';
import { encodeAnchor } from '../../../dist/proofs/write/anchor.js';
import { formatStatus } from '../../../dist/proofs/write/statements.js';
import { base64, hex } from '../signing.js';

const hash = Buffer.alloc(32, 0xab);
const anchor = { tag: hash, profile: 'p', length: 1, commitment: hash, previous: Buffer.alloc(32) };
const bytes = `5820${hex(hash)}`;
const PARTS = {
  prefix: 'ff616e63686f7201',
  array: '85',
  tag: bytes,
  profile: '6170',
  length: '01',
  commitment: bytes,
  previous: `5820${'00'.repeat(32)}`,
};
const leafWith = (parts) => Buffer.from(Object.values({ ...PARTS, ...parts }).join(''), 'hex');

t.test('lengths take their shortest form', async (t) => {
  for (const [length, encoded] of [
    [23, '17'],
    [24, '1818'],
    [255, '18ff'],
    [256, '190100'],
    [65_535, '19ffff'],
    [65_536, '1a00010000'],
    [2 ** 31, '1a80000000'],
    [2 ** 32 - 1, '1affffffff'],
    [2 ** 32, '1b0000000100000000'],
    [2 ** 32 + 1, '1b0000000100000001'],
    [2 ** 53 - 1, '1b001fffffffffffff'],
  ]) {
    t.equal(hex(encodeAnchor({ ...anchor, length })), hex(leafWith({ length: encoded })));
    t.equal(decodeAnchor(leafWith({ length: encoded })).length, length);
  }
  const longest = { ...anchor, profile: 'p'.repeat(32), length: 2 ** 53 - 1 };
  t.equal(decodeAnchor(encodeAnchor(longest)).profile, longest.profile);
});

t.test('every other encoding is refused', async (t) => {
  const longIntegers = ['1801', '190001', '1a00000001', '1b0000000000000001', '1b00000000ffffffff'];
  const otherNumbers = ['f93c00', 'fa3f800000', 'fb3ff0000000000000', 'fb41f0000000000000', 'c24101', '6131'];
  const badHashes = [`590020${hex(hash)}`, `d840${bytes}`, `5f${bytes}ff`, `581f${'ab'.repeat(31)}`, 'f6'];
  for (const parts of [
    ...[...longIntegers, ...otherNumbers, '00', '20', '1b0020000000000000'].map((length) => ({ length })),
    ...['780170', '7f6170ff', '4170', '6150', '60', `7821${'70'.repeat(33)}`].map((profile) => ({ profile })),
    ...['tag', 'commitment', 'previous'].flatMap((field) => badHashes.map((value) => ({ [field]: value }))),
    ...['9805', '990005', 'd9d9f785', '84'].map((array) => ({ array })),
    { array: '9f', end: 'ff' },
    { array: '86', end: '00' },
    { end: '00' },
  ]) {
    t.throws(() => decodeAnchor(leafWith(parts)), { code: 'malformed' }, JSON.stringify(parts));
  }
  const leaf = leafWith({});
  for (let end = 8; end < leaf.length; end++)
    t.throws(() => decodeAnchor(leaf.subarray(0, end)), { code: 'malformed' });
});

t.test('other leaves are opaque, and later versions reserved', async (t) => {
  const leaves = [leafWith({ prefix: 'ff616e63686f7202' }), Buffer.from('anchor'), Buffer.alloc(0)];
  t.strictSame(leaves.map(decodeAnchor), [undefined, undefined, undefined]);
  t.same(leaves.map(isReservedLeaf), [true, false, false]);
});

t.test('the three rules', async (t) => {
  const next = { ...anchor, length: 2, previous: hash };
  t.equal(findBrokenRule(undefined, anchor), undefined);
  t.equal(findBrokenRule({ anchor, hash }, next), undefined);
  t.match(findBrokenRule(undefined, next), /link/);
  t.match(findBrokenRule({ anchor, hash }, { ...next, length: 1 }), /rise/);
  t.match(findBrokenRule({ anchor, hash }, { ...next, profile: 'q' }), /profile/);
  t.match(findBrokenRule({ anchor, hash }, { ...next, previous: anchor.previous }), /link/);
});

t.test('names', async (t) => {
  t.equal(chainTag('a'.repeat(63), 'é'.repeat(128)).length, 32);
  t.not(hex(chainTag('a', '\u00e9')), hex(chainTag('a', 'e\u0301')), 'not normalised');
  for (const tenant of ['', 'A', '-a', 'a/b', 'a\n', 'a'.repeat(64)]) t.throws(() => chainTag(tenant, 'c'), /a tenant/);
  for (const chain of ['', '.', '..', 'a\n', '\x7f', '\ud800', 'é'.repeat(129)])
    t.throws(() => chainTag('a', chain), /a chain/);
});

t.test('statuses', async (t) => {
  const nonce = '0123456789abcdef';
  const text = `anchorlog/status/v1\nlog\n3\n${base64(hash)}\ntag ${hex(hash)}\nlatest ${base64(hash)}\nfirst 1\nlast 2\nasof 0\ntime 4\nnonce ${nonce}\n`;
  t.has(parseStatus(text), { origin: 'log', size: 3, first: 1, last: 2, asOf: 0, time: 4, nonce });
  t.equal(formatStatus(parseStatus(text)), text);
  for (const [from, to] of [
    ['status/v1', 'roster/v1'],
    ['tag ab', 'tag AB'],
    [/latest .*/, 'latest AAAA'],
    ['first 1\nlast 2', 'last 2\nfirst 1'],
    ['asof 0', 'asof -1'],
    ['time 4', 'time 04'],
    [nonce, nonce.slice(1)],
    [nonce, nonce.repeat(5)],
    [nonce, `${nonce}\nmore`],
    [/\n$/, ''],
  ]) {
    t.throws(() => parseStatus(text.replace(from, to)), { code: 'malformed' }, `${from} changed`);
  }
});
