// A file whose records do not carry their position starts a new chain at each rotation. These chains are the
// generations of a series: `app.log`, `app.log#2` and so on, with no gap.

const NUMBERED = /^(.+)#([1-9]\d{0,8})$/s;

/** The name of a series' chain. Generations count from 1. */
export function generationName(series: string, number: number): string {
  return number === 1 ? series : `${series}#${number}`;
}

/**
 * Reads a chain's name as a user gives it. One with a number stands for that generation alone, and `app.log#1` for the
 * chain `app.log`. One without a number stands for the whole series.
 */
export function parseGeneration(name: string): { series: string; number?: number; chain: string } {
  const [, series, digits] = NUMBERED.exec(name) ?? [];
  if (series === undefined) return { series: name, chain: name };
  return { series, number: Number(digits), chain: generationName(series, Number(digits)) };
}

/** A date in a file's name, with any time or counter that logrotate and logging libraries put after it. */
const DATE = /[-_.]?(?<!\d)(19|20)\d\d([-_.]?)[01]\d\2[0-3]\d([-_T]?\d{2,10}([-_]\d\d){0,2}(\.\d{3})?)?(?!\d)/;

/** A file's name without what rotation adds to it: `app.log` for `app.log.2.gz`, `app.log-20260101` or `app-2026-01-01.log`. */
export function nameBeforeRotation(fileName: string): string {
  const name = fileName
    .replace(/\.gz$/i, '')
    .replace(DATE, '')
    .replace(/(?<=\D)\.\d{1,4}$/, '');
  return (fileName.startsWith('.') ? name : name.replace(/^[-_.]+/, '')) || 'log';
}
