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
  const seen = new Set<string>();
  let repeated: string | undefined;
  scanJson(text, (mark, level, start, end) => {
    if (level !== depth) return false;
    if (mark === '{') seen.clear();
    if (mark !== ':') return false;
    const key = JSON.parse(text.slice(start, end)) as string;
    if (seen.has(key)) repeated = key;
    seen.add(key);
    return repeated !== undefined;
  });
  return repeated;
}

/**
 * Calls `isDone` for each opening bracket, colon and comma of a JSON text until it gives true, with the depth there and
 * the place of the last string. It builds nothing, where a parser takes seconds and gigabytes over tiny values.
 */
export function scanJson(
  text: string,
  isDone: (mark: string, level: number, stringStart: number, stringEnd: number) => boolean,
): void {
  let [level, start, end] = [0, 0, 0];
  for (let at = 0; at < text.length; at++) {
    const mark = text[at]!;
    if (mark === '"') {
      for (start = at++; at < text.length && text[at] !== '"'; at++) if (text[at] === '\\') at++;
      end = at + 1;
    } else if (mark === '}' || mark === ']') {
      level--;
    } else if (mark === '{' || mark === '[') {
      if (isDone(mark, ++level, start, end)) return;
    } else if ((mark === ':' || mark === ',') && isDone(mark, level, start, end)) {
      return;
    }
  }
}
