import { printable } from '../../proofs/printable.js';

export type Child = Node | string | false | null | undefined | readonly Child[];
type Attributes = Record<string, string | number | undefined>;

/**
 * Replaces an element's children. All text reaches the page through here. It is inserted as text, never as markup, and
 * characters that could reorder or break it are shown as escapes.
 */
export function fill<T extends Element>(parent: T, ...children: Child[]): T {
  const nodes = (child: Child): (Node | string)[] => {
    if (!child) return [];
    if (typeof child === 'string') return [printable(child)];
    return child instanceof Node ? [child] : child.flatMap(nodes);
  };
  parent.replaceChildren(...nodes(children));
  return parent;
}

function setUp<T extends Element>(element: T, attributes: Attributes, children: Child[]): T {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== undefined) element.setAttribute(name, printable(String(value)));
  }
  return fill(element, children);
}

/** Creates an HTML element. @param attributes the attributes, or a string as shorthand for the class. */
export function h<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  attributes: Attributes | string = {},
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const all = typeof attributes === 'string' ? { class: attributes || undefined } : attributes;
  return setUp(document.createElement(tag), all, children);
}

export function svg(tag: string, attributes: Attributes, ...children: Child[]): SVGElement {
  return setUp(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);
}

export function button(label: string, onClick: () => void, attributes: Attributes = {}): HTMLButtonElement {
  const element = h('button', { type: 'button', ...attributes }, label);
  element.addEventListener('click', onClick);
  return element;
}

export function byId<T extends HTMLElement = HTMLElement>(id: string): T {
  return document.getElementById(id) as T;
}

export function download(name: string, text: string, type: string): void {
  const url = URL.createObjectURL(new Blob([text], { type }));
  h('a', { href: url, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
}
