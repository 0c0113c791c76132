import { hash } from 'node:crypto';
import { buffer } from 'node:stream/consumers';
import { deflateRawSync, gzipSync } from 'node:zlib';
import t from 'tap';
import { MispackedError } from '../../dist/proofs/profiles/profile.js';
import { Unpacker } from '../../dist/src/packing/files.js';
import { fullOnly } from '../runner/modes.js';
import { systemTar, tarOf, zipOf } from './archives.js';

/** A file in memory, which counts the bytes that are read from it. */
function stored(bytes, name = 'given') {
  const file = { name, size: bytes.length, bytesRead: 0 };
  file.read = async function* (start, end = Infinity) {
    for (let at = start; at < Math.min(end, bytes.length); at += 8191) {
      const chunk = bytes.subarray(at, Math.min(end, at + 8191));
      file.bytesRead += chunk.length;
      yield chunk;
    }
  };
  return file;
}

const textOf = async (bytes) => (await buffer(bytes)).toString();
const join = (...parts) => Buffer.concat(parts.map((part) => Buffer.from(part)));
const [a, b] = ['a', 'b'].map((name) => ({ name, text: `line of ${name}\n` }));

/** Each file's text, or why it cannot be read. */
async function contents(bytes) {
  const files = await new Unpacker().archiveAsFolder(stored(bytes));
  const read = async (file) => [file.path, await textOf(file.open()).catch(({ message }) => message)];
  return Object.fromEntries(await Promise.all(files.map(read)));
}

t.test('every form gives the same files', async (t) => {
  const long = `${'folder/'.repeat(16)}é.log`;
  const files = { a: a.text, [long]: b.text, empty: '' };
  for (const format of ['ustar', 'pax']) t.strictSame(await contents(systemTar(files, `--format=${format}`)), files);
  t.strictSame(await contents(systemTar(files, '-z')), files);
  for (const fields of [{}, { method: 0 }, { flags: 8, local: { crc: 0, size: 0 } }, { method: 0, flags: 8 }]) {
    const entries = Object.entries(files).map(([name, text]) => ({ name, text, ...fields }));
    t.strictSame(await contents(zipOf(...entries)), files);
  }
});

t.test('one top folder is the root, and what is packed inside is opened', async (t) => {
  const inner = gzipSync(tarOf({ name: 'z', text: zipOf(a) }, { name: 'b', text: gzipSync(b.text) }));
  const zip = zipOf({ name: 'top/' }, { name: 'top\\t', text: inner }, { name: '__MACOSX/top/._t' });
  t.strictSame(await contents(zip), { 't/z/a': a.text, 't/b': b.text, '__MACOSX/top/._t': '' });
  t.strictSame(Object.keys(await contents(zipOf({ name: 'x/a' }, { name: 'y/a' }))), ['x/a', 'y/a']);
});

t.test('an archive that another tool could read differently is refused', async (t) => {
  const pax = (record) => ({ name: 'pax', type: 'x', text: `${record.length + 4} ${record}\n` });
  const renamed = join([0x75, 0x70, 6, 0, 1, 0, 0, 0, 0], 'b');
  for (const [bytes, message] of [
    [zipOf(a, { ...b, name: './a' }), /two entries called "a"/],
    [tarOf(a, { name: 'a.b' }, { name: 'a/b' }), /two entries called "a"/],
    [zipOf(a, { ...b, isUnlisted: true }), /does not list/],
    [zipOf({ ...a, isUnlisted: true }, b), /does not list/],
    [zipOf({ ...a, after: 'more' }, b), /does not list/],
    [join(zipOf(a), zipOf(b)), /does not list/],
    [zipOf(a, { ...b, offset: 0 }), /overlap/],
    [join(zipOf(a), 'more'), /other bytes follow/],
    [zipOf(a).subarray(0, -30), /cut short/],
    ...[{ name: 'b' }, { method: 0 }, { size: 1 }, { crc: 0 }, { extra: renamed }].map((local) => [
      zipOf({ ...a, local }),
      /headers of "a" disagree/,
    ]),
    [zipOf({ ...a, crc: 1 }), /fails its CRC/],
    [zipOf({ ...a, size: 2 }), /not of the size/],
    [zipOf({ ...a, packed: join(deflateRawSync(a.text), 'more') }), /other bytes follow/],
    [zipOf({ name: 'a', text: 'PK\x07\x08', method: 0, flags: 8 }), /where "a" ends/],
    [zipOf({ ...a, name: 'a/' }), /yet has data/],
    ...['../a', '/a', 'C:\\a', 'x\\..\\a'].map((name) => [zipOf({ name }), /leads out/]),
    [zipOf({ name: 'a\0b' }), /not a file's name/],
    [zipOf(), /holds no file/],
    [join(tarOf(a), tarOf(b)), /other bytes follow/],
    [join(gzipSync(tarOf(a)), gzipSync(tarOf(b))), /other bytes follow/],
    [gzipSync(tarOf(a)).subarray(0, -1), /not a whole gzip/],
    [tarOf(a).subarray(0, 1024), /cut short/],
    [tarOf(a, b).fill(1, 1024, 1025), /header is damaged/],
    [tarOf({ ...a, size: 2 }), /between its entries/],
    [tarOf({ ...a, type: '5' }), /yet has data/],
    [tarOf({ ...a, type: 'S' }), /tar type "S"/],
    [tarOf(pax('GNU.sparse.major=1'), a), /sparse/],
    [tarOf({ name: 'long', type: 'L', text: 'one' }, pax('path=other'), a), /conflicting/],
    [tarOf({ ...pax('path=other'), type: 'g' }, a), /conflicting/],
  ]) {
    const error = await contents(bytes).catch((thrown) => thrown);
    t.ok(error instanceof MispackedError);
    t.match(error.message, message);
  }
  await t.rejects(new Unpacker().chainFiles(stored(join('#!/bin/sh\n', zipOf(a)), 'a.zip')), /does not start like/);
});

t.test('an entry that cannot be read is listed, and stops a chain', async (t) => {
  for (const [bytes, why] of [
    [zipOf(a, { ...b, mode: 0o120777 }), /b is a link/],
    [zipOf(a, { ...b, flags: 1 }), /b is encrypted/],
    [zipOf(a, { ...b, method: 12 }), /b is compressed with bzip2/],
    [tarOf(a, { name: 'b', type: '1' }), /b is a link/],
    [tarOf(a, { name: 'b', text: zipOf(a, a) }), /b is a zip archive .* two entries/],
  ]) {
    t.match(await contents(bytes), { a: a.text, b: why });
    await t.rejects(new Unpacker().chainFiles(stored(bytes)), why);
  }
});

t.test("a chain's files come in the order of their numbers, without litter that is what its name says", async (t) => {
  const litter = { name: '__MACOSX/._2', text: '\0\x05\x16\x07' };
  const zip = zipOf({ ...b, name: '10' }, litter, { ...a, name: '2' }, { ...a, name: '.DS_Store' });
  const files = await new Unpacker().chainFiles(stored(zip));
  t.strictSame(
    files.map(({ name }) => name),
    ['given/.DS_Store', 'given/2', 'given/10'],
  );
  t.strictSame([await textOf(files[2].bytes), await textOf(files[2].open())], [b.text, b.text]);
});

t.test('records behind the first bytes of litter are not dropped unchecked', async (t) => {
  const starts = { '._a': '00051607', '.DS_Store': '0000000142756431', 'Thumbs.db': 'd0cf11e0' };
  for (const [name, start] of Object.entries(starts)) {
    const open = (rest) =>
      new Unpacker().chainFiles(stored(zipOf(a, { name, text: join(Buffer.from(start, 'hex'), rest) })));
    t.equal((await open('\0\0icon')).length, 1);
    await t.rejects(open(`${'\0'.repeat(9000)}\n{"paid":5}\n`), {
      message: `given holds "${name}", which is named like`,
    });
  }
});

t.test('limits', async (t) => {
  await t.rejects(contents(zipOf({ ...a, size: 2 ** 28 + 1 })), /more than 256 MiB/);
  await t.rejects(contents(gzipSync(tarOf({ ...a, size: 2 ** 28 }))), /more than 256 MiB/);
  const half = { text: tarOf({ ...a, size: 2 ** 27 }) };
  await t.rejects(contents(zipOf({ name: 'x', ...half }, { name: 'y', ...half })), /more than 256 MiB/);
  await t.rejects(contents(zipOf({ name: 'x'.repeat(1025) })), /more than 1024 bytes/);
  const nest = (depth) => (depth === 0 ? a.text : zipOf({ name: 'z', text: nest(depth - 1) }));
  t.strictSame(await contents(nest(3)), { 'z/z': a.text });
  t.match(await contents(nest(4)), { 'z/z': /nested more than 3/ });
});

t.test('limits that take long to reach', fullOnly, async (t) => {
  const joined = Buffer.concat(Array(257).fill(gzipSync(Buffer.alloc(2 ** 20))));
  await t.rejects(contents(zipOf({ name: 'a.gz', text: joined })), /more than 256 MiB/);
  const folders = Buffer.concat(Array(100_001).fill(tarOf({ name: 'x/' }).subarray(0, 512)));
  await t.rejects(contents(folders), /more than 100000 entries/);
});

t.test('the files of a tar.gz are read in any order without unpacking it from its start', async (t) => {
  const entries = Array.from({ length: 100 }, (_, n) => ({
    name: `${n}`,
    text: Array.from({ length: 600 }, (_, line) => hash('sha256', `${n} ${line}`)).join('\n'),
  }));
  const archive = stored(gzipSync(tarOf(...entries)));
  const files = await new Unpacker().archiveAsFolder(archive);
  const texts = [];
  for (const file of files.toReversed()) texts.unshift(await textOf(file.open()));
  t.ok(entries.every(({ text }, at) => text === texts[at]));
  // From the start each time, it would be read over 100 times.
  t.ok(archive.bytesRead < 12 * archive.size, `read ${archive.bytesRead / archive.size} times`);
});
