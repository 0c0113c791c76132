import type { Entry } from './store.js';

export interface Difference {
  key: Buffer;
  actual?: Buffer;
  expected?: Buffer;
}

/** A list that has ended sorts after every key. */
function compareKeys(left: Entry | undefined, right: Entry | undefined): number {
  if (!left) return 1;
  return right ? left.key.compare(right.key) : -1;
}

/** Yields each key that is missing from one list or has different values in the two. Both must be sorted by key. */
export async function* differences(
  actual: AsyncIterable<Entry>,
  expected: AsyncIterable<Entry>,
): AsyncGenerator<Difference> {
  const actualIterator = actual[Symbol.asyncIterator]();
  const expectedIterator = expected[Symbol.asyncIterator]();
  const next = async (list: AsyncIterator<Entry>): Promise<Entry | undefined> =>
    (await list.next()).value as Entry | undefined;
  try {
    let left = await next(actualIterator);
    let right = await next(expectedIterator);
    while (left || right) {
      const order = compareKeys(left, right);
      if (order < 0) yield { key: left!.key, actual: left!.value };
      else if (order > 0) yield { key: right!.key, expected: right!.value };
      else if (!left!.value.equals(right!.value)) yield { key: left!.key, actual: left!.value, expected: right!.value };
      if (order <= 0) left = await next(actualIterator);
      if (order >= 0) right = await next(expectedIterator);
    }
  } finally {
    await Promise.all([actualIterator.return?.(), expectedIterator.return?.()]);
  }
}
