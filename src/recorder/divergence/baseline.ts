/** A floor on the deviation, about 28% on the log scale, so that a very regular agent is not flagged for one byte. */
const MIN_DEVIATION = 0.25;
/** The share of a window that is assumed not to be outliers. */
const ORDINARY_SHARE = 0.8;
/** That share of a normal sample lies within this many standard deviations of the mean. */
const ORDINARY_DEVIATIONS = 1.2816;
const OUTLIER_DEVIATIONS = 4;

export interface Baseline {
  mean: number;
  deviation: number;
}

/**
 * Estimates the mean and standard deviation of two or more values. Outliers are first dropped by their distance from
 * the median, because they would widen the deviation and hide the next outlier.
 */
export function estimateBaseline(values: readonly number[]): Baseline {
  const sorted = new Float64Array(values).sort();
  const median = sorted[sorted.length >> 1]!;
  const distances = sorted.map((value) => Math.abs(value - median)).sort();
  const spread = distances[Math.ceil(ORDINARY_SHARE * distances.length) - 1]! / ORDINARY_DEVIATIONS;
  const cutoff = OUTLIER_DEVIATIONS * Math.max(spread, MIN_DEVIATION);
  const inliers = values.filter((value) => Math.abs(value - median) <= cutoff);

  const mean = inliers.reduce((sum, value) => sum + value, 0) / inliers.length;
  const variance = inliers.reduce((sum, value) => sum + (value - mean) ** 2, 0) / (inliers.length - 1);
  // A deviation estimated from few values is often too small. This approximates Student's t correction at four
  // deviations.
  const smallSampleFactor = 1 + 5 / inliers.length;
  return { mean, deviation: Math.max(Math.sqrt(variance) * smallSampleFactor, MIN_DEVIATION) };
}
