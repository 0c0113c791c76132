import type { Range } from '../../../proofs/merkle/ranges.js';
import { countWithNoun, formatCount } from '../../../proofs/report/words.js';
import { svg } from '../dom.js';
import type { Proof } from '../jobs/inclusion.js';

const WIDTH = 400;
const ROW_HEIGHT = 50;
const BOX_WIDTH = 128;
const BOX_HEIGHT = 38;
/** The width that the path may use, between the sibling boxes on either side. */
const PATH_WIDTH = 88;
const MAX_STEP = 26;

export function describeLeaves({ start, end }: Range): string {
  return end - start === 1 ? `Leaf ${formatCount(start)}` : `Leaves ${formatCount(start)}–${formatCount(end - 1)}`;
}

function box(className: string, x: number, y: number, title: string, hash: string): Element {
  return svg(
    'g',
    { class: className, transform: `translate(${x} ${y})` },
    svg('rect', { x: -BOX_WIDTH / 2, y: -BOX_HEIGHT / 2, width: BOX_WIDTH, height: BOX_HEIGHT, rx: 6 }),
    svg('text', { y: -3 }, title),
    svg('text', { y: 12, class: 'hash' }, `${hash.slice(0, 10)}…`),
  );
}

/**
 * Draws an inclusion proof, with the root at the top, the leaf at the bottom, and each sibling hash on its own side.
 */
export function pathDrawing({ index, root, leafHash, path }: Proof): Element {
  const downward = path.toReversed();
  // The path's horizontal offset at each level, in steps. It moves away from each sibling.
  const offsets = [0];
  for (const { start } of downward) offsets.push(offsets.at(-1)! + (start < index ? 1 : -1));
  const [leftmost, rightmost] = [Math.min(...offsets), Math.max(...offsets)];
  const step = Math.min(MAX_STEP, PATH_WIDTH / (rightmost - leftmost));
  const x = (level: number): number => WIDTH / 2 + (offsets[level]! - (leftmost + rightmost) / 2) * step;
  const y = (level: number): number => 70 + level * ROW_HEIGHT;
  const last = downward.length;
  const top = BOX_HEIGHT / 2 + 1;
  const bottom = y(last) + (last > 0 ? ROW_HEIGHT - 6 : 0);

  const siblings = downward.map((node, level) => {
    const side = node.start < index ? -1 : 1;
    const centre = WIDTH / 2 + (side * (WIDTH - BOX_WIDTH - 2)) / 2;
    const [edge, middle] = [centre - (side * BOX_WIDTH) / 2, y(level) + ROW_HEIGHT * 0.7];
    const range = describeLeaves(node);
    const title = range.length > 19 ? countWithNoun(node.end - node.start, 'leaf', 'leaves') : range;
    return [
      svg('line', { x1: x(level), y1: y(level), x2: edge, y2: middle }),
      box('sibling', centre, middle, title, node.hash),
    ];
  });
  const points = [`${x(0)},${top}`, ...offsets.map((_, level) => `${x(level)},${y(level)}`), `${x(last)},${bottom}`];
  const label = `The path from leaf ${formatCount(index)} to the root, past ${countWithNoun(last, 'hash', 'hashes')}, which are listed below`;
  return svg(
    'svg',
    { class: 'path', viewBox: `0 0 ${WIDTH} ${bottom + top}`, role: 'img', 'aria-label': label },
    siblings,
    svg('polyline', { points: points.join(' ') }),
    downward.map((_, level) => svg('circle', { cx: x(level), cy: y(level), r: 5 })),
    box('own', x(0), top, 'Root', root),
    box('own', x(last), bottom, `Leaf ${formatCount(index)}`, leafHash),
  );
}
