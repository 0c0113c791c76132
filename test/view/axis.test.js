import t from 'tap';
import { makeAxis } from '../../dist/src/view/axis.js';
import { DAY, HOUR } from '../support/clocks.js';

const END = Date.parse('2026-12-31T12:00:00Z') / 1000;
const labels = (span) => makeAxis(END - span, null, END).ticks.map(({ label }) => label);

t.test('ticks fall on round times', async (t) => {
  t.same(labels(180 * DAY), ['2026-08', '2026-09', '2026-10', '2026-11', '2026-12']);
  t.same(labels(4 * DAY), ['2026-12-28', '2026-12-29', '2026-12-30', '2026-12-31']);
  t.same(labels(13 * HOUR), ['2026-12-31', '03:00', '06:00', '09:00', '12:00']);
});

t.test('any span has a few of them, even one that a server made up', async (t) => {
  for (let span = 0; span < END; span = 2 * span + 1) {
    const { length } = labels(span);
    t.ok(length >= 1 && length <= 8, `${span} s has ${length}`);
  }
  t.ok(makeAxis(0, null, Number.MAX_SAFE_INTEGER).ticks.length <= 8);
});

t.test('years of expired records leave the period most of the axis', async (t) => {
  const { place } = makeAxis(END - 3650 * DAY, END - 180 * DAY, END);
  t.same([END - 3650 * DAY, END - 180 * DAY, END].map(place), [0, 0.1667, 1]);
});
