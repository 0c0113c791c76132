import { membersAt } from '../../proofs/json/members.js';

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
  for (const { container, key } of membersAt(text, depth)) {
    if (seen.has(`${container} ${key}`)) return key;
    seen.add(`${container} ${key}`);
  }
  return undefined;
}
