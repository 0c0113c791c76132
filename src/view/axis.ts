import { formatTime } from '../../proofs/time.js';

const [MINUTE, HOUR, DAY] = [60, 3600, 86_400];
const STEPS = [2, 10, MINUTE, 5 * MINUTE, 15 * MINUTE, HOUR, 3 * HOUR, 12 * HOUR, DAY, 2 * DAY, 7 * DAY, 14 * DAY];
const MONTH_STEPS = [1, 2, 3, 6, 12, 24, 60, 120];
const MAX_TICKS = 7;
const SHORTEST = 10;
/** What comes before the period gets at most this much room, as a share of the period's. */
const BEFORE_PERIOD = 0.2;

/** A date axis. Times are Unix seconds. */
export interface Axis {
  /** Where a time lies, from 0 to 1. One that is off the axis lies at its nearer end. */
  place: (time: number) => number;
  ticks: { time: number; label: string }[];
  end: number;
}

/** An axis from the earliest time to `end`. Years of expired records must not squeeze the period that starts at `since`. */
export function makeAxis(earliest: number, since: number | null, end: number): Axis {
  const lead = since === null ? 0 : (end - since) * BEFORE_PERIOD;
  const wanted = since === null ? earliest : Math.min(since - lead / 4, Math.max(earliest, since - lead));
  const start = Math.min(wanted, end - SHORTEST);
  const place = (time: number): number => Number(Math.min(1, Math.max(0, (time - start) / (end - start))).toFixed(4));
  return { place, ticks: ticksBetween(start, end), end };
}

function ticksBetween(start: number, end: number): Axis['ticks'] {
  const step = STEPS.find((one) => (end - start) / one < MAX_TICKS);
  const ticks: Axis['ticks'] = [];
  if (step) {
    const [from, to] = step >= DAY ? [0, 10] : [11, step >= MINUTE ? 16 : 19];
    for (let time = Math.ceil(start / step) * step; time <= end; time += step) {
      const isMidnight = time % DAY === 0;
      ticks.push({ time, label: isMidnight ? formatTime(time).slice(0, 10) : formatTime(time).slice(from, to) });
    }
    return ticks;
  }
  const months = MONTH_STEPS.find((one) => (end - start) / (one * 30 * DAY) < MAX_TICKS) ?? Infinity;
  const year = new Date(start * 1000).getUTCFullYear();
  for (let month = 0, time; (time = Date.UTC(year, month) / 1000) <= end; month += months)
    if (time >= start) ticks.push({ time, label: formatTime(time).slice(0, 7) });
  return ticks;
}
