// This folder explains decisions. It has the sentences, the advice and the findings that the command and the web page
// share. This file defines the JSON reports. Start at `explainChain` in chain.ts, or `FolderExplainer` in folder.ts.
// A report copies its verdict from the decision, and nothing here may change one.

import type { ValidSignature } from '../authorship/check.js';
import type { Finding } from '../profiles/profile.js';
import type { Divergence } from '../verdict/comparison.js';
import type { LateRange } from '../verdict/delay.js';
import type { Reason, Verdict } from '../verdict/reasons.js';

export type { Divergence };

/** The fields that a chain's report and a folder's report share. Times are Unix seconds. */
export interface Summary {
  verdict: Verdict;
  reason: Reason | null;
  /** The verdict and its reason in plain words. */
  detail: string;
  /** What to do next. Options are named by their command-line flags. */
  advice: string[];
  /** The checkpoint that the verdict rests on, with the policy's names for the witnesses that cosigned it. */
  checkpoint: { origin: string; size: number; root: string; cosigners: string[] } | null;
  answered: string[];
  silent: string[];
  /**
   * The time up to which the verdict holds: the as-of time, or the time of a bundle's or a scan's answers if that is
   * earlier. Null means now.
   */
  as_of: number | null;
  /** The time before which witnessed records may be absent; null if all must be there. */
  since: number | null;
  checked: string[];
  not_checked: string[];
}

/** What was checked, when, and with which keys, for someone who reads a saved report later. */
export interface Provenance {
  checked_at: number;
  /** Each file as it is stored. The hash is null for a stream that was not read to its end. */
  inputs: { file: string | null; bytes: number | null; sha256: string | null }[];
  /** The vkeys that were trusted; null without a policy. */
  keys: { log: string[]; witnesses: Record<string, string>; quorum: string } | null;
}

/** The records from `from` to `to`, which a quorum had by `time`. */
export interface Witnessed {
  from: number;
  to: number;
  time: number;
}

export interface ChainReport extends Summary {
  tenant: string | null;
  /** Null in an audit for a chain that was found by content, if nobody supplied a name that hashes to its tag. */
  chain: string | null;
  profile: string | null;
  /** Present if the chain's anchors are private. */
  private?: true;
  /** The position of the first record that is present; null if there is none. */
  first_record: number | null;
  /** How many records were read and found sound. Reading stops at the first bad one. */
  records: number;
  /** How many of them match an anchor that the quorum vouches for. */
  covered: number;
  /** How many of the covered records were witnessed by the as-of time. Null if no such time was given. */
  covered_as_of: number | null;
  /** The chain's length now, by its latest anchor; null if nobody answered. */
  anchored: number | null;
  divergence: Divergence | null;
  /** The records that are missing before the file in which the chain diverges, by the position of its first record. */
  gap: { from: number; to: number } | null;
  /** Present if the first records are missing, and those that are here have a fault too. */
  later_failure?: Pick<ChainReport, 'reason' | 'divergence' | 'gap'>;
  first_witnessed: number | null;
  last_witnessed: number | null;
  witnessed: Witnessed[];
  late: LateRange[];
  findings: Finding[];
  /** Present only if a signed head was given and is valid. */
  signed?: ValidSignature;
  /** The chain itself, or the generations of a series, if all their records are absent and `since` excuses that. */
  expired: MissingChain[];
  /**
   * Present for a rotated series. Counts and positions in this report then run through all its generations, except in
   * `divergence`, which is that of one of these.
   */
  generations?: FolderReport['chains'];
  missing_chains?: FolderReport['missing_chains'];
  skipped?: FolderReport['skipped'];
  unconfirmed_chains?: UnconfirmedChain[];
  anchored_later?: number;
}

export type Report = ChainReport & Provenance;

export interface MissingChain {
  /** In hex. */
  tag: string;
  /** Null unless someone supplied a name that hashes to the tag. */
  name: string | null;
  length: number;
  /** This and `last_witnessed` are null if too few witnesses answered to date the chain. */
  first_witnessed: number | null;
  last_witnessed: number | null;
}

/** A chain that no file was matched to, and that is neither proven missing nor excused. */
export interface UnconfirmedChain extends MissingChain, Pick<Summary, 'detail' | 'advice'> {
  reason: Reason;
}

export interface FolderReport extends Summary {
  tenant: string;
  chains: (ChainReport & { tag: string; files: string[] })[];
  /** The tags of `missing_chains`. */
  missing: string[];
  /** Null if too few answered to tell, and none is known to be missing. */
  missing_chains: MissingChain[] | null;
  unconfirmed_chains: UnconfirmedChain[];
  /** The chains that have no file, and that `since` excuses. */
  expired: MissingChain[];
  /** Whether enough servers answered to show that no other chain is missing. */
  missing_complete: boolean;
  /** How many records were anchored after the as-of time and are not here, with those of chains that began later. */
  anchored_later: number;
  skipped: { file: string; reason: string; passed_over: boolean }[];
}

export type AuditReport = FolderReport & Provenance;
