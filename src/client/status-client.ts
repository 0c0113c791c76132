// Collects what the log and its witnesses say, for `proofs/verdict/` to decide on. The decision checks every answer
// again. If a bug here keeps a server's answer from it, that server is reported as silent.

import { randomBytes } from '@noble/hashes/utils.js';
import type { Pages } from '../../proofs/anchor/history.js';
import { toHex } from '../../proofs/encoding.js';
import { AnchorlogError, malformed } from '../../proofs/errors.js';
import { isJsonObject } from '../../proofs/json/strict.js';
import { describeError } from '../../proofs/report/answers.js';
import type { SignatureCheck } from '../../proofs/tlog/keys.js';
import { chooseOrigin, type Policy, type PolicyWitness } from '../../proofs/tlog/policy.js';
import type { TileSource } from '../../proofs/tlog/tile-reader.js';
import { AnswerFault } from '../../proofs/verdict/faults.js';
import type { Evidence, Replies, Server, SignedAnswer } from '../../proofs/verdict/inputs.js';
import { checkReplies, serversOf } from '../../proofs/verdict/poll.js';
import { areComplete, areQuorum } from '../../proofs/verdict/quorum.js';
import { checkRoster, type RosterAnswer } from '../../proofs/verdict/roster.js';
import { StatementChecker, type CheckedAnswer } from '../../proofs/verdict/statements.js';
import { anchoredLength, checkStatus, vouchedLength, type StatusAnswer } from '../../proofs/verdict/statuses.js';
import { requireMinimumRate } from './minimum-rate.js';
import { isRefusal, keptCheckpoints, latestCheckpoint, logsCopy } from './scanning/checkpoints.js';
import { leafSources } from './scanning/leaves.js';
import type { Source, SourceFinder } from './sources.js';
import { StatusLists } from './status-lists.js';

/** How long to wait for a server that is not needed. Any one honest server may reveal what the others hide. */
const GRACE_MS = 2000;
const ABANDONED = new AnchorlogError('unreachable', `no answer in ${GRACE_MS} ms, and the others were enough`);

export interface StatusClientOptions {
  policy: Policy;
  origin?: string;
  findSource: SourceFinder;
  /** The nonce that servers sign into their answers. By default a new random one. */
  nonce?: string;
  /**
   * Which witnesses that give no status are asked for a checkpoint: by default those that refuse the request or have no
   * key for statuses, with `true` all, and with `never` none.
   */
  scan?: boolean | 'never';
  /** Whether the log's copy of a cosignature will do for a witness that gives neither. */
  acceptsLogsCopy?: boolean;
  signatureCheck?: SignatureCheck;
}

/** Asks the log and the policy's witnesses for statuses, rosters, histories and timelines, all with one nonce. */
export class StatusClient implements Evidence {
  readonly nonce: string;
  readonly isFresh = true;
  /** Checks answers for a caller that needs no verdict. A verdict checks them with a checker of its own. */
  readonly checker: StatementChecker;
  readonly #sources: Map<PolicyWitness | undefined, Source | undefined>;
  readonly #lists: StatusLists;
  readonly #answered = new Set<Source>();
  readonly #abandoned = new Set<Source>();
  readonly #scanning: Pick<StatusClientOptions, 'scan' | 'acceptsLogsCopy'>;
  /** The witnesses that a scan answers for, with their first refusal. They are spared a request for each chain. */
  readonly #scanned = new Map<Server, unknown>();

  /** @throws `bad-argument` */
  constructor({ policy, origin, findSource, nonce, scan, acceptsLogsCopy, signatureCheck }: StatusClientOptions) {
    this.nonce = nonce ?? toHex(randomBytes(16));
    this.checker = new StatementChecker({ policy, origin: chooseOrigin(policy, origin) }, this, signatureCheck);
    this.#sources = new Map(
      this.checker.servers.map(({ witness }) => [witness, findSource(this.checker.origin, witness)]),
    );
    this.#scanning = { scan, acceptsLogsCopy };
    this.#lists = new StatusLists(this.checker, async (server, tags) =>
      this.sourceOf(server).statuses(tags, this.nonce),
    );
  }

  hasSource({ witness }: Server): boolean {
    return this.#sources.get(witness) !== undefined;
  }

  /** The source for a server. @throws `unreachable` if it has no URL, or was abandoned as too slow. */
  sourceOf({ witness }: Server): Source {
    const source = this.#sources.get(witness);
    if (!source) throw new AnchorlogError('unreachable', 'no URL is known for it');
    if (this.#abandoned.has(source)) throw ABANDONED;
    return source;
  }

  /** Ends the requests that are still open, so that a frozen server does not keep the process alive. */
  close(): void {
    for (const source of this.#sources.values()) source?.close?.();
  }

  expect(tags: Iterable<string>): void {
    this.#lists.expect(tags);
  }

  statuses(servers: readonly Server[], tag: Uint8Array): Promise<Replies> {
    const { checker } = this;
    return this.#askAll(servers, 'status', tag, (replies) => {
      const { answers } = checkReplies(servers, replies, (server, signed) => checkStatus(checker, tag, server, signed));
      const isVouched = vouchedLength(checker.policy, answers) === Math.max(...answers.map(anchoredLength));
      return isVouched && this.#areEnough(answers);
    });
  }

  rosters(servers: readonly Server[], tenant: Uint8Array): Promise<Replies> {
    const check = (server: Server, signed: SignedAnswer): CheckedAnswer =>
      checkRoster(this.checker, tenant, server, signed);
    return this.#askAll(servers, 'roster', tenant, (replies) =>
      this.#areEnough(checkReplies(servers, replies, check).answers),
    );
  }

  history(server: Server, tag: Uint8Array): Pages {
    return requireMinimumRate(async (after) => this.sourceOf(server).history(tag, after));
  }

  timeline(server: Server, tag: Uint8Array): Pages<string> {
    return requireMinimumRate(async (after) => {
      const reply = await this.sourceOf(server).timeline(tag, after, this.nonce);
      if (isJsonObject(reply) && typeof reply.timeline === 'string') return reply.timeline;
      throw malformed('its answer holds no timeline');
    });
  }

  tags(server: Server, tenant: Uint8Array): Pages {
    return requireMinimumRate(async (after) => this.sourceOf(server).tags(tenant, after));
  }

  checkpoint(server: Server, silence: unknown): Promise<string> | undefined {
    const { scan, acceptsLogsCopy } = this.#scanning;
    const isAsked = scan === true || isRefusal(silence) || (server.keys.length === 0 && this.hasSource(server));
    if (scan === 'never' || !(isAsked || acceptsLogsCopy)) return undefined;
    const own = async (): Promise<string> => {
      if (!isAsked) throw silence;
      return latestCheckpoint(server.witness!, this.sourceOf(server), () => this.#log);
    };
    const orCopy = (error: Error): Promise<string> =>
      // A witness that has shown the log to be behind it must not be overruled by the log.
      acceptsLogsCopy && (error as AnchorlogError).code !== 'behind' && this.hasSource(this.checker.servers[0]!)
        ? logsCopy(server.witness!, this.#log)
        : Promise.reject(error);
    return own()
      .catch(orCopy)
      .then((note) => (this.#scanned.set(server, silence), note));
  }

  keptCheckpoints(): AsyncIterable<string> {
    const pages = requireMinimumRate(async (after) => {
      const page = await this.#log.cosigned(after || undefined);
      return { page, length: JSON.stringify(page).length };
    });
    return keptCheckpoints({ cosigned: async (after) => (await pages(after ?? 0)).page });
  }

  leaves(holders: readonly Server[]): Iterable<TileSource> {
    const { tiles, cache } = this.#sources.get(undefined)?.forScan?.() ?? {};
    const tilesOf = (server: Server): TileSource => ({
      tile: async (tile) => {
        const source = this.sourceOf(server);
        return (server.witness ? source : (tiles ?? source)).tile(tile);
      },
    });
    return leafSources(holders.map(tilesOf), cache);
  }

  get #log(): Source {
    return this.sourceOf(this.checker.servers[0]!);
  }

  /** Fetches and checks one server's status. @throws the reason why the server is silent. */
  async askStatus(server: Server, tag: Uint8Array): Promise<StatusAnswer> {
    const signed = await this.#ask(server, 'status', tag);
    return withReadableErrors(() => checkStatus(this.checker, tag, server, signed));
  }

  /**
   * The chain's length at a time, by the server that had the least of it then, or 0 if one does not say. It only chooses
   * where to start fetching or cutting, so no verdict rests on it.
   */
  async lengthAt(servers: readonly Server[], tag: Uint8Array, asOf: number): Promise<number> {
    const lengths = servers.map(async (server) => {
      const signed = { ...(await this.#ask(server, 'status', tag, asOf)), asOf };
      return anchoredLength(checkStatus(this.checker, tag, server, signed));
    });
    return servers.length > 0 ? Math.min(...(await Promise.all(lengths).catch(() => [0]))) : 0;
  }

  /** Fetches and checks one server's roster. @throws the reason why the server is silent. */
  async askRoster(server: Server, tenant: Uint8Array): Promise<RosterAnswer> {
    const signed = await this.#ask(server, 'roster', tenant);
    return withReadableErrors(() => checkRoster(this.checker, tenant, server, signed));
  }

  async #ask(server: Server, kind: 'status' | 'roster', subject: Uint8Array, asOf?: number): Promise<SignedAnswer> {
    if (server.keys.length === 0) throw new AnchorlogError('unreachable', 'its ML-DSA-44 key signs no statuses');
    if (this.#scanned.has(server)) throw this.#scanned.get(server);
    const source = this.sourceOf(server);
    const listed = kind === 'status' && asOf === undefined && (await this.#lists.find(server, toHex(subject)));
    const reply = listed || (await source[kind](subject, { nonce: this.nonce, ...(asOf !== undefined && { asOf }) }));
    this.#answered.add(source);
    if (listed) return listed;
    const { [kind]: note, checkpoint, proof } = isJsonObject(reply) ? reply : ({} as never);
    if (typeof note !== 'string' || typeof checkpoint !== 'string') {
      throw malformed(`its answer holds no ${kind} and checkpoint`);
    }
    return { note, checkpoint, proof: typeof proof === 'string' ? proof : undefined };
  }

  /**
   * Asks the servers in parallel. Once the grace period is over and the replies are enough, it abandons the servers
   * that have never answered. A server that has answered before may only be busy with a large audit, so it keeps its
   * whole time-out.
   */
  #askAll(
    servers: readonly Server[],
    kind: 'status' | 'roster',
    subject: Uint8Array,
    areEnough: (replies: Replies) => boolean,
  ): Promise<Replies> {
    return new Promise((resolve) => {
      const replies: Replies = servers.map(() => ({ status: 'rejected', reason: ABANDONED }));
      const waiting = new Set(servers);
      let isGraceOver = false;
      const finishIfEnough = (): void => {
        const sources = [...waiting].map(({ witness }) => this.#sources.get(witness)!);
        // A scan abandons no server, because it reads its leaves from a log that may give no status.
        const mayAbandon =
          isGraceOver && this.#scanning.scan !== true && !sources.some((source) => this.#answered.has(source));
        if (waiting.size > 0 && !(mayAbandon && areEnough(replies))) return;
        clearTimeout(timer);
        waiting.clear();
        for (const source of sources) this.#abandoned.add(source);
        resolve([...replies]);
      };
      const timer = setTimeout(() => {
        isGraceOver = true;
        finishIfEnough();
      }, GRACE_MS);
      servers.forEach((server, position) => {
        void Promise.allSettled([this.#ask(server, kind, subject)]).then(([reply]) => {
          replies[position] = reply;
          if (waiting.delete(server)) finishIfEnough();
        });
      });
    });
  }

  /**
   * Whether a verdict can do without more answers. Dating the anchors takes a quorum, even where fewer are complete.
   */
  #areEnough(answers: readonly CheckedAnswer[]): boolean {
    const { policy } = this.checker;
    const servers = serversOf(answers);
    return areComplete(policy, servers) && areQuorum(policy, servers);
  }
}

/** Runs a check, and turns an `AnswerFault`, which has no message, into an error that can be shown to the user. */
export function withReadableErrors<T>(check: () => T): T {
  try {
    return check();
  } catch (error) {
    throw error instanceof AnswerFault ? malformed(describeError(error), error) : error;
  }
}
