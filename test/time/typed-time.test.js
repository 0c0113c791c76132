import t from 'tap';
import { formatTime } from '../../dist/proofs/time.js';
import { parseTime } from '../../dist/src/cli/parsers.js';

const SPELLINGS = {
  '2026-03-04T00:00:00Z': ['2026-03-04', '2026/3/4', '2026.03.04', ' 2026-03-04 '],
  '2026-03-04T17:05:00Z': [
    '2026-03-04T17:05:00Z',
    '2026-03-04t17:05:00.999z',
    '2026-03-04 17:05 UTC',
    '2026-03-04T19:05:00+02:00',
    '2026-03-04 11:35:00 -0530',
    '2026-03-05T02:05:00+09:00',
  ],
};
const REFUSED = [
  [/year first/, ['03/04/2026', '4.3.26', '1772582400', 'yesterday', '']],
  [/no zone/, ['2026-03-04T17:05:00', '2026-03-04 17:05']],
  [/no such time/, ['2026-02-30', '2026-13-01', '2026-03-04T25:00Z', '2026-03-04T10:00+25:00', '1969-12-31']],
];

t.test('each spelling of a time gives the same second', async (t) => {
  for (const [time, spellings] of Object.entries(SPELLINGS)) {
    for (const spelling of spellings) t.equal(parseTime(spelling), Date.parse(time) / 1000, spelling);
  }
});

t.test('an ambiguous or impossible time is refused, with the cause', async (t) => {
  for (const [cause, texts] of REFUSED) for (const text of texts) t.throws(() => parseTime(text), cause, text);
});

t.test('a time beyond the calendar can still be shown', async (t) => {
  t.equal(formatTime(86_400), '1970-01-02T00:00:00Z');
  t.equal(formatTime(2 ** 50), `${2 ** 50} (Unix seconds)`);
});
