import { toHex } from '../encoding.js';
import { parseScheme } from '../private/scheme.js';
import { formatTime } from '../time.js';
import { checkAnchorList, listAnchors, type ListedAnchor } from '../verdict/anchor-list.js';
import type { Witnessing } from '../verdict/decide.js';
import { verdictOf, type Outcome, type Verdict } from '../verdict/reasons.js';
import { describeError, describePoll, findFalseStatuses, summariseAnswers } from './answers.js';
import type { ChainReport } from './report.js';
import { isExactlyDated, witnessedTimes } from './times.js';
import { countWithNoun, formatCount } from './words.js';

type Shared = 'reason' | 'detail' | 'profile' | 'anchored' | 'checkpoint' | 'answered' | 'silent' | 'as_of';

export interface HistorySummary extends Pick<ChainReport, Shared | 'first_witnessed' | 'last_witnessed'> {
  complete: boolean;
  tag: string;
}

export interface ExplainedHistory {
  verdict: Verdict;
  summary: HistorySummary;
  /** With a record, only the first anchor that covers it. */
  anchors: AsyncIterable<ListedAnchor> | Iterable<ListedAnchor>;
  /** Sentences about servers that were silent, withheld a list or gave a false status. */
  warnings: string[];
}

/** Builds the output of `anchorlog history`. */
export async function explainHistory(witnessing: Witnessing, record?: number): Promise<ExplainedHistory> {
  const { question, state } = witnessing;
  const outcome = checkAnchorList(witnessing, record);
  const covering = record === undefined ? undefined : await findCovering(witnessing, record);
  const { first_witnessed, last_witnessed } = witnessedTimes(witnessing);
  const summary = {
    complete: !outcome,
    reason: outcome?.reason ?? null,
    detail: outcome
      ? describeIncomplete(outcome, witnessing, record)
      : describeComplete(witnessing, record, covering?.[0]),
    tag: toHex(state.tag),
    profile: state.profile ? parseScheme(state.profile).profile : null,
    anchored: state.answers.length > 0 ? state.anchored : null,
    ...summariseAnswers(question, state),
    first_witnessed,
    last_witnessed,
  };
  return {
    verdict: verdictOf(outcome),
    summary,
    anchors: covering ?? listAnchors(witnessing),
    warnings: describeServerProblems(witnessing),
  };
}
function describeServerProblems({ state }: Witnessing): string[] {
  return [
    ...state.silent.map(({ server, error }) => `${server.name} is silent: ${describeError(error)}.`),
    ...state.anchors.refusals.map(({ server, error }) => `No history from ${server.name}: ${describeError(error)}.`),
    ...state.timelines.flatMap(({ server, refusal }) =>
      refusal ? `No timeline from ${server.name}: ${describeError(refusal.error)}.` : [],
    ),
    ...findFalseStatuses(state.answers).map(({ message }) => message),
  ];
}

async function findCovering(witnessing: Witnessing, record: number): Promise<ListedAnchor[]> {
  for await (const anchor of listAnchors(witnessing)) if (anchor.length >= record) return [anchor];
  return [];
}

function describeComplete(witnessing: Witnessing, record?: number, anchor?: ListedAnchor): string {
  const isExact = isExactlyDated(witnessing);
  const caveat = isExact ? '' : ' Too few gave timelines, so an anchor may have been witnessed before the time shown.';
  if (!anchor) return `No witnessed anchor is missing from this list.${caveat}`;
  const when = `${isExact ? 'at' : 'by'} ${formatTime(anchor.witnessed!)}`;
  return `Record ${formatCount(record!)} was witnessed ${when}, under the anchor of ${countWithNoun(anchor.length, 'record')}.${caveat}`;
}

function describeIncomplete(outcome: Outcome, { question, state }: Witnessing, record: number | undefined): string {
  const pollDetail = describePoll(outcome, question, state, 'a later anchor');
  if (pollDetail) return pollDetail;
  if (outcome.reason === 'no-history') return "Nobody gave the full list of the chain's anchors.";
  if (state.anchored === 0) return 'The chain was never anchored.';
  const when = question.asOf === undefined ? '' : ` by ${formatTime(question.asOf)}`;
  if (record === undefined) return `The chain had no anchor${when}.`;
  return `No anchor that was witnessed${when} covers record ${formatCount(record)}.`;
}
