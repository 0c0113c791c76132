import type { Entry } from './store.js';

export interface Difference {
  key: Buffer;
  actual?: Buffer;
  expected?: Buffer;
}

/** Walks two lists that are in the order of their keys. */
export async function* differences(
  actual: AsyncIterable<Entry>,
  expected: AsyncIterable<Entry>,
): AsyncGenerator<Difference> {
  const [ours, theirs] = [actual[Symbol.asyncIterator](), expected[Symbol.asyncIterator]()];
  const next = async (list: AsyncIterator<Entry>): Promise<Entry | undefined> =>
    (await list.next()).value as Entry | undefined;
  try {
    for (let [one, other] = [await next(ours), await next(theirs)]; one || other;) {
      const order = !one ? 1 : !other ? -1 : one.key.compare(other.key);
      if (order < 0) yield { key: one!.key, actual: one!.value };
      else if (order > 0) yield { key: other!.key, expected: other!.value };
      else if (!one!.value.equals(other!.value)) yield { key: one!.key, actual: one!.value, expected: other!.value };
      if (order <= 0) one = await next(ours);
      if (order >= 0) other = await next(theirs);
    }
  } finally {
    await Promise.all([ours.return?.(), theirs.return?.()]);
  }
}
