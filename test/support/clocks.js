import { renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { aatRecord, linkAat } from './chains.js';
import { scratch } from './commands.js';

export const [MINUTE, HOUR, DAY] = [60, 3600, 86_400];

/** Unix seconds, as the commands print and take them. */
export const timeText = (seconds) => new Date(seconds * 1000).toISOString().replace('.000Z', 'Z');

/** A running clock, `shift` seconds ahead of the real one, for each process that is started with it as `clock`. */
export function shiftedClock(shift = 0) {
  const file = join(scratch(), 'shift');
  const clock = {
    file,
    now: () => Math.floor(Date.now() / 1000) + shift,
    shiftTo(seconds) {
      shift = seconds;
      // A process that read the file half written would see no shift.
      writeFileSync(`${file}.next`, String(shift * 1000));
      renameSync(`${file}.next`, file);
    },
  };
  clock.shiftTo(shift);
  return clock;
}

/** An `aat-ref-1` chain whose records claim these times. */
export function chainAt(chain, times) {
  return linkAat(times.map((time, at) => aatRecord(at + 1, { chain_id: chain, recorded_at: timeText(time) })));
}
