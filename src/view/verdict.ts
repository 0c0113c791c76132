import type { Report } from '../../proofs/report/report.js';
import { headline } from '../../proofs/report/words.js';
import { formatTime } from '../../proofs/time.js';
import type { Check } from './check.js';
import { mark, type Tone } from './components.js';
import { h, type Child, type Markup } from './markup.js';

type Outcome = Pick<Report, 'reason' | 'as_of'>;

export const TONES: Record<Report['verdict'], Tone> = { verified: 'good', failed: 'bad', unconfirmed: 'doubt' };

/** The title for each reason. A title must be true in every case that has that reason. */
const TITLES: Record<NonNullable<Report['reason']>, string> = {
  'split-view': 'The log has shown two different histories',
  schema: 'A record is damaged',
  'chain-mismatch': 'A record belongs to another chain',
  'sequence-mismatch': 'Records are missing or out of order',
  'genesis-mismatch': 'The start of the chain is wrong',
  'link-mismatch': 'The chain is broken',
  'digest-mismatch': 'A record was changed',
  replaced: 'These are not the records that were anchored',
  truncated: 'Fewer records are here than were anchored',
  'bad-signature': 'The signature does not count',
  'missing-chain': 'A whole chain is missing',
  'no-policy': 'The file alone shows nothing wrong, which proves little',
  'no-witness': 'No witness confirms this',
  'no-answer': 'Too few witnesses answered',
  'no-history': 'The anchors could not all be had',
  'no-key': 'The tenant key is needed',
  'no-format': 'The records’ format is not known here',
  'not-anchored': 'No anchor confirms this',
  'unanchored-tail': 'The newest records are not confirmed',
  stale: 'The answers are too old',
  'witnessed-late': 'Some records may be back-dated',
  'unchecked-files': 'Some of what was handed over was not checked',
  'unsigned-tail': 'The newest records are not signed',
};

export function verdictTitle({ reason, as_of }: Outcome): string {
  if (reason) return TITLES[reason];
  const when = as_of === null ? '' : ` as of ${formatTime(as_of)}`;
  return `No anchored record is missing${when}, and none has changed since it was witnessed`;
}

export function verdictMark(outcome: Pick<Report, 'verdict' | 'reason'>): Markup {
  return mark(TONES[outcome.verdict], headline(outcome));
}

/** A paragraph with a label, or nothing if it has no sentence. */
export function step(label: string, sentences: readonly Child[]): Child {
  const given = sentences.filter(Boolean).map((one) => [' ', one]);
  return given.length > 0 && h('p', 'steps', h('strong', '', label), given);
}

export function adviceView({ reword = String }: Pick<Check, 'reword'>, advice: readonly string[]): Child {
  return step('What to do.', advice.map(reword));
}

/** The coloured top of a report. The page moves the focus to it. */
export function banner(tone: Tone, label: string, title: string, ...body: Child[]): Markup {
  return h('div', { class: `verdict ${tone}`, tabindex: -1 }, mark(tone, label), h('h2', '', title), body);
}

/** @param extra details that do not fit in the verdict's sentence. */
export function verdictBanner(check: Check, extra: Child, advice = check.report.advice): Markup {
  const { report } = check;
  const body = [h('p', '', report.detail), extra, adviceView(check, advice)];
  return banner(TONES[report.verdict], headline(report), verdictTitle(report), body);
}
