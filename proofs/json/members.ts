import { createScanner } from 'jsonc-parser';

export interface Member {
  /** Which object or array at that depth holds the member, counting from 0. */
  container: number;
  key: string;
  /** A string's value. Any other value is read as a number, which may be NaN. */
  value: string | number;
}

/**
 * Yields the members of the objects at one depth, where the outermost value has depth 1. It checks no grammar and does
 * not recurse, so it accepts broken or very deep text, and yields a duplicate key twice.
 */
export function* membersAt(text: string, depth: number): Generator<Member> {
  const scanner = createScanner(text, true);
  let [level, container, lastValue] = [0, 0, ''];
  let key: string | undefined;
  for (scanner.scan(); scanner.getTokenOffset() < text.length; scanner.scan()) {
    const token = text.slice(scanner.getTokenOffset(), scanner.getPosition());
    if (key !== undefined)
      yield { container, key, value: token.startsWith('"') ? scanner.getTokenValue() : Number(token) };
    key = token === ':' && level === depth ? lastValue : undefined;
    lastValue = scanner.getTokenValue();
    if (token === '{' || token === '[') level++;
    else if ((token === '}' || token === ']') && level-- === depth) container++;
  }
}

/** 1 if the text starts with an object, 2 if with an array of them, and otherwise 0. Comments are skipped. */
export function depthOfFirstObject(text: string): number {
  const scanner = createScanner(text, true);
  const nextToken = (): string | undefined => {
    scanner.scan();
    return text[scanner.getTokenOffset()];
  };
  const first = nextToken();
  if (first === '[') return nextToken() === '{' ? 2 : 0;
  return first === '{' ? 1 : 0;
}
