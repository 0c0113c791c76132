import { setMaxListeners } from 'node:events';
import type { Logger } from 'pino';
import { AnchorlogError } from '../../proofs/errors.js';
import { formatVkey } from '../../proofs/tlog/keys.js';
import { meetsQuorum, type Policy, type PolicyWitness } from '../../proofs/tlog/policy.js';
import { prefixUrl } from '../../proofs/url.js';
import { signersOf, type Signer } from '../../proofs/write/note.js';
import { Problem } from '../service/http/problem.js';
import type { LogView } from '../service/http/view.js';
import { markWrite, readMark, requireFinished } from '../service/store-mark.js';
import { Replica } from '../store/sharing.js';
import { damaged, StoreError, type Store, type StoreView } from '../store/store.js';
import type { Clock } from '../time/clock.js';
import { loadCheckpoint, requireOfTree, type SignedCheckpoint } from '../tree/checkpoints.js';
import { Layout } from '../tree/layout.js';
import type { Tree } from '../tree/tree.js';
import { Rates } from './auth/rates.js';
import type { LogConfig } from './config.js';
import { Peers } from './peers.js';
import { OfflineWitnessState } from './publish/offline-witness-state.js';
import { Publication, type Caller } from './publish/publication.js';
import { Publisher } from './publish/publisher.js';
import { httpTransport, type Transport } from './publish/transport.js';
import { WitnessClient } from './publish/witness-client.js';
import { minIntervals } from './publish/witness-throttle.js';
import { Sequencer, type Job, type Weight } from './sequence/sequencer.js';
import { Shares } from './sequence/shares.js';
import { loadLog } from './stored-log.js';

export const LOG_LAYOUT = new Layout(Buffer.from('T'));

/** About what a waiting request keeps in memory: itself, each of its items, and its bytes both encoded and decoded. */
const heldBytes = ({ items, bytes }: Weight): number => 16_384 + 512 * items + 3 * bytes;

export interface LogParts {
  store: Store;
  signer: Signer;
  policy: Policy;
  config: LogConfig;
  logger: Logger;
  clock: Clock;
  /** By default, HTTP. */
  connect?: (url: URL) => Transport;
}

/** The write path: pool, sequencer, store, witnesses, publication. */
export class Log {
  readonly tree: Tree;
  readonly publication: Publication;
  readonly publisher: Publisher;
  readonly sequencer: Sequencer;
  readonly #rates: Rates;
  readonly #waiting: Shares;
  readonly carried: OfflineWitnessState;
  readonly parts: LogParts;
  readonly #stop = new AbortController();
  readonly #replica: Replica;
  readonly #peers: Peers | undefined;
  /** Until a write has lifted the mark. */
  #isRestored: boolean;
  #generation: string | undefined;
  #stopping = false;

  private constructor(
    parts: LogParts,
    tree: Tree,
    publication: Publication,
    carried: OfflineWitnessState,
    replica: Replica,
    stored: SignedCheckpoint,
    isRestored: boolean,
  ) {
    const { store, signer, policy, config, logger, clock } = parts;
    const stop = this.#stop.signal;
    setMaxListeners(0, stop);
    const connect = parts.connect ?? ((url) => httpTransport(url, config.witness_timeout_seconds * 1000, stop));
    const clients = Array.from(
      witnessesByUrl(policy),
      ([url, at]) => new WitnessClient(at, tree, connect(new URL(url))),
    );
    const heartbeatMs = config.heartbeat_seconds * 1000;

    this.#rates = new Rates(config);
    this.#waiting = new Shares(config.waiting_bytes, config.tenant_share);
    this.#replica = replica;
    this.#isRestored = isRestored;
    this.#generation = store.shared?.generation;
    if (store.shared) for (const client of clients) client.refresh = () => replica.refresh();
    this.#peers =
      store.shared &&
      new Peers({
        ...{ store, shared: store.shared, replica, logger },
        hasChecked: () => this.#hasChecked,
        isFailing: () => this.publisher.isFailing,
        onLeading: (isNew) => (isNew ? this.publisher.checkAgain() : this.publisher.beat()),
      });
    this.parts = parts;
    this.carried = carried;
    this.tree = tree;
    this.publication = publication;
    this.publisher = new Publisher({
      policy,
      clients,
      store,
      publication,
      carried,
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
      inTurn: (write) =>
        replica.inTurn((commit) => {
          // The database may have been replaced while the batch waited.
          if (store.shared) this.#requireCleared();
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

  /** @throws `damaged` unless the stored tree is the one that the stored checkpoint signs. */
  static async open(parts: LogParts): Promise<Log> {
    const { store, policy, signer } = parts;
    checkPolicy(policy, signer);
    const isRestored = (await requireFinished(store)) === 'restored';
    if (isRestored && policy.witnesses.length === 0) {
      throw new StoreError(
        'stale',
        'the store was found to be old or is from a backup, and the policy has no witness to say that it is the latest',
      );
    }
    if (store.shared && policy.witnesses.some(({ url }) => url === undefined)) {
      throw new AnchorlogError('bad-policy', 'a witness with no URL needs a log on Level, which has one process');
    }
    const { tree, latest: stored, published } = await loadLog(store, LOG_LAYOUT, signer);
    const replica: Replica = new Replica(store, (view) => log.#reload(view));
    const publication = new Publication(tree, policy, replica, published);
    const log = new Log(
      parts,
      tree,
      publication,
      await OfflineWitnessState.open(tree, policy),
      replica,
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

  /** Offers the stored checkpoint to the witnesses. No write is taken before enough of them agree with it. */
  start(): void {
    const { policy, logger } = this.parts;
    if (this.carried.stale) this.tree.store.halt(this.carried.stale);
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
    this.#peers?.start(this.#stop.signal);
  }

  requireReady(): void {
    this.tree.store.halted.throwIfAborted();
    if (this.#stopping) throw new Problem(503, 'stopping', 'the log is shutting down');
    this.#requireCleared();
  }

  /** Whether this process is the one that publishes. */
  get leads(): boolean {
    return this.#peers?.leads ?? true;
  }

  /** What `Publisher.progress` says, unless another process knows better. */
  get witnessProgress(): ReturnType<Publisher['progress']> {
    return this.#peers?.ledLast === false ? [] : this.publisher.progress();
  }

  /** Whether the witnesses have ruled out that the store is an old copy. */
  get isCleared(): boolean {
    return this.#hasChecked || (this.#peers?.isCleared ?? false);
  }

  /** Resolves once this process knows all that any other had committed. */
  refresh(): Promise<void> {
    return this.#replica.refresh();
  }

  get #hasChecked(): boolean {
    const { store, policy } = this.parts;
    const canAsk = this.leads || policy.witnesses.length === 0;
    return canAsk && this.#generation === store.shared?.generation && this.publisher.isCleared;
  }

  #requireCleared(): void {
    if (this.isCleared) return;
    const since = this.#peers ? 'it or its database' : 'it';
    throw new Problem(503, 'not-ready', `the log has not heard from enough of its witnesses since ${since} started`);
  }

  async #reload(view: StoreView): Promise<void> {
    const { generation } = this.parts.store.shared!;
    const mark = await readMark(view);
    if (mark === undefined) this.#isRestored = false;
    else if (mark !== 'restored' || !this.#isRestored) {
      view.halt(new StoreError('stale', `another process has marked the store as "${mark}"`));
    }
    await this.tree.catchUp(view);
    const stored = await loadCheckpoint(view, LOG_LAYOUT.latestCheckpoint());
    if (!stored) throw damaged(view, 'its latest checkpoint is missing');
    await requireOfTree(this.tree, stored);
    await this.publication.reload(view);
    this.publisher.offer(stored);
    if (generation !== this.#generation) this.publisher.checkAgain();
    this.#generation = generation;
    await this.#peers!.reload(view);
  }

  async submit<Result>(job: Job<Result>): Promise<Result> {
    this.requireReady();
    const submit = (): Promise<Result> => this.sequencer.submit(job);
    return job.tenant === undefined ? submit() : this.#rates.within(job.tenant, job.items, submit);
  }

  /**
   * The published checkpoint once it has `size` leaves, for a job that is stored. Undefined if that takes too long, if
   * the caller has gone, or at once if too much is waiting already, as it is when the witnesses are down.
   */
  whenPublished(job: Weight, size: number, caller?: Caller): Promise<SignedCheckpoint | undefined> {
    const bytes = heldBytes(job);
    if (this.#waiting.isFull(bytes) || this.#waiting.isOverShare(job.tenant, bytes))
      return this.publication.reach(size, 0);
    const waitMs = this.parts.config.publish_wait_seconds * 1000;
    return this.#waiting.holding(job.tenant, bytes, () => this.publication.reach(size, waitMs, caller));
  }

  view(): LogView {
    const { signer, clock } = this.parts;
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

  /** Finishes what is in the pool. The store stays open. */
  async stop(): Promise<void> {
    this.beginStop();
    await this.sequencer.idle();
    this.#stop.abort();
    await this.publisher.idle();
    await this.publication.idle();
    await this.#peers?.idle();
  }
}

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
