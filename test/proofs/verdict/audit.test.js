import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { gzipSync } from 'node:zlib';
import t from 'tap';
import { AnchorlogError } from '../../../dist/proofs/index.js';
import { readInput } from '../../../dist/src/files/records-input.js';
import { aatChain, aatRecord, jsonLines, linkAat } from '../../support/chains.js';
import { hex } from '../signing.js';
import { CHAIN, failed, verifyAgainst, POLICIES, rebuiltFrom, tagOf, unconfirmed } from './servers.js';
import {
  audit,
  down,
  EARLY,
  ENTRIES,
  FULL,
  LEAVES,
  leavesOf,
  lineLeavesOf,
  LINES,
  outcomeOf,
  rowsOf,
  server,
  takenBy,
  textOf,
  without,
} from './tenant.js';

const a = server('a', LEAVES);
const only = (...leaves) => ({ a: server('a', leaves.flat()) });

t.test('a whole folder, and each way to fall short of one', async (t) => {
  const report = await audit(FULL, { a });
  t.hasStrict(report, { verdict: 'verified', reason: null, as_of: null, answered: ['a'], silent: ['log', 'b', 'c'] });
  t.same([report.missing, report.skipped], [[], []]);
  t.same(
    report.chains.map(({ chain, profile, covered }) => [chain, profile, covered]),
    [
      ['ach_1', 'aat-ref-1', 9],
      ['app.log', 'lines', 6],
      ['nhe_1', 'nhe-1', 6],
    ],
  );
  for (const [path, chain] of Object.entries({ 'aat.jsonl': 'ach_1', 'nhe.jsonl': 'nhe_1', 'app.log': 'app.log' })) {
    t.has(await audit(without(FULL, path), { a }), failed('missing-chain', { missing: [hex(tagOf(chain))] }));
  }
  for (const [reason, changed] of [
    ['truncated', { 'aat.jsonl': CHAIN.slice(0, 6) }],
    ['truncated', { 'nhe.jsonl': ENTRIES.slice(0, 5) }],
    ['truncated', { 'app.log': '' }],
    ['missing-chain', { 'aat.jsonl': '' }],
    ['replaced', { 'aat.jsonl': rebuiltFrom(2) }],
    ['replaced', { 'app.log': textOf(LINES.toReversed()) }],
    ['unanchored-tail', { 'app.log': textOf([...LINES, 'seven']) }],
  ]) {
    t.equal(outcomeOf(await audit({ ...FULL, ...changed }, { a })), reason);
  }
  const tail = await audit({ ...FULL, 'app.log': textOf([...LINES, '7', '8']) }, { a }, { allowTail: 2 });
  t.equal(tail.verdict, 'verified');
  t.match(tail.not_checked.join('\n'), /The 2 records after/);
});

t.test('a report does not depend on the order in which answers arrive', async (t) => {
  const names = ['x', 'y', 'z'];
  const sound = only(...names.map((name) => leavesOf(name, [1]))).a;
  const reports = [];
  for (const late of names) {
    const status = async (tag) => {
      if (tagOf(late).equals(tag)) await sleep(20);
      throw new Error('it is down');
    };
    reports.push({ ...(await audit({}, { a: { ...sound, status } })), checked_at: 0 });
  }
  const tags = names.map((name) => hex(tagOf(name)));
  for (const report of reports) {
    t.strictSame(
      report.unconfirmed_chains.map(({ tag }) => tag),
      tags,
    );
    t.strictSame(report, reports[0]);
  }
});

t.test('an empty folder, an unanchored chain, unrelated files and an unknown profile', async (t) => {
  t.has(await audit({}, { a }), failed('missing-chain', { missing: { length: 3 } }));
  t.has(await audit({}, only()), unconfirmed('not-anchored'));
  const extra = await audit({ ...FULL, 'new.jsonl': aatChain(2, { chain_id: 'new' }) }, { a });
  t.has(extra, unconfirmed('not-anchored'));
  t.match(extra.detail, /^new: /);

  const unrelated = { README: 'Hello\n', 'b.json': '{"a":1}', 'c.bin': Buffer.of(0xff, 0, 1), d: '', 'e\n': '[1' };
  const report = await audit({ ...FULL, ...unrelated }, { a });
  t.has(report, unconfirmed('unchecked-files'));
  t.strictSame(
    report.skipped.map(({ file, passed_over }) => [file, passed_over]),
    Object.keys(unrelated).map((file) => [file, file === 'README' || file === 'd']),
  );

  const unknown = await audit({ own: textOf(LINES) }, only(lineLeavesOf('own', [6], LINES, 'ours-1')));
  t.match(unknown, {
    verdict: 'unconfirmed',
    reason: 'no-format',
    detail: /"ours-1".*cannot be read/,
    chains: [{ files: ['own'] }],
  });
});

t.test('which file is which chain', async (t) => {
  const moved = { 'x/y/renamed': CHAIN, 'ach_1.jsonl': ENTRIES, 'logs/app.log.gz': textOf(LINES) };
  t.same(rowsOf(await audit(moved, { a })), [
    ['ach_1', null, 'x/y/renamed'],
    ['app.log', null, 'logs/app.log.gz'],
    ['nhe_1', null, 'ach_1.jsonl'],
  ]);
  const other = LINES.toReversed();
  const byPath = only(lineLeavesOf('app.log', [6]), lineLeavesOf('web/app.log', [6], other));
  t.equal(outcomeOf(await audit({ 'db/app.log': textOf(LINES), 'web/app.log': textOf(other) }, byPath)), 'verified');

  t.equal(outcomeOf(await audit({ ...FULL, 'app.log.gz': textOf(other) }, { a })), 'replaced', 'a packed twin counts');
  const namesake = await audit({ ...FULL, 'old/app.log': textOf(other) }, { a });
  t.match(namesake, { reason: 'unchecked-files', skipped: [{ file: 'old/app.log', reason: /^app.log is taken/ }] });
  t.match(namesake.detail, /^1 file in the folder was not checked.*old\/app.log/);

  for (const records of [CHAIN, CHAIN.slice(3), [{ level: 'info' }]]) {
    const lines = records.map((record) => JSON.stringify(record));
    const report = await audit({ 'json.log': records }, only(lineLeavesOf('json.log', [lines.length], lines)));
    t.same([rowsOf(report), report.skipped], [[['json.log', null, 'json.log']], []], 'JSON, anchored as lines');
  }
});

t.test('a chain in several files', async (t) => {
  const sources = only(leavesOf('ach_1', [3, 6, 9]));
  const parts = { z: CHAIN.slice(0, 2), y: CHAIN.slice(2, 7), x: CHAIN.slice(7) };
  const rows = async (folder) => rowsOf(await audit(folder, sources));
  t.same(await rows(parts), [['ach_1', null, 'z', 'y', 'x']]);
  t.same(await rows(without(parts, 'x')), [['ach_1', 'truncated', 'z', 'y']]);
  const gap = await audit(without(parts, 'y'), sources);
  t.strictSame(
    [rowsOf(gap), gap.missing, gap.advice],
    [[['ach_1', 'sequence-mismatch', 'z', 'x']], [], ['Ask for records 3 to 7.']],
  );
  t.strictSame(gap.chains[0].gap, { from: 3, to: 7 });
  t.match(gap.detail, 'Records 3 to 7 are missing, between z and x.');
  const headless = await audit(without(parts, 'z'), sources);
  t.same(rowsOf(headless), [['ach_1', 'sequence-mismatch', 'y', 'x']]);
  t.match(headless.detail, 'Records 1 to 2 are missing from the start of y.');
  const overlap = await audit({ whole: CHAIN, slice: CHAIN.slice(2, 7) }, sources);
  t.match(overlap, { reason: 'unchecked-files', skipped: [{ file: 'slice', reason: /in the middle of another/ }] });

  for (const part of Object.values(parts)) {
    const report = await audit({ ...parts, copy: part }, sources);
    t.same([report.verdict, report.chains.length], ['verified', 2], 'a part that is there twice');
    const edited = part.with(1, { ...part[1], task_id: 'forged' });
    t.equal(outcomeOf(await audit({ ...parts, copy: edited }, sources)), 'digest-mismatch', 'an edited copy');
    t.equal(outcomeOf(await audit({ copy: edited, ...parts }, sources)), 'digest-mismatch');
  }
  t.equal(outcomeOf(await audit({ whole: CHAIN, copy: CHAIN.slice(0, 6) }, sources)), 'unchecked-files');

  const damaged = await audit({ ...parts, z: parts.z.with(1, { ...CHAIN[1], task_id: 'forged' }) }, sources);
  t.match(damaged, { reason: 'digest-mismatch', skipped: [{ file: 'x' }, { file: 'y', reason: /breaks off/ }] });
  function* cutShort() {
    yield Buffer.from(jsonLines(parts.y));
    throw new AnchorlogError('unreadable', 'it is not a whole gzip file');
  }
  t.match(await audit({ ...parts, y: cutShort }, sources), {
    reason: 'schema',
    detail: /y: it is not a whole gzip/,
    skipped: [{ file: 'x', reason: /breaks off/ }],
  });
});

t.test('a chain in two files, across a rollover', async (t) => {
  const fields = [{}, { event_type: 'chain.rollover' }, { chain_id: 'ach_2' }, { chain_id: 'ach_2' }];
  const records = linkAat(fields.map((own, at) => aatRecord(at + 1, own)));
  const sources = only(leavesOf('ach_1', [4], records));
  const report = await audit({ first: records.slice(0, 2), second: records.slice(2) }, sources);
  t.same(rowsOf(report), [['ach_1', null, 'first', 'second']]);
  t.has(await audit({ second: records.slice(2) }, sources), { verdict: 'failed', missing: [hex(tagOf('ach_1'))] });
  const both = only(leavesOf('ach_1', [4], records), leavesOf('ach_2', [2], aatChain(2, { chain_id: 'ach_2' })));
  const posing = await audit({ first: records.slice(0, 2), second: records.slice(2) }, both);
  t.has(posing, failed('missing-chain', { missing: [hex(tagOf('ach_2'))] }), 'it stands for no chain of its new name');
});

t.test('a vocabulary binds only the chains that have event types', async (t) => {
  const rows = async (eventTypes) =>
    rowsOf(await audit(FULL, { a }, { vocabulary: { version: '1', eventTypes } })).map(([, reason]) => reason);
  t.same(await rows(['action.completed']), [null, null, null]);
  t.same(await rows(['action.requested']), ['schema', null, null]);
});

t.test('an earlier export', async (t) => {
  t.equal(outcomeOf(await audit(EARLY, { a })), 'truncated');
  t.has(await audit(EARLY, { a }, { asOf: 400 }), { verdict: 'verified', as_of: 400 });
  t.has(await audit(EARLY, { a }, { asOf: 500 }), failed('missing-chain', { missing: [hex(tagOf('app.log'))] }));
  t.equal(outcomeOf(await audit({ ...EARLY, 'nhe.jsonl': ENTRIES.slice(0, 2) }, { a }, { asOf: 400 })), 'truncated');
  const { verdict, as_of } = await audit(FULL, { a }, { asOf: 2 ** 40 });
  t.ok(verdict === 'verified' && as_of <= Date.now() / 1000, 'no verdict speaks of the future');
});

t.test('an as-of time at which the quorum did not have the chain lets no cut pass', async (t) => {
  const late = server('a', LEAVES, { joined: 950 });
  for (const [sources, asOf] of [
    [{ a }, 100],
    [{ a: late }, 400],
    [{ a: late, log: server('log', LEAVES) }, 400],
    [{ a: late, c: server('c', LEAVES) }, 400],
  ]) {
    t.equal(outcomeOf(await verifyAgainst(CHAIN.slice(0, 6), sources, { asOf })), 'not-anchored');
    t.equal(outcomeOf(await verifyAgainst(CHAIN, sources, { asOf })), 'verified');
    t.equal(outcomeOf(await audit(without(FULL, 'app.log'), sources, { asOf })), 'not-anchored');
    t.equal(outcomeOf(await audit({ ...FULL, 'aat.jsonl': CHAIN.slice(0, 6) }, sources, { asOf })), 'not-anchored');
    t.equal(outcomeOf(await audit(FULL, sources, { asOf })), 'verified');
  }
  const sources = { a: late, b: server('b', LEAVES), c: server('c', LEAVES) };
  for (const policy of [POLICIES.any, POLICIES.two]) {
    t.equal(outcomeOf(await audit(EARLY, sources, { asOf: 400, policy })), 'verified', 'enough others had it');
  }
});

t.test('a roster has no proof, so by itself it fails no folder and excuses none', async (t) => {
  const inventing = server('b', LEAVES, { lists: (tags) => [...tags, tagOf('invented')] });
  const report = await audit(FULL, { a, b: inventing });
  t.hasStrict(report, unconfirmed('no-history', { missing_chains: null }));
  t.match(report.detail, hex(tagOf('invented')));

  const sources = { a: { ...a, status: down }, b: server('b', takenBy(400)), c: server('c', takenBy(400)) };
  t.equal(outcomeOf(await audit(EARLY, sources, { asOf: 500, policy: POLICIES.two })), 'no-history');
});

t.test('a file of a chain that cannot be read fails, even beside a good copy', async (t) => {
  const forged = jsonLines(rebuiltFrom(2));
  const packed = gzipSync(forged);
  const twice = forged.replace('{', '{"x":1,"x":2,');
  const bad = {
    'zeros.gz': Buffer.concat([packed, Buffer.alloc(8)]),
    'junk.gz': Buffer.concat([packed, Buffer.from('junk')]),
    'checksum.gz': Buffer.concat([packed.subarray(0, -8), Buffer.alloc(8, 1)]),
    'cut.gz': packed.subarray(0, -4),
    twice,
    comma: forged.replace('{', '{,'),
    deep: forged.replace('{', `{"x":${'['.repeat(9999)}${']'.repeat(9999)},`),
    utf16: Buffer.from(`\ufeff${forged}`, 'utf16le'),
    utf16be: Buffer.from(`\ufeff${forged}`, 'utf16le').swap16(),
  };
  const folder = t.testdir(bad);
  for (const name of Object.keys(bad)) {
    const report = await audit({ ...FULL, [name]: () => readInput(join(folder, name)) }, { a });
    const rows = rowsOf(report).filter(([, reason]) => reason);
    t.same([report.reason, rows, report.skipped], ['schema', [['ach_1', 'schema', name]], []], name);
  }
  t.equal(outcomeOf(await verifyAgainst(twice, { a })), 'schema');
  const others = { nested: '{"a":{"chain_id":"ach_1"},"a":1}', notes: `Like this: ${forged}` };
  const part = jsonLines(rebuiltFrom(2).slice(3)).replace('{', '{"x":1,"x":2,');
  const unlisted = [{ file: 'link', error: 'it is a link to a folder' }];
  const report = await audit({ ...FULL, ...others, part }, { a }, { unlisted });
  t.match(report, { reason: 'unchecked-files', detail: /^4 files in the folder were not checked/ });
});

t.test('text whose profile nobody answers for is unconfirmed', async (t) => {
  const options = { chain: 'app.log' };
  for (const text of [textOf(LINES), '{"level":"info"}\n']) {
    t.has(await verifyAgainst(text, {}, options), unconfirmed('no-answer', { profile: null }));
    t.has(await verifyAgainst(text, {}, { ...options, policy: POLICIES.none }), unconfirmed('no-witness'));
    await t.rejects(verifyAgainst(text, {}, { ...options, policy: undefined }), { code: 'unreadable' });
    await t.rejects(verifyAgainst(text, only(), options), { code: 'unreadable' });
  }
  await t.rejects(verifyAgainst(textOf(LINES), {}, { ...options, profile: 'nhe-1' }), { code: 'unreadable' });
  for (const bytes of [Buffer.from('one\n', 'utf16le'), gzipSync('one\n'), Buffer.from('%PDF-1.7')]) {
    await t.rejects(verifyAgainst([bytes].values(), {}, options), { code: 'unreadable' });
  }
  const report = await audit(FULL, { a: { ...a, status: down } });
  t.has(report, unconfirmed('no-answer'));
  t.same([report.missing, report.skipped, rowsOf(report)[1]], [[], [], ['app.log', 'no-answer', 'app.log']]);
});

t.test('an earlier export may hold the start of a chain that was first anchored later', async (t) => {
  const folder = { ...EARLY, 'app.log': textOf(LINES.slice(0, 5)) };
  t.equal(outcomeOf(await audit(folder, { a }, { asOf: 400 })), 'verified');
  const altered = { ...EARLY, 'app.log': textOf(LINES.slice(1)) };
  t.equal(outcomeOf(await audit(altered, { a }, { asOf: 400 })), 'replaced');
  const late = { a: server('a', LEAVES, { joined: 950 }), log: server('log', LEAVES) };
  t.equal(outcomeOf(await audit({ ...FULL, 'app.log': folder['app.log'] }, late, { asOf: 400 })), 'not-anchored');
});
