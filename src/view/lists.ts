import { formatCount } from '../../proofs/report/words.js';
import { bullets } from './components.js';
import { fold, h, type Child } from './markup.js';

// Lists that may be too long to show at once. What does not fit is folded, and is printed all the same.

const SHOWN_AT_EACH_END = 4;
const ITEMS_IN_A_FOLD = 1000;

/** Shows the first and last few items. */
export function compactList<T>(items: readonly T[], render: (item: T) => Child, plural: string): Child {
  const listOf = (some: readonly T[]): Child => bullets(some.map(render));
  const middle = items.slice(SHOWN_AT_EACH_END, -SHOWN_AT_EACH_END);
  if (middle.length < 2) return h('div', 'compact', listOf(items));
  const [first, last] = [items.slice(0, SHOWN_AT_EACH_END), items.slice(-SHOWN_AT_EACH_END)];
  return h('div', 'compact', listOf(first), folds(middle, listOf, plural), listOf(last));
}

/** Shows the first items. */
export function longList<T>(
  items: readonly T[],
  render: (item: T) => Child,
  plural: string,
  { shown = 20, className = '' } = {},
): Child {
  const listOf = (some: readonly T[]): Child => bullets(some.map(render), className);
  if (items.length < shown + 2) return listOf(items);
  return h('div', '', listOf(items.slice(0, shown)), folds(items.slice(shown), listOf, plural));
}

function folds<T>(items: readonly T[], listOf: (some: readonly T[]) => Child, plural: string): Child {
  return Array.from({ length: Math.ceil(items.length / ITEMS_IN_A_FOLD) }, (_, at) => {
    const some = items.slice(at * ITEMS_IN_A_FOLD, (at + 1) * ITEMS_IN_A_FOLD);
    return fold('more', `${formatCount(some.length)} more ${plural}`, () => listOf(some));
  });
}
