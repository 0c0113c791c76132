import t from 'tap';
import { aatChain, aatRecord, jsonLines, linkAat } from '../../support/chains.js';
import { anchorRecords, chainOf, verifyJson } from '../../support/cli.js';
import { ORIGIN, startStack } from '../../support/servers.js';

const stack = await startStack(t);
const records = aatChain(10);
await anchorRecords(stack, records, '--every', 4);

const edited = records.with(5, { ...records[5], outcome: { state: 'failed' } });
const renumbered = (list) => list.map((record, index) => ({ ...record, sequence: index + 1 }));
const rebuilt = (list) => linkAat(renumbered(list));
const at = (record, after) => ({ record, line: record, after });
const cutAt = (record, after, line = null) => ({ record, line, after, anchored: 10 });

// The anchors are at records 4, 8 and 10.
const ATTACKS = [
  ['an edit', edited, 'digest-mismatch', at(6, 4)],
  ['an edit with its own hash redone', records.with(5, linkAat(edited)[5]), 'link-mismatch', at(7, 4)],
  ['a deletion', records.toSpliced(5, 1), 'sequence-mismatch', at(6, 4)],
  ['an insertion', records.toSpliced(5, 0, records[4]), 'sequence-mismatch', at(6, 4)],
  ['a reordering', records.with(8, records[9]).with(9, records[8]), 'sequence-mismatch', at(9, 8)],
  ['the head cut off', records.slice(2), 'sequence-mismatch', at(1, 0)],
  ['the head cut off, and the rest renumbered', renumbered(records.slice(2)), 'genesis-mismatch', at(1, 0)],
  ['the last record cut off', records.slice(0, 9), 'truncated', cutAt(10, 8)],
  ['a cut back to an earlier anchor', records.slice(0, 4), 'truncated', cutAt(5, 4)],
  ['a cut inside the last record', jsonLines(records).slice(0, -30), 'truncated', cutAt(10, 8, 10)],
  ['everything removed', '', 'truncated', cutAt(1, 0)],
  ['an edit, rebuilt', rebuilt(edited), 'replaced', at(8, 4)],
  ['a deletion, rebuilt', rebuilt(records.toSpliced(1, 1)), 'replaced', at(4, 0)],
  ['an insertion, rebuilt', rebuilt(records.toSpliced(9, 0, aatRecord(99))), 'replaced', at(10, 8)],
  ['another chain in its place', chainOf('ach_2', 10), 'chain-mismatch', at(1, 0)],
];

async function tryAll(t, parties) {
  const intact = await verifyJson(stack, records, 'ach_1');
  t.hasStrict(intact, { code: 0, verdict: 'verified', reason: null, records: 10, covered: 10, divergence: null });
  t.same([intact.answered, intact.silent], parties);
  for (const [name, content, reason, divergence] of ATTACKS) {
    const report = await verifyJson(stack, content, 'ach_1');
    t.same([report.code, report.verdict, report.reason, report.divergence], [1, 'failed', reason, divergence], name);
  }
}

t.test('with the log running', (t) => tryAll(t, [[ORIGIN, 'w'], []]));

t.test("with the log killed, on the witness's word alone", async (t) => {
  await stack.log.takeDown();
  await tryAll(t, [['w'], [ORIGIN]]);
});

t.test('with nobody left to ask, a sound file is unconfirmed', async (t) => {
  await stack.witness.takeDown();
  t.hasStrict(await verifyJson(stack, records, 'ach_1'), { code: 3, reason: 'no-answer', covered: 0 });
});
