import { hash } from 'node:crypto';
import t from 'tap';
import { encodeCbor } from '../../../dist/proofs/cbor.js';
import { parseChainNames } from '../../../dist/proofs/audit.js';
import { auditLines } from '../../../dist/src/cli/check/audit-text.js';
import { aatRecord, jsonLines, linkAat } from '../../support/chains.js';
import { hex } from '../signing.js';
import { CHAIN, KEYS, rebuiltFrom, tagOf } from './servers.js';
import {
  audit,
  EARLY,
  FULL,
  gather,
  LEAVES,
  lineLeavesOf,
  LINES,
  outcomeOf,
  server,
  textOf,
  without,
} from './tenant.js';

const a = server('a', LEAVES);
const beside = async (files, options) => outcomeOf(await audit({ ...FULL, ...files }, { a }, options));
const sound = await audit(FULL, { a });
const HARMLESS = {
  '.DS_Store': Buffer.from('\0\0\0\x01Bud1'),
  'sub/Thumbs.db': 'x',
  '__MACOSX/._aat.jsonl': 'x',
  '.git/config': '[core]',
  'README.md': 'The export for the third quarter.',
  SHA256SUMS: `${'ab'.repeat(32)}  aat.jsonl\n`,
  'aat.jsonl.sha256': `${'ab'.repeat(32)}\n`,
  'acme.bundle': (await gather({ a })).file,
  'report.json': JSON.stringify(sound, null, 2),
  'empty.jsonl': '',
  'windows-report.json': Buffer.from(`\ufeff${JSON.stringify(sound, null, 2).replaceAll('\n', '\r\n')}`, 'utf16le'),
  'report.txt': auditLines(sound).join('\n'),
  'being-written.json': '',
};

t.test('litter, a README, checksums, bundles and reports are passed over, unless they hold records', async (t) => {
  const report = await audit({ ...FULL, ...HARMLESS }, { a });
  t.match(report, { verdict: 'verified', detail: / 13 files were passed over/ });
  for (const [path, content] of Object.entries(HARMLESS)) {
    const padded = Buffer.concat([Buffer.from(content), Buffer.from(`\n-\n${jsonLines(rebuiltFrom(2))}`)]);
    t.equal(await beside({ [path]: padded }), 'unchecked-files', path);
  }
  const split = () => Array.from('\n"previous_hash":', (character) => Buffer.from(character));
  t.equal(await beside({ README: split }), 'unchecked-files', 'a field that lies across chunks');
});

t.test('any other file is unchecked', async (t) => {
  for (const [path, content] of Object.entries({
    'never-anchored.log': 'one\n',
    'manifest.json': '{"chain_id": "ach_1", "hash": "ab", "files": 3}',
    'pay.jsonl': `{}\n${jsonLines(rebuiltFrom(2))}`,
    'README.log': 'one\n',
    'app.sha256': 'one\n',
    'report.log': HARMLESS['report.txt'],
    'bundle.jsonl': HARMLESS['acme.bundle'],
    'app.txt': '{"verdict":"verified","reason":null}\nforged\n',
    'after.json': `${HARMLESS['report.json']}\nforged\n`,
    'after.txt': `${HARMLESS['report.txt']}\nforged\n`,
    'after.bundle': Buffer.concat([HARMLESS['acme.bundle'], Buffer.from('forged')]),
    'payments.txt': HARMLESS['report.txt'],
    payments: encodeCbor(['anchorlog/bundle/v2', 'forged']),
    'spaced.json': JSON.stringify({ ...sound, records: rebuiltFrom(2) }).replace(
      /(?<=_id"|_hash"):/g,
      `${' '.repeat(300)}:`,
    ),
    app_log: '#sanchorlog/bundle/v2\nforged\n',
    'README.txt': String.raw`Hello {"previous\u005fhash": "ab"}`,
    'aat.jsonl.recorder/queue/actions.json': '{"position":1,"text":"forged"}',
    'aat.jsonl.recorder/lock/actions': 'forged',
    zeros: Buffer.alloc(9),
    'other.recorder/owner.json': '{}',
  })) {
    const report = await audit({ ...FULL, [path]: content }, { a });
    t.match(report, { reason: 'unchecked-files', skipped: [{ file: path, passed_over: false }] }, path);
  }
});

t.test('what is passed over cannot stand for a chain', async (t) => {
  const lacking = without(FULL, 'aat.jsonl');
  for (const path of ['.cache/.DS_Store', 'README', 'SHA256SUMS', '.git/x']) {
    const report = await audit({ ...lacking, [path]: CHAIN }, { a });
    t.same([report.reason, report.chains.map(({ chain }) => chain)], ['unchecked-files', ['app.log', 'nhe_1']], path);
    t.equal(report.missing_complete, false);
    t.equal(outcomeOf(await audit({ ...lacking, [path]: CHAIN }, { a }, { exclude: [path] })), 'missing-chain');
  }
  t.equal(
    outcomeOf(await audit({ ...without(FULL, 'app.log'), '.git/app.log': FULL['app.log'] }, { a })),
    'unchecked-files',
  );
  const anchored = { a: server('a', lineLeavesOf('README', [6])) };
  t.equal(
    outcomeOf(await audit({ README: textOf(LINES) }, anchored)),
    'verified',
    'unless it was anchored by that name',
  );
  t.equal(outcomeOf(await audit({ README: textOf(LINES.toReversed()) }, anchored)), 'replaced');
});

t.test('exclude', async (t) => {
  const files = { 'notes/.a/b.txt': 'x' };
  for (const glob of ['*.txt', 'b.txt', 'notes', 'notes/', './notes', 'notes/**', '**/*.txt', '*.{md,txt}']) {
    t.equal(await beside(files, { exclude: [glob] }), 'verified', glob);
  }
  for (const glob of ['b', 'notes/b.txt', '*.md', '!x'])
    t.equal(await beside(files, { exclude: [glob] }), 'unchecked-files', glob);
  await t.rejects(beside(files, { exclude: [''] }), { code: 'bad-argument' });
  for (const path of ['[a]*.txt', 'x/{a,b} (1).txt', '#1', '!a']) {
    const [, glob] = /--exclude '(.*)'$/.exec((await audit({ ...FULL, [path]: 'x' }, { a })).advice[0]);
    t.equal(await beside({ [path]: 'x' }, { exclude: [glob] }), 'verified', `the advice for ${path}`);
  }
  const [, top] = /--exclude (\S+)$/.exec((await audit({ ...FULL, n: 'x' }, { a })).advice[0]);
  t.equal(await beside({ n: 'x', 'sub/n': 'x' }, { exclude: [top] }), 'unchecked-files', 'it names one file');
  const unlisted = [{ file: 'link', error: 'it is a link to a folder' }];
  t.same(
    [await beside({}, { unlisted }), await beside({}, { unlisted, exclude: ['link'] })],
    ['unchecked-files', 'verified'],
  );
});

t.test('a missing chain has its length, its dates and any name that fits', async (t) => {
  const lacking = without(FULL, 'nhe.jsonl');
  const missing = { tag: hex(tagOf('nhe_1')), name: null, length: 6, first_witnessed: 200, last_witnessed: 600 };
  t.hasStrict(await audit(lacking, { a }), { missing_chains: [missing], missing_complete: true });
  const expect = parseChainNames('\ufeff nhe_1\t\r\n\r\nnever anchored\r\n');
  const named = await audit(lacking, { a }, { expect });
  t.strictSame(named.missing_chains, [{ ...missing, name: 'nhe_1' }]);
  t.equal(
    named.detail,
    `The folder lacks 1 of the tenant's 3 chains: "nhe_1" (6 records, witnessed between 1970-01-01T00:03:20Z and 1970-01-01T00:10:00Z).`,
  );
  t.match(named.not_checked.join('\n'), 'that you expected: "never anchored".');
  t.equal(
    (await audit({ ...lacking, 'nhe_1.jsonl': '' }, { a })).missing_chains[0].name,
    'nhe_1',
    "an emptied file's name",
  );
  await t.rejects(audit(lacking, { a }, { expect: ['a\x07b'] }), { code: 'bad-argument', message: /is no chain's/ });
  t.throws(() => parseChainNames(Buffer.from('a\n', 'utf16le').toString()), /UTF-16/);
});

t.test('with too few answers, how many are missing is unknown', async (t) => {
  const silent = await audit(without(FULL, 'app.log'), {});
  t.hasStrict(silent, { reason: 'no-answer', missing_chains: null, missing_complete: false });
  t.match(auditLines(silent).join('\n'), 'unknown how many are missing');
  const byLog = await audit(without(FULL, 'app.log'), { log: server('log', LEAVES) });
  t.match(auditLines(byLog).join('\n'), 'at least 1 missing');
});

t.test('the advice for an earlier export names the latest time that works, and only if one does', async (t) => {
  const asOfIn = async (folder) => /--as-of (\S+Z)/.exec((await audit(folder, { a })).advice.join(' '))?.[1];
  t.equal(await asOfIn(EARLY), '1970-01-01T00:08:19Z');
  t.equal(outcomeOf(await audit(EARLY, { a }, { asOf: 499 })), 'verified');
  t.equal(await asOfIn({ ...EARLY, 'aat.jsonl': CHAIN.slice(0, 4) }), undefined);
  t.equal(await asOfIn(without(FULL, 'nhe.jsonl')), undefined);
  t.equal(await asOfIn({ ...EARLY, 'aat.jsonl': CHAIN }), undefined, 'it holds records from after that time');
});

t.test('a report names its files, their hashes, the keys and the time', async (t) => {
  t.capture(Date, 'now', () => 1_100_000);
  const broken = CHAIN.with(0, { ...CHAIN[0], task_id: 'x' }).map((record) => Buffer.from(jsonLines([record])));
  const report = await audit({ 'app.log': FULL['app.log'], broken: () => broken, README: 'x' }, { a });
  const input = (file, bytes) => ({ file, bytes: Buffer.byteLength(bytes), sha256: hash('sha256', bytes) });
  t.strictSame(report.inputs, [
    input('app.log', FULL['app.log']),
    input('broken', Buffer.concat(broken)),
    input('README', 'x'),
  ]);
  t.hasStrict(report, {
    checked_at: 1100,
    keys: { log: [KEYS.log.logVkey], witnesses: { a: KEYS.a.witnessVkey }, quorum: 'a' },
  });
});

t.test('a part that overlaps another is read from where that ends', async (t) => {
  const inParts = (second) => audit({ ...FULL, 'aat.jsonl': CHAIN.slice(0, 6), second }, { a });
  t.match(await inParts(CHAIN.slice(4)), {
    reason: 'unchecked-files',
    chains: [{ verdict: 'verified' }],
    skipped: [{ file: 'second' }],
  });
  t.equal(outcomeOf(await inParts(CHAIN.slice(4, 8))), 'truncated');
  const edited = await inParts(CHAIN.with(7, { ...CHAIN[7], task_id: 'x' }).slice(4));
  t.has(edited.chains[0], { reason: 'digest-mismatch', divergence: { record: 8, file: 'second', line: 4 } });
  t.same((await inParts(CHAIN.slice(4))).advice, ['Ask the owner for parts that do not overlap.']);
  const copy = await audit({ ...FULL, old: rebuiltFrom(2).slice(0, 6) }, { a });
  t.match(copy.detail, /^ach_1, in old: .* The copy in aat.jsonl is whole/);
});

t.test('sound records never fail for how they were cut into files', async (t) => {
  const longer = linkAat([...CHAIN, ...[10, 11, 12].map((at) => aatRecord(at))]);
  for (const [ranges, unchecked] of [
    ['1-9 6-10 11-12', '6-10'],
    ['1-6 1-8 9-12', '1-6'],
    ['1-4 5-6 5-10 11-12', '5-6'],
    ['1-3 1-6 1-12', '1-3 1-6'],
  ]) {
    const files = ranges.split(' ').map((name) => [name, longer.slice(parseInt(name) - 1, name.split('-')[1])]);
    const folder = { ...without(FULL, 'aat.jsonl'), ...Object.fromEntries(files) };
    const { reason, skipped } = await audit(folder, { a }, { allowTail: 3 });
    t.same([reason, skipped.map(({ file }) => file).join(' ')], ['unchecked-files', unchecked], ranges);
  }
  const { skipped, advice } = await audit({ ...FULL, old: CHAIN.slice(0, 6) }, { a });
  t.same([skipped[0].reason, advice[0].split(' as in ')[1]], ['it is a shorter copy of aat.jsonl', '--exclude ./old']);
  t.equal(await beside({ old: CHAIN.slice(0, 6) }, { exclude: ['./old'] }), 'verified');
});

t.test(
  'the advice for a folder is enough for each of its chains, and its report has what they left unchecked',
  async (t) => {
    const longer = {
      ...FULL,
      'aat.jsonl': linkAat([...CHAIN, aatRecord(10)]),
      'app.log': textOf([...LINES, '7', '8']),
    };
    t.match((await audit(longer, { a })).advice.at(-1), '--allow-tail 2.');
    t.match(sound.not_checked.join('\n'), /witnessed in 1 chain, .*\nThe content behind .* 1 chain/);
  },
);
