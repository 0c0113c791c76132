import type { Report } from '../../../proofs/report/report.js';
import { headline } from '../../../proofs/report/words.js';
import { h } from '../dom.js';
import { withLabels } from '../fields.js';
import { mark, time, type Tone } from '../parts.js';

type Outcome = Pick<Report, 'verdict' | 'reason' | 'detail' | 'advice' | 'as_of'>;

export const TONES: Record<Report['verdict'], Tone> = { verified: 'good', failed: 'bad', unconfirmed: 'doubt' };

const TITLES: Record<NonNullable<Report['reason']>, string> = {
  'split-view': 'The log has shown two different histories',
  schema: 'A record is damaged',
  'chain-mismatch': 'A record belongs to another chain',
  'sequence-mismatch': 'A record is missing or out of order',
  'genesis-mismatch': 'The start of the chain is wrong',
  'link-mismatch': 'The chain is broken',
  'digest-mismatch': 'A record was changed',
  replaced: 'These are not the records that were anchored',
  truncated: 'The chain was cut short',
  'bad-signature': 'The signature does not count',
  'missing-chain': 'A whole chain is missing',
  'no-policy': 'The file alone shows nothing wrong, which proves little',
  'no-witness': 'No witness confirms this',
  'no-answer': 'Too few witnesses answered',
  'no-history': 'The anchors could not all be had',
  'not-anchored': 'No anchor confirms this',
  'unanchored-tail': 'The newest records are not confirmed',
  stale: 'The answers are too old',
  'witnessed-late': 'Some records were witnessed late',
  'unchecked-files': 'The folder holds files that were not checked',
  'unsigned-tail': 'The newest records are not signed',
};

export function titleOf({ reason, as_of }: Outcome): string {
  if (reason) return TITLES[reason];
  return `The ${as_of === null ? 'anchored records' : `records anchored by ${time(as_of)}`} are all here, unaltered`;
}

export function verdictMark(outcome: Pick<Report, 'verdict' | 'reason'>): HTMLElement {
  return mark(TONES[outcome.verdict], headline(outcome));
}

export function verdictBanner(outcome: Outcome, caveats: readonly string[]): HTMLElement {
  const steps = outcome.advice.map(withLabels).join(' ');
  return h(
    'div',
    { class: `verdict ${TONES[outcome.verdict]}`, tabindex: -1 },
    verdictMark(outcome),
    h('h2', '', titleOf(outcome)),
    h('p', '', outcome.detail),
    caveats.length > 0 && h('p', 'steps', h('strong', '', 'Take note. '), caveats.join(' ')),
    steps && h('p', 'steps', h('strong', '', 'What to do. '), steps),
  );
}
