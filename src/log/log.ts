// This folder is the log server. Start with `Log` below, which joins the write path together: sequence/ orders writes
// into batches and commits each with a signed checkpoint, and publish/ takes checkpoints to the witnesses and publishes
// those that meet the quorum. serve.ts adds HTTP. The log must never sign two conflicting trees. So no checkpoint
// leaves the process before it is on disk, and no write is taken before the start check has passed.

import { setMaxListeners } from 'node:events';
import type { Logger } from 'pino';
import { AnchorlogError } from '../../proofs/errors.js';
import { formatVkey } from '../../proofs/tlog/keys.js';
import { meetsQuorum, type Policy, type PolicyWitness } from '../../proofs/tlog/policy.js';
import { prefixUrl } from '../../proofs/url.js';
import { signersOf, type Signer } from '../../proofs/write/note.js';
import type { EvidenceKeeper } from '../service/evidence.js';
import type { DiskReserve } from '../service/disk-reserve.js';
import { Problem } from '../service/http/problem.js';
import { forReaders, type LogView } from '../service/http/view.js';
import { markWrite, readMark, requireFinished, restoredWrites, unconfirmedCopy } from '../service/store-mark.js';
import { CachedState } from '../store/sharing.js';
import { haltAsDamaged, StoreError, type Store, type StoreView } from '../store/store.js';
import type { Clock } from '../time/clock.js';
import { loadCheckpoint, requireCheckpointInTree, type SignedCheckpoint } from '../tree/checkpoints.js';
import { Layout } from '../tree/layout.js';
import type { Tree } from '../tree/tree.js';
import type { LogConfig } from './config.js';
import { Quotas } from './fairness/quotas.js';
import { LeaderLease } from './leader-lease.js';
import { KeptCheckpoints } from './publish/kept-checkpoints.js';
import { LatestCosignatures } from './publish/latest-cosignatures.js';
import { OfflineWitnessState } from './publish/offline-witness-state.js';
import { Publication, type WaitingClient } from './publish/publication.js';
import { Publisher } from './publish/publisher.js';
import { httpTransport, transportTo, type Transport } from './publish/transport.js';
import { WitnessClient } from './publish/witness-client.js';
import { minIntervals } from './publish/witness-throttle.js';
import { Sequencer, type Job, type JobSize } from './sequence/sequencer.js';
import { TenantBudget } from './sequence/tenant-budget.js';
import { loadLog } from './stored-log.js';

export const LOG_LAYOUT = new Layout(Buffer.from('T'));

/**
 * Estimates the memory that a waiting request holds: the request, each item, and its bytes both encoded and decoded.
 */
const estimateMemory = ({ items, bytes }: JobSize): number => 16_384 + 512 * items + 3 * bytes;

export interface LogOptions {
  store: Store;
  signer: Signer;
  policy: Policy;
  config: LogConfig;
  logger: Logger;
  clock: Clock;
  /** Where to keep the evidence that a witness went back. */
  evidence?: EvidenceKeeper;
  disk?: DiskReserve;
  /** Opens the transport to a witness. The default is HTTP. */
  connect?: (url: URL) => Transport;
}

/**
 * A running log. A write waits in the pool, is committed by the sequencer, is cosigned by the witnesses, and is then
 * published. The log takes writes only after the start check, in which its witnesses show that the store is not an old
 * copy.
 */
export class Log {
  readonly tree: Tree;
  readonly publication: Publication;
  readonly publisher: Publisher;
  readonly sequencer: Sequencer;
  readonly #quotas: Quotas;
  /** The memory of requests that are stored and are waiting for their checkpoint to be published. */
  readonly #waitingBudget: TenantBudget;
  readonly offlineState: OfflineWitnessState;
  readonly latestCosignatures: LatestCosignatures;
  readonly keptCheckpoints: KeptCheckpoints;
  readonly options: LogOptions;
  readonly #stop = new AbortController();
  readonly #cachedState: CachedState;
  readonly #leaderLease: LeaderLease | undefined;
  /** Whether the store has the mark `restored`. The next commit that adds leaves removes it. */
  #isRestored: boolean;
  /** The generation of a shared database to which the publisher's start check applies. */
  #generation: string | undefined;
  #stopping = false;

  private constructor(
    options: LogOptions,
    tree: Tree,
    publication: Publication,
    offlineState: OfflineWitnessState,
    cachedState: CachedState,
    stored: SignedCheckpoint,
    isRestored: boolean,
  ) {
    const { store, signer, policy, config, logger, clock } = options;
    const stop = this.#stop.signal;
    setMaxListeners(0, stop);
    const connect = options.connect ?? ((url) => httpTransport(url, config.witness_timeout_seconds * 1000, stop));
    this.keptCheckpoints = new KeptCheckpoints(store, clock);
    const latestCosignatures = new LatestCosignatures(store, this.keptCheckpoints, logger, options.evidence);
    this.latestCosignatures = latestCosignatures;
    const clients = Array.from(
      witnessesByUrl(policy),
      ([url, witnesses]) =>
        new WitnessClient({
          witnesses,
          tree,
          signer,
          transport: transportTo(url, witnesses, config, connect),
          latestCosignatures,
        }),
    );
    const heartbeatMs = config.heartbeat_seconds * 1000;

    this.#quotas = new Quotas(config, options.disk);
    this.#waitingBudget = new TenantBudget(config.waiting_bytes, config.tenant_share);
    this.#cachedState = cachedState;
    this.#isRestored = isRestored;
    this.#generation = store.shared?.generation;
    if (store.shared) for (const client of clients) client.refresh = () => cachedState.refresh();
    this.#leaderLease =
      store.shared &&
      new LeaderLease({
        store,
        shared: store.shared,
        cachedState,
        logger,
        hasPassedOwnStartCheck: () => this.#hasPassedOwnStartCheck,
        isDisputed: () => this.publisher.claims.length > 0 && !this.#hasPassedOwnStartCheck,
        isFailing: () => this.publisher.isFailing,
        onLeading: (isNew) => (isNew ? this.publisher.repeatStartCheck() : this.publisher.sendHeartbeat()),
      });
    this.options = options;
    this.offlineState = offlineState;
    this.tree = tree;
    this.publication = publication;
    this.publisher = new Publisher({
      policy,
      clients,
      store,
      publication,
      offlineState,
      latestCosignatures,
      stored,
      needsEveryWitness: isRestored,
      heartbeatMs,
      minIntervalsMs: minIntervals(config, policy),
      leads: () => this.leads,
      logger,
      stop,
    });
    this.sequencer = new Sequencer({
      tree,
      signer,
      clock,
      limits: { items: config.pool_items, bytes: config.pool_bytes, tenantShare: config.tenant_share },
      withWriteLock: (write) =>
        cachedState.withWriteLock((commit) => {
          // The database may have been replaced while the batch waited.
          if (store.shared) this.#requireStartCheck();
          return write(commit);
        }),
      writesWith: (checkpoint) => [
        ...this.publisher.writesWith(checkpoint),
        ...(this.#isRestored ? [markWrite(undefined)] : []),
      ],
      onStored: (checkpoint) => {
        this.#isRestored = false;
        this.publisher.offer(checkpoint);
      },
    });
  }

  /**
   * Loads the log from its store. It contacts no witness until `start`.
   * @throws `damaged` unless the stored tree is the one that the stored checkpoint signs.
   */
  static async open(options: LogOptions): Promise<Log> {
    const { store, policy, signer } = options;
    checkPolicy(policy, signer);
    const isRestored = (await requireFinished(store)) === 'restored' || store.copy !== undefined;
    // Readers of such a log see checkpoints that no witness has, so no witness can say that the store is the latest.
    if (isRestored && policy.quorum === 'none')
      throw unconfirmedCopy('the quorum is none, the store is a copy or from a backup', 'anchorlog');
    await store.copy?.accept(restoredWrites());
    if (store.shared && policy.witnesses.some(({ url }) => url === undefined)) {
      throw new AnchorlogError('bad-policy', 'a witness with no URL needs a log on Level, which has one process');
    }
    const { tree, latest: stored, published } = await loadLog(store, LOG_LAYOUT, signer);
    const cachedState: CachedState = new CachedState(store, (view) => log.#reload(view));
    const publication = new Publication(tree, policy, cachedState, published);
    const log = new Log(
      options,
      tree,
      publication,
      await OfflineWitnessState.open(tree, policy),
      cachedState,
      stored,
      isRestored,
    );
    if (policy.quorum === 'none' && log.publication.current?.size !== stored.size) {
      log.publication.publish(stored);
      await log.publication.idle();
      store.halted.throwIfAborted();
    }
    return log;
  }

  /**
   * Begins the start check by offering the stored checkpoint to the witnesses. No write is taken until enough agree
   * with it.
   */
  start(): void {
    const { policy, logger } = this.options;
    if (this.offlineState.staleError) this.tree.store.halt(this.offlineState.staleError);
    else if (
      policy.quorum !== 'none' &&
      meetsQuorum(
        policy,
        policy.witnesses.filter(({ url }) => url === undefined),
      )
    ) {
      logger.warn('no write is taken until the witnesses with no URL answer a new "anchorlog witness-export"');
    }
    this.publisher.start();
    this.#leaderLease?.start(this.#stop.signal);
  }

  /** @throws the reason why the log takes no writes at present, if there is one. */
  requireReady(): void {
    this.tree.store.halted.throwIfAborted();
    if (this.#stopping) throw new Problem(503, 'stopping', 'the log is shutting down');
    this.#requireStartCheck();
  }

  /** Whether this process is the one that publishes. */
  get leads(): boolean {
    return this.#leaderLease?.leads ?? true;
  }

  /**
   * Each witness's progress. It is empty if another process has been publishing, since this one's figures are then
   * outdated.
   */
  get witnessProgress(): ReturnType<Publisher['progress']> {
    return this.#leaderLease?.ledLast === false ? [] : this.publisher.progress();
  }

  /** Whether the witnesses have ruled out that the store is an old copy, either to this process or to the leader. */
  get hasPassedStartCheck(): boolean {
    return this.#hasPassedOwnStartCheck || (this.#leaderLease?.hasPassedStartCheck ?? false);
  }

  /** Resolves once this process has loaded everything that other processes had committed before the call. */
  refresh(): Promise<void> {
    return this.#cachedState.refresh();
  }

  get #hasPassedOwnStartCheck(): boolean {
    const { store, policy } = this.options;
    const canAsk = this.leads || policy.witnesses.length === 0;
    return canAsk && this.#generation === store.shared?.generation && this.publisher.hasPassedStartCheck;
  }

  #requireStartCheck(): void {
    if (this.hasPassedStartCheck) return;
    const { claims } = this.publisher;
    if (claims.length > 0) throw new Problem(503, 'not-ready', `the log waits for a witness: ${claims.join('; ')}`);
    const since = this.#leaderLease ? 'it or its database' : 'it';
    throw new Problem(503, 'not-ready', `the log has not heard from enough of its witnesses since ${since} started`);
  }

  /** Loads what other processes have committed to a shared store. */
  async #reload(view: StoreView): Promise<void> {
    const { generation } = this.options.store.shared!;
    const mark = await readMark(view);
    if (mark === undefined) this.#isRestored = false;
    else if (mark !== 'restored' || !this.#isRestored) {
      view.halt(new StoreError('stale', `another process has marked the store as "${mark}"`));
    }
    await this.tree.catchUp(view);
    const stored = await loadCheckpoint(view, LOG_LAYOUT.latestCheckpoint());
    if (!stored) throw haltAsDamaged(view, 'its latest checkpoint is missing');
    await requireCheckpointInTree(this.tree, stored);
    await this.publication.reload(view);
    this.publisher.offer(stored);
    // After a restart or a failover the database may be an older copy, so the witnesses must be asked again.
    if (generation !== this.#generation) this.publisher.repeatStartCheck();
    this.#generation = generation;
    await this.#leaderLease!.reload(view);
  }

  /** Queues a job within its tenant's quotas, and resolves once it is on disk. */
  async submit<Result>(job: Job<Result>): Promise<Result> {
    this.requireReady();
    const submit = (): Promise<Result> => this.sequencer.submit(job);
    return job.tenant === undefined ? submit() : this.#quotas.within(job.tenant, job, submit);
  }

  /**
   * Waits until the published checkpoint has `size` leaves, on behalf of a job that is already stored. Returns
   * undefined if that takes too long or the caller disconnects. It does not wait at all if too many requests are
   * waiting already, as happens when the witnesses are down.
   */
  whenPublished(job: JobSize, size: number, caller?: WaitingClient): Promise<SignedCheckpoint | undefined> {
    const bytes = estimateMemory(job);
    if (this.#waitingBudget.isFull(bytes) || this.#waitingBudget.isOverShare(job.tenant, bytes))
      return this.publication.waitForSize(size, 0);
    const waitMs = this.options.config.publish_wait_seconds * 1000;
    return this.#waitingBudget.holding(job.tenant, bytes, () => this.publication.waitForSize(size, waitMs, caller));
  }

  view(): LogView {
    const [signer, { clock }] = [forReaders(this.options.signer), this.options];
    return {
      checkpoint: this.publication.current,
      tree: this.tree,
      statusSigner: signer,
      receiptSigner: signer,
      clock,
    };
  }

  beginStop(): void {
    this.#stopping = true;
  }

  /** Finishes the writes in the pool, and stops publishing. The store stays open. */
  async stop(): Promise<void> {
    this.beginStop();
    await this.sequencer.idle();
    this.#stop.abort();
    await this.publisher.idle();
    await this.publication.idle();
    await this.#leaderLease?.idle();
  }
}

/**
 * Groups the policy's witnesses by URL, since one server may cosign with several keys. Those with no URL are left out.
 */
export function witnessesByUrl({ witnesses }: Policy): Map<string, PolicyWitness[]> {
  const byUrl = new Map<string, PolicyWitness[]>();
  for (const witness of witnesses) {
    if (witness.url === undefined) continue;
    const { href } = prefixUrl(witness.url);
    byUrl.set(href, [...(byUrl.get(href) ?? []), witness]);
  }
  return byUrl;
}

function checkPolicy(policy: Policy, signer: Signer): void {
  const vkeys = signersOf(signer).map(({ key }) => formatVkey(key));
  if (!policy.logs.some((log) => vkeys.includes(formatVkey(log.key)))) {
    throw new AnchorlogError(
      'bad-policy',
      `the policy does not list this log; it needs the line "log ${vkeys.at(-1)}"`,
    );
  }
}
