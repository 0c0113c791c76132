// Gives the caller a stream of the kind that the tool returned, which reports its end to an `OpenStream`.

import { finished, type Readable } from 'node:stream';
import { isGeneratorObject } from 'node:util/types';
import type { OpenStream } from './open-stream.js';

type Step = IteratorResult<unknown, unknown>;
type Method = 'next' | 'return' | 'throw';
type Source = Partial<Record<Method, (value?: unknown) => Step | Promise<Step>>>;
type Steps<Result> = Record<Method, (value?: unknown) => Result>;

const unreachable = new FinalizationRegistry((stream: OpenStream) => stream.stop('dropped'));

function hasMethod(value: unknown, key: PropertyKey): boolean {
  return typeof value === 'object' && typeof (value as Record<PropertyKey, unknown> | null)?.[key] === 'function';
}

export function isAsyncIterable(value: unknown): value is AsyncIterable<unknown> {
  return hasMethod(value, Symbol.asyncIterator);
}

/** Whether a result is produced as it is read. An array or a set is iterable too, but is already whole. */
export function isStream(value: unknown): value is object {
  return isAsyncIterable(value) || (hasMethod(value, Symbol.iterator) && hasMethod(value, 'next'));
}

export function wrapStream(source: object, stream: OpenStream): unknown {
  // Packages such as readable-stream have classes of their own.
  if (['pipe', 'on', 'read'].every((name) => hasMethod(source, name)))
    return watchNodeStream(source as Readable, stream);
  if (source instanceof ReadableStream) return wrapWebStream(source, stream);
  return wrapIterable(source, stream);
}

/** The stream is handed on as it is. Its chunks get no digest, because listening for them would set it flowing. */
function watchNodeStream(source: Readable, stream: OpenStream): Readable {
  stream.digest = undefined;
  stream.cancel = () => source.destroy();
  finished(source, { writable: false }, (error) => {
    // Leaving a `for await` early destroys the stream with an `AbortError`.
    const isDropped = error?.code === 'ERR_STREAM_PREMATURE_CLOSE' || error?.code === 'ABORT_ERR';
    void (isDropped ? stream.drop() : stream.end(error ? { error } : undefined));
  });
  return source;
}

function wrapWebStream(source: ReadableStream, stream: OpenStream): ReadableStream {
  const steps = asyncSteps(new Cursor(source, stream));
  const pull = async (controller: ReadableStreamDefaultController): Promise<void> => {
    const { done, value } = await steps.next();
    if (done) controller.close();
    else controller.enqueue(value);
  };
  // With nothing read ahead, the source ends only when the reader has asked for its end.
  return new ReadableStream({ pull, cancel: async (why) => void (await steps.return(why)) }, { highWaterMark: 0 });
}

/** A proxy keeps the other members of an SDK's stream class. If those read it, its end is not seen, and it is dropped. */
function wrapIterable(source: object, stream: OpenStream): object {
  const cursor = new Cursor(source, stream);
  const [key, steps] = isAsyncIterable(source)
    ? [Symbol.asyncIterator, asyncSteps(cursor)]
    : [Symbol.iterator, syncSteps(cursor)];
  const iterator: object = { ...steps, [key]: () => iterator };
  const own = new Map<PropertyKey, unknown>([
    [key, () => iterator],
    ...(hasMethod(source, 'next') ? Object.entries(steps) : []),
  ]);
  // A proxy may not replace the members of a frozen target.
  const proxy: object = new Proxy(Object.isFrozen(source) ? (Object.create(source) as object) : source, {
    set: (_, name, value) => Reflect.set(source, name, value),
    get(_, name) {
      if (own.has(name)) return own.get(name);
      const member: unknown = Reflect.get(source, name);
      if (typeof member !== 'function' || name === 'constructor') return member;
      // An iterator's helpers, such as `map`, must read through the proxy. A class's methods may need its private fields.
      return member.bind(isGeneratorObject(source) ? proxy : source) as unknown;
    },
  });
  return proxy;
}

/** Opens the source's iterator at its first use. It lives outside `Cursor`, so that it keeps no cursor alive. */
function iteratorOf(source: object, stream: OpenStream): () => Source {
  let iterator: Source | undefined;
  const open = (): Source =>
    (iterator ??= (isAsyncIterable(source) ? source[Symbol.asyncIterator]() : source) as Source);
  stream.cancel = () => open().return?.();
  return open;
}

/** The reader's hold on a stream. Once nothing refers to it, the stream is dropped. */
class Cursor {
  readonly stream: OpenStream;
  readonly #iterator: () => Source;
  /** A generator's body starts at the first read, which may be long after the call was allowed. */
  #isUnstarted: boolean;
  #isLeft = false;

  constructor(source: object, stream: OpenStream) {
    this.stream = stream;
    this.#iterator = iteratorOf(source, stream);
    this.#isUnstarted = isGeneratorObject(source);
    unreachable.register(this, stream);
  }

  call(method: Method, value: unknown): Step | Promise<Step> {
    const problem = this.#isUnstarted && method === 'next' && this.stream.hooks.startProblem();
    this.#isUnstarted = false;
    if (problem) this.stream.stop(problem);
    if (this.stream.stoppedWith && method !== 'return') throw this.stream.stoppedWith;
    // A read that is under way ends with `done` when its source is cancelled, which is not the stream's own end.
    this.#isLeft ||= method !== 'next';
    const iterator = this.#iterator();
    if (method === 'throw' && !iterator.throw) throw value;
    return iterator[method]?.(value) ?? { done: true, value };
  }

  /** @returns the recording of the outcome, if this step ends the stream. */
  note(method: Method, step: Step): Promise<unknown> | undefined {
    if (this.stream.stoppedWith && method !== 'return') throw this.stream.stoppedWith;
    if (step.done) return this.#isLeft ? this.stream.drop() : this.stream.end();
    this.stream.digest?.add(step.value);
    return undefined;
  }
}

function stepsOf<Result>(take: (method: Method, value: unknown) => Result): Steps<Result> {
  return {
    next: (value) => take('next', value),
    return: (value) => take('return', value),
    throw: (value) => take('throw', value),
  };
}

function asyncSteps(cursor: Cursor): Steps<Promise<Step>> {
  return stepsOf(async (method, value) => {
    try {
      const step = await cursor.call(method, value);
      await cursor.note(method, step);
      return step;
    } catch (error) {
      await cursor.stream.end({ error });
      throw cursor.stream.hooks.errorForReader(error);
    }
  });
}

/** A plain generator's reader cannot wait, so the outcome is written just after it has seen the end. */
function syncSteps(cursor: Cursor): Steps<Step> {
  return stepsOf((method, value) => {
    try {
      const step = cursor.call(method, value) as Step;
      void cursor.note(method, step);
      return step;
    } catch (error) {
      void cursor.stream.end({ error });
      throw cursor.stream.hooks.errorForReader(error);
    }
  });
}
