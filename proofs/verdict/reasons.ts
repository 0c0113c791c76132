/** The reasons for the verdict `failed`, in order of precedence. */
const FAILURES = [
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
] as const;

/** All reasons, in order of precedence. Those after the failures give the verdict `unconfirmed`. */
const RANKED = [
  ...FAILURES,
  'no-policy',
  'no-witness',
  'no-answer',
  'no-history',
  'no-key',
  'no-format',
  'not-anchored',
  'unanchored-tail',
  'stale',
  'witnessed-late',
  'unchecked-files',
  'unsigned-tail',
] as const;

export type FailureReason = (typeof FAILURES)[number];
export type Reason = (typeof RANKED)[number];
export type Verdict = 'verified' | 'failed' | 'unconfirmed';

/** Why a verdict is not `verified`. `cause` tells apart the rules that share a reason. */
export interface Outcome {
  reason: Reason;
  cause?:
    | 'undated'
    | 'joined-late'
    | 'before-as-of'
    | 'no-nonce'
    | 'unproven-chain'
    | 'before-head'
    | 'key-history'
    | 'content'
    | 'other-key'
    | 'outside'
    | 'may-be-here'
    | 'joined'
    | 'next-generation'
    | 'disputed-start'
    | 'undated-start'
    | 'adopted-start';
}

export function verdictOf(outcome: Outcome | undefined): Verdict {
  if (!outcome) return 'verified';
  return (FAILURES as readonly Reason[]).includes(outcome.reason) ? 'failed' : 'unconfirmed';
}

/** Returns the outcome whose reason ranks first. In a tie, the earlier argument wins. */
export function worstOf<T extends Outcome>(...outcomes: readonly (T | undefined)[]): T | undefined {
  const rank = (outcome: T | undefined): number => (outcome ? RANKED.indexOf(outcome.reason) : Infinity);
  return outcomes.reduce((worst, next) => (rank(next) < rank(worst) ? next : worst), undefined);
}
