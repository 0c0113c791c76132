import { concatBytes, parseUtf8 } from '../../proofs/encoding.js';
import { AnchorlogError, messageOf } from '../../proofs/errors.js';
import { isJsonObject, parseStrictJson } from '../../proofs/json/strict.js';
import { readTokenFor, type ReadTokens } from '../../proofs/read-tokens.js';
import { prefixUrl } from '../../proofs/url.js';
import { backoffMs, retryAfterMs } from '../time/retry.js';

/** An entry bundle may be a little over 16 MiB, and so may the records of one request once they are linked. */
const MAX_ANSWER_BYTES = 24 * 1024 * 1024;
const BACKOFF = { firstMs: 100, longestMs: 5000 };
const PASSING_STATUSES = new Set([408, 429, 502, 503, 504]);

export interface HttpOptions {
  /** For each attempt, with the reading of its answer. Default 30,000. */
  timeoutMs?: number;
  /** Set to have `timeoutMs` cover all attempts together, with the pauses between them. */
  isTimeoutTotal?: boolean;
  /** Further attempts after a lost connection, a time-out, or a 408, 429, 502, 503 or 504. Default 4. */
  retries?: number;
  /** For servers that are not public: the token for each, by its URL. No other server gets it. */
  readTokens?: ReadTokens;
  /** Ends every request, as `unreachable`. */
  signal?: AbortSignal;
}

export interface Call {
  method?: 'GET' | 'POST' | 'PATCH' | 'DELETE';
  query?: Record<string, string | number | undefined>;
  json?: unknown;
  token?: string;
  accept?: string;
  idempotencyKey?: string;
  /** Set to get a good answer as `chunks`, of any length, with the time-out for each. */
  streamed?: boolean;
  /** Set where doing it twice is not the same as doing it once. */
  once?: boolean;
}

export interface Answer {
  status: number;
  headers: Headers;
  body: Uint8Array;
  chunks?: AsyncIterable<Uint8Array>;
}

type BodyReader = ReadableStreamDefaultReader<Uint8Array>;

/** A server's refusal. `code` is the one of its problem document, or `http-error`. */
export class HttpError extends AnchorlogError {
  override readonly name = 'HttpError';
  readonly status: number;

  constructor(status: number, code: string, message: string) {
    super(code, message);
    this.status = status;
  }
}

/** One server. It is trusted with nothing: not to answer, to stop answering, or to say where else to go. */
export class Endpoint {
  readonly url: URL;
  readonly #timeoutMs: number;
  readonly #isTimeoutTotal: boolean;
  readonly #retries: number;
  readonly #readToken: string | undefined;
  readonly #signal: AbortSignal | undefined;

  constructor(url: string, options: HttpOptions = {}) {
    const { timeoutMs = 30_000, isTimeoutTotal = false, retries = 4, readTokens, signal } = options;
    this.url = prefixUrl(url);
    this.#timeoutMs = timeoutMs;
    this.#isTimeoutTotal = isTimeoutTotal;
    this.#retries = retries;
    this.#signal = signal;
    this.#readToken = readTokenFor(readTokens, this.url);
  }

  /** @throws `unreachable`, `bad-answer`, or `HttpError` for any status but 2xx. */
  async call(route: string, call: Call = {}): Promise<Answer> {
    const url = new URL(route, this.url);
    const token = call.token ?? this.#readToken;
    for (const [name, value] of Object.entries(call.query ?? {})) {
      if (value !== undefined) url.searchParams.set(name, String(value));
    }
    const deadline = this.#isTimeoutTotal ? performance.now() + this.#timeoutMs : Infinity;
    for (let attempt = 0; ; attempt++) {
      let pause = backoffMs(attempt + 1, BACKOFF);
      const isLast = (): boolean | undefined =>
        call.once || attempt >= this.#retries || this.#signal?.aborted || performance.now() + pause >= deadline;
      try {
        const answer = await this.#attempt(url, { ...call, token }, deadline);
        const { status, body } = answer;
        if (status >= 200 && status < 300) return answer;
        const refusal = this.#refusal(status, body, token);
        const asked = retryAfterMs(status, answer.headers.get('Retry-After')) ?? 0;
        pause = Math.min(Math.max(pause, asked), BACKOFF.longestMs);
        if (isLast() || !PASSING_STATUSES.has(status) || refusal.code === 'halted') throw refusal;
      } catch (error) {
        if (isLast() || (error as AnchorlogError).code !== 'unreachable' || error instanceof HttpError) throw error;
      }
      await new Promise((resolve) => setTimeout(resolve, pause));
    }
  }

  async text(route: string, call?: Call): Promise<string> {
    return parseUtf8((await this.call(route, call)).body, `the answer of ${this.url.origin}`);
  }

  async json(route: string, call?: Call): Promise<unknown> {
    return this.parseJson((await this.call(route, call)).body);
  }

  parseJson(body: Uint8Array): unknown {
    const what = `the answer of ${this.url.origin}`;
    return parseStrictJson(parseUtf8(body, what), what);
  }

  badAnswer(problem: string): AnchorlogError {
    return new AnchorlogError('bad-answer', `${this.url.origin} ${problem}`);
  }

  async #attempt(url: URL, call: Call, deadline: number): Promise<Answer> {
    const { method = 'GET', json, token, accept, idempotencyKey, streamed } = call;
    const headers: Record<string, string> = {};
    if (token !== undefined) headers.Authorization = `Bearer ${token}`;
    if (accept !== undefined) headers.Accept = accept;
    if (idempotencyKey !== undefined) headers['Idempotency-Key'] = idempotencyKey;
    if (json !== undefined) headers['Content-Type'] = 'application/json';
    const abort = new AbortController();
    return this.#inTime(abort, deadline, async () => {
      const response = await fetch(url, {
        method,
        headers,
        body: JSON.stringify(json),
        redirect: 'manual',
        signal: abort.signal,
      });
      const answer = { status: response.status, headers: response.headers };
      const reader = (response.body as ReadableStream<Uint8Array> | null)?.getReader();
      if (streamed && response.ok) return { ...answer, body: new Uint8Array(), chunks: this.#chunks(reader, abort) };
      return { ...answer, body: await this.#readBounded(reader) };
    });
  }

  async #inTime<T>(abort: AbortController, deadline: number, work: () => Promise<T>): Promise<T> {
    const end = (): void => abort.abort();
    const timer = setTimeout(end, Math.max(1, Math.min(this.#timeoutMs, deadline - performance.now())));
    this.#signal?.addEventListener('abort', end);
    try {
      this.#signal?.throwIfAborted();
      return await work();
    } catch (cause) {
      if (cause instanceof AnchorlogError) throw cause;
      const inner = (cause as { cause?: { code?: string; message?: string } }).cause;
      const isLate = abort.signal.aborted && !this.#signal?.aborted;
      const why = isLate ? `no answer in ${this.#timeoutMs} ms` : inner?.message || inner?.code;
      throw new AnchorlogError('unreachable', `cannot reach ${this.url.origin} (${why ?? messageOf(cause)})`, {
        cause,
      });
    } finally {
      clearTimeout(timer);
      this.#signal?.removeEventListener('abort', end);
    }
  }

  async *#chunks(reader: BodyReader | undefined, abort: AbortController): AsyncGenerator<Uint8Array> {
    try {
      for (let next; reader && !(next = await this.#inTime(abort, Infinity, () => reader.read())).done;)
        yield next.value;
    } finally {
      abort.abort();
    }
  }

  async #readBounded(reader: BodyReader | undefined): Promise<Uint8Array> {
    let bytes: Uint8Array = new Uint8Array();
    let length = 0;
    for (let next = await reader?.read(); next && !next.done; next = await reader!.read()) {
      if (length + next.value.length > MAX_ANSWER_BYTES) {
        await reader!.cancel();
        throw this.badAnswer(`sent more than ${MAX_ANSWER_BYTES} bytes`);
      }
      if (length + next.value.length > bytes.length)
        bytes = concatBytes(bytes, new Uint8Array(bytes.length + next.value.length));
      bytes.set(next.value, length);
      length += next.value.length;
    }
    return bytes.subarray(0, length);
  }

  #refusal(status: number, body: Uint8Array, token: string | undefined): HttpError {
    let problem: unknown;
    try {
      problem = this.parseJson(body);
    } catch {
      // A proxy's error page says nothing that the status does not.
    }
    const { code, detail } = isJsonObject(problem) ? problem : ({} as Record<string, unknown>);
    // A gateway may quote the header that it refused, and errors end up in logs.
    const withoutToken = (text: string): string => (token ? text.replaceAll(token, '[token]') : text);
    const reason = typeof detail === 'string' ? `: ${withoutToken(detail).slice(0, 500)}` : '';
    const message = `${this.url.origin} answered ${status}${reason}`;
    return new HttpError(status, typeof code === 'string' ? code : 'http-error', message);
  }
}

/** Whether a failure is the server's own and may pass, as a refusal of one request is not. */
export function isOutage(error: unknown): error is AnchorlogError {
  if (error instanceof HttpError) return error.status >= 500 || error.status === 408 || error.status === 429;
  return error instanceof AnchorlogError && error.code === 'unreachable';
}
