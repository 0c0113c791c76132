import { formatTime } from '../../proofs/time.js';
import { h, type Child } from './dom.js';

// Small elements and text formatters from which the page's reports are built.

export type Tone = 'good' | 'bad' | 'doubt' | 'plain';

export const number = (value: number): string => value.toLocaleString('en-US');

export const count = (value: number, one: string, many = `${one}s`): string =>
  `${number(value)} ${value === 1 ? one : many}`;

export const time = (seconds: number): string => formatTime(seconds).replace(/T(.*)Z$/, ' $1 UTC');

/** Formats a duration exactly, in the largest unit that divides it. */
export function period(seconds: number): string {
  const units = Object.entries({ day: 86_400, hour: 3600, minute: 60 });
  const [unit, length] = units.find(([, length]) => seconds > 0 && seconds % length === 0) ?? ['second', 1];
  return count(seconds / length, unit);
}

export const list = (items: readonly string[]): string => new Intl.ListFormat('en-GB').format(items);

/** Adds a capital and a full stop. A first word that is not all letters may be a file's name, so it keeps its case. */
export const sentence = (text: string): string =>
  text.replace(/^[a-z](?=[a-z]*[ ,:']|[a-z]*$)/, (letter) => letter.toUpperCase()).replace(/\.?$/, '.');

export function size(bytes: number): string {
  if (bytes < 1000) return count(bytes, 'byte');
  return bytes < 1e6 ? `${(bytes / 1e3).toFixed(1)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;
}

export const code = (text: string): HTMLElement => h('code', '', text);

export const mark = (tone: Tone, text: string): HTMLElement => h('span', `mark ${tone}`, text);

export const note = (...children: Child[]): HTMLElement => h('p', 'note', children);

export function section(title: string, ...children: Child[]): HTMLElement {
  return h('section', 'part', h('h3', '', title), children);
}

export function listSection(title: string, items: readonly Child[]): Child {
  const entries = items.map((item) => h('li', '', item));
  return items.length > 0 && section(title, h('ul', '', entries));
}

export type Fact = [label: string, value: Child];

export function facts(all: readonly Fact[]): HTMLElement {
  const rows = all.map(([label, value]) => value && h('div', '', h('dt', '', label), h('dd', '', value)));
  return h('dl', 'facts', rows);
}

/** Builds a table. Each cell carries its column's name in `data-label`, which is shown on a narrow screen. */
export function table(columns: readonly string[], rows: readonly (readonly Child[])[]): HTMLTableElement {
  const head = columns.map((column) => h('th', { scope: 'col' }, column));
  const cell = (child: Child, at: number): HTMLElement =>
    at === 0 ? h('th', { scope: 'row' }, child) : h('td', { 'data-label': columns[at] }, h('div', '', child));
  const body = rows.map((row) => h('tr', '', row.map(cell)));
  return h('table', '', h('thead', '', h('tr', '', head)), h('tbody', '', body));
}
