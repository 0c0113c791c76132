import { MAX_HISTORY_ANCHORS } from '../anchor/history.js';
import { NO_PREVIOUS } from '../anchor/leaf.js';
import { parseTimeline } from '../anchor/timeline.js';
import { equalBytes } from '../encoding.js';
import { Fault, type Refusal } from './faults.js';
import type { Question, Server } from './inputs.js';
import type { Context } from './statements.js';
import { anchoredLength, type StatusAnswer } from './statuses.js';

/** By when one server had a chain's anchors. An anchor with no date of its own takes that of the next that has one. */
export class Timeline {
  readonly server: Server;
  /** The anchors after `ends[n - 1]` and up to `ends[n]` were had by `times[n]`. */
  readonly ends: number[] = [];
  readonly times: number[] = [];
  /** The server's own status, if it gave one that names an anchor. */
  readonly status?: StatusAnswer;
  /** Whether every anchor that the status covers has a date of its own. */
  isExact = false;
  /** Whether the server says that it was following the log when the chain began. */
  sawBeginning = false;
  refusal?: Refusal;

  constructor(server: Server, status?: StatusAnswer) {
    this.server = server;
    this.status = status;
  }

  get end(): number {
    return this.ends.at(-1) ?? 0;
  }

  add(length: number, time: number): void {
    if (length <= this.end) return;
    if (time !== this.times.at(-1)) this.times.push(time);
    this.ends[this.times.length - 1] = length;
  }

  /** The longest anchor that is dated at or before `time`, even if the server's clock once stepped back. */
  lengthAt(time: number): number {
    return this.ends[this.times.findLastIndex((dated) => dated <= time)] ?? 0;
  }
}

/** The log has a reason to lie about times, so its clock counts only where its word stands for the witnesses'. */
export function givesDates({ policy, trustLog }: Question, { witness }: Server): boolean {
  return policy.quorum === 'none' && trustLog ? !witness : witness !== undefined;
}

/** Reads the signed timeline of each server whose clock counts, as far as it checks. */
export function readTimelines(
  context: Context,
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

async function readPages({ evidence, checker }: Context, tag: Uint8Array, timeline: Timeline): Promise<void> {
  const { anchor } = timeline.status!.latest!;
  // A status dates a chain's only anchor by itself.
  if (equalBytes(anchor.previous, NO_PREVIOUS)) timeline.add(anchor.length, timeline.status!.times!.first);
  const pages = evidence.timeline(timeline.server, tag);
  for (let count = 0; timeline.end < anchor.length;) {
    const page = checker.checkNote(timeline.server, await pages(timeline.end), parseTimeline);
    if (!equalBytes(page.tag, tag)) throw new Fault('other-subject');
    // The chain may have grown since the status.
    const took = page.took.filter(({ length }) => length <= anchor.length);
    if (page.after !== timeline.end || took.length === 0) throw new Fault('timeline-gap');
    if ((count += took.length) > MAX_HISTORY_ANCHORS) throw new Fault('too-long');
    timeline.sawBeginning = page.backlog === 0;
    for (const { length, time } of took) timeline.add(length, time);
  }
  timeline.isExact = true;
}

/**
 * Where a signed timeline ends early or is absent, adds the dates that statuses and cosignatures give.
 * @param firstLength that of the chain's first anchor.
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
    // A cosignature may have no time, which is written as 0.
    if (cosigner) timeline.add(anchoredLength(answer), cosigner.time || now);
  }
}
