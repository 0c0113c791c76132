import { createScanner } from 'jsonc-parser';

/** What is left of a name for a reader that ignores case, accents and punctuation, and stops at a NUL. */
function skeleton(name: string): string {
  return name
    .split('\0', 1)[0]!
    .normalize('NFKD')
    .toUpperCase()
    .replace(/[^\p{L}\p{N}]/gu, '');
}

/** The first of `names` that is none of `known`, but that a lenient server could take for one. */
export function lookalike(names: readonly string[], known: readonly string[]): string | undefined {
  const skeletons = known.map(skeleton);
  return names.find((name) => !known.includes(name) && skeletons.includes(skeleton(name)));
}

/** The first key that an object at `depth` has twice, in valid JSON. The outermost value has depth 1. */
export function repeatedKey(text: string, depth: number): string | undefined {
  const scanner = createScanner(text, true);
  const keys = new Set<string>();
  let level = 0;
  let lastValue = '';
  for (scanner.scan(); scanner.getTokenOffset() < text.length; scanner.scan()) {
    const first = text[scanner.getTokenOffset()];
    if (first === '"') lastValue = scanner.getTokenValue();
    else if (first === '{' || first === '[') level++;
    else if (first === '}' || first === ']') {
      if (level-- === depth) keys.clear();
    } else if (first === ':' && level === depth) {
      if (keys.has(lastValue)) return lastValue;
      keys.add(lastValue);
    }
  }
  return undefined;
}
