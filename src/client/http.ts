import { fetch } from '#fetch';
import { concatBytes, parseUtf8 } from '../../proofs/encoding.js';
import { AnchorlogError, messageOf } from '../../proofs/errors.js';
import { isJsonObject, parseStrictJson } from '../../proofs/json/strict.js';
import { readTokenFor, type ReadTokens } from '../../proofs/read-tokens.js';
import { describeRedirect, prefixUrl } from '../../proofs/url.js';
import { backoffMs, describeWait, LONGEST_RETRY_AFTER_MS, retryAfterMs, type Backoff } from '../time/retry.js';

/** The limit on an answer. An entry bundle may be a little over 16 MiB, as may one request's records once linked. */
const MAX_ANSWER_BYTES = 24 * 1024 * 1024;
const BACKOFF = { firstMs: 100, longestMs: 5000 };
/** If a server asks for a longer wait than this, the call ends and says when to try again. */
const LONGEST_WAIT_MS = 30_000;
const RETRYABLE_STATUSES = new Set([408, 429, 502, 503, 504]);

export interface HttpOptions {
  /** The time-out of each attempt, including the reading of its answer. Default 30,000. */
  timeoutMs?: number;
  /** Set to have `timeoutMs` cover all attempts together, with the pauses between them. */
  isTimeoutTotal?: boolean;
  /** Further attempts after a lost connection, a time-out, or a 408, 429, 502, 503 or 504. Default 4. */
  retries?: number;
  /** The token for each server that is not public, by its URL. A token is sent to no other server. */
  readTokens?: ReadTokens;
  /** Aborts every request, which then fails as `unreachable`. */
  signal?: AbortSignal;
}

export interface RequestOptions {
  method?: 'GET' | 'POST' | 'PATCH' | 'DELETE';
  query?: Record<string, string | number | undefined>;
  json?: unknown;
  text?: string;
  /** A status other than 2xx that is an answer too. */
  expected?: number;
  token?: string;
  accept?: string;
  idempotencyKey?: string;
  /** Set to get a successful answer as `chunks`, with no limit on its size. The time-out then applies to each chunk. */
  streamed?: boolean;
  /** Set for a request that is not idempotent, so that it is never retried. */
  once?: boolean;
}

export interface HttpResponse {
  status: number;
  headers: Headers;
  body: Uint8Array;
  chunks?: AsyncIterable<Uint8Array>;
}

type BodyReader = ReadableStreamDefaultReader<Uint8Array>;

/** An answer with a status other than 2xx. `code` comes from its problem document, or is `http-error`. */
export class HttpError extends AnchorlogError {
  override readonly name = 'HttpError';
  readonly status: number;
  /** How long the server asked to be left alone, or 0. */
  readonly retryAfterMs: number;

  constructor(status: number, code: string, message: string, retryAfterMs = 0) {
    super(code, message);
    this.status = status;
    this.retryAfterMs = retryAfterMs;
  }
}

/**
 * Makes HTTP requests to one server, with retries. The server is not trusted, so requests time out, answers are limited
 * in size, and redirects are not followed.
 */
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

  /**
   * Makes a request, and retries temporary failures.
   * @throws `unreachable`, `bad-answer`, or `HttpError` for any status but 2xx.
   */
  async call(route: string, call: RequestOptions = {}): Promise<HttpResponse> {
    const url = new URL(route, this.url);
    const token = call.token ?? this.#readToken;
    for (const [name, value] of Object.entries(call.query ?? {})) {
      if (value !== undefined) url.searchParams.set(name, String(value));
    }
    const deadline = this.#isTimeoutTotal ? performance.now() + this.#timeoutMs : Infinity;
    for (let attempt = 0; ; attempt++) {
      let pause = backoffMs(attempt + 1, BACKOFF);
      const isLastAttempt = (): boolean | undefined =>
        call.once || attempt >= this.#retries || this.#signal?.aborted || performance.now() + pause >= deadline;
      try {
        const answer = await this.#attempt(url, { ...call, token }, deadline);
        if ((answer.status >= 200 && answer.status < 300) || answer.status === call.expected) return answer;
        const refusal = this.toHttpError(answer, token);
        pause = Math.max(pause, refusal.retryAfterMs);
        const mayRetry = RETRYABLE_STATUSES.has(answer.status) && refusal.code !== 'halted';
        if (isLastAttempt() || !mayRetry || pause > LONGEST_WAIT_MS) throw refusal;
      } catch (error) {
        if (isLastAttempt() || (error as AnchorlogError).code !== 'unreachable' || error instanceof HttpError)
          throw error;
      }
      await this.#wait(pause);
    }
  }

  async text(route: string, call?: RequestOptions): Promise<string> {
    return parseUtf8((await this.call(route, call)).body, `the answer of ${this.url.origin}`);
  }

  async json(route: string, call?: RequestOptions): Promise<unknown> {
    return this.parseJson((await this.call(route, call)).body);
  }

  parseJson(body: Uint8Array): unknown {
    const what = `the answer of ${this.url.origin}`;
    return parseStrictJson(parseUtf8(body, what), what);
  }

  badAnswer(problem: string): AnchorlogError {
    return new AnchorlogError('bad-answer', `${this.url.origin} ${problem}`);
  }

  /** Ends early if the requests are aborted. The next attempt then fails. */
  #wait(milliseconds: number): Promise<void> {
    return new Promise((resolve) => {
      const end = (): void => {
        clearTimeout(timer);
        this.#signal?.removeEventListener('abort', end);
        resolve();
      };
      const timer = setTimeout(end, milliseconds);
      this.#signal?.addEventListener('abort', end);
    });
  }

  async #attempt(url: URL, call: RequestOptions, deadline: number): Promise<HttpResponse> {
    const { method = 'GET', json, token, accept, idempotencyKey, streamed } = call;
    const headers: Record<string, string> = {};
    if (token !== undefined) headers.Authorization = `Bearer ${token}`;
    if (accept !== undefined) headers.Accept = accept;
    if (idempotencyKey !== undefined) headers['Idempotency-Key'] = idempotencyKey;
    if (json !== undefined) headers['Content-Type'] = 'application/json';
    const abort = new AbortController();
    return this.#withTimeout(abort, deadline, async () => {
      const response = await fetch(url, {
        method,
        headers,
        body: call.text ?? JSON.stringify(json),
        redirect: 'manual',
        signal: abort.signal,
      });
      const answer = { status: response.status, headers: response.headers };
      const reader = (response.body as ReadableStream<Uint8Array> | null)?.getReader();
      if (streamed && response.ok) return { ...answer, body: new Uint8Array(), chunks: this.#chunks(reader, abort) };
      return { ...answer, body: await this.#readBounded(reader) };
    });
  }

  async #withTimeout<T>(abort: AbortController, deadline: number, work: () => Promise<T>): Promise<T> {
    const end = (): void => abort.abort();
    const timer = setTimeout(end, Math.max(1, Math.min(this.#timeoutMs, deadline - performance.now())));
    this.#signal?.addEventListener('abort', end);
    try {
      this.#signal?.throwIfAborted();
      return await work();
    } catch (cause) {
      if (cause instanceof AnchorlogError) throw cause;
      const inner = (cause as { cause?: { code?: string; message?: string } }).cause;
      const timedOut = abort.signal.aborted && !this.#signal?.aborted;
      const why = timedOut ? `no answer in ${this.#timeoutMs} ms` : inner?.message || inner?.code;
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
      for (let next; reader && !(next = await this.#withTimeout(abort, Infinity, () => reader.read())).done;)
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

  toHttpError({ status, headers, body }: HttpResponse, token: string | undefined): HttpError {
    let problem: unknown;
    try {
      problem = this.parseJson(body);
    } catch {
      // The body is not JSON. It may be a proxy's error page, which adds nothing to the status.
    }
    const { code, detail } = isJsonObject(problem) ? problem : ({} as Record<string, unknown>);
    // Hide the token, because a gateway may quote the header that it refused, and errors end up in logs.
    const withoutToken = (text: string): string => (token ? text.replaceAll(token, '[token]') : text);
    const reason = typeof detail === 'string' ? `: ${withoutToken(detail).slice(0, 500)}` : '';
    const waitMs = retryAfterMs(status, headers.get('Retry-After'));
    const hint = describeRedirect(status, withoutToken(headers.get('Location') ?? '')) + describeWait(waitMs);
    const message = `${this.url.origin} answered ${status}${reason}${hint}`;
    return new HttpError(status, typeof code === 'string' ? code : 'http-error', message, waitMs);
  }
}

/** The pause before a caller that never gives up tries again: its backoff, or longer if the server asked for that. */
export function retryPauseMs(error: unknown, failures: number, backoff: Backoff): number {
  const asked = error instanceof HttpError ? Math.min(error.retryAfterMs, LONGEST_RETRY_AFTER_MS) : 0;
  return Math.max(asked, backoffMs(failures, backoff));
}

/** Whether an error means that the server is down or overloaded, rather than that it refused this request. */
export function isOutage(error: unknown): error is AnchorlogError {
  if (error instanceof HttpError) return error.status >= 500 || error.status === 408 || error.status === 429;
  return error instanceof AnchorlogError && error.code === 'unreachable';
}

/** For `catch`, around a request about a chain that the token may not be allowed to see. */
export function ignoreForbidden(error: unknown): undefined {
  if (!(error instanceof HttpError && error.status === 403)) throw error;
  return undefined;
}
