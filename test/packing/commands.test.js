import { hash } from 'node:crypto';
import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import t from 'tap';
import { auditFolder, parsePolicy } from '../../dist/src/index.js';
import { jsonLines } from '../support/chains.js';
import { anchorRecords, chainOf, fileOf, folderOf, refuses, reportOf, verifyJson } from '../support/cli.js';
import { anchorlog } from '../support/commands.js';
import { startFollower } from '../support/follower.js';
import { startStack } from '../support/servers.js';
import { systemTar, zipOf } from './archives.js';

const stack = await startStack(t);
const LINES = ['--profile', 'lines'];
const records = chainOf('orders', 4, { task_id: 'café' });
const LOG = 'paid 5 €\nstopped\n';
await Promise.all([anchorRecords(stack, records), anchorRecords(stack, LOG, ...LINES, '--chain', 'app.log')]);
const [early, late] = [records.slice(0, 2), records.slice(2)].map((part) => jsonLines(part));
const whole = { 'orders.jsonl': early + late, 'app.log': LOG };
const utf16 = (text) => Buffer.from(`\ufeff${text}`, 'utf16le');
const WINDOWS_1252 = Buffer.from(LOG.replace('€', '\x80'), 'latin1');
const run = (name, content, ...args) => anchorlog([name, fileOf(content), ...args], stack);

t.test('verify takes an archive as the files of a chain, and the report identifies it', async (t) => {
  const packed = gzipSync(late);
  const zip = zipOf({ name: '2', text: packed }, { name: '1', text: early });
  const { code, inputs } = await verifyJson(stack, zip, 'orders');
  t.equal(code, 0);
  t.strictSame(
    inputs.map(({ file, sha256 }) => [file.slice(inputs[0].file.length), sha256]),
    Object.entries({ '': zip, '/1': early, '/2': packed })
      .map(([name, bytes]) => [name, hash('sha256', bytes)])
      .sort(),
  );
  t.hasStrict((await verifyJson(stack, packed, 'orders')).inputs, [{ sha256: hash('sha256', packed) }]);
  t.hasStrict(await verifyJson(stack, zipOf({ name: '1', text: early }), 'orders'), { reason: 'truncated' });
  refuses(t, await anchorlog(['verify', '-'], { input: zip }), /cannot be read from a pipe/);
});

t.test('audit takes an archive as the folder, or within it', async (t) => {
  const options = { policy: parsePolicy(stack.policy), tenant: 'acme', tenantKey: stack.tenantKey };
  const archive = systemTar({ 'top/orders.jsonl': whole['orders.jsonl'], 'top/app.log.gz': gzipSync(LOG) }, '-z');
  t.hasStrict(await reportOf(stack, 'audit', fileOf(archive)), { code: 0 });
  t.hasStrict(await auditFolder(folderOf({ 'q1.tgz': archive }), options), { verdict: 'verified' });
  const twice = zipOf({ name: 'a' }, { name: 'a' });
  const folder = folderOf({ ...whole, README: twice });
  t.hasStrict(await auditFolder(folder, options), { reason: 'unchecked-files' });
  t.hasStrict(await auditFolder(folder, { ...options, exclude: ['README'] }), { verdict: 'verified' });
  refuses(t, await run('audit', twice), /two entries/);
  refuses(t, await run('audit', LOG), /is a single file; an audit takes a folder/);
});

t.test('other packings are named, and no binary file is anchored', async (t) => {
  for (const [name, magic] of Object.entries({
    xz: 'fd377a585a00',
    zstd: '28b52ffd',
    bzip2: '425a6839314159265359',
    '7z': '377abcaf271c',
    rar: '526172211a0700',
    lz4: '04224d18',
  })) {
    const bytes = Buffer.from(`${magic}0a0a`, 'hex');
    refuses(t, await run('verify', bytes, '--chain', 'app.log'), RegExp(`is (compressed with|a) ${name}`));
    refuses(t, await run('anchor', bytes, ...LINES), RegExp(`is (compressed with|a) ${name}`));
  }
  refuses(t, await run('anchor', systemTar(whole), ...LINES), /is a tar archive/);
  const odd = 'started\n\0\0\0\0again\n';
  refuses(t, await run('anchor', odd, ...LINES), /is binary/);
  refuses(t, await anchorlog(['anchor', '-', ...LINES, '--chain', 'piped'], { ...stack, input: odd }), /- is binary/);
  await anchorRecords(stack, odd, ...LINES, '--chain', 'odd', '--encoding', 'raw');
  t.hasStrict(await verifyJson(stack, odd, 'odd'), { code: 0 }, 'a chain over odd bytes verifies');
  const xz = Buffer.from('fd377a585a000a0a', 'hex');
  const asStored = await anchorlog(['verify', fileOf(xz), ...LINES, '--encoding', 'raw', '--json']);
  t.hasStrict(JSON.parse(asStored.stdout), { records: 2 });
});

t.test('the same log verifies in any encoding that is named', async (t) => {
  for (const [encoding, bytes] of [
    ['utf-16le', utf16(LOG)],
    ['UTF-16BE', utf16(LOG).swap16()],
    ['utf-16', gzipSync(utf16(LOG).subarray(2))],
    ['latin1', WINDOWS_1252],
  ]) {
    const report = await verifyJson(stack, bytes, 'app.log', '--encoding', encoding);
    t.hasStrict(report, { code: 0, inputs: [{ sha256: hash('sha256', bytes) }] }, encoding);
    const folder = folderOf({ ...whole, 'app.log': bytes });
    const audited = await reportOf(stack, 'audit', folder, '--encoding', encoding);
    t.strictSame(audited.chains.map(({ verdict }) => verdict).join(), 'verified,verified', 'beside a file in UTF-8');
  }
  const verify = (bytes, ...args) => run('verify', bytes, '--chain', 'app.log', ...args);
  refuses(t, await verify(utf16(LOG)), /is UTF-16; .* --encoding utf-16le/);
  refuses(t, await verify(utf16(LOG).swap16(), '--encoding', 'utf-16le'), /--encoding utf-16be/);
  refuses(t, await verify(LOG, '--encoding', 'utf-16le'), /is not utf-16le/);
  refuses(t, await verify(utf16(LOG).subarray(0, -1), '--encoding', 'utf-16le'), /not valid utf-16le/);
  refuses(t, await verify(utf16('\ud800\n'), '--encoding', 'utf-16le'), /not valid utf-16le/);
  refuses(t, await verify(LOG, '--encoding', 'klingon'), /"klingon" is unknown/);
});

t.test('a log in UTF-16 is followed across half a character, and signed', async (t) => {
  const bytes = utf16(LOG);
  const file = fileOf(bytes.subarray(0, -3));
  const flags = [...LINES, '--chain', 'wide', '--encoding', 'utf-16le'];
  const follower = startFollower(t, stack, file, ...flags, '--interval', '1s');
  await follower.reaches(1);
  appendFileSync(file, bytes.subarray(-3));
  await follower.reaches(2);
  t.hasStrict(await verifyJson(stack, LOG, 'wide'), { code: 0 });

  const [key, out] = ['key', 'head'].map((name) => join(folderOf({}), name));
  await anchorlog(['key', 'new', key, '--name', 'writer']);
  t.match(await run('sign', bytes, ...flags, '--key', key, '--out', out), { code: 0, stdout: /^Signed 2 records/ });
});
