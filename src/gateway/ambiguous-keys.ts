/** Reduces a name to what a lenient reader sees: one that ignores case, accents and punctuation, and stops at a NUL. */
function normalise(name: string): string {
  return name
    .split('\0', 1)[0]!
    .normalize('NFKD')
    .toUpperCase()
    .replace(/[^\p{L}\p{N}]/gu, '');
}

/** Finds the first of `names` that is not in `known`, but that a lenient server could take for a name that is. */
export function findLookalike(names: readonly string[], known: readonly string[]): string | undefined {
  const normalised = known.map(normalise);
  return names.find((name) => !known.includes(name) && normalised.includes(normalise(name)));
}

/**
 * Finds the first key that an object at `depth` has twice. `text` must be valid JSON; its outermost value has depth 1.
 */
export function findRepeatedKey(text: string, depth: number): string | undefined {
  // A tokeniser would build every string and every run of spaces, which takes seconds and gigabytes for a large text.
  const seen = new Set<string>();
  let [level, stringStart, stringEnd] = [0, 0, 0];
  for (let at = 0; at < text.length; at++) {
    const character = text[at];
    if (character === '"') {
      for (stringStart = at++; at < text.length && text[at] !== '"'; at++) if (text[at] === '\\') at++;
      stringEnd = at + 1;
    } else if (character === '{' || character === '[') {
      if (++level === depth) seen.clear();
    } else if (character === '}' || character === ']') {
      level--;
    } else if (character === ':' && level === depth) {
      const key = JSON.parse(text.slice(stringStart, stringEnd)) as string;
      if (seen.has(key)) return key;
      seen.add(key);
    }
  }
  return undefined;
}
