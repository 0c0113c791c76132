import type { Logger } from 'pino';
import { messageOf } from '../../../proofs/errors.js';
import { meetsQuorum, type Policy } from '../../../proofs/tlog/policy.js';
import { formatSignature } from '../../../proofs/write/note.js';
import { markWrite } from '../../service/store-mark.js';
import { StoreError, type Store, type Write } from '../../store/store.js';
import { pause } from '../../time/pause.js';
import { backoffMs } from '../../time/retry.js';
import type { SignedCheckpoint } from '../../tree/checkpoints.js';
import type { OfflineWitnessState } from './offline-witness-state.js';
import type { Publication } from './publication.js';
import { UnexpectedReply } from './transport.js';
import { Wakeup } from './wakeup.js';
import { Overtaken, type Cosigned, type WitnessClient } from './witness-client.js';
import { WitnessThrottle } from './witness-throttle.js';

const BACKOFF = { firstMs: 25, longestMs: 2000 };
/** How long a start waits for witnesses that the quorum could do without: any of them may know that the store is old. */
const START_GRACE_MS = 2000;

interface Round extends Cosigned {
  number: number;
}

/** The conversation with one witness URL. */
interface Lane {
  client: WitnessClient;
  pace: WitnessThrottle;
  /** The last round that it cosigned, and at which heartbeat. */
  done?: Round;
  heartbeat?: number;
  /** During which check at start its latest attempt began. What it said before says nothing of the store as it is. */
  check?: number;
  /** In a row. */
  failures: number;
}

export interface PublisherParts {
  policy: Policy;
  clients: readonly WitnessClient[];
  store: Store;
  publication: Publication;
  carried?: OfflineWitnessState;
  /** The latest checkpoint on disk. */
  stored: SignedCheckpoint;
  /** Set for a store from a backup, which any one witness may know to be old. */
  needsEveryWitness: boolean;
  heartbeatMs: number;
  /** By the witness's name in the policy. */
  minIntervalsMs?: ReadonlyMap<string, number>;
  /** False while another process does the publishing. */
  leads?(): boolean;
  logger: Logger;
  stop: AbortSignal;
}

/** Takes checkpoints to every witness side by side, and publishes each that meets the quorum. */
export class Publisher {
  readonly #parts: PublisherParts;
  readonly #lanes: Lane[];
  readonly #work = new Wakeup();
  readonly #needsNoWitness: boolean;
  #newest: SignedCheckpoint;
  #round: Round;
  /**
   * A round on which a paced witness has spent a turn, and which lacks its quorum. Each witness takes it before any later
   * one, so that turns add up however far apart they fall, and nobody waits for another's turn.
   */
  #pinned: Round | undefined;
  #heartbeat = 0;
  #checks = 0;
  #startedAt: number | undefined;
  #running: Promise<unknown> | undefined;

  constructor(parts: PublisherParts) {
    this.#parts = parts;
    this.#lanes = parts.clients.map((client) => {
      const intervals = client.witnesses.map(({ name }) => parts.minIntervalsMs?.get(name) ?? 0);
      return { client, pace: new WitnessThrottle(Math.max(0, ...intervals)), failures: 0 };
    });
    this.#needsNoWitness = parts.policy.quorum === 'none';
    this.#newest = parts.stored;
    this.#round = { number: 0, checkpoint: parts.stored, cosignatures: new Map() };
  }

  /** With no witness to wait for, a checkpoint is published by the commit that stores it. */
  writesWith(checkpoint: SignedCheckpoint): Write[] {
    return this.#needsNoWitness ? [this.#parts.publication.writeOf(checkpoint)] : [];
  }

  /** For a checkpoint that is on disk, with `writesWith`. */
  offer(checkpoint: SignedCheckpoint): void {
    if (checkpoint.size <= this.#newest.size) return;
    this.#newest = checkpoint;
    if (this.#needsNoWitness) this.#parts.publication.show(checkpoint);
    this.#advance();
  }

  start(): void {
    this.#startedAt = performance.now();
    const timer = setInterval(() => this.beat(), this.#parts.heartbeatMs);
    this.#parts.stop.addEventListener('abort', () => {
      clearInterval(timer);
      this.#work.wake();
    });
    this.#running = Promise.all(this.#lanes.map((lane) => this.#drive(lane)));
  }

  /** Sends the newest checkpoint to every witness, even one that has it. */
  beat(): void {
    this.#heartbeat++;
    this.#advance({ force: true });
  }

  /** The check at start once more, for a store that may have been replaced by an older one. */
  checkAgain(): void {
    if (this.#startedAt === undefined) return;
    this.#checks++;
    this.#startedAt = performance.now();
    for (const lane of this.#lanes) lane.failures = 0;
    this.beat();
  }

  async idle(): Promise<void> {
    await this.#running;
  }

  /** Whether enough witnesses have answered since the start to rule out that the store is an old copy. */
  get isCleared(): boolean {
    if (this.#startedAt === undefined) return false;
    const unheard = this.#lanes.filter(({ client, check }) => !client.agrees || check !== this.#checks);
    const { policy, carried } = this.#parts;
    const disconnected = policy.witnesses.filter(({ url }) => url === undefined);
    const silent = [...unheard.flatMap(({ client }) => client.witnesses), ...disconnected].filter(
      (witness) => !carried?.agreeing.has(witness),
    );
    if (this.#parts.needsEveryWitness) return silent.length === 0;
    if (!this.#needsNoWitness && meetsQuorum(this.#parts.policy, silent)) return false;
    return unheard.every(({ failures }) => failures > 0) || performance.now() - this.#startedAt > START_GRACE_MS;
  }

  /** Whether the witnesses whose last attempt did not fail are too few for the quorum. */
  get isFailing(): boolean {
    const reached = this.#lanes.flatMap(({ client, failures }) => (failures > 0 ? [] : client.witnesses));
    return !meetsQuorum(this.#parts.policy, reached);
  }

  /** For each witness URL, how many stored leaves it has not cosigned, and whether its last attempt failed. */
  progress(): { name: string; lag: number; failing: boolean }[] {
    return this.#lanes.map(({ client, done, failures }) => ({
      name: client.name,
      lag: this.#newest.size - (done?.checkpoint.size ?? 0),
      failing: failures > 0,
    }));
  }

  /** The round under way, for an export. No witness passes over it before the next export, so their cosignatures add up with a carried one. */
  pinRound(): Cosigned {
    if (!this.#isQuorate(this.#round)) this.#pinned = this.#round;
    return this.#round;
  }

  publishIfQuorate(round: Cosigned): void {
    if (this.#isQuorate(round)) {
      const lines = Array.from(round.cosignatures.values(), formatSignature).join('');
      const cosigned = { ...round.checkpoint, note: round.checkpoint.note + lines };
      if (this.#needsNoWitness) this.#parts.publication.show(cosigned);
      else this.#parts.publication.publish(cosigned);
    }
  }

  /** Moves on to the newest checkpoint once the round has its quorum, or has nobody left to wait for. */
  #advance({ force = false } = {}): void {
    const round = this.#round;
    const isOver =
      this.#isQuorate(round) ||
      this.#lanes.every(({ done, failures, pace }) => done === round || failures > 0 || pace.restMs > 0);
    if (this.#newest !== round.checkpoint && (isOver || force)) {
      this.#round = { number: round.number + 1, checkpoint: this.#newest, cosignatures: new Map() };
    }
    this.#work.wake();
  }

  #isQuorate({ cosignatures }: Cosigned): boolean {
    return meetsQuorum(this.#parts.policy, cosignatures.keys());
  }

  async #drive(lane: Lane): Promise<void> {
    const { stop, store } = this.#parts;
    while (!stop.aborted && !store.halted.aborted) {
      if (lane.pace.restMs > 0) await pause(lane.pace.restMs, stop);
      else if (this.#parts.leads?.() === false) await this.#work.next();
      else if (lane.done === this.#round && lane.heartbeat === this.#heartbeat) await this.#work.next();
      else await this.#attempt(lane).catch((error: unknown) => this.#backOff(lane, error));
    }
  }

  #roundFor({ done, pace }: Lane): Round {
    if (pace.isLimited && !this.#isQuorate(this.#round)) this.#pinned ??= this.#round;
    return this.#pinned && this.#pinned.number > (done?.number ?? -1) ? this.#pinned : this.#round;
  }

  async #attempt(lane: Lane): Promise<void> {
    const [round, heartbeat] = [this.#roundFor(lane), this.#heartbeat];
    if (lane.check !== this.#checks) [lane.check, lane.client.agrees] = [this.#checks, false];
    for (const [witness, signature] of await lane.client.cosign(round.checkpoint)) {
      round.cosignatures.set(witness, signature);
    }
    await this.#parts.carried?.share(round);
    if (this.#isQuorate(round) && round.number >= (this.#pinned?.number ?? 0)) this.#pinned = undefined;
    this.publishIfQuorate(round);
    if (lane.client.shortfall) throw lane.client.shortfall;

    if (lane.failures > 0 || !lane.done) this.#parts.logger.info({ witness: lane.client.name }, 'witness is cosigning');
    Object.assign(lane, { done: round, heartbeat, failures: 0 });
    lane.pace.endTurn();
    this.#advance();
  }

  async #backOff(lane: Lane, error: unknown): Promise<void> {
    const { stop, store, logger } = this.#parts;
    // The witness that knows better may be down at the next start, which must then wait for it.
    if (error instanceof StoreError)
      return store.halt(error, error.code === 'stale' ? [markWrite('restored')] : undefined);
    if (stop.aborted) return;
    if (error instanceof Overtaken) {
      this.#pinned = undefined;
      this.#advance({ force: true });
    }
    lane.pace.endTurn(error instanceof UnexpectedReply ? error.waitMs : undefined);
    // The second failure, since the first may be a kept-alive connection that was closed, and ever more rarely after.
    const failures = ++lane.failures;
    if ((failures > 1 || lane.pace.restMs > 0) && Number.isInteger(Math.log2(failures))) {
      logger.warn({ witness: lane.client.name, failures }, `witness is not cosigning: ${messageOf(error)}`);
    }
    this.#advance();
    await pause(backoffMs(failures, BACKOFF), stop);
  }
}
