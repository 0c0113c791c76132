import type { ChainReport } from '../../proofs/report/report.js';
import { absentAtStart, capitalise, describeWitnessed, range } from '../../proofs/report/words.js';
import { formatTime } from '../../proofs/time.js';
import { note } from './components.js';
import { h, type Child } from './markup.js';
import type { ChainResult } from './check.js';
import { compactList } from './lists.js';

/** Lists when each anchor was witnessed. Anchors with the same time are shown as one range. */
export function witnessedList({ report, details }: ChainResult): Child {
  const { witnessed } = report;
  const [last, covered] = [witnessed.at(-1), absentAtStart(report) + report.covered];
  if (!last || !details) return false;
  const notes = [
    details.isLogsClock
      ? 'These times are the log’s word alone.'
      : 'By each time, a quorum of witnesses had the anchor.',
    !details.isExactlyDated && 'Too few gave timelines, so an anchor may have been witnessed before the time shown.',
    covered < last.to &&
      `No anchor confirms what you gave for ${range(covered + 1, last.to)}, so the times there date only the anchors.`,
  ];
  return [compactList(witnessed, describeWitnessed, 'times'), note(notes.filter(Boolean).join(' '))];
}

/** The records that were witnessed late, each with its chain's name if there are several chains. */
export function lateList(chains: readonly ChainReport[]): Child {
  const ranges = chains.flatMap(({ chain, late }) => late.map((one) => ({ ...one, chain })));
  const describe = ({ chain, from, to, claimed, witnessed }: (typeof ranges)[number]): Child => [
    h('strong', '', capitalise(range(from, to)), chains.length > 1 && [' of ', h('bdi', '', chain)]),
    `: dated ${from === to ? '' : 'from '}${formatTime(claimed)}, witnessed by ${formatTime(witnessed)}`,
  ];
  return ranges.length > 0 && compactList(ranges, describe, 'ranges');
}
