import type { ChainReport } from '../../proofs/report/report.js';
import { absentAtStart } from '../../proofs/report/words.js';
import type { ChainDetails } from './chain-details.js';
import { splitIntoSegments, type Segment } from './segments.js';
import { runsOf, type Member, type Trail } from './trails.js';

/** What became of some records, the worst first. */
export const STATES = ['altered', 'missing', 'late', 'unanchored', 'unconfirmed', 'verified', 'expired'] as const;
export type State = (typeof STATES)[number];

/** Consecutive records of a trail that are in one state. */
export interface Stretch {
  state: State;
  meaning: string;
  /** The chains that hold its first and last records, and their positions there. */
  first: { chain: string; record: number };
  last: { chain: string; record: number };
  /** When those two were witnessed. Null if no quorum has dated them. */
  start: number | null;
  end: number | null;
}

/** With one of these reasons, the anchors that a file matches may not be the true ones, or all of them. */
const IN_DOUBT = new Set<ChainReport['reason']>(['split-view', 'no-witness', 'no-answer', 'no-history', 'stale']);

const WITH_NO_FILE = {
  missing: 'anchored, but no file holds them',
  unconfirmed: 'no file could be matched to them',
  expired: 'witnessed before the period',
};

export function splitIntoStretches(trail: Trail, details: ReadonlyMap<string, ChainDetails>): Stretch[] {
  return runsOf(trail).flatMap((run) => {
    const joined: Stretch[] = [];
    for (const stretch of run.flatMap((member) => stretchesOf(member, details))) {
      const before = joined.at(-1);
      if (run.length > 1 && before?.state === stretch.state)
        Object.assign(before, { last: stretch.last, end: stretch.end });
      else joined.push(stretch);
    }
    return joined;
  });
}

function stretchesOf(member: Member, details: ReadonlyMap<string, ChainDetails>): Stretch[] {
  const at = (record: number): Stretch['first'] => ({ chain: member.label, record });
  if (member.kind !== 'present') {
    const { length, first_witnessed: start, last_witnessed: end } = member.chain;
    return [
      {
        state: member.kind,
        meaning: WITH_NO_FILE[member.kind],
        first: at(1),
        last: at(Math.max(1, length)),
        start,
        end,
      },
    ];
  }
  const { chain } = member;
  const own = details.get(chain.tag);
  return splitIntoSegments(chain, own).flatMap((segment) => {
    const { from, to, meaning } = segment;
    const state = stateOf(segment, chain, own);
    const start = from === 1 ? chain.first_witnessed : witnessedTime(chain, from);
    return state ? { state, meaning, first: at(from), last: at(to), start, end: witnessedTime(chain, to) } : [];
  });
}

/** The time by which a quorum had a record. One that is older than all the dated ones takes the first of their dates. */
export function witnessedTime({ witnessed }: ChainReport, record: number): number | null {
  return witnessed.find(({ to }) => to >= record)?.time ?? null;
}

/** Undefined for records that were anchored after the as-of time, and so need not be here. */
function stateOf({ kind, from, to }: Segment, chain: ChainReport, details?: ChainDetails): State | undefined {
  const { reason, anchored, since } = chain;
  if (kind === 'wrong') return 'altered';
  if (kind === 'missing' || kind === 'incomplete') return 'missing';
  if (IN_DOUBT.has(reason)) return 'unconfirmed';
  if (kind === 'covered') return 'verified';
  // With too few dates every old record looks late, which is worth saying only where it is the chain's reason.
  if (kind === 'late') return details?.isExactlyDated || reason === 'witnessed-late' ? 'late' : 'unconfirmed';
  if (kind === 'uncovered') return anchored !== null && from > anchored ? 'unanchored' : 'unconfirmed';
  if (to > absentAtStart(chain)) return reason === null || reason === 'truncated' ? undefined : 'unconfirmed';
  return reason === null || (witnessedTime(chain, to) ?? Infinity) < (since ?? 0) ? 'expired' : 'unconfirmed';
}
