import type { RecordFault } from '../profiles/profile.js';

export type FailureReason = RecordFault | 'truncated' | 'replaced' | 'split-view';

export type UnconfirmedReason =
  'no-policy' | 'no-witness' | 'no-answer' | 'no-history' | 'not-anchored' | 'unanchored-tail';

/** Positions count from 1. */
export interface Divergence {
  /** The first position known to be wrong. */
  record: number;
  /** The line on which that record starts; null if the file does not have it. */
  line: number | null;
  /** The last position before it that an anchor shows to be right, or 0. */
  after: number;
  /** For `truncated`, the length that the file should have. */
  anchored?: number;
}

/** Something worth a look that does not change the verdict. */
export interface Finding {
  code: string;
  message: string;
  record?: number;
  line?: number;
}

/** Times are Unix seconds. */
export interface Report {
  verdict: 'verified' | 'failed' | 'unconfirmed';
  reason: FailureReason | UnconfirmedReason | null;
  /** The verdict and its reason in plain words. */
  detail: string;
  tenant: string | null;
  chain: string | null;
  profile: string | null;
  /** How many records were read and found sound. Reading stops at the first bad one. */
  records: number;
  /** How many of them match an anchor that the quorum vouches for. */
  covered: number;
  divergence: Divergence | null;
  /** The checkpoint that the verdict rests on, with the policy's names for the witnesses that cosigned it. */
  checkpoint: { origin: string; size: number; root: string; cosigners: string[] } | null;
  answered: string[];
  silent: string[];
  as_of: number | null;
  first_witnessed: number | null;
  last_witnessed: number | null;
  checked: string[];
  not_checked: string[];
  findings: Finding[];
}
