import { printable } from '../../proofs/printable.js';
import { h, type Attributes, type Child, type Markup } from '../view/markup.js';

/** All text reaches the page through here. It is inserted as text, with escapes for what could reorder or break it. */
function toNodes(child: Child): (Node | string)[] {
  if (!child) return [];
  if (typeof child === 'string') return [printable(child)];
  if (child instanceof Node) return [child];
  return 'length' in child ? child.flatMap(toNodes) : [toElement(child as Markup)];
}

function toElement(
  { tag, attributes, children, folded }: Markup,
  element: Element = document.createElement(tag),
): Element {
  for (const [name, value] of Object.entries(attributes)) {
    if (value === undefined) continue;
    // The content security policy refuses a `style` attribute, but not this.
    if (name.startsWith('--')) (element as HTMLElement).style.setProperty(name, String(value));
    else element.setAttribute(name, printable(String(value)));
  }
  fill(element, children);
  const unfold = (): void => element.append(...toNodes(folded!()));
  if (folded && attributes.open !== undefined) unfold();
  else if (folded) element.addEventListener('toggle', unfold, { once: true });
  return element;
}

/** Replaces an element's children. */
export function fill<T extends Element>(parent: T, ...children: Child[]): T {
  parent.replaceChildren();
  for (const node of toNodes(children)) parent.append(node);
  return parent;
}

/** Like `h`, for an element that the page will change or listen to. */
export function create<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  attributes: Attributes | string = {},
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  return toElement(h(tag, attributes, children)) as HTMLElementTagNameMap[Tag];
}

export function svg(tag: string, attributes: Attributes, ...children: Child[]): Element {
  return toElement(h(tag, attributes, children), document.createElementNS('http://www.w3.org/2000/svg', tag));
}

export function button(label: string, onClick: () => void, attributes: Attributes = {}): HTMLButtonElement {
  const element = create('button', { type: 'button', ...attributes }, label);
  element.addEventListener('click', onClick);
  return element;
}

export function byId<T extends HTMLElement = HTMLElement>(id: string): T {
  return document.getElementById(id) as T;
}

export function download(name: string, text: string, type: string): void {
  const url = URL.createObjectURL(new Blob([text], { type }));
  create('a', { href: url, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
}
