import t from 'tap';
import { jsonLines, linkAat, nheChain } from '../../support/chains.js';
import { filesOf } from '../profiles/reading.js';
import { anchorsOf, CHAIN, failed, verifyAgainst, rebuiltFrom, source, unconfirmed, VERIFIED } from './servers.js';

const sources = { a: source('a', anchorsOf([3, 6, 9])) };
const verify = (files) => verifyAgainst(filesOf(files), sources);
const [early, late] = [CHAIN.slice(0, 4), CHAIN.slice(4)];
const failedAt = (reason, record, file, line) => failed(reason, { divergence: { record, file, line } });

t.test('several files are one chain, each in a layout of its own', async (t) => {
  for (let cut = 0; cut <= 9; cut++) {
    const array = `\ufeff${JSON.stringify(CHAIN.slice(0, cut), null, 1)}`;
    t.has(await verify({ array, empty: '', rest: CHAIN.slice(cut) }), { ...VERIFIED, records: 9 });
  }
});

t.test('a divergence names its file, and the line in that file', async (t) => {
  t.has(await verify({ late, early }), failedAt('sequence-mismatch', 1, 'late', 1));
  t.has(await verify({ early, again: early, late }), failedAt('sequence-mismatch', 5, 'again', 1));
  t.has(await verify({ early, empty: '', late: late.slice(1) }), failedAt('sequence-mismatch', 5, 'late', 1));
  t.has(await verify({ early, late: `\n${jsonLines(rebuiltFrom(5).slice(4))}` }), failedAt('replaced', 6, 'late', 3));
  t.has(await verify({ early, late: late.slice(0, 2) }), failedAt('truncated', 7, 'late', null));
  t.has(await verify({ early, other: nheChain(1) }), failedAt('schema', 5, 'other', 1));
  t.has(await verify({ whole: CHAIN, notes: 'text' }), failedAt('schema', 10, 'notes', 1));
  await t.rejects(verify({ notes: 'text', whole: CHAIN }), { code: 'unreadable', message: /^notes: / });
});

t.test('a file may end in the middle of a record only if the next starts with that record', async (t) => {
  const text = jsonLines(CHAIN);
  const cut = jsonLines(early).length + 20;
  t.has(await verify({ one: text.slice(0, cut), two: text.slice(cut) }), failedAt('schema', 5, 'one', 5));
  t.has(await verify({ one: `${jsonLines(early)}{"a`, late }), unconfirmed('unanchored-tail', { covered: 9 }));
  const findings = [{ code: 'unfinished-record', record: 10, file: 'late', line: 6 }];
  t.has(await verify({ early, late: `${jsonLines(late)}{"a` }), unconfirmed('unanchored-tail', { findings }));
});

t.test('a finding that is made at the end names the file of its record', async (t) => {
  const records = CHAIN.map((record) => ({ ...record, outcome: { state: 'requested' } }));
  const [first, ...rest] = linkAat(records);
  const { findings } = await verify({ first: [first], rest });
  t.has(findings.slice(0, 2), [
    { record: 1, file: 'first', line: 1 },
    { record: 2, file: 'rest', line: 1 },
  ]);
});

t.test('a bad record after an anchor that differs names both', async (t) => {
  const report = await verifyAgainst([...rebuiltFrom(5).slice(0, 7), ...CHAIN.slice(7)], sources);
  t.has(report, failed('link-mismatch', { covered: 3, divergence: { record: 8, after: 3 } }));
  t.match(report.detail, /^Record 8 is bad: .* Records 4 to 6 are not all what was anchored/);
});

t.test('broken JSON is described in words', async (t) => {
  const { detail } = await verify({ early, late: '{"a": 1,}' });
  t.match(detail, 'not valid JSON: property name expected at its line 1, column 9');
});
