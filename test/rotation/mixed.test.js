// A seeded mix of writes, rotations, kills, packing and retention, over simulated days.
import {
  appendFileSync,
  cpSync,
  existsSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import fc from 'fast-check';
import t from 'tap';
import { fullOnly, skipFile } from '../runner/modes.js';
import { aatRecord, jsonLines, linkAat } from '../support/chains.js';
import { reportOf } from '../support/cli.js';
import { DAY, shiftedClock, timeText } from '../support/clocks.js';
import { anchorlog, output, scratch } from '../support/commands.js';
import { startFollower } from '../support/follower.js';
import { startStack } from '../support/servers.js';
import { logrotate, NEEDS_LOGROTATE, newTenant } from './support.js';

await skipFile(t, fullOnly || NEEDS_LOGROTATE);
let today = 0;
const clock = shiftedClock(0);
const stack = await startStack(t, { clock });
const KEPT_DAYS = 2;

const day = fc.record({
  records: fc.integer({ min: 1, max: 4 }),
  rotations: fc.array(fc.constantFrom('create', 'copytruncate', 'nocreate'), { maxLength: 2 }),
  packing: fc.constantFrom([], ['compress'], ['compress', 'delaycompress']),
  isKilled: fc.boolean(),
  hasHeader: fc.boolean(),
});
const plan = fc.array(day, { minLength: 5, maxLength: 5 });
const SEEDS = Number(process.env.ANCHORLOG_ROTATION_SEEDS ?? 4);

const read = (path) => String(path.endsWith('.gz') ? gunzipSync(readFileSync(path)) : readFileSync(path));
const save = (path, text) => writeFileSync(path, path.endsWith('.gz') ? gzipSync(text) : text);

for (const [seed, days] of fc.sample(plan, { seed: 17, numRuns: SEEDS, unbiased: true }).entries()) {
  const isJson = seed % 2 === 1;
  t.test(`seed ${seed}, as ${isJson ? 'aat-ref-1' : 'lines'}`, async (t) => {
    const user = await newTenant(stack);
    const options = isJson ? [] : ['--profile', 'lines'];
    const written = [];
    const write = (hasHeader) => {
      const isEmpty = !existsSync(user.file) || statSync(user.file).size === 0;
      written.push(aatRecord(written.length + 1, { recorded_at: timeText(clock.now()), task_id: `day ${today};` }));
      const line = `${hasHeader && isEmpty ? 'header\n' : ''}day ${today}; ${written.length}\n`;
      appendFileSync(user.file, isJson ? jsonLines(linkAat(written).slice(-1)) : line);
    };
    const files = (folder) => readdirSync(folder).map((name) => join(folder, name));
    const lastDayIn = (path) => Math.max(...Array.from(read(path).matchAll(/day (\d+);/g), ([, one]) => Number(one)));
    let rotations = 0;

    for (const { records, rotations: ways, packing, isKilled, hasHeader } of days) {
      clock.shiftTo(++today * DAY);
      let follower = startFollower(t, { ...user, fresh: true }, user.file, ...options, '--interval', 0);
      write(hasHeader);
      await follower.says({ test: () => follower.lines.length > 0 });
      if (isKilled) await follower.stop('SIGKILL');
      for (const way of [...ways, undefined]) {
        for (let count = 0; count < records; count++) write(hasHeader);
        // Each file gets a name of its own, since logrotate renumbers only packed files or only plain ones.
        if (way) logrotate(user.file, [way, ...packing, 'dateext', `dateformat -2026${String(1001 + rotations++)}`]);
      }
      if (isKilled) await output(anchorlog(['anchor', user.file], user));
      else t.hasStrict(await follower.stop(), { code: 0 }, follower.stderr);
      for (const path of files(user.folder)) if (lastDayIn(path) <= today - KEPT_DAYS) rmSync(path);
      const report = await user.audit('--since', timeText(clock.now() - (KEPT_DAYS - 0.5) * DAY));
      t.equal(report.verdict, 'verified', report.detail);
    }

    const since = timeText(clock.now() - (KEPT_DAYS - 0.5) * DAY);
    const HARMS = {
      removed: (path) => rmSync(path),
      'cut at its end': (path) => save(path, read(path).replace(/[^\n]*\n$/, '')),
      changed: (path) => save(path, read(path).replace(/day (?=\d+;[^\n]*\n$)/, 'dax ')),
    };
    for (const name of readdirSync(user.folder)) {
      for (const [harm, apply] of Object.entries(HARMS)) {
        const copy = scratch();
        cpSync(user.folder, copy, { recursive: true });
        apply(join(copy, name));
        t.equal((await reportOf(user, 'audit', copy, '--since', since)).verdict, 'failed', `${name} ${harm}`);
      }
    }
  });
}
