import type { Range } from '../../../proofs/merkle/ranges.js';
import { svg } from '../dom.js';
import type { Proof } from '../jobs/anchors.js';
import { count, number } from '../parts.js';

const [WIDTH, ROW, BOX_WIDTH, BOX_HEIGHT] = [400, 50, 128, 38];
/** How far the path may wander, between the boxes on either side. */
const [LANE, LONGEST_STEP] = [88, 26];

export function describeLeaves({ start, end }: Range): string {
  return end - start === 1 ? `Leaf ${number(start)}` : `Leaves ${number(start)}–${number(end - 1)}`;
}

function box(className: string, x: number, y: number, title: string, hash: string): SVGElement {
  return svg(
    'g',
    { class: className, transform: `translate(${x} ${y})` },
    svg('rect', { x: -BOX_WIDTH / 2, y: -BOX_HEIGHT / 2, width: BOX_WIDTH, height: BOX_HEIGHT, rx: 6 }),
    svg('text', { y: -3 }, title),
    svg('text', { y: 12, class: 'hash' }, `${hash.slice(0, 10)}…`),
  );
}

/** The root at the top and the leaf at the bottom, with each of the proof's hashes on its side of the path. */
export function pathDrawing({ index, root, leafHash, path }: Proof): SVGElement {
  const downward = path.toReversed();
  const turns = [0];
  for (const { start } of downward) turns.push(turns.at(-1)! + (start < index ? 1 : -1));
  const [least, most] = [Math.min(...turns), Math.max(...turns)];
  const step = Math.min(LONGEST_STEP, LANE / (most - least));
  const x = (level: number): number => WIDTH / 2 + (turns[level]! - (least + most) / 2) * step;
  const y = (level: number): number => 70 + level * ROW;
  const [last, top] = [downward.length, BOX_HEIGHT / 2 + 1];
  const bottom = y(last) + (last > 0 ? ROW - 6 : 0);

  const siblings = downward.map((node, level) => {
    const side = node.start < index ? -1 : 1;
    const centre = WIDTH / 2 + (side * (WIDTH - BOX_WIDTH - 2)) / 2;
    const [edge, middle] = [centre - (side * BOX_WIDTH) / 2, y(level) + ROW * 0.7];
    const range = describeLeaves(node);
    const title = range.length > 19 ? count(node.end - node.start, 'leaf', 'leaves') : range;
    return [
      svg('line', { x1: x(level), y1: y(level), x2: edge, y2: middle }),
      box('sibling', centre, middle, title, node.hash),
    ];
  });
  const points = [`${x(0)},${top}`, ...turns.map((_, level) => `${x(level)},${y(level)}`), `${x(last)},${bottom}`];
  const label = `The path from leaf ${index} to the root, past ${count(last, 'hash', 'hashes')}, which are listed below`;
  return svg(
    'svg',
    { class: 'path', viewBox: `0 0 ${WIDTH} ${bottom + top}`, role: 'img', 'aria-label': label },
    siblings,
    svg('polyline', { points: points.join(' ') }),
    downward.map((_, level) => svg('circle', { cx: x(level), cy: y(level), r: 5 })),
    box('own', x(0), top, 'Root', root),
    box('own', x(last), bottom, `Leaf ${number(index)}`, leafHash),
  );
}
