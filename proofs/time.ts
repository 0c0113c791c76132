const RFC_3339 = /^(\d{4}-\d\d-(\d\d))[Tt ](\d\d:\d\d):([0-5]\d|60)(\.\d+)?([Zz]|[+-]\d\d:\d\d)$/;

/** A double cannot hold the nanoseconds of a date, so they are kept apart. */
export interface Instant {
  /** Unix seconds. */
  seconds: number;
  fraction: number;
}

/** Undefined unless the text is an RFC 3339 time that a calendar has. */
export function parseInstant(text: string): Instant | undefined {
  const [, date, day, minute, second, fraction, zone] = RFC_3339.exec(text) ?? [];
  // Date.parse takes 24:00, and turns 30 February into a day in March.
  if (!date || minute! >= '24' || (day! > '28' && new Date(date).getUTCDate() !== Number(day))) return undefined;
  const seconds = Date.parse(`${date}T${minute}${zone!.toUpperCase()}`) / 1000 + Number(second);
  return Number.isNaN(seconds) ? undefined : { seconds, fraction: Number(fraction ?? 0) };
}

export function isBefore(one: Instant, other: Instant): boolean {
  return one.seconds === other.seconds ? one.fraction < other.fraction : one.seconds < other.seconds;
}

export function formatTime(seconds: number): string {
  // A server chooses the times that it signs, and may choose one that no calendar has.
  return new Date(seconds * 1000).toJSON()?.replace('.000Z', 'Z') ?? `${seconds} (Unix seconds)`;
}
