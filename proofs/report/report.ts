// This folder explains decisions: it has the sentences, the advice and the findings that the command and the web page
// share. It copies each verdict from a decision, and cannot change one.

import type { Signed } from '../authorship/check.js';
import type { Finding } from '../profiles/profile.js';
import type { Divergence } from '../verdict/comparison.js';
import type { LateRange } from '../verdict/delay.js';
import type { Reason, Verdict } from '../verdict/reasons.js';

export type { Divergence };

/** What the report on a chain and that on a folder have in common. Times are Unix seconds. */
export interface Summary {
  verdict: Verdict;
  reason: Reason | null;
  /** The verdict and its reason in plain words. */
  detail: string;
  /** What to do next. Options go by their flags. */
  advice: string[];
  /** The checkpoint that the verdict rests on, with the policy's names for the witnesses that cosigned it. */
  checkpoint: { origin: string; size: number; root: string; cosigners: string[] } | null;
  answered: string[];
  silent: string[];
  /** The time asked for; for answers that were not made for this check, when they were. Null for now. */
  as_of: number | null;
  checked: string[];
  not_checked: string[];
}

/** What someone needs who reads a saved report later. */
export interface Basis {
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
  chain: string | null;
  profile: string | null;
  /** How many records were read and found sound. Reading stops at the first bad one. */
  records: number;
  /** How many of them match an anchor that the quorum vouches for. */
  covered: number;
  /** How many of those were witnessed by the as-of time that was asked for; null if none was. */
  covered_as_of: number | null;
  /** The chain's length now, by its latest anchor; null if nobody answered. */
  anchored: number | null;
  divergence: Divergence | null;
  /** The records that are absent before the file in which the chain diverges, going by its first record's number. */
  gap: { from: number; to: number } | null;
  first_witnessed: number | null;
  last_witnessed: number | null;
  witnessed: Witnessed[];
  late: LateRange[];
  findings: Finding[];
  /** Only if a signed head was given, and counts. */
  signed?: Signed;
}

export type Report = ChainReport & Basis;

export interface MissingChain {
  /** In hex. */
  tag: string;
  /** Null unless someone supplied a name that hashes to the tag. */
  name: string | null;
  length: number;
  first_witnessed: number | null;
  last_witnessed: number | null;
}

export interface FolderReport extends Summary {
  tenant: string;
  chains: (ChainReport & { files: string[] })[];
  /** The tags of `missing_chains`. */
  missing: string[];
  /** Null if too few answered to tell, and none is known to be missing. */
  missing_chains: MissingChain[] | null;
  /** Whether no other chain can be missing. */
  missing_complete: boolean;
  skipped: { file: string; reason: string; passed_over: boolean }[];
}

export type AuditReport = FolderReport & Basis;
