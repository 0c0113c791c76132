import { MAX_HISTORY_ANCHORS } from '../anchor/history.js';
import { NO_PREVIOUS } from '../anchor/leaf.js';
import { parseTimeline } from '../anchor/timeline.js';
import { equalBytes } from '../encoding.js';
import { AnswerFault, type ServerFailure } from './faults.js';
import type { Question, Server } from './inputs.js';
import type { DecisionContext } from './statements.js';
import { anchoredLength, type StatusAnswer } from './statuses.js';

/**
 * The times by which one server had a chain's anchors. An anchor with no date of its own takes the date of the next one
 * that has one, so leaving out a date can only make an anchor look later.
 */
export class Timeline {
  readonly server: Server;
  /** The server had the anchors longer than `ends[n - 1]`, up to the length `ends[n]`, by `times[n]`. */
  readonly ends: number[] = [];
  readonly times: number[] = [];
  /** The server's own status, if it gave one that names an anchor. */
  readonly status?: StatusAnswer;
  /** Whether every anchor that the status covers has a date of its own. */
  isExact = false;
  /** Whether the server says that it was following the log when the chain began. */
  sawBeginning = false;
  /** Why the server's signed timeline could not be read to its end. */
  refusal?: ServerFailure;

  constructor(server: Server, status?: StatusAnswer) {
    this.server = server;
    this.status = status;
  }

  /** The length of the longest anchor that has a date. */
  get end(): number {
    return this.ends.at(-1) ?? 0;
  }

  /** Dates the anchors up to `length` that have no date yet. */
  add(length: number, time: number): void {
    if (length <= this.end) return;
    if (time !== this.times.at(-1)) this.times.push(time);
    this.ends[this.times.length - 1] = length;
  }

  /** The length of the longest anchor dated at or before `time`, even if the server's clock once stepped back. */
  lengthAt(time: number): number {
    return this.ends[this.times.findLastIndex((dated) => dated <= time)] ?? 0;
  }
}

/**
 * Whether a server's clock counts. The log has a motive to lie about times, so only the witnesses' clocks do, except
 * under `quorum none` with `trustLog`, where only the log's does.
 */
export function givesDates({ policy, trustLog }: Question, { witness }: Server): boolean {
  return policy.quorum === 'none' && trustLog ? !witness : witness !== undefined;
}

/** Reads the signed timeline of each server whose clock counts. One that breaks off keeps its valid pages. */
export function readTimelines(
  context: DecisionContext,
  tag: Uint8Array,
  answers: readonly StatusAnswer[],
): Promise<Timeline[]> {
  const dating = context.checker.servers.filter((server) => givesDates(context.question, server));
  const read = dating.map(async (server) => {
    const status = answers.find((answer) => answer.server === server && answer.times);
    const timeline = new Timeline(server, status);
    if (status)
      await readPages(context, tag, timeline).catch((error: unknown) => (timeline.refusal = { server, error }));
    return timeline;
  });
  return Promise.all(read);
}

async function readPages({ evidence, checker }: DecisionContext, tag: Uint8Array, timeline: Timeline): Promise<void> {
  const { anchor } = timeline.status!.latest!;
  // If the chain has only one anchor, the status already dates it, and no page is needed.
  if (equalBytes(anchor.previous, NO_PREVIOUS)) timeline.add(anchor.length, timeline.status!.times!.first);
  const pages = evidence.timeline(timeline.server, tag);
  for (let count = 0; timeline.end < anchor.length;) {
    const page = checker.checkNote(timeline.server, await pages(timeline.end), parseTimeline);
    if (!equalBytes(page.tag, tag)) throw new AnswerFault('other-subject');
    // The chain may have grown since the status.
    const took = page.took.filter(({ length }) => length <= anchor.length);
    if (page.after !== timeline.end || took.length === 0) throw new AnswerFault('timeline-gap');
    count += took.length;
    if (count > MAX_HISTORY_ANCHORS) throw new AnswerFault('too-long');
    timeline.sawBeginning = page.backlog === 0;
    for (const { length, time } of took) timeline.add(length, time);
  }
  timeline.isExact = true;
}

/**
 * Fills in a timeline that ends early or is absent, with the dates that statuses and cosignatures give.
 * @param firstLength the length of the chain's first anchor.
 */
export function addKnownDates(
  { now }: Question,
  timeline: Timeline,
  answers: readonly StatusAnswer[],
  firstLength: number,
): void {
  const { server, status } = timeline;
  if (status) timeline.add(firstLength, status.times!.first);
  for (const dated of [status?.earlier, status])
    if (dated?.times) timeline.add(anchoredLength(dated), dated.times.last);
  for (const answer of answers.toSorted((a, b) => anchoredLength(a) - anchoredLength(b))) {
    const cosigner = answer.checkpoint.cosigners.find(({ witness }) => witness === server.witness);
    // A cosignature with the time 0 is undated, so it shows only that the witness has the anchor by now.
    if (cosigner) timeline.add(anchoredLength(answer), cosigner.time || now);
  }
}
