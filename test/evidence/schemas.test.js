import Ajv from 'ajv/dist/2020.js';
import t from 'tap';
import { aatRules } from '../../dist/proofs/profiles/aat.js';
import { nheRules } from '../../dist/proofs/profiles/nhe.js';
import { RECORD_SCHEMAS } from '../../dist/src/evidence/schemas.js';
import { aatChain, nheChain } from '../support/chains.js';
import { range } from '../support/log-harness.js';

const digests = [63, 64, 65, 127, 128, 129].flatMap((length) => ['0', 'a', 'A', 'g'].map((one) => one.repeat(length)));
const VALUES = [
  ...[undefined, null, true, false, [], ['text'], {}, '', ' \t', 'text', '7', ...digests, `${'a'.repeat(64)}\n`],
  ...[0, 1, -1, 1.5, 2 ** 53 - 1, 2 ** 53, 1 - 2 ** 53, -(2 ** 53), 1e300],
  ...['aat-ref-1', 'aat-ref-2', 'reasoning', 'action', 'Action', 'full', 'hash-only', 'none'],
];

/** The records on which the published schema and the verifier differ, and how many the verifier takes. */
function compare(rules, records) {
  const fits = new Ajv({ strictTypes: false }).compile(JSON.parse(JSON.stringify(RECORD_SCHEMAS[rules.name])));
  const parsed = records.map((record) => JSON.parse(JSON.stringify(record)));
  const isTaken = (record) => rules.schemaProblem(record) === undefined;
  return {
    differing: parsed.filter((record) => fits(record) !== isTaken(record)),
    taken: parsed.filter(isTaken).length,
  };
}

t.test('the published schemas take just the records that the verifier takes', async (t) => {
  const [entry] = nheChain(1);
  for (const [rules, sound] of [
    [aatRules, aatChain(1)[0]],
    [nheRules, entry],
    [nheRules, { ...entry, content_mode: 'none', content_hash: '0'.repeat(64) }],
  ]) {
    const fields = [...Object.keys(sound), 'approval', 'evidence_refs', 'tenant', 'further'];
    const records = fields.flatMap((field) => VALUES.map((value) => ({ ...sound, [field]: value })));
    const { differing, taken } = compare(rules, records);
    t.same(differing, [], rules.name);
    t.ok(taken > 100 && records.length - taken > 100, 'both kinds were tried');
  }
});

t.test('and the same times', async (t) => {
  const pad = (number, width = 2) => String(number).padStart(width, '0');
  const days = ['2024', '2026'].flatMap((year) =>
    range(14 * 33, (at) => `${year}-${pad(Math.floor(at / 33))}-${pad(at % 33)}`),
  );
  const leapDays = range(10_000, (year) => `${pad(year, 4)}-02-29`);
  const clocks = range(62, (at) => [`${pad(at)}:00:00`, `00:${pad(at)}:00`, `00:00:${pad(at)}`]).flat();
  const times = [
    ...[...days, ...leapDays].map((day) => `${day}T00:00:00.000000000Z`),
    ...clocks.map((clock) => `2026-01-01T${clock}.123456789Z`),
    ...['Z', '.000Z', '.0000000000Z', '.000000000z', '.000000000+00:00'].map((end) => `2026-01-01T00:00:00${end}`),
    ...['t', ' '].map((mark) => `2026-01-01${mark}00:00:00.000000000Z`),
  ];
  const [entry] = nheChain(1);
  const records = times.map((timestamp) => ({ ...entry, timestamp }));
  t.same(compare(nheRules, records), { differing: [], taken: 366 + 365 + 2425 + 24 + 60 + 61 });
});
