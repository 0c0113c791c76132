import {
  absentAtStart,
  capitalise,
  countWithNoun,
  describeDivergence,
  formatCount,
  range,
} from '../../proofs/report/words.js';
import { list, sentence } from './components.js';
import { h, type Child, type Markup } from './markup.js';
import type { ChainDetails } from './chain-details.js';
import type { ChainResult } from './check.js';
import { splitIntoSegments } from './segments.js';

/** The least share of the bar that a segment is given, so that one record in a million can still be seen. */
const MIN_SHARE = 0.07;
const ANCHORS_NAMED = 6;

function describeAnchorPositions({ anchors, anchorCount }: ChainDetails): string {
  const latest = `the latest at record ${formatCount(anchors.at(-1)!)}`;
  if (anchors.length < anchorCount) return `${latest}; not all are drawn`;
  return anchorCount > ANCHORS_NAMED
    ? latest
    : `at record${anchorCount > 1 ? 's' : ''} ${list(anchors.map(formatCount))}`;
}

function positioned(className: string, share: number, ...children: Child[]): Markup {
  return h('span', { class: className, '--at': share }, children);
}

/** Draws the chain as a bar, with a legend that gives the same information in words. */
export function chainPicture({ report, details }: ChainResult): Child {
  const segments = splitIntoSegments(report, details);
  const total = segments.at(-1)?.to;
  if (!total) return h('p', 'note', 'No record was read, and no anchor is known.');

  const shares = segments.map(({ from, to }) => (to - from + 1) / total);
  const widened = shares.map((share) => Math.max(share, MIN_SHARE));
  const sum = (values: number[]): number => values.reduce((a, b) => a + b, 0);
  const widths = widened.map((share) => share / sum(widened));
  /** Where on the bar a record ends, from 0 to 1. */
  const endOf = (record: number): number =>
    sum(
      segments.map(({ from, to }, at) => widths[at]! * Math.max(0, Math.min(1, (record - from + 1) / (to - from + 1)))),
    );

  const anchors = [
    ...new Set([...(details?.anchors ?? []), report.covered && absentAtStart(report) + report.covered]),
  ].filter((length) => length > 0);
  const flagged = segments.filter(({ flag }) => flag);
  const fault = flagged.find(({ kind }) => kind !== 'late') ?? flagged[0];
  const flagAt =
    fault && (fault.kind === 'missing' ? endOf(fault.from - 1) : (endOf(fault.from - 1) + endOf(fault.to)) / 2);
  const drawing = h(
    'div',
    { class: 'drawing', 'aria-hidden': 'true' },
    fault &&
      h(
        'div',
        `flags ${fault.kind === 'late' ? 'doubt' : 'bad'}`,
        positioned('flag', flagAt!, fault.flag),
        positioned('pole', flagAt!),
      ),
    h(
      'div',
      'bar',
      segments.map(({ kind }, at) => positioned(`stretch ${kind}`, widths[at]!)),
    ),
    h(
      'div',
      'anchors',
      anchors.map((length) => positioned('anchor', endOf(length))),
    ),
    h('div', 'ends', h('span', '', 'record 1'), h('span', '', formatCount(total))),
  );

  const entry = (swatch: string, name: string, meaning: string): Markup =>
    h('li', '', h('span', swatch), h('span', '', h('strong', '', name), `: ${meaning}`));
  const legend = h(
    'ul',
    'legend',
    segments.map(({ kind, from, to, meaning }) =>
      entry(`swatch stretch ${kind}`, capitalise(range(from, to)), meaning),
    ),
    details &&
      details.anchorCount > 0 &&
      entry('swatch anchor', countWithNoun(details.anchorCount, 'anchor'), describeAnchorPositions(details)),
  );
  // A gap gets no caption: its divergence points at the next file's first line, which is not known to be at fault.
  const divergence = !report.gap && report.divergence;
  const caption = [
    divergence && sentence(`divergence: ${describeDivergence(divergence, report.reason)}`),
    shares.some((share) => share < MIN_SHARE) && 'Short stretches are drawn wider than they are.',
  ].filter(Boolean) as string[];
  return h('figure', 'picture', drawing, legend, caption.length > 0 && h('figcaption', 'note', caption.join(' ')));
}
