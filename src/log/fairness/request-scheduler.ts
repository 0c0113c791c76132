import type { IncomingMessage, RequestListener, ServerResponse } from 'node:http';
import type { RequestHandler } from 'express';
import { badRequest, Problem } from '../../service/http/problem.js';
import { isLargeRead, whenAnswered } from '../../service/http/read-queue.js';
import { MAX_UNSENT_BYTES } from '../../service/http/unsent-answers.js';
import type { Tokens } from '../auth/tokens.js';
import type { Log } from '../log.js';
import { BatchPauses } from './batch-pauses.js';
import { FairShare, MAX_TURN_BYTES, type EndTurn, type TurnRequest } from './fair-share.js';
import { collectLargeGarbage } from './garbage.js';
import { PublishingLag } from './publishing-lag.js';

// The parties that have no token. No tenant's name has a space.
const READERS = 'no token';
const LARGE_READERS = 'large reads';
const PROBES = 'health checks';
const SCRAPERS = 'metrics scrapers';

const PROBE_PATH = /^\/(healthz|readyz)$/;
const FAST_PATH = /^\/(add|v1\/anchors|v1\/entries)$/;
const TENANT_READ_PATH = /^\/v1\/(anchors|chains|chain-names|records|settings)(\/|$)/;

// Estimates of the thread's time, in milliseconds. Those of a small body are for the densest JSON.
const FAST_PATH_MS = 0.2;
const EXPRESS_MS = 0.6;
const METRICS_MS = 10;
const SMALL_BODY_BYTE_MS = 0.0002;
const SMALL_BODY_ITEM_MS = 0.1;
const DISCARDED_BYTE_MS = 0.000_005;

/** What a tenant's read counts for, which lets four run at once. */
const READ_BYTES = 1024 * 1024;
/** A tenant gets no further turn while its callers have this much of their answers still to take. */
const MAX_TENANT_UNSENT_BYTES = 16 * 1024 * 1024;
/** Shorter than a client's time limit, so that it gets the reason. */
const MAX_WAIT_SECONDS = 5;

/** Applies `FairShare` to requests: it says whose each one is, what it costs, and when its turn ends. */
export class RequestScheduler {
  readonly #lag: PublishingLag;
  readonly #tokens: Tokens;
  readonly #share = new FairShare();
  readonly #pauses = new BatchPauses();
  readonly #turns = new WeakMap<ServerResponse, { end: EndTurn; writtenBytes?: number }>();
  /** By party, the open responses that have had a turn. */
  readonly #responses = new Map<string, Set<ServerResponse>>();

  constructor(log: Log, tokens: Tokens) {
    this.#lag = new PublishingLag(log);
    this.#tokens = tokens;
  }

  /** The tenant whose valid token the request has, if any. */
  readonly tenantOf = ({ headers: { authorization } }: IncomingMessage): string | undefined => {
    if (authorization === undefined) return undefined;
    try {
      const caller = this.#tokens.authenticate(authorization);
      return caller === 'operator' ? 'the operator' : caller.tenant;
    } catch {
      return undefined;
    }
  };

  readonly onConnection = (): void => this.#share.noteConnection();

  /** Wraps the server's handler so that every request is paced, since even a refusal takes the thread's time. */
  readonly paced = (handler: RequestListener): RequestListener => {
    return (request, response) => {
      const [party, costMs] = this.#estimate(request);
      response.on('prefinish', () => request.complete || this.#paceDiscarded(party, request));
      const wait = this.#share.pace(party, costMs);
      if (wait) void wait.then(() => request.socket.destroyed || handler(request, response));
      else handler(request, response);
    };
  };

  /** Middleware that gives each read with a tenant's token a turn. */
  readonly tenantReads: RequestHandler = async (request, response, next) => {
    const isTenantRead = ['GET', 'HEAD'].includes(request.method) && TENANT_READ_PATH.test(request.path);
    const tenant = isTenantRead && this.tenantOf(request);
    if (tenant) await this.#takeTenantTurn(tenant, response, { bytes: READ_BYTES });
    next();
  };

  /** Middleware that gives each public read a turn. It goes after the read queue, which limits how many wait. */
  readonly publicReads: RequestHandler = async (request, response, next) => {
    // Large reads run one at a time: an entry bundle may have 16 MiB, and is copied several times on its way. They are a
    // party of their own, so that the pause after one holds up no small read.
    const [party, bytes] = isLargeRead(request) ? [LARGE_READERS, MAX_TURN_BYTES] : [READERS, 0];
    const isReady = (): boolean => party === READERS || this.#unsentBytes(party) <= MAX_UNSENT_BYTES;
    this.#begin(party, response, (await this.#share.takeTurn(party, { bytes, isReady }))!);
    next();
  };

  /** Charges for a small write, and has other parties make way until it is answered. */
  smallWrite(tenant: string, response: ServerResponse, items: number): Promise<void> | undefined {
    const end = response.destroyed ? undefined : this.#share.beginSmallWrite(tenant);
    if (end) response.once('close', end);
    this.#pauses.noteSmallWrite(tenant);
    return items > 1 ? this.#share.pace(tenant, (items - 1) * SMALL_BODY_ITEM_MS) : undefined;
  }

  /** Charges for a body that gets no turn. */
  smallBody(tenant: string, bytes: number): Promise<void> | undefined {
    const costMs = bytes * SMALL_BODY_BYTE_MS;
    // The request has paid for this much already.
    return costMs < FAST_PATH_MS ? undefined : this.#share.pace(tenant, costMs);
  }

  /** Refuses a body that would have to wait too long for the pause after the tenant's last batch. @throws a 429 problem. */
  requireShortPause(tenant: string, bytes: number): void {
    const seconds = Math.ceil(this.#pauses.remainingMs(tenant, bytes) / 1000);
    if (seconds <= MAX_WAIT_SECONDS) return;
    const rule = 'while other tenants write, a pause follows each batch that is much over 1 MiB or 1,000 items';
    throw new Problem(429, 'tenant-busy', `${rule}; this tenant's has ${seconds} s left`, seconds);
  }

  /** Waits for a turn to store a large body, and parses it in that turn. @throws a 429 problem. */
  async largeWrite(tenant: string, response: ServerResponse, bytes: number, parse: () => unknown): Promise<unknown> {
    const isReady = (): boolean => {
      const pauseMs = this.#pauses.remainingMs(tenant, bytes);
      // One that cannot outlast the pause takes its turn only to be refused, so that it holds up none behind it.
      return pauseMs > MAX_WAIT_SECONDS * 1000 || (pauseMs === 0 && !this.#lag.isBehind);
    };
    await this.#takeTenantTurn(tenant, response, { bytes, isReady });
    this.requireShortPause(tenant, bytes);
    const turn = this.#turns.get(response);
    if (turn) turn.writtenBytes = bytes;
    if (response.destroyed) throw badRequest('the caller left before its turn');
    let body: unknown;
    try {
      return (body = parse());
    } finally {
      this.#pauses.noteBatch(tenant, bytes, Array.isArray(body) ? body.length : 1);
    }
  }

  /** Ends a request's turn, if it has one. Call it before waiting for a witness or for the caller. */
  endTurn(response: ServerResponse): void {
    const turn = this.#turns.get(response);
    if (!turn) return;
    this.#turns.delete(response);
    if (turn.writtenBytes) this.#lag.noteStored(turn.writtenBytes);
    // Before the turn ends, so that its party pays for this.
    collectLargeGarbage(turn.writtenBytes);
    turn.end();
  }

  /** Ends the request's turn, and makes each part of its answer in a new one, so that a slow reader holds none. */
  async *inTurns(tenant: string, response: ServerResponse, parts: AsyncIterator<string>): AsyncGenerator<string> {
    this.endTurn(response);
    const isReady = (): boolean => response.destroyed || this.#unsentBytes(tenant) <= MAX_TENANT_UNSENT_BYTES;
    for (;;) {
      const end = (await this.#share.takeTurn(tenant, { bytes: READ_BYTES, isReady }))!;
      if (response.destroyed) return end();
      const part = await parts.next().finally(end);
      if (part.done) return;
      yield part.value;
    }
  }

  /** Whom to charge for a request, and what it costs before any work on its body or its answer. */
  #estimate(request: IncomingMessage): [party: string, costMs: number] {
    const [path = ''] = request.url!.replace(/^https?:\/\/[^/]*/i, '').split('?', 1);
    if (path === '/metrics') return [SCRAPERS, METRICS_MS];
    const tenant = this.tenantOf(request);
    if (tenant === undefined) return [PROBE_PATH.test(path) ? PROBES : READERS, EXPRESS_MS];
    return [tenant, request.method === 'POST' && FAST_PATH.test(path) ? FAST_PATH_MS : EXPRESS_MS];
  }

  async #takeTenantTurn(tenant: string, response: ServerResponse, request: TurnRequest): Promise<void> {
    const hasRoom = (): boolean => this.#unsentBytes(tenant) <= MAX_TENANT_UNSENT_BYTES;
    const isReady = (): boolean => hasRoom() && (request.isReady?.() ?? true);
    const end = await this.#share.takeTurn(tenant, { ...request, isReady, maxWaitMs: MAX_WAIT_SECONDS * 1000 });
    if (!end) {
      const limit = hasRoom()
        ? `this tenant has used its share of the log's time, and the request waited ${MAX_WAIT_SECONDS} s for its turn`
        : `this tenant's callers have over ${MAX_TENANT_UNSENT_BYTES} bytes of answers still to take`;
      throw new Problem(429, 'tenant-busy', limit);
    }
    this.#begin(tenant, response, end);
  }

  #begin(party: string, response: ServerResponse, end: EndTurn): void {
    this.#turns.set(response, { end });
    void whenAnswered(response).then(() => this.endTurn(response));
    if (response.destroyed) return;
    const responses = this.#responses.get(party) ?? new Set();
    this.#responses.set(party, responses.add(response));
    response.once('close', () => responses.delete(response));
  }

  #unsentBytes(party: string): number {
    let bytes = 0;
    for (const response of this.#responses.get(party) ?? []) bytes += response.writableLength;
    return bytes;
  }

  /** The rest of a refused body is read so that its sender gets the answer. That too counts against its share. */
  #paceDiscarded(party: string, request: IncomingMessage): void {
    request.on('data', ({ length }: Buffer) => {
      const wait = this.#share.pace(party, length * DISCARDED_BYTE_MS);
      if (!wait) return;
      request.pause();
      void wait.then(() => request.resume());
    });
  }
}
