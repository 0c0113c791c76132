/** What a log says of one of its witnesses, or of several that share an address. Nothing signs it. */
export interface WitnessProgress {
  /** As the log's own policy names them, with commas between them. */
  names: string;
  /** How many of the log's leaves the witness has not cosigned. */
  lag: number;
  /** Whether the log's last attempt at it failed. */
  isFailing: boolean;
}

/** Reads the witnesses' progress from a log's `/metrics`. */
export function parseWitnessProgress(metrics: string): WitnessProgress[] {
  const valuesOf = (metric: string): Map<string, number> => {
    const rows = metrics.matchAll(new RegExp(`^${metric}\\{witness="(.*)"\\} (-?\\d{1,15})$`, 'gm'));
    return new Map(Array.from(rows, ([, label, value]) => [label!, Number(value)]));
  };
  const failing = valuesOf('anchorlog_witness_failing');
  return Array.from(valuesOf('anchorlog_witness_lag'), ([label, lag]) => ({
    names: label.replace(/\\(.)/g, '$1'),
    lag,
    isFailing: failing.get(label) === 1,
  }));
}
