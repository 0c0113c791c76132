import type { ByteStream } from './profile.js';

/**
 * Lets `look` read the start of a stream that can be read only once. Returns its result, and the whole stream again.
 * All that `look` reads is kept in memory.
 */
export async function peek<T>(bytes: ByteStream, look: (start: ByteStream) => Promise<T>): Promise<[T, ByteStream]> {
  const source = (async function* () {
    yield* bytes;
  })();
  const seen: Uint8Array[] = [];
  let failure: { error: unknown } | undefined;
  async function* start(): AsyncGenerator<Uint8Array> {
    try {
      for (let next; !(next = await source.next()).done;) {
        // Copy the bytes, because the stream may reuse the chunk's buffer.
        yield seen[seen.push(next.value instanceof Uint8Array ? new Uint8Array(next.value) : next.value) - 1]!;
      }
    } catch (error) {
      // `look` may swallow this, and the stream must not then seem to end here.
      failure = { error };
      throw error;
    }
  }
  async function* again(): AsyncGenerator<Uint8Array> {
    yield* seen.splice(0);
    if (failure) throw failure.error;
    yield* source;
  }
  return [await look(start()), again()];
}
