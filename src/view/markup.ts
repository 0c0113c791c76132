import { printable } from '../../proofs/printable.js';

/** A name that starts with "--" sets that CSS variable on the element. */
export type Attributes = Record<string, string | number | undefined>;

/** An element as plain data. The page turns it into DOM nodes, and a working paper into HTML. */
export interface Markup {
  tag: string;
  attributes: Attributes;
  children: Child;
  /** The body of a fold. The page draws it only once the fold is opened. */
  folded?: () => Child;
}

/** A DOM node, such as a button. Only the page puts one among the children. */
interface PageNode {
  nodeType: number;
}

/** A string is always text, and never markup. */
export type Child = Markup | PageNode | string | false | null | undefined | readonly Child[];

/** @param attributes the attributes, or a string as shorthand for the class. */
export function h(tag: string, attributes: Attributes | string = {}, ...children: Child[]): Markup {
  const all = typeof attributes === 'string' ? { class: attributes || undefined } : attributes;
  return { tag, attributes: all, children };
}

/** The class of a fold that only repeats what the report says elsewhere. All other folds are open in print. */
export const EXTRA = 'extra';

export function fold(attributes: Attributes | string, summary: Child, body: () => Child): Markup {
  return { ...h('details', attributes, h('summary', '', summary)), folded: body };
}

function escape(text: string): string {
  return printable(text).replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

/** Writes markup as HTML that prints whole with no script. */
export function toHtml(child: Child): string {
  if (!child) return '';
  if (typeof child === 'string') return escape(child);
  if ('length' in child) return child.map(toHtml).join('');
  if (!('tag' in child)) return '';
  const { tag, attributes, children, folded } = child;
  const isOpened = folded && attributes.class !== EXTRA;
  const given = Object.entries({ ...attributes, ...(isOpened && { open: '' }) }).filter(([, it]) => it !== undefined);
  const variables = given.filter(([name]) => name.startsWith('--')).map(([name, value]) => `${name}:${value}`);
  const all = [
    ...given.filter(([name]) => !name.startsWith('--')),
    ...(variables[0] ? [['style', variables.join(';')]] : []),
  ];
  const start = all.map(([name, value]) => ` ${name}="${escape(String(value))}"`).join('');
  return `<${tag}${start}>${toHtml([children, folded?.()])}</${tag}>`;
}
