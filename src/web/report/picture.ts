import type { ChainReport } from '../../../proofs/report/report.js';
import { describeDivergence } from '../../../proofs/report/words.js';
import { h, type Child } from '../dom.js';
import type { Sketch } from '../jobs/sketch.js';
import type { ChainResult } from '../jobs/verdicts.js';
import { count, list, number, sentence } from '../parts.js';
import { stretchesOf, type Stretch } from './stretches.js';

/** So that one record in a million can be seen. */
const LEAST_SHARE = 0.07;
const ANCHORS_NAMED = 6;

function describeRange({ from, to }: Stretch): string {
  return from === to ? `Record ${number(from)}` : `Records ${number(from)} to ${number(to)}`;
}

function flagText({ reason, records }: ChainReport, { from, to }: Stretch): string {
  if (reason === 'truncated') return records === 0 ? 'Nothing is left' : `Cut after record ${number(records)}`;
  return from === to ? `Diverges at record ${number(to)}` : `Diverges by record ${number(to)}`;
}

function placesOf({ anchors, anchorCount }: Sketch): string {
  const latest = `the latest at record ${number(anchors.at(-1)!)}`;
  if (anchors.length < anchorCount) return `${latest}; not all are drawn`;
  return anchorCount > ANCHORS_NAMED ? latest : `at record${anchorCount > 1 ? 's' : ''} ${list(anchors.map(number))}`;
}

function placed(className: string, share: number, ...children: Child[]): HTMLElement {
  const element = h('span', className, children);
  element.style.setProperty('--at', String(share));
  return element;
}

/** The chain as a bar, with a legend that says all of it in words. */
export function chainPicture({ report, sketch }: ChainResult): Child {
  const stretches = stretchesOf(report, sketch);
  const total = stretches.at(-1)?.to;
  if (!total) return h('p', 'note', 'No record was read, and no anchor is known.');

  const shares = stretches.map(({ from, to }) => (to - from + 1) / total);
  const widened = shares.map((share) => Math.max(share, LEAST_SHARE));
  const sum = (values: number[]): number => values.reduce((a, b) => a + b, 0);
  const widths = widened.map((share) => share / sum(widened));
  /** Where on the bar a record ends, from 0 to 1. */
  const endOf = (record: number): number =>
    sum(
      stretches.map(
        ({ from, to }, at) => widths[at]! * Math.max(0, Math.min(1, (record - from + 1) / (to - from + 1))),
      ),
    );

  const anchors = [...new Set([...(sketch?.anchors ?? []), report.covered])].filter((length) => length > 0);
  const fault = stretches.find(({ kind }) => kind === 'wrong' || kind === 'missing');
  const flagAt =
    fault && (fault.kind === 'missing' ? endOf(fault.from - 1) : (endOf(fault.from - 1) + endOf(fault.to)) / 2);
  const drawing = h(
    'div',
    { class: 'drawing', 'aria-hidden': 'true' },
    fault && h('div', 'flags', placed('flag', flagAt!, flagText(report, fault)), placed('pole', flagAt!)),
    h(
      'div',
      'bar',
      stretches.map(({ kind }, at) => placed(`stretch ${kind}`, widths[at]!)),
    ),
    h(
      'div',
      'anchors',
      anchors.map((length) => placed('anchor', endOf(length))),
    ),
    h('div', 'ends', h('span', '', 'record 1'), h('span', '', number(total))),
  );

  const entry = (swatch: string, name: string, meaning: string): HTMLElement =>
    h('li', '', h('span', swatch), h('span', '', h('strong', '', name), `: ${meaning}`));
  const legend = h(
    'ul',
    'legend',
    stretches.map((stretch) => entry(`swatch stretch ${stretch.kind}`, describeRange(stretch), stretch.meaning)),
    sketch && sketch.anchorCount > 0 && entry('swatch anchor', count(sketch.anchorCount, 'anchor'), placesOf(sketch)),
  );
  const caption = [
    report.divergence && sentence(`first divergence: ${describeDivergence(report.divergence)}`),
    shares.some((share) => share < LEAST_SHARE) && 'Short stretches are drawn wider than they are.',
  ].filter(Boolean) as string[];
  return h('figure', 'picture', drawing, legend, caption.length > 0 && h('figcaption', 'note', caption.join(' ')));
}
