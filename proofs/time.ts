const RFC_3339 = /^(\d{4}-\d\d-\d\d)[Tt ](\d\d:\d\d):([0-5]\d|60)(\.\d+)?([Zz]|[+-]\d\d:\d\d)$/;

const UNIX_TIME = /^\d{10}(\d{3}){0,3}(\.\d+)?$/;
const COMPACT_DATE = /^(\d{4})(\d\d)(\d\d)(\d{4}|\d{6})?$/;
/** A time of day, with its zone. */
const CLOCK = /(\d\d?:\d\d(:\d\d)?|(?<=\dT)\d{4,6})([.,]\d+)? ?((GMT|UTC)?[+-]\d\d(:?\d\d)?)?/i;
const MONTHS = 'jan feb mar apr may jun jul aug sep oct nov dec'.split(' ');

/** A point in time. One double cannot hold a date to the nanosecond, so the fraction of a second is kept apart. */
export interface Instant {
  /** Unix seconds. */
  seconds: number;
  fraction: number;
}

/** Caches the last minute parsed. Consecutive records mostly share a minute, and calendar arithmetic is slow. */
let lastMinute = { date: '', minute: '', zone: '', seconds: NaN };
/** Caches the last time parsed, because a record's is parsed for its form, its delay and the findings. */
let last: { text: string; instant: Instant | undefined } = { text: '', instant: undefined };

/** Parses an RFC 3339 time. Returns undefined for any other text, or for a date that does not exist. */
export function parseInstant(text: string): Readonly<Instant> | undefined {
  if (text !== last.text) last = { text, instant: readInstant(text) };
  return last.instant;
}

function readInstant(text: string): Instant | undefined {
  const match = RFC_3339.exec(text);
  if (!match) return undefined;
  const [date, minute, zone] = [match[1]!, match[2]!, match[5]!];
  if (date !== lastMinute.date || minute !== lastMinute.minute || zone !== lastMinute.zone) {
    lastMinute = { date, minute, zone, seconds: startOfMinute(date, minute, zone) };
  }
  const seconds = lastMinute.seconds + Number(match[3]);
  return Number.isNaN(seconds) ? undefined : { seconds, fraction: Number(match[4] ?? 0) };
}

/**
 * The latest Unix second that a record's timestamp can mean, or undefined if it holds no date. Formats other than RFC
 * 3339 are read too, so that a record cannot hide its claimed age behind an unusual one.
 * @param limit for those other formats, an interpretation later than this is discarded as wrong.
 */
export function latestPossibleTime(text: string, limit = Infinity): number | undefined {
  const exact = parseInstant(text);
  if (exact) return exact.seconds;
  // A date is taken to mean the end of that day in the last zone to finish it, which is twelve hours west of UTC.
  const candidates = UNIX_TIME.test(text)
    ? [Number(text.slice(0, 10))]
    : candidateDates(text).flatMap((date) => parseInstant(`${date}T23:59:59-12:00`)?.seconds ?? []);
  const credible = candidates.filter((reading) => reading <= limit);
  return credible.length > 0 ? Math.max(...credible) : undefined;
}

/** Every way to order the text's numbers as a date, as YYYY-MM-DD. Most of the results are not real dates. */
function candidateDates(text: string): string[] {
  const numbers = text.replace(CLOCK, ' ').match(/\d+/g) ?? [];
  const [a, b, c] = COMPACT_DATE.exec(numbers[0] ?? '')?.slice(1) ?? numbers;
  const month = String(MONTHS.findIndex((name) => new RegExp(`(?<![a-z])${name}`, 'i').test(text)) + 1);
  const orders = [
    [a, b, c],
    [c, a, b],
    [c, b, a],
    [a, month, b],
    [b, month, a],
  ];
  return orders.map((parts) => parts.map((part) => part?.padStart(2, '0')).join('-'));
}

function startOfMinute(date: string, minute: string, zone: string): number {
  const day = Number(date.slice(-2));
  // `Date.parse` accepts 24:00, and turns 30 February into a day in March.
  if (minute >= '24' || (day > 28 && new Date(date).getUTCDate() !== day)) return NaN;
  return Date.parse(`${date}T${minute}${zone.toUpperCase()}`) / 1000;
}

export function isBefore(one: Instant, other: Instant): boolean {
  return one.seconds === other.seconds ? one.fraction < other.fraction : one.seconds < other.seconds;
}

export function formatTime(seconds: number): string {
  // A server can sign any number as a time, including one that is outside the range of `Date`.
  return new Date(seconds * 1000).toJSON()?.replace('.000Z', 'Z') ?? `${seconds} (Unix seconds)`;
}
