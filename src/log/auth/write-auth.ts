import type { IncomingMessage, ServerResponse } from 'node:http';
import { badRequest } from '../../service/http/problem.js';
import { queryText } from '../../service/http/request.js';
import { proofOf } from '../../tree/checkpoints.js';
import { MAX_BODY_BYTES, type LogConfig } from '../config.js';
import { bodiesInFlight } from '../http/bodies-in-flight.js';
import type { Log } from '../log.js';
import type { Weight } from '../sequence/sequencer.js';
import { requireScope } from './access.js';
import type { Grant, Scope } from './grant.js';
import type { Tokens } from './tokens.js';

export const MAX_PURPOSE_LENGTH = 200;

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

export function waitsForQuorum(request: IncomingMessage): boolean {
  const wait = queryText(request, 'wait') ?? 'published';
  if (wait !== 'published' && wait !== 'stored') throw badRequest('"wait" is neither "published" nor "stored"');
  return wait === 'published';
}

/** What every route that takes a tenant's token does on the way in and on the way out. */
export class WriteAuth {
  readonly #log: Log;
  readonly #tokens: Tokens;
  readonly #withinShare: ReturnType<typeof bodiesInFlight>;

  constructor(log: Log, tokens: Tokens, config: LogConfig) {
    this.#log = log;
    this.#tokens = tokens;
    this.#withinShare = bodiesInFlight(config);
  }

  /** Any one of the scopes will do. @throws a 401 or 403 problem. */
  authorise(request: IncomingMessage, ...scopes: [Scope, ...Scope[]]): Grant {
    const caller = this.#tokens.authenticate(request.headers.authorization);
    const held = scopes.find((scope) => caller !== 'operator' && caller.scopes.includes(scope));
    return requireScope(caller, held ?? scopes[0], statedPurpose(request));
  }

  /** Checks the token before the body is read, and again after: it may have been revoked while the body came. */
  async receive<Body>(
    request: IncomingMessage,
    scope: Scope,
    read: (request: IncomingMessage, limit: number) => Promise<Body>,
    limit = MAX_BODY_BYTES,
  ): Promise<{ body: Body; bytes: number; grant: Grant }> {
    const before = request.socket.bytesRead;
    const body = await this.#withinShare(this.authorise(request, scope).tenant, request, limit, () =>
      read(request, limit),
    );
    if (this.#log.tree.store.shared) await this.#tokens.refresh();
    const bytes = Number(request.headers['content-length'] ?? Math.min(limit, request.socket.bytesRead - before));
    return { body, bytes, grant: this.authorise(request, scope) };
  }

  /** Gives the quorum its usual time to cosign one leaf. */
  async awaitQuorum(response: ServerResponse, tenant: string, index: number): Promise<void> {
    await this.#log.whenPublished({ tenant, items: 1, bytes: 0 }, index + 1, response);
  }

  /** For a job whose leaves are on disk. @param alsoFor a further index that is to be published first. */
  async receipt(
    response: ServerResponse,
    job: Weight,
    indexes: number[],
    waits: boolean,
    alsoFor = 0,
  ): Promise<{ status: 200 | 202; receipt: Receipt }> {
    const checkpoint =
      waits && (await this.#log.whenPublished(job, indexes.reduce((a, b) => Math.max(a, b), alsoFor) + 1, response));
    if (!checkpoint) return { status: 202, receipt: { indexes, checkpoint: null, proof: null } };
    return {
      status: 200,
      receipt: {
        indexes,
        checkpoint: checkpoint.note,
        proof: await proofOf(this.#log.tree, indexes.at(-1)!, checkpoint),
      },
    };
  }
}
