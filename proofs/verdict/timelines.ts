import type { Pages } from '../anchor/history.js';
import { NO_PREVIOUS } from '../anchor/leaf.js';
import type { Statement } from '../anchor/statement.js';
import { parseTimeline, type TimelinePage } from '../anchor/timeline.js';
import { equalBytes } from '../encoding.js';
import type { KnownEnd } from './anchors.js';
import { AnswerFault } from './faults.js';
import type { Question, Server } from './inputs.js';
import { serversOf } from './poll.js';
import { areComplete, areQuorum } from './quorum.js';
import type { DecisionContext } from './context.js';
import { anchoredLength, type StatusAnswer } from './statuses.js';
import { Timeline } from './timeline.js';

/**
 * Whether a server's clock counts. The log has a motive to lie about times, so only the witnesses' clocks do, except
 * under `quorum none` with `trustLog`, where only the log's does.
 */
export function givesDates({ policy, trustLog }: Question, { witness }: Server): boolean {
  return policy.quorum === 'none' && trustLog ? !witness : witness !== undefined;
}

/**
 * Reads the signed timeline of each server whose clock counts, from `after` on. One that breaks off keeps its valid
 * pages. With an as-of time, reading may stop early, at `end`.
 */
export async function readTimelines(
  context: DecisionContext,
  tag: Uint8Array,
  answers: readonly StatusAnswer[],
  { after, last }: { after: number; last: number },
): Promise<{ timelines: Timeline[]; end?: KnownEnd }> {
  const { question, checker } = context;
  const statusOf = (server: Server): StatusAnswer | undefined =>
    answers.find((answer) => answer.server === server && answer.times);
  const timelines = checker.servers
    .filter((server) => givesDates(question, server))
    .map((server) => new Timeline(question, server, after, statusOf(server)));
  for (const timeline of timelines) {
    const { scanned } = timeline.status ?? {};
    for (const [length, time] of scanned?.dates() ?? []) timeline.add(length, time);
    if (scanned?.datingError) timeline.refusal = { server: timeline.server, error: scanned.datingError };
  }
  let readers = timelines
    .filter(({ status }) => status?.signed)
    .map((timeline) => new TimelineReader(context, tag, timeline));
  let end: KnownEnd | undefined;
  while (readers.length > 0 && !end) {
    await Promise.all(readers.map((reader) => reader.readPage()));
    readers = readers.filter(({ timeline }) => !timeline.isExact && !timeline.refusal);
    end = agreedEnd(question, readers, last);
  }
  for (const { timeline } of readers) timeline.isExact = true;
  return { timelines, end };
}

/**
 * Returns the anchor at which the latest pages end, if no later one matters. Every mirror that has more must sign the
 * same leaf hash there, and say that all later anchors came after the as-of time. Those mirrors must be a quorum, and
 * leave none. Otherwise the history is read up to the latest anchor, which has a proof.
 */
function agreedEnd({ policy, asOf }: Question, readers: readonly TimelineReader[], last: number): KnownEnd | undefined {
  const [first] = readers;
  if (asOf === undefined || !first?.page?.last) return undefined;
  const end = { length: first.timeline.end, hash: first.page.last };
  const agrees = ({ page }: TimelineReader): boolean => {
    const { length, time } = page!.took.at(-1)!;
    return (
      length === end.length && time > asOf && page!.ordered <= length && equalBytes(page!.last ?? NO_PREVIOUS, end.hash)
    );
  };
  const servers = serversOf(readers.map(({ timeline }) => timeline));
  const areEnough = areQuorum(policy, servers) && areComplete(policy, servers);
  return end.length >= last && areEnough && readers.every(agrees) ? end : undefined;
}

class TimelineReader {
  readonly timeline: Timeline;
  /** The latest page. */
  page?: Omit<TimelinePage, keyof Statement>;
  readonly #context: DecisionContext;
  readonly #tag: Uint8Array;
  readonly #pages: Pages<string>;

  constructor(context: DecisionContext, tag: Uint8Array, timeline: Timeline) {
    this.timeline = timeline;
    this.#context = context;
    this.#tag = tag;
    this.#pages = context.evidence.timeline(timeline.server, tag);
  }

  async readPage(): Promise<void> {
    const { timeline } = this;
    const { latest, times } = timeline.status!;
    const { length, previous } = latest!.anchor;
    // A status dates a chain's only anchor. Its page adds only the backlog, which matters if it may have expired.
    const isOnlyAnchor = equalBytes(previous, NO_PREVIOUS);
    try {
      const isNeeded = !isOnlyAnchor || this.#context.question.since !== undefined;
      if (isNeeded && timeline.end < length) await this.#addPage(length);
    } catch (error) {
      if (!isOnlyAnchor) timeline.refusal = { server: timeline.server, error };
    }
    if (isOnlyAnchor) timeline.add(length, times!.first);
    timeline.isExact = timeline.end >= length;
  }

  async #addPage(latest: number): Promise<void> {
    const { timeline } = this;
    const { listed } = timeline.status!;
    const page = listed
      ? { ...listed, after: 0, ordered: Infinity, last: undefined }
      : this.#context.checker.checkNote(timeline.server, await this.#pages(timeline.end), parseTimeline);
    if (!equalBytes(page.tag, this.#tag)) throw new AnswerFault('other-subject');
    // A bundle's page may start earlier than was asked, and the chain may have grown since the status.
    const took = page.took.filter(({ length }) => length > timeline.end && length <= latest);
    if (page.after > timeline.end || took.length === 0) throw new AnswerFault('timeline-gap');
    timeline.backlog = page.backlog;
    for (const { length, time } of took) timeline.add(length, time);
    this.page = page;
  }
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
