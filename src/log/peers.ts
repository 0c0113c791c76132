import { randomBytes } from 'node:crypto';
import type { Logger } from 'pino';
import { messageOf } from '../../proofs/errors.js';
import { getJson, jsonWrite } from '../store/checked.js';
import type { Replica } from '../store/sharing.js';
import type { Shared, Store, StoreView } from '../store/store.js';
import { pause } from '../time/pause.js';

const LEASE_KEY = Buffer.from('lease');
const BEAT_MS = 500;
const LEASE_MS = 3000;
/** After so many beats without a quorum, another process gets to try: it may be this one alone that is cut off. */
const FAILING_BEATS = 10;

/** It holds no time: each process watches on its own clock whether the beat moves. */
interface Lease {
  /** Null once it was given up. */
  holder: string | null;
  beat: number;
  /** The generation of the database that the witnesses have told the holder is no old copy. */
  cleared: string | null;
}

export interface PeersParts {
  store: Store;
  shared: Shared;
  replica: Replica;
  logger: Logger;
  /** Whether this process has heard enough of the witnesses since the database last restarted. */
  hasChecked(): boolean;
  isFailing(): boolean;
  /** @param isNew false if no other process has led since this one last did. */
  onLeading(isNew: boolean): void;
}

/**
 * The other processes on one database. One of them takes checkpoints to the witnesses, since several would overtake
 * each other there. Safety does not rest on that: two that both think they lead only waste work.
 */
export class Peers {
  /** Whether it leads, or has given the lease up and nobody has taken it. */
  ledLast = false;
  readonly #parts: PeersParts;
  readonly #id = randomBytes(16).toString('hex');
  #lease: Lease | undefined;
  #movedAt = performance.now();
  /** The generation in which `#lease` was read, and the one that a living leader was seen to have cleared. */
  #readIn: string | undefined;
  #vouchedFor: string | null = null;
  #running: Promise<void> | undefined;

  constructor(parts: PeersParts) {
    this.#parts = parts;
  }

  get leads(): boolean {
    return this.#lease?.holder === this.#id;
  }

  get isCleared(): boolean {
    return this.#vouchedFor === this.#parts.shared.generation;
  }

  async reload(view: StoreView): Promise<void> {
    this.#take(await getJson<Lease>(view, LEASE_KEY));
  }

  start(stop: AbortSignal): void {
    this.#running = this.#run(stop);
  }

  /** Hands over at once. */
  async idle(): Promise<void> {
    await this.#running;
    if (this.leads) await this.#write(() => this.leads, null).catch(() => undefined);
  }

  #take(lease: Lease | undefined): void {
    const { generation } = this.#parts.shared;
    const [led, hasMoved] = [this.leads, lease?.beat !== this.#lease?.beat];
    // A lease that is merely found may have come with an old copy. One that is seen to move has a leader behind it.
    if (hasMoved && this.#readIn === generation && lease?.cleared === generation) this.#vouchedFor = generation;
    if (hasMoved) this.#movedAt = performance.now();
    [this.#lease, this.#readIn] = [lease, generation];
    const isNew = !this.ledLast;
    if (lease?.holder) this.ledLast = this.leads;
    if (led || !this.leads) return;
    if (isNew) this.#parts.logger.info('this process now publishes to the witnesses');
    this.#parts.onLeading(isNew);
  }

  async #run(stop: AbortSignal): Promise<void> {
    const { store, shared, replica, logger } = this.#parts;
    const mayLead = (): boolean => this.leads || !this.#lease?.holder || performance.now() - this.#movedAt > LEASE_MS;
    let failure: string | undefined;
    let failingBeats = 0;
    while (!stop.aborted && !store.halted.aborted) {
      try {
        await shared.listen(() => void replica.refresh().catch(() => undefined));
        await replica.refresh();
        failingBeats = this.leads && this.#parts.isFailing() ? failingBeats + 1 : 0;
        if (failingBeats >= FAILING_BEATS) {
          await this.#write(() => this.leads, null);
          await pause(BEAT_MS * 2, stop);
        } else if (mayLead()) await this.#write(mayLead, this.#id);
        if (failure !== undefined) logger.info('the database is back');
        failure = undefined;
      } catch (error) {
        if (failure !== messageOf(error) && !store.halted.aborted) logger.warn(messageOf(error));
        failure = messageOf(error);
      }
      await pause(BEAT_MS, stop);
    }
  }

  #write(isAllowed: () => boolean, holder: string | null): Promise<void> {
    const { replica, shared, hasChecked } = this.#parts;
    return replica.inTurn(async (commit) => {
      if (!isAllowed()) return;
      const cleared = this.isCleared || hasChecked() ? shared.generation : null;
      const lease = { holder, beat: (this.#lease?.beat ?? 0) + 1, cleared };
      await commit([jsonWrite(LEASE_KEY, lease)]);
      this.#take(lease);
    });
  }
}
