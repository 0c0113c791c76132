// This folder takes the log's checkpoints to its witnesses, and publishes those that meet the quorum. Start with
// `Publisher` below. witness-client.ts speaks the protocols, publication.ts holds what readers see, and exchange.ts
// serves offline witnesses. Only a checkpoint that is on disk may be sent, the published checkpoint must never go back,
// and a checkpoint of the log's own key that the store lacks must halt the log. Nothing else that a witness says may.

import type { Logger } from 'pino';
import { messageOf } from '../../../proofs/errors.js';
import { meetsQuorum, type Policy } from '../../../proofs/tlog/policy.js';
import { formatSignature } from '../../../proofs/write/note.js';
import { markWrite } from '../../service/store-mark.js';
import { StoreError, type Store, type Write } from '../../store/store.js';
import { pause } from '../../time/pause.js';
import { backoffMs } from '../../time/retry.js';
import type { SignedCheckpoint } from '../../tree/checkpoints.js';
import type { LatestCosignatures } from './latest-cosignatures.js';
import type { OfflineWitnessState } from './offline-witness-state.js';
import type { Publication } from './publication.js';
import { UnexpectedReply } from './transport.js';
import { Wakeup } from './wakeup.js';
import { Overtaken, type CosigningRound, type WitnessClient } from './witness-client.js';
import { WitnessThrottle } from './witness-throttle.js';

const BACKOFF = { firstMs: 25, longestMs: 2000 };
/** A witness that refuses needs its operator, and may block a log that keeps asking. */
const REFUSAL_BACKOFF = { firstMs: 25, longestMs: 60_000 };
/** After these errors the witness has got nothing, so its interval does not start. */
const NO_CONNECTION: unknown[] = ['ECONNREFUSED', 'ENOTFOUND', 'EAI_AGAIN', 'ENETUNREACH', 'EHOSTUNREACH'];
/**
 * How long the start check waits for witnesses that the quorum does not need. Any of them may know that the store is
 * old.
 */
const START_GRACE_MS = 2000;

interface Round extends CosigningRound {
  number: number;
}

/** One witness URL, and how far the publisher has got with it. */
interface Endpoint {
  client: WitnessClient;
  throttle: WitnessThrottle;
  /** The last round that it cosigned. */
  lastRound?: Round;
  /** The heartbeat during which it did so. */
  heartbeat?: number;
  /**
   * The number of the start check during which its latest attempt began. Answers from before the present check do not
   * count, because the store may have been replaced since.
   */
  startCheck?: number;
  /** How many attempts in a row have failed. */
  failures: number;
}

export interface PublisherOptions {
  policy: Policy;
  clients: readonly WitnessClient[];
  store: Store;
  publication: Publication;
  offlineState?: OfflineWitnessState;
  latestCosignatures?: LatestCosignatures;
  /** The latest checkpoint on disk. */
  stored: SignedCheckpoint;
  /**
   * Makes the start check wait for every witness's cosignature. Set for a restored store, which any one witness may
   * know to be old.
   */
  needsEveryWitness: boolean;
  heartbeatMs: number;
  /** The least time between requests to a witness, by its name in the policy. */
  minIntervalsMs?: ReadonlyMap<string, number>;
  /** False while another process does the publishing. */
  leads?(): boolean;
  logger: Logger;
  stop: AbortSignal;
}

/**
 * Sends checkpoints to all witnesses concurrently, and publishes each checkpoint that meets the quorum. It works in
 * rounds: every witness is sent the same checkpoint, since only cosignatures on one checkpoint add up. It also runs the
 * start check.
 *
 * Rounds are kept in memory, so a crash loses their cosignatures, except on exported checkpoints. That is safe. Every
 * checkpoint that a witness has seen is on disk, and the next start offers the latest one again.
 */
export class Publisher {
  readonly #options: PublisherOptions;
  readonly #endpoints: Endpoint[];
  readonly #wakeup = new Wakeup();
  readonly #needsNoWitness: boolean;
  /** The latest checkpoint on disk, which the next round will use. */
  #newest: SignedCheckpoint;
  #round: Round;
  /**
   * A round that still lacks its quorum, and that was exported or sent to a throttled witness. Every witness is sent
   * this round before any later one. So cosignatures add up however far apart the requests are, and no witness has to
   * wait for another's interval.
   */
  #pinned: Round | undefined;
  #heartbeat = 0;
  /** The number of the present start check. It rises each time that the check is repeated. */
  #startCheck = 0;
  #startedAt: number | undefined;
  #running: Promise<unknown> | undefined;
  #saving: Promise<void> | undefined;

  constructor(options: PublisherOptions) {
    this.#options = options;
    this.#endpoints = options.clients.map((client) => {
      const intervals = client.witnesses.map(({ name }) => options.minIntervalsMs?.get(name) ?? 0);
      return { client, throttle: new WitnessThrottle(Math.max(0, ...intervals)), failures: 0 };
    });
    this.#needsNoWitness = options.policy.quorum === 'none';
    this.#newest = options.stored;
    this.#round = { number: 0, checkpoint: options.stored, cosignatures: new Map() };
  }

  /**
   * Returns extra writes for the commit that stores a checkpoint. If the quorum is `none`, that commit also publishes
   * it.
   */
  writesWith(checkpoint: SignedCheckpoint): Write[] {
    return this.#needsNoWitness ? [this.#options.publication.publishedWrite(checkpoint)] : [];
  }

  /** Hands the publisher a new checkpoint. It must be on disk already, together with the writes from `writesWith`. */
  offer(checkpoint: SignedCheckpoint): void {
    if (checkpoint.size <= this.#newest.size) return;
    this.#newest = checkpoint;
    if (this.#needsNoWitness) this.#options.publication.show(checkpoint);
    this.#advance();
  }

  start(): void {
    this.#startedAt = performance.now();
    const timer = setInterval(() => {
      this.sendHeartbeat();
      this.#saving = this.#options.latestCosignatures?.save();
    }, this.#options.heartbeatMs);
    this.#options.stop.addEventListener('abort', () => {
      clearInterval(timer);
      this.#wakeup.wake();
    });
    this.#running = Promise.all(this.#endpoints.map((endpoint) => this.#runLoop(endpoint)));
  }

  /** Sends the newest checkpoint to every witness, even one that has it. */
  sendHeartbeat(): void {
    this.#heartbeat++;
    this.#advance({ force: true });
  }

  /** Runs the start check again, because the store may have been replaced by an older copy. */
  repeatStartCheck(): void {
    if (this.#startedAt === undefined) return;
    this.#startCheck++;
    this.#startedAt = performance.now();
    for (const endpoint of this.#endpoints) endpoint.failures = 0;
    this.sendHeartbeat();
  }

  async idle(): Promise<void> {
    await Promise.all([this.#running, this.#saving]);
    await this.#options.latestCosignatures?.save();
  }

  /**
   * Whether enough witnesses have answered since the start to rule out that the store is an old copy. One that claims to
   * be ahead counts as silent from then on, so this can become false again.
   */
  get hasPassedStartCheck(): boolean {
    if (this.#startedAt === undefined) return false;
    const { policy, offlineState, needsEveryWitness } = this.#options;
    const unconfirmed = this.#endpoints.filter(
      ({ client, startCheck }) =>
        !(needsEveryWitness ? client.hasCosigned : client.isConsistent) || startCheck !== this.#startCheck,
    );
    const offline = policy.witnesses.filter(({ url }) => url === undefined);
    const silent = [...unconfirmed.flatMap(({ client }) => client.witnesses), ...offline].filter(
      (witness) => !offlineState?.consistentWitnesses.has(witness),
    );
    if (needsEveryWitness) return silent.length === 0;
    // If the silent witnesses could form a quorum by themselves, they may have cosigned a checkpoint that the store
    // lacks and that readers have seen.
    if (!this.#needsNoWitness && meetsQuorum(this.#options.policy, silent)) return false;
    return unconfirmed.every(({ failures }) => failures > 0) || performance.now() - this.#startedAt > START_GRACE_MS;
  }

  get clients(): readonly WitnessClient[] {
    return this.#options.clients;
  }

  /** A sentence for each witness that claims, without proof, to know of a tree which the store lacks. */
  get claims(): string[] {
    return this.clients.flatMap(({ name, claim }) => (claim ? `${name} says that it ${claim}` : []));
  }

  /** Whether the witnesses whose last attempt did not fail are too few for the quorum. */
  get isFailing(): boolean {
    const reached = this.#endpoints.flatMap(({ client, failures }) => (failures > 0 ? [] : client.witnesses));
    return !meetsQuorum(this.#options.policy, reached);
  }

  /** For each witness URL, how many stored leaves it has not cosigned, and whether its last attempt failed. */
  progress(): { name: string; lag: number; failing: boolean }[] {
    return this.#endpoints.map(({ client, lastRound, failures }) => ({
      name: client.name,
      lag: this.#newest.size - (lastRound?.checkpoint.size ?? 0),
      failing: failures > 0,
    }));
  }

  /**
   * Returns the current round for an export, and pins it if it lacks its quorum. The online witnesses then cosign that
   * same checkpoint, so their cosignatures add up with the one that is carried back.
   */
  pinRound(): CosigningRound {
    if (!this.#isQuorate(this.#round)) this.#pinned = this.#round;
    return this.#round;
  }

  publishIfQuorate(round: CosigningRound): void {
    if (this.#isQuorate(round)) {
      const lines = Array.from(round.cosignatures.values(), formatSignature).join('');
      const cosigned = { ...round.checkpoint, note: round.checkpoint.note + lines };
      if (this.#needsNoWitness) this.#options.publication.show(cosigned);
      else this.#options.publication.publish(cosigned);
    }
  }

  /**
   * Starts a round on the newest checkpoint if the current round has its quorum or has no witness left to wait for, or
   * if `force` is set. In any case it wakes the witnesses' loops.
   */
  #advance({ force = false } = {}): void {
    const round = this.#round;
    const isOver =
      this.#isQuorate(round) ||
      this.#endpoints.every(
        ({ lastRound, failures, throttle }) => lastRound === round || failures > 0 || throttle.remainingMs > 0,
      );
    if (this.#newest !== round.checkpoint && (isOver || force)) {
      this.#round = { number: round.number + 1, checkpoint: this.#newest, cosignatures: new Map() };
    }
    this.#wakeup.wake();
  }

  #isQuorate({ cosignatures }: CosigningRound): boolean {
    return meetsQuorum(this.#options.policy, cosignatures.keys());
  }

  /** The loop for one witness URL. It sends each round and heartbeat, and sleeps in between. */
  async #runLoop(endpoint: Endpoint): Promise<void> {
    const { stop, store } = this.#options;
    while (!stop.aborted && !store.halted.aborted) {
      if (endpoint.throttle.remainingMs > 0) await pause(endpoint.throttle.remainingMs, stop);
      else if (this.#options.leads?.() === false) await this.#wakeup.next();
      else if (endpoint.lastRound === this.#round && endpoint.heartbeat === this.#heartbeat) await this.#wakeup.next();
      else await this.#attempt(endpoint).catch((error: unknown) => this.#handleFailure(endpoint, error));
    }
  }

  /**
   * Returns the round to send next: the pinned one if this witness has not got that far, and otherwise the current one.
   */
  #roundFor({ lastRound, throttle }: Endpoint): Round {
    if (throttle.isLimited && !this.#isQuorate(this.#round)) this.#pinned ??= this.#round;
    return this.#pinned && this.#pinned.number > (lastRound?.number ?? -1) ? this.#pinned : this.#round;
  }

  async #attempt(endpoint: Endpoint): Promise<void> {
    const round = this.#roundFor(endpoint);
    const heartbeat = this.#heartbeat;
    if (endpoint.startCheck !== this.#startCheck) {
      const startCheck = this.#startCheck;
      endpoint.client.isConsistent = endpoint.client.hasCosigned = false;
      await this.#options.latestCosignatures?.load(endpoint.client.witnesses, this.#options.publication.current);
      endpoint.startCheck = startCheck;
    }
    // A crash from here until the checkpoint is published leaves the witness ahead of readers, but not ahead of the
    // store.
    for (const [witness, signature] of await endpoint.client.cosign(round.checkpoint)) {
      round.cosignatures.set(witness, signature);
    }
    await this.#options.offlineState?.mergeIfExported(round);
    if (this.#isQuorate(round) && round.number >= (this.#pinned?.number ?? 0)) this.#pinned = undefined;
    this.publishIfQuorate(round);
    if (endpoint.client.partialFailure) throw endpoint.client.partialFailure;

    if (endpoint.failures > 0 || !endpoint.lastRound)
      this.#options.logger.info({ witness: endpoint.client.name }, 'witness is cosigning');
    Object.assign(endpoint, { lastRound: round, heartbeat, failures: 0 });
    endpoint.throttle.startInterval(endpoint.client.checkpointsSent);
    this.#advance();
  }

  async #handleFailure(endpoint: Endpoint, error: unknown): Promise<void> {
    const { stop, store, logger } = this.#options;
    // Mark a stale store as well as halting it. The witness that knows may be down at the next start, and the mark
    // makes that start wait for every witness.
    if (error instanceof StoreError)
      return store.halt(error, error.code === 'stale' ? [markWrite('restored')] : undefined);
    if (stop.aborted) return;
    if (error instanceof Overtaken) {
      this.#pinned = undefined;
      this.#advance({ force: true });
    }
    const isUnsent = endpoint.client.checkpointsSent === 1 && NO_CONNECTION.includes((error as { code?: string }).code);
    if (!isUnsent)
      endpoint.throttle.startInterval(
        endpoint.client.checkpointsSent,
        error instanceof UnexpectedReply ? error.waitMs : undefined,
      );
    // Warn at failures 2, 4, 8 and so on. The first may only be a kept-alive connection that was closed, so it is
    // logged only if the throttle delays the retry.
    const failures = ++endpoint.failures;
    if ((failures > 1 || endpoint.throttle.remainingMs > 0) && Number.isInteger(Math.log2(failures))) {
      logger.warn({ witness: endpoint.client.name, failures }, `witness is not cosigning: ${messageOf(error)}`);
    }
    this.#advance();
    await pause(
      backoffMs(failures, error instanceof UnexpectedReply && error.isRefusal ? REFUSAL_BACKOFF : BACKOFF),
      stop,
    );
  }
}
