import { membersAt } from '../../proofs/json/members.js';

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
  const seen = new Set<string>();
  for (const { container, key } of membersAt(text, depth)) {
    if (seen.has(`${container} ${key}`)) return key;
    seen.add(`${container} ${key}`);
  }
  return undefined;
}
