import { malformed } from '../../proofs/errors.js';

// Times and durations as people type them.

const TIME = /^(\d{4})[-/.](\d{1,2})[-/.](\d{1,2})(?:[T ](\d\d:\d\d)(:\d\d)?(?:[.,]\d+)? ?(Z|UTC|[+-]\d\d:?\d\d)?)?$/;

/** Reads RFC 3339, or a date, which means its first second in UTC. @returns Unix seconds. */
export function readTime(text: string): number {
  const [, year, month = '', day = '', clock, seconds = ':00', zone] = TIME.exec(text.trim().toUpperCase()) ?? [];
  if (!year) throw malformed('Write the year first, as in 2026-09-30 or 2026-09-30T17:00:00Z.');
  if (clock && !zone) throw malformed('The time has no zone: add Z for UTC, or an offset such as +02:00.');

  const date = `${year}-${month.padStart(2, '0')}-${day.padStart(2, '0')}`;
  const offset = !zone || zone === 'UTC' ? 'Z' : zone.replace(/(\d\d)(\d\d)$/, '$1:$2');
  const time = Date.parse(`${date}T${clock ?? '00:00'}${seconds}${offset}`);
  // Date.parse turns 30 February into a day in March.
  if (!(time >= 0) || !new Date(date).toISOString().startsWith(date)) {
    throw malformed('There is no such time, or it is before 1970.');
  }
  return time / 1000;
}

/** Reads a time, or a duration back from now. @returns Unix seconds. */
export function readTimeOrAge(text: string): number {
  if (/^\d+$/.test(text.trim())) throw malformed('Give a unit, as in 180d, or a date with dashes, as in 2026-09-30.');
  if (!/^\d+ ?[a-z]+$/i.test(text.trim())) return readTime(text);
  return Math.max(0, Math.floor(Date.now() / 1000) - readDuration(text));
}

/** Reads seconds, or a number with a unit: 90s, 15m, 24h, 7d. @returns seconds. */
export function readDuration(text: string): number {
  const [, count, unit] = /^(\d{1,9}) ?([smhd]?)$/.exec(text.trim().toLowerCase()) ?? [];
  if (!count) throw malformed('Expected whole seconds, or a number with a unit, such as 15m, 24h or 7d.');
  return Number(count) * ({ m: 60, h: 3600, d: 86_400 }[unit!] ?? 1);
}
