import type { ChainReport } from '../../../proofs/report/report.js';

const GAP = /^Records? (?:[\d,]+ to )?([\d,]+) (?:is|are) missing/;

/**
 * The last of the records that are absent before a file, if that is why the chain fails. The first is the divergence.
 * A report has no field for it, so it is read from the start of the sentence, where no user's text can stand.
 */
export function endOfGap({ reason, detail }: ChainReport): number | undefined {
  const last = reason === 'sequence-mismatch' ? GAP.exec(detail)?.[1] : undefined;
  return last === undefined ? undefined : Number(last.replaceAll(',', ''));
}
