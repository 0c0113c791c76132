import { number } from './components.js';
import { button, fill, h, type Child } from './dom.js';

// Lists that may be too long to show at once.

const SHOWN_AT_EACH_END = 4;
const LISTED_AT_ONCE = 100;

/** Shows the first and last few items. Those between are folded, and are drawn only when opened or printed. */
export function compactList<T>(items: readonly T[], render: (item: T) => Child, plural: string): HTMLElement {
  const listOf = (some: readonly T[]): HTMLElement =>
    h(
      'ul',
      '',
      some.map((item) => h('li', '', render(item))),
    );
  const middle = items.slice(SHOWN_AT_EACH_END, -SHOWN_AT_EACH_END);
  if (middle.length < 2) return h('div', 'compact', listOf(items));

  const fold = h('details', '', h('summary', '', `${number(middle.length)} more ${plural}`));
  fold.addEventListener('toggle', () => fold.append(listOf(middle)), { once: true });
  return h('div', 'compact', listOf(items.slice(0, SHOWN_AT_EACH_END)), fold, listOf(items.slice(-SHOWN_AT_EACH_END)));
}

/** Shows a hundred items at a time, with a button for more. */
export function longList<T>(items: readonly T[], render: (item: T, at: number) => Child, className = ''): Child {
  const list = h('ul', className);
  const rest = h('span');
  const more = h('p', 'note', rest, button('Show more', extend, { class: 'small' }));
  function extend(): void {
    const from = list.childElementCount;
    list.append(...items.slice(from, from + LISTED_AT_ONCE).map((item, at) => h('li', '', render(item, from + at))));
    fill(rest, `The JSON has ${number(items.length - list.childElementCount)} more. `);
    more.hidden = list.childElementCount === items.length;
  }
  extend();
  return [list, more];
}
