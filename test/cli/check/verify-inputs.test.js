import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import t from 'tap';
import { aatChain, aatRecord, jsonLines, linkAat, nheChain } from '../../support/chains.js';
import { anchorRecords, refuses } from '../../support/cli.js';
import { anchorlog, scratch } from '../../support/commands.js';
import { startStack } from '../../support/servers.js';

const stack = await startStack(t);
const records = aatChain(6);
await anchorRecords(stack, records, '--every', 2);
const [early, middle, late] = [0, 2, 4].map((from) => jsonLines(records.slice(from, from + 2)));
const whole = early + middle + late;

/** Writes the files, and gives `verify` those not named in `args`. The content of "-" is standard input. */
function verify(files, args = ['--chain', 'ach_1'], env = stack.env) {
  const cwd = scratch();
  for (const [name, content] of Object.entries(files)) if (name !== '-') writeFileSync(join(cwd, name), content);
  const names = Object.keys(files).filter((name) => !args.includes(name));
  return anchorlog(['verify', ...names, ...args], { cwd, env, input: files['-'] });
}
const VERIFIED = { code: 0, stdout: /^verified\n/, stderr: /^$/ };

t.test('files, standard input and gzip, alone or together', async (t) => {
  t.match(await verify({ '-': whole }), VERIFIED);
  t.match(await verify({ '-': gzipSync(early), unnamed: gzipSync(middle + late) }), VERIFIED);
  t.match(await verify({ 'a.GZ': gzipSync(early), '-': middle, c: late }), VERIFIED);
  const members = [whole.slice(0, 100), '', whole.slice(100)].map((text) => gzipSync(text));
  t.match(await verify({ 'a.gz': Buffer.concat(members) }), VERIFIED);
  t.match(await verify({ 'a.gz': gzipSync(early + middle) }), { code: 1, stdout: /^failed: truncated/ });
  t.match(await verify({ '-': '' }), { code: 1, stdout: /^failed: truncated/ });
});

t.test('files out of order', async (t) => {
  t.match(await verify({ a: early, c: late, b: middle }), VERIFIED);
  t.match(await verify({ c: late, a: early }), { code: 1, stdout: /Records 3 to 4 are missing, between a and c/ });
  t.match(
    await verify({ a: early, '-': late, b: middle }),
    { code: 1, stdout: /the oldest first/ },
    'a pipe stays put',
  );
});

t.test('a gzip file that is not whole gives no verdict', async (t) => {
  const packed = gzipSync(whole);
  for (const bytes of [
    packed.subarray(0, -1),
    packed.subarray(0, 200),
    '',
    whole,
    Buffer.concat([packed, packed.subarray(0, 5)]),
    Buffer.concat([packed, Buffer.from(late)]),
    Buffer.concat([packed, Buffer.from(`\0\n${late}`)]),
  ]) {
    refuses(t, await verify({ 'a.gz': bytes }), /^anchorlog: a\.gz is not a whole gzip file/);
  }
  refuses(t, await verify({ a: early, 'b.gz': gzipSync(middle).subarray(0, 30) }), /^anchorlog: b\.gz is not a whole/);
});

t.test('other inputs get their cause', async (t) => {
  refuses(t, await verify({ '-': gzipSync(gzipSync(whole)) }), /compressed with gzip/);
  refuses(
    t,
    await verify({ a: Buffer.from(early, 'utf16le'), b: middle }),
    /: a is UTF-16; save it as UTF-8, or give --encoding utf-16le/,
  );
  refuses(t, await verify({}, ['-', '-'], {}), /only once/);
  refuses(t, await verify({}, ['.'], {}), /is a folder/);
  refuses(t, await verify({ a: whole }, ['absent'], {}), /cannot read absent: no such file/);
});

t.test('a vocabulary file', async (t) => {
  const check = (words) => verify({ a: whole, words }, ['--chain', 'ach_1', '--vocabulary', 'words']);
  const typed = '\ufeff{\r\n // ours\r\n "version": 3, "event_types": ["action.completed"]\r\n}\r\n';
  t.match(await check(typed), { code: 0, stdout: /against vocabulary "3"/ });
  t.match(await check(typed.replace('completed', 'denied')), { code: 1, stdout: /^failed: schema/ });
  refuses(t, await check('["action.completed"]'), /A vocabulary looks like/);
  refuses(t, await check('{"version": "1", "event_types": []}'), /event_types/);
  refuses(t, await check(typed.replace('{', '{"format": "anchorlog/vocabulary/v2",')), /this release reads/);
  refuses(t, await check(Buffer.from(typed, 'utf16le')), /UTF-16/);
});

t.test("no text of a record, nor a file's name, puts control codes on the terminal", async (t) => {
  const evil = '\u001b[2J\u009b\u007f\u202e\u2028\r\nverified';
  const second = (fields) => jsonLines(linkAat([aatRecord(1), aatRecord(2, fields)]));
  const words = '{"version": "\\u009b", "event_types": ["action.completed", "chain.rollover"]}';
  const args = ['--tenant', 'acme', '--vocabulary', 'words'];
  for (const content of [
    second({ tenant: evil }),
    second({ event_type: evil }),
    second({ event_type: 'chain.rollover', chain_id: evil }),
    second({ [evil]: 1, twice: 2 }).replace('"twice"', JSON.stringify(evil)),
    jsonLines(nheChain(1, { [evil]: 1 })),
  ]) {
    const files = { empty: '', [`file${evil}`]: content, words };
    const [text, json] = await Promise.all([args, [...args, '--json']].map((all) => verify(files, all, {})));
    for (const { stdout, stderr } of [text, json]) {
      t.match(stdout, /\\u001b\[2J\\u009b\\u007f\\u202e\\u2028/);
      t.notMatch((stdout + stderr).replaceAll('\n', ''), /[\p{Cc}\p{Bidi_Control}\p{Zl}]/u);
      t.notMatch(stdout, /^verified/m);
    }
    const { divergence, findings } = JSON.parse(json.stdout);
    t.equal((divergence ?? findings[0]).file, `file${evil}`, 'JSON keeps the value');
  }
});
