import type { Finding } from '../profiles/profile.js';

/** Where several apply, the first wins. */
export const REASONS = {
  failed: [
    'split-view',
    'schema',
    'chain-mismatch',
    'sequence-mismatch',
    'genesis-mismatch',
    'link-mismatch',
    'digest-mismatch',
    'replaced',
    'truncated',
    'bad-signature',
    'missing-chain',
  ],
  unconfirmed: ['no-policy', 'no-witness', 'no-answer', 'no-history', 'not-anchored', 'unanchored-tail', 'stale'],
} as const;

export type FailureReason = (typeof REASONS.failed)[number];
export type UnconfirmedReason = (typeof REASONS.unconfirmed)[number];

/** Positions count from 1. */
export interface Divergence {
  /** The first position known to be wrong. */
  record: number;
  /** The line on which that record starts; null if the file does not have it. */
  line: number | null;
  /** Which file that is, if the chain came as a list of files. */
  file?: string;
  /** The last position before it that an anchor shows to be right, or 0. */
  after: number;
  /** For `truncated`, the length that the file should have. */
  anchored?: number;
}

/** What a signed head that counts says. */
export interface Signed {
  /** The signer's vkey. */
  key: string;
  /** How many records it signed, from the first. */
  records: number;
  /** Unix seconds, by the signer's own word. */
  time: number;
  /** The leaf at which the head was logged, if it was. */
  index: number | null;
  keys_chain: string;
  /** The leaf at which the key was revoked or rotated out, if it was. */
  key_ended: number | null;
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
  /** The time asked for; for answers that were not made for this check, when they were. Null for now. */
  as_of: number | null;
  first_witnessed: number | null;
  last_witnessed: number | null;
  checked: string[];
  not_checked: string[];
  findings: Finding[];
  /** Only if a signed head was given, and counts. */
  signed?: Signed;
}
