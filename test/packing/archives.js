import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { crc32, deflateRawSync } from 'node:zlib';
import { folderOf } from '../support/cli.js';
import { scratch } from '../support/commands.js';

// Archives made from the formats' specifications, so that a test can get any field wrong, and by the system's tar.

function littleEndian(...fields) {
  return Buffer.concat(
    fields.map(([value, length]) => Buffer.from(value.toString(16).padStart(length * 2, '0'), 'hex').reverse()),
  );
}

/**
 * Each entry is `{name, text}`, and may set a field in both headers, or under `local` in that one alone. `isUnlisted`
 * leaves it out of the central directory, and `after` follows its data.
 */
export function zipOf(...entries) {
  const [locals, centrals] = [[], []];
  for (const { text = '', method = 8, mode = 0, after = '', isUnlisted, local, ...given } of entries) {
    const data = Buffer.from(text);
    const packed = given.packed ?? (method === 8 ? deflateRawSync(data) : data);
    const offset = Buffer.concat(locals).length;
    const fields = { flags: 0, method, crc: crc32(data), size: data.length, extra: '', offset, ...given };
    const shared = ({ flags, method, crc, size, name, extra }) => [
      littleEndian([20, 2], [flags, 2], [method, 2], [0, 4], [crc, 4], [packed.length, 4], [size, 4]),
      littleEndian([Buffer.byteLength(name), 2], [extra.length, 2]),
    ];
    const own = { ...fields, ...local };
    const descriptor =
      fields.flags & 8 ? littleEndian([0x08074b50, 4], [fields.crc, 4], [packed.length, 4], [fields.size, 4]) : '';
    const join = (...parts) => Buffer.concat(parts.map((part) => Buffer.from(part)));
    locals.push(join('PK\x03\x04', ...shared(own), own.name, own.extra, packed, descriptor, after));
    const place = littleEndian([0, 8], [mode, 2], [fields.offset, 4]);
    if (!isUnlisted) centrals.push(join('PK\x01\x02\x14\x03', ...shared(fields), place, fields.name, fields.extra));
  }
  const [body, directory] = [Buffer.concat(locals), Buffer.concat(centrals)];
  const count = [centrals.length, 2];
  const end = littleEndian([0x06054b50, 4], [0, 4], count, count, [directory.length, 4], [body.length, 4], [0, 2]);
  return Buffer.concat([body, directory, end]);
}

/** Each entry is `{name, text}`, and may set its `type` and a false `size`. */
export function tarOf(...entries) {
  const blocks = entries.flatMap(({ name, text = '', type = '0', size = Buffer.byteLength(text) }) => {
    const header = Buffer.alloc(512);
    header.write(name);
    header.write(`${size.toString(8).padStart(11, '0')}\0${'0'.repeat(11)}\0        ${type}`, 124);
    header.write('ustar\x0000', 257);
    const sum = header.reduce((total, byte) => total + byte);
    header.write(`${sum.toString(8).padStart(6, '0')}\0`, 148);
    return [header, Buffer.from(text), Buffer.alloc(-Buffer.byteLength(text) & 511)];
  });
  return Buffer.concat([...blocks, Buffer.alloc(1024)]);
}

export function systemTar(files, ...flags) {
  const path = join(scratch(), 'archive');
  execFileSync('tar', [...flags, '-cf', path, '-C', folderOf(files), '.']);
  return readFileSync(path);
}
