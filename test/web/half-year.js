import { gzipSync } from 'node:zlib';
import { anchorChain } from '../../dist/src/index.js';
import { zipOf } from '../packing/archives.js';
import { chainAt, DAY, HOUR, shiftedClock, timeText } from '../support/clocks.js';
import { jsonLines } from '../support/chains.js';
import { fileOf } from '../support/cli.js';
import { startStack } from '../support/servers.js';

const [DAYS, KEPT] = [200, 185];
const [WITHHELD, EDITED] = [100, 150];
const textOf = (day) => `day ${day} started\nday ${day} paid 100\nday ${day} ended\n`;

/**
 * Runs a log through 200 days, and zips what its tenant hands over:
 * - `app.log`, rotated daily. The first 15 days were deleted by rule, day 100 is withheld, and day 150 is edited.
 * - `billing`, with a record every ten days, which is whole.
 * - `agent`, likewise, but cut after record 17 of 20.
 * - `imports`, whose second record was anchored 30 days after its time.
 * - `notes`, whose last record was never anchored.
 */
export async function halfYear(t) {
  const clock = shiftedClock(-DAYS * DAY - HOUR);
  const stack = await startStack(t, { clock });
  const start = clock.now();
  const timeOf = (day) => start + day * DAY;
  const dateOf = (day) => timeText(timeOf(day)).slice(0, 10);
  const everyTenDays = Array.from({ length: DAYS / 10 }, (_, at) => timeOf(10 * (at + 1)));
  const [billing, agent] = ['billing', 'agent'].map((name) => chainAt(name, everyTenDays));
  const [imports, notes] = [chainAt('imports', [60, 90].map(timeOf)), chainAt('notes', [170, 199].map(timeOf))];
  const anchor = (text, options) =>
    anchorChain([Buffer.from(text)], { url: stack.log.url, token: stack.token, ...options });

  const entries = [];
  for (let day = 1; day <= DAYS; day++) {
    clock.shiftTo((day - DAYS) * DAY - HOUR);
    await anchor(textOf(day), { profile: 'lines', chain: day === 1 ? 'app.log' : `app.log#${day}` });
    const due = { 60: [imports.slice(0, 1)], 120: [imports], 170: [notes.slice(0, 1)] }[day] ?? [];
    if (day % 10 === 0) due.push(...[billing, agent].map((records) => records.slice(0, day / 10)));
    for (const records of due) await anchor(jsonLines(records));
    const text = day === EDITED ? textOf(day).replace('100', '900') : textOf(day);
    if (day > DAYS - KEPT && day !== WITHHELD)
      entries.push({ name: `app.log-${dateOf(day)}.gz`, text: gzipSync(text) });
  }
  clock.shiftTo(0);
  for (const [name, records] of Object.entries({ billing, agent: agent.slice(0, 17), imports, notes }))
    entries.push({ name: `${name}.jsonl`, text: jsonLines(records) });
  return { stack, dateOf, zip: fileOf(zipOf(...entries)) };
}
