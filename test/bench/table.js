export function quantile(values, part) {
  return values.toSorted((a, b) => a - b)[Math.min(values.length - 1, Math.floor(values.length * part))];
}

export const median = (values) => quantile(values, 0.5);

/** Takes each measure in turn, round after round, so that a busy moment of the machine falls on all alike. */
export async function inTurns(rounds, measures) {
  const results = measures.map(() => []);
  for (let round = 0; round < rounds; round++) {
    for (const [slot, measure] of measures.entries()) if (measure) results[slot].push(await measure());
  }
  return results;
}

/** With one round more, which does not count: a server that has just started is still compiling its code. */
export async function warmInTurns(rounds, measures) {
  return (await inTurns(rounds + 1, measures)).map((results) => results.slice(1));
}

const digits = (value) => value.toLocaleString('en-US', { maximumSignificantDigits: 3 });

function figure(runs, unit) {
  if (runs.length === 0) return '-';
  const spread = runs.length > 1 ? ` (${digits(Math.min(...runs))} to ${digits(Math.max(...runs))})` : '';
  return `${digits(median(runs))}${unit}${spread}`;
}

/**
 * A row is `{work, ours, baseline, unit}`, with `atLeast` or `atMost` for the ratio of ours to the baseline. Each of the
 * two is a number, or those of several runs.
 */
export function formatRow({ work, unit, atLeast, atMost, ...row }) {
  const [ours, baseline] = [row.ours, row.baseline].map((runs) => [runs ?? []].flat());
  const ratio = baseline.length === 0 ? undefined : median(ours) / median(baseline);
  const bound = atLeast ?? atMost;
  const target = bound === undefined ? '-' : `${atLeast ? '≥' : '≤'} ${digits(bound)}×`;
  const met =
    ratio === undefined || bound === undefined ? '-' : (atLeast ? ratio >= bound : ratio <= bound) ? 'yes' : 'no';
  return `| ${[work, figure(ours, unit), figure(baseline, unit), ratio === undefined ? '-' : `${digits(ratio)}×`, target, met].join(' | ')} |`;
}

export const HEADER = '| Work | Ours | Baseline | Ratio | Target | Met |\n|---|---|---|---|---|---|';
