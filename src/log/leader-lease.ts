import { randomBytes } from 'node:crypto';
import type { Logger } from 'pino';
import { messageOf } from '../../proofs/errors.js';
import { getJson, jsonWrite } from '../store/checked.js';
import type { CachedState } from '../store/sharing.js';
import type { SharedAccess, Store, StoreView } from '../store/store.js';
import { pause } from '../time/pause.js';

const LEASE_KEY = Buffer.from('lease');
const BEAT_MS = 500;
const LEASE_MS = 3000;
/** A leader that has had no quorum for this many beats lets another process try, in case it alone is cut off. */
const FAILING_BEATS = 10;

/** The stored lease. It holds no time, so clocks need not agree: each process times how long `beat` stays unchanged. */
interface Lease {
  /** The leader's ID, or null once the lease was given up. */
  holder: string | null;
  /** Rises with each write of the lease. */
  beat: number;
  /**
   * The generation for which the holder knows that the start check has passed, if any. A generation is one run of the
   * database, between restarts.
   */
  cleared: string | null;
  /** Set if a witness's claim has undone the start check at the holder. It undoes it at every process. */
  disputed?: boolean;
}

export interface LeaderLeaseOptions {
  store: Store;
  shared: SharedAccess;
  cachedState: CachedState;
  logger: Logger;
  /** Whether this process itself has passed the start check since the database last restarted. */
  hasPassedOwnStartCheck(): boolean;
  /** Whether this process takes no writes because of what a witness claims. */
  isDisputed(): boolean;
  /** Whether too few witnesses are answering this process to meet the quorum. */
  isFailing(): boolean;
  /**
   * Called when this process becomes the leader.
   * @param isNew false if this process led before and no other has led since.
   */
  onLeading(isNew: boolean): void;
}

/**
 * Elects one of the processes on a shared database to take checkpoints to the witnesses, since several would overtake
 * each other there. Safety does not depend on the election: two processes that both think that they lead only waste
 * work.
 */
export class LeaderLease {
  /** Whether this process is the latest to have led: it leads now, or it gave the lease up and nobody has taken it. */
  ledLast = false;
  readonly #options: LeaderLeaseOptions;
  readonly #id = randomBytes(16).toString('hex');
  #lease: Lease | undefined;
  #changedAt = performance.now();
  /** The generation of the database in which `#lease` was read. */
  #readInGeneration: string | undefined;
  /** The generation for which a live leader was seen to have passed the start check. */
  #checkedGeneration: string | null = null;
  #running: Promise<void> | undefined;

  constructor(options: LeaderLeaseOptions) {
    this.#options = options;
  }

  get leads(): boolean {
    return this.#lease?.holder === this.#id;
  }

  /** Whether a live leader has passed the start check for the database as it is now. */
  get hasPassedStartCheck(): boolean {
    return this.#checkedGeneration === this.#options.shared.generation;
  }

  async reload(view: StoreView): Promise<void> {
    this.#observe(await getJson<Lease>(view, LEASE_KEY));
  }

  start(stop: AbortSignal): void {
    this.#running = this.#run(stop);
  }

  /** Waits for the loop to stop, and then gives up the lease so that another process can take over at once. */
  async idle(): Promise<void> {
    await this.#running;
    if (this.leads) await this.#write(() => this.leads, null).catch(() => undefined);
  }

  #observe(lease: Lease | undefined): void {
    const { generation } = this.#options.shared;
    const wasLeader = this.leads;
    const hasChanged = lease?.beat !== this.#lease?.beat;
    // A lease that is merely found may have come with an old copy of the database. Its `cleared` is trusted only if the
    // lease is seen to change within one generation, which shows that a live leader wrote it.
    if (hasChanged && this.#readInGeneration === generation && lease?.cleared === generation)
      this.#checkedGeneration = generation;
    if (hasChanged && lease?.disputed) this.#checkedGeneration = null;
    if (hasChanged) this.#changedAt = performance.now();
    this.#lease = lease;
    this.#readInGeneration = generation;
    const isNew = !this.ledLast;
    if (lease?.holder) this.ledLast = this.leads;
    if (wasLeader || !this.leads) return;
    if (isNew) this.#options.logger.info('this process now publishes to the witnesses');
    this.#options.onLeading(isNew);
  }

  async #run(stop: AbortSignal): Promise<void> {
    const { store, shared, cachedState, logger } = this.#options;
    const mayLead = (): boolean => this.leads || !this.#lease?.holder || performance.now() - this.#changedAt > LEASE_MS;
    let failure: string | undefined;
    let failingBeats = 0;
    while (!stop.aborted && !store.halted.aborted) {
      try {
        await shared.listen(() => void cachedState.refresh().catch(() => undefined));
        await cachedState.refresh();
        failingBeats = this.leads && this.#options.isFailing() ? failingBeats + 1 : 0;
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

  /** Writes the lease, if `isAllowed` still holds once this process has the write lock and the latest lease. */
  #write(isAllowed: () => boolean, holder: string | null): Promise<void> {
    const { cachedState, shared, hasPassedOwnStartCheck, isDisputed } = this.#options;
    return cachedState.withWriteLock(async (commit) => {
      if (!isAllowed()) return;
      const disputed = this.leads && isDisputed();
      const cleared = !disputed && (this.hasPassedStartCheck || hasPassedOwnStartCheck()) ? shared.generation : null;
      const lease = { holder, beat: (this.#lease?.beat ?? 0) + 1, cleared, disputed };
      await commit([jsonWrite(LEASE_KEY, lease)]);
      this.#observe(lease);
    });
  }
}
