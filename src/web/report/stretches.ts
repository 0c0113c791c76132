import type { ChainReport } from '../../../proofs/report/report.js';
import type { Sketch } from '../jobs/sketch.js';

/** The records from `from` to `to`, both included. */
export interface Stretch {
  kind: 'covered' | 'uncovered' | 'wrong' | 'missing' | 'unseen';
  from: number;
  to: number;
  meaning: string;
}

/** A chain from its first record to the last that the file or an anchor knows of. */
export function stretchesOf({ reason, records, covered, divergence }: ChainReport, sketch?: Sketch): Stretch[] {
  const anchored = sketch?.anchors.at(-1) ?? 0;
  const stretches: Stretch[] = [];
  const upTo = (to: number, kind: Stretch['kind'], meaning: string): void => {
    const from = (stretches.at(-1)?.to ?? 0) + 1;
    if (from <= to) stretches.push({ kind, from, to, meaning });
  };
  const uncovered = 'in the file, but confirmed by no witnessed anchor';

  if (sketch?.isLogsWord) upTo(covered, reason ? 'uncovered' : 'covered', 'anchored, on the log’s word alone');
  else upTo(covered, 'covered', 'covered by a witnessed anchor');
  if (!divergence) {
    upTo(
      records,
      'uncovered',
      records > anchored && covered === anchored && covered > 0 ? 'the unanchored tail' : uncovered,
    );
    upTo(anchored, 'unseen', reason ? 'anchored, but not checked here' : 'anchored later, and not in the file');
  } else if (reason === 'truncated') {
    upTo(records, 'uncovered', uncovered);
    upTo(divergence.anchored!, 'missing', 'anchored, but missing from the file');
    upTo(anchored, 'unseen', 'anchored after the as-of time');
  } else if (reason === 'replaced') {
    const { after, record } = divergence;
    upTo(after, 'uncovered', uncovered);
    upTo(record, 'wrong', record === after + 1 ? 'not what was anchored' : 'the first change is among these');
    upTo(records, 'uncovered', 'after the change, so not confirmed');
    upTo(anchored, 'unseen', 'anchored, but not in the file');
  } else {
    upTo(divergence.record - 1, 'uncovered', uncovered);
    upTo(divergence.record, 'wrong', 'the first bad record');
    upTo(anchored, 'unseen', 'anchored, but not read');
  }
  return stretches;
}
