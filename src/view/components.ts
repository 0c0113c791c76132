import { countWithNoun } from '../../proofs/report/words.js';
import { h, type Child, type Markup } from './markup.js';

// Small elements and text formatters from which reports are built.

export type Tone = 'good' | 'bad' | 'doubt' | 'plain';

/** Formats a duration exactly, in the largest unit that divides it. */
export function period(seconds: number): string {
  const units = Object.entries({ day: 86_400, hour: 3600, minute: 60 });
  const [unit, length] = units.find(([, length]) => seconds > 0 && seconds % length === 0) ?? ['second', 1];
  return countWithNoun(seconds / length, unit);
}

export const list = (items: readonly string[]): string => new Intl.ListFormat('en-GB').format(items);

/** Adds a capital and a full stop. A first word that is not all letters may be a file's name, so it keeps its case. */
export const sentence = (text: string): string =>
  text.replace(/^[a-z](?=[a-z]*[ ,:']|[a-z]*$)/, (letter) => letter.toUpperCase()).replace(/\.?$/, '.');

export function size(bytes: number): string {
  if (bytes < 1000) return countWithNoun(bytes, 'byte');
  return bytes < 1e6 ? `${(bytes / 1e3).toFixed(1)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;
}

export const code = (text: string): Markup => h('code', '', text);

/** The name of a chain or a file. Its direction of writing cannot affect the text around it. */
export const named = (name: string): Markup => h('bdi', 'chosen', name);

export const mark = (tone: Tone, text: string): Markup => h('span', `mark ${tone}`, text);

export const note = (...children: Child[]): Markup => h('p', 'note', children);

export function section(title: string, ...children: Child[]): Markup {
  return h('section', 'part', h('h3', '', title), children);
}

export function bullets(items: readonly Child[], className = ''): Markup {
  return h(
    'ul',
    className,
    items.map((item) => h('li', '', item)),
  );
}

export function listSection(title: string, items: readonly Child[]): Child {
  return items.length > 0 && section(title, bullets(items));
}

export type Fact = [label: string, value: Child];

export function facts(all: readonly Fact[]): Markup {
  const rows = all.map(([label, value]) => value && h('div', '', h('dt', '', label), h('dd', '', value)));
  return h('dl', 'facts', rows);
}

/** Builds a table. Each cell carries its column's name in `data-label`, which is shown on a narrow screen. */
export function table(columns: readonly string[], rows: readonly (readonly Child[])[]): Markup {
  const head = columns.map((column) => h('th', { scope: 'col' }, column));
  const cell = (child: Child, at: number): Markup =>
    at === 0 ? h('th', { scope: 'row' }, child) : h('td', { 'data-label': columns[at] }, h('div', '', child));
  const body = rows.map((row) => h('tr', '', row.map(cell)));
  return h('table', '', h('thead', '', h('tr', '', head)), h('tbody', '', body));
}
