import { pagesOf, readAnchorOf, type Pages } from '../anchor/history.js';
import type { HashedAnchor } from '../anchor/leaf.js';
import { parseStatusList, type ListedChain } from '../anchor/status-list.js';
import { parseStatus } from '../anchor/status.js';
import { equalBytes, toHex } from '../encoding.js';
import { checkInclusions, isSameTree } from '../merkle/check.js';
import { decodeBundle } from '../tlog/entry-bundle.js';
import { checkProofPath, parseInclusionProof } from '../tlog/inclusion-proof.js';
import { meetsQuorum, type Policy } from '../tlog/policy.js';
import { AnswerFault } from './faults.js';
import type { Server, SignedAnswer } from './inputs.js';
import { serversOf } from './poll.js';
import { witnessesAmong } from './quorum.js';
import type { ScannedAnchors } from './scan/chain.js';
import type { CheckedAnswer, StatementChecker } from './statements.js';

/** A checked status: it says which anchor is the chain's latest under the server's checkpoint. */
export interface StatusAnswer extends CheckedAnswer {
  /** The latest anchor, with its leaf index. Absent if the server says that the chain has no anchor. */
  latest?: HashedAnchor & { index: number };
  /** When the server took the first and the latest anchor or, from a scan, by when it had them. */
  times?: { first: number; last: number };
  /** The same server's answer as of an earlier time, from a version 1 bundle. */
  earlier?: StatusAnswer & { asOf: number };
  /** Set if a scan found the anchors. */
  scanned?: ScannedAnchors & { datingError?: unknown };
  /** Set if a status list gave the chain's whole timeline, and its history, which is yet to be checked. */
  listed?: ListedChain & { history: Pages };
}

/** The answers in each status list by tag, so that it is checked once for all its chains. */
const checkedLists = new WeakMap<
  SignedAnswer,
  { checker: StatementChecker; server: Server; answers: Map<string, StatusAnswer> }
>();

export function anchoredLength({ latest }: StatusAnswer): number {
  return latest?.anchor.length ?? 0;
}

export function longestAnchored(answers: readonly StatusAnswer[]): number {
  return Math.max(0, ...answers.map(anchoredLength));
}

export function anchoredProfile(answers: readonly StatusAnswer[]): string | undefined {
  return answers.find(({ latest }) => latest)?.latest!.anchor.profile;
}

/** The time at which each server took the chain's first anchor. */
export function firstTimes(answers: readonly StatusAnswer[]): Map<Server, number> {
  return new Map(answers.flatMap(({ server, times }) => (times ? [[server, times.first]] : [])));
}

/** The same, but from a scan the last time without the chain, since the log may have withheld later cosignatures. */
export function startTimes(answers: readonly StatusAnswer[]): Map<Server, number> {
  return new Map(
    answers.flatMap(({ server, times, scanned }) => (times ? [[server, scanned?.lackedAt(1) ?? times.first]] : [])),
  );
}

/**
 * Checks one server's status, with the inclusion proof of its latest anchor.
 * @throws the reason why the server counts as silent.
 */
export function checkStatus(
  checker: StatementChecker,
  tag: Uint8Array,
  server: Server,
  signed: SignedAnswer,
): StatusAnswer {
  if (signed.list) {
    // A chain with no anchor is listed too, so one that is left out is never taken to have none.
    const listed = checkStatusList(checker, server, signed).get(toHex(tag));
    if (!listed) throw new AnswerFault('other-subject');
    return listed;
  }
  const { claim, ...answer } = checker.checkAnswer(server, signed, parseStatus);
  if (!equalBytes(claim.tag, tag)) throw new AnswerFault('other-subject');
  if (!claim.latest) return answer;

  if (signed.proof === undefined) throw new AnswerFault('no-proof');
  const proof = parseInclusionProof(signed.proof);
  if (proof.checkpoint.origin !== claim.origin || !isSameTree(proof.checkpoint, claim)) {
    throw new AnswerFault('proof-of-other-tree');
  }
  const latest = { ...readAnchorOf(tag, checkProofPath(proof)), index: proof.index };
  if (!equalBytes(latest.hash, claim.latest)) throw new AnswerFault('proof-of-other-anchor');
  const earlier = signed.earlier && { ...checkStatus(checker, tag, server, signed.earlier), asOf: signed.earlier.asOf };
  return { ...answer, latest, times: { first: claim.first, last: claim.last }, earlier };
}

/** Checks one server's status list as `checkStatus` would each of its chains. @returns the answers by tag, in hex. */
export function checkStatusList(
  checker: StatementChecker,
  server: Server,
  signed: SignedAnswer,
): ReadonlyMap<string, StatusAnswer> {
  const known = checkedLists.get(signed);
  if (known?.checker === checker && known.server === server) return known.answers;

  const { claim, checkpoint, madeAt } = checker.checkAnswer(server, signed, parseStatusList);
  const answers = new Map<string, StatusAnswer>();
  const proven: NonNullable<StatusAnswer['latest']>[] = [];
  for (const chain of claim.chains) {
    const answer: StatusAnswer = { server, checkpoint, madeAt, signed };
    answers.set(toHex(chain.tag), answer);
    if (!chain.latest) continue;
    const [index, leaves] = signed.list!.anchors[proven.length] ?? [];
    const leaf = leaves && [...decodeBundle(leaves)].at(-1);
    if (!leaf) throw new AnswerFault('no-proof');
    const latest = { index: index!, ...readAnchorOf(chain.tag, leaf) };
    if (!equalBytes(latest.hash, chain.latest)) throw new AnswerFault('proof-of-other-anchor');
    proven.push(latest);
    answer.latest = latest;
    answer.times = { first: chain.first, last: chain.last };
    if (chain.took.length > 0) answer.listed = { history: pagesOf(leaves), ...chain };
  }
  if (!checkInclusions(proven, claim, signed.list!.path)) throw new AnswerFault('proof-of-other-tree');
  checkedLists.set(signed, { checker, server, answers });
  return answers;
}

/**
 * The length of the longest anchor that a quorum vouches for. A witness vouches for an anchor if that anchor, or a
 * later one, is proven by the witness's own status or under a checkpoint that it cosigned.
 */
export function vouchedLength(policy: Policy, answers: readonly StatusAnswer[]): number {
  const isVouchedFor = (length: number): boolean => {
    const proving = answers.filter((answer) => anchoredLength(answer) >= length);
    const cosigners = proving.flatMap(({ checkpoint }) => checkpoint.cosigners.map(({ witness }) => witness));
    return meetsQuorum(policy, [...witnessesAmong(serversOf(proving)), ...cosigners]);
  };
  return Math.max(0, ...answers.map(anchoredLength).filter(isVouchedFor));
}
