/** So that a perfectly regular agent is not flagged for one more byte. On the log scale, about 28%. */
const LEAST_DEVIATION = 0.25;
/** The share of a window that is taken to be ordinary, and the standard deviations that hold it in a normal sample. */
const [ORDINARY, ORDINARY_DEVIATIONS] = [0.8, 1.2816];
const OUTLYING_DEVIATIONS = 4;

export interface Baseline {
  mean: number;
  deviation: number;
}

/** The mean and standard deviation of two or more values, less their outliers, which would hide the next one. */
export function baselineOf(values: readonly number[]): Baseline {
  const sorted = new Float64Array(values).sort();
  const median = sorted[sorted.length >> 1]!;
  const distances = sorted.map((value) => Math.abs(value - median)).sort();
  const spread = distances[Math.ceil(ORDINARY * distances.length) - 1]! / ORDINARY_DEVIATIONS;
  const reach = OUTLYING_DEVIATIONS * Math.max(spread, LEAST_DEVIATION);
  const kept = values.filter((value) => Math.abs(value - median) <= reach);

  const mean = kept.reduce((sum, value) => sum + value, 0) / kept.length;
  const variance = kept.reduce((sum, value) => sum + (value - mean) ** 2, 0) / (kept.length - 1);
  // An estimate from few values is often too small. This is about Student's correction at four deviations.
  const allowance = 1 + 5 / kept.length;
  return { mean, deviation: Math.max(Math.sqrt(variance) * allowance, LEAST_DEVIATION) };
}
