import type { IncomingMessage, ServerResponse } from 'node:http';
import { badRequest } from '../../service/http/problem.js';
import { parseJsonBody, queryText, readBody, type BodyOptions } from '../../service/http/request.js';
import { buildInclusionProof } from '../../tree/checkpoints.js';
import { MAX_BODY_BYTES, type LogConfig } from '../config.js';
import { collectLargeGarbage } from '../fairness/garbage.js';
import { RequestScheduler } from '../fairness/request-scheduler.js';
import { BodiesInFlight } from '../http/bodies-in-flight.js';
import type { Log } from '../log.js';
import type { JobSize } from '../sequence/sequencer.js';
import { requireScope } from './access.js';
import type { Grant, Scope } from './grant.js';
import type { Tokens } from './tokens.js';

export const MAX_PURPOSE_LENGTH = 200;

/** A write within both bounds takes a few milliseconds at most, so it needs no turn of its own. */
const SMALL_WRITE = { bytes: 16 * 1024, items: 16 };

export interface Receipt {
  indexes: number[];
  checkpoint: string | null;
  proof: string | null;
}

export function statedPurpose(request: IncomingMessage): string | undefined {
  const purpose = queryText(request, 'purpose');
  if ((purpose?.length ?? 0) > MAX_PURPOSE_LENGTH)
    throw badRequest(`"purpose" is over ${MAX_PURPOSE_LENGTH} characters`);
  return purpose;
}

/**
 * Whether the request asks to wait until its leaves are published, which is the default, or only until they are stored.
 */
export function waitsForQuorum(request: IncomingMessage): boolean {
  const wait = queryText(request, 'wait') ?? 'published';
  if (wait !== 'published' && wait !== 'stored') throw badRequest('"wait" is neither "published" nor "stored"');
  return wait === 'published';
}

/**
 * The steps that routes with a tenant's token share: authorising the request, reading its body within the tenant's
 * share of memory, and building its receipt.
 */
export class WriteAuth {
  readonly scheduler: RequestScheduler;
  readonly #log: Log;
  readonly #tokens: Tokens;
  readonly #bodies: BodiesInFlight;

  constructor(log: Log, tokens: Tokens, config: LogConfig) {
    this.scheduler = new RequestScheduler(log, tokens);
    this.#log = log;
    this.#tokens = tokens;
    this.#bodies = new BodiesInFlight(config);
  }

  /**
   * Checks that the request's token has at least one of the scopes.
   * @throws a 401 or 403 problem.
   */
  authorise(request: IncomingMessage, ...scopes: [Scope, ...Scope[]]): Grant {
    const caller = this.#tokens.authenticate(request.headers.authorization);
    const heldScope = scopes.find((scope) => caller !== 'operator' && caller.scopes.includes(scope));
    return requireScope(caller, heldScope ?? scopes[0], statedPurpose(request));
  }

  /**
   * Authorises a request and reads its body. The token is checked both before and after the body is read, since it may
   * be revoked while the body arrives.
   */
  async receive<Body>(
    request: IncomingMessage,
    scope: Scope,
    read: (request: IncomingMessage, options: BodyOptions) => Promise<Body>,
    limit = MAX_BODY_BYTES,
  ): Promise<{ body: Body; bytes: number; grant: Grant }> {
    const { tenant } = this.authorise(request, scope);
    const before = request.socket.bytesRead;
    const body = await this.#bodies.read(tenant, request, (meter) => read(request, { limit, meter }));
    const bytes = Number(request.headers['content-length'] ?? Math.min(limit, request.socket.bytesRead - before));
    await this.scheduler.smallBody(tenant, bytes);
    if (this.#log.tree.store.shared) await this.#tokens.refresh();
    return { body, bytes, grant: this.authorise(request, scope) };
  }

  /**
   * Like `receive`, for a JSON body with one item or a list of them. A large one waits for its tenant's turn, which
   * lasts until the request is answered or begins to wait for the quorum.
   * @param values the most JSON values that it may have.
   */
  async receiveItems(
    request: IncomingMessage,
    response: ServerResponse,
    scope: Scope,
    values?: number,
  ): Promise<{ body: unknown; bytes: number; grant: Grant }> {
    const { tenant } = this.authorise(request, scope);
    const declaredBytes = Number(request.headers['content-length']);
    if (declaredBytes <= MAX_BODY_BYTES) this.scheduler.requireShortPause(tenant, declaredBytes);
    const { body, bytes } = await this.#bodies.read(tenant, request, async (meter) => {
      const raw = await readBody(request, { limit: MAX_BODY_BYTES, meter });
      const bytes = raw.length;
      if (bytes <= SMALL_WRITE.bytes) {
        await this.scheduler.smallBody(tenant, bytes);
        const body = parseJsonBody(raw, values);
        const items = Array.isArray(body) ? body.length : 1;
        if (items <= SMALL_WRITE.items) {
          await this.scheduler.smallWrite(tenant, response, items);
          return { body, bytes };
        }
      }
      // A body waits as bytes, which count against its tenant's memory, and take less of it than their values would.
      return {
        body: await this.scheduler.largeWrite(tenant, response, bytes, () => parseJsonBody(raw, values)),
        bytes,
      };
    });
    if (bytes > SMALL_WRITE.bytes) collectLargeGarbage();
    if (this.#log.tree.store.shared) await this.#tokens.refresh();
    return { body, bytes, grant: this.authorise(request, scope) };
  }

  /** Waits, for no longer than a write would, until the leaf at `index` is published. */
  async awaitQuorum(response: ServerResponse, tenant: string, index: number): Promise<void> {
    this.scheduler.endTurn(response);
    await this.#log.whenPublished({ tenant, items: 1, bytes: 0 }, index + 1, response);
  }

  /**
   * Builds the receipt of a job whose leaves are on disk: a 200 with a proof if they are published in time, or else a
   * 202.
   * @param waits whether to wait for publication at all.
   * @param extraIndex another leaf that must be published too before the answer is a 200.
   */
  async receipt(
    response: ServerResponse,
    job: JobSize,
    indexes: number[],
    waits: boolean,
    extraIndex = 0,
  ): Promise<{ status: 200 | 202; receipt: Receipt }> {
    this.scheduler.endTurn(response);
    const checkpoint =
      waits && (await this.#log.whenPublished(job, indexes.reduce((a, b) => Math.max(a, b), extraIndex) + 1, response));
    if (!checkpoint) return { status: 202, receipt: { indexes, checkpoint: null, proof: null } };
    return {
      status: 200,
      receipt: {
        indexes,
        checkpoint: checkpoint.note,
        proof: await buildInclusionProof(this.#log.tree, indexes.at(-1)!, checkpoint),
      },
    };
  }
}
