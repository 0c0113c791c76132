// This folder orders writes into batches, and commits each batch with a signed checkpoint. Start with `Sequencer`
// below; anchor-job.ts and entry-job.ts turn requests into its jobs. A batch's leaves, indexes and checkpoint must go
// into one commit, and neither the checkpoint nor any job's answer may leave before that commit is on disk.

import { setImmediate as nextTurn } from 'node:timers/promises';
import type { TreeHead } from '../../../proofs/merkle/check.js';
import { formatCheckpoint } from '../../../proofs/tlog/checkpoint.js';
import { signNote, type Signer } from '../../../proofs/write/note.js';
import { Problem } from '../../service/http/problem.js';
import { withWriteLock } from '../../store/sharing.js';
import { StagedStore } from '../../store/staged.js';
import type { Commit, Store, Write } from '../../store/store.js';
import type { Clock } from '../../time/clock.js';
import { checkpointWrite, type SignedCheckpoint } from '../../tree/checkpoints.js';
import type { Leaf } from '../../tree/leaf.js';
import type { Lookups, PendingBatch } from '../../tree/pending-batch.js';
import type { Tree } from '../../tree/tree.js';
import { TenantBudget } from './tenant-budget.js';

/** A batch takes no more jobs once it has this many items, so that its first job is not kept waiting for long. */
const BATCH_ITEMS = 4096;

/** The tree as a job sees it, which includes the leaves of earlier jobs in the batch. */
export type BatchTree = Pick<
  PendingBatch,
  'size' | 'time' | 'load' | 'latestAnchor' | 'latestIndex' | 'anchorAt' | 'indexOf'
>;

/** The rest of the store as a job sees it, which includes the writes of earlier jobs in the batch. */
export type BatchReads = Pick<Store, 'get' | 'getMany'>;

/** What a job adds to the batch, and what its caller gets once the batch is on disk. */
export interface JobOutcome<Result> {
  /** The leaves to append. The first gets the tree's present size as its index. */
  leaves: readonly Leaf[];
  /** Other writes, which go into the same commit as the leaves. */
  writes?: readonly Write[];
  result: Result;
}

/** One request to the sequencer. If its `apply` throws, only this job fails, and it adds nothing to the batch. */
export interface Job<Result> extends Lookups {
  /** The tenant whose rate limit and share of the pool the job counts against. The log's own jobs have none. */
  tenant?: string;
  /**
   * What it stores, for the tenant's quotas: new data, which is the default; the event of a read; or an erasure, which
   * must work on a full disk.
   */
  kind?: 'data' | 'read' | 'erasure';
  items: number;
  bytes: number;
  /** Keys that `apply` will read. They are prefetched together with those of the rest of the batch. */
  keys?: readonly Buffer[];
  /** More keys to prefetch, which can only be worked out once the latest anchors of the job's chains are loaded. */
  furtherKeys?(tree: BatchTree): readonly Buffer[];
  apply(tree: BatchTree, reads: BatchReads): JobOutcome<Result> | Promise<JobOutcome<Result>>;
}

/** What a job counts for against the limits. */
export type JobSize = Pick<Job<unknown>, 'tenant' | 'items' | 'bytes'>;

interface QueuedJob {
  job: Job<unknown>;
  resolve(result: unknown): void;
  reject(error: unknown): void;
}

export interface SequencerOptions {
  tree: Tree;
  signer: Signer;
  clock: Clock;
  limits: { items: number; bytes: number; tenantShare?: number };
  /** Runs `write` under the store's write lock. It may throw instead, which fails the whole batch. */
  withWriteLock?<T>(write: (commit: Commit) => Promise<T>): Promise<T>;
  /** Returns extra writes for the commit that stores this checkpoint. */
  writesWith(checkpoint: SignedCheckpoint): Write[];
  /** Called with each checkpoint once it is on disk. This is the only way in which a signature leaves the sequencer. */
  onStored(checkpoint: SignedCheckpoint): void;
}

export async function signCheckpoint({ size, root }: TreeHead, signer: Signer): Promise<SignedCheckpoint> {
  const checkpoint = { origin: signer.key.name, size, root };
  const text = formatCheckpoint(checkpoint);
  return { ...checkpoint, text, note: await signNote(text, signer) };
}

/**
 * Orders jobs into batches, and commits each batch with its checkpoint. There is no timer: a batch starts as soon as
 * the previous one is on disk. The pool of waiting jobs is only in memory, so a crash loses jobs that were never
 * answered.
 */
export class Sequencer {
  readonly #options: SequencerOptions;
  readonly #queue: QueuedJob[] = [];
  readonly #items: TenantBudget;
  readonly #bytes: TenantBudget;
  #running: Promise<void> | undefined;
  /** Resolves to the previous batch once that has prefetched the rows for the next one. */
  #prefetch: Promise<PendingBatch | undefined> | undefined;

  constructor(options: SequencerOptions) {
    const { items, bytes, tenantShare = 1 } = options.limits;
    this.#options = options;
    this.#items = new TenantBudget(items, tenantShare);
    this.#bytes = new TenantBudget(bytes, tenantShare);
  }

  /** The total size of the jobs that are queued or being written. */
  get pool(): { items: number; bytes: number } {
    return { items: this.#items.used, bytes: this.#bytes.used };
  }

  /** Queues a job. Resolves once everything that the job added or saw is on disk. */
  submit<Result>(job: Job<Result>): Promise<Result> {
    if (this.#items.isFull(job.items) || this.#bytes.isFull(job.bytes)) {
      return Promise.reject(new Problem(503, 'pool-full', 'the log has more writes waiting than it may hold'));
    }
    if (this.#items.isOverShare(job.tenant, job.items) || this.#bytes.isOverShare(job.tenant, job.bytes)) {
      return Promise.reject(new Problem(429, 'tenant-busy', 'this tenant has as many writes waiting as it may'));
    }
    this.#updatePool(job, 1);
    return new Promise((resolve, reject) => {
      this.#queue.push({ job, resolve, reject });
      this.#running ??= this.#run();
    });
  }

  async idle(): Promise<void> {
    await this.#running;
  }

  #updatePool(job: Job<unknown>, sign: 1 | -1): void {
    this.#items.add(job.tenant, sign * job.items);
    this.#bytes.add(job.tenant, sign * job.bytes);
  }

  async #run(): Promise<void> {
    const { tree, withWriteLock: withLock = (write) => withWriteLock(tree.store, write) } = this.#options;
    while (this.#queue.length > 0) {
      // Let requests that have already arrived join the batch. Otherwise each would start its own, and pay for a sync.
      await nextTurn();
      const queued = this.#queue.splice(0, this.#fullBatchLength() || this.#queue.length);
      try {
        for (const answer of await withLock((commit) => this.#writeBatch(queued, commit))) answer();
      } catch (error) {
        // The commit may have been stored despite the error, so a rejected job may still be in the log.
        for (const { reject } of queued) reject(error);
      }
      for (const { job } of queued) this.#updatePool(job, -1);
    }
    this.#running = undefined;
  }

  /** How many of the queued jobs make a full batch, or 0 if there are too few. */
  #fullBatchLength(): number {
    let items = 0;
    return this.#queue.findIndex(({ job }) => (items += job.items) >= BATCH_ITEMS) + 1;
  }

  /**
   * Prefetches the next batch's keys, so that those reads overlap this batch's commit. It skips a shared store, where
   * another process may commit in between.
   */
  #prefetchNextBatch(batch: PendingBatch): void {
    const next = this.#queue.slice(0, this.#fullBatchLength()).map(({ job }) => job);
    if (next.length === 0 || this.#options.tree.store.shared) return;
    // A failure can be ignored, because the next batch reads whatever it does not inherit.
    this.#prefetch = batch.load(next).then(
      () => batch,
      () => undefined,
    );
  }

  /**
   * Applies the jobs and commits the result. Returns one function for each job, which settles its promise. Even a
   * refusal waits for the commit, because its reason may be a leaf of this same batch.
   */
  async #writeBatch(queued: readonly QueuedJob[], commit: Commit): Promise<(() => void)[]> {
    const { tree, signer, clock } = this.#options;
    const previous = this.#prefetch && (await this.#prefetch);
    this.#prefetch = undefined;
    const batch = tree.beginBatch(clock());
    const staged = new StagedStore(tree.store);
    const jobs = queued.map(({ job }) => job);
    if (previous) batch.inherit(previous, jobs);
    await Promise.all([batch.load(jobs), staged.getMany(jobs.flatMap(({ keys = [] }) => keys))]);
    await staged.getMany(jobs.flatMap((job) => job.furtherKeys?.(batch) ?? []));
    this.#prefetchNextBatch(batch);

    // Apply the jobs in memory. A crash here leaves the store as it was, and no job has been answered.
    const answers: (() => void)[] = [];
    const { writes } = staged;
    for (const { job, resolve, reject } of queued) {
      let outcome: JobOutcome<unknown>;
      try {
        outcome = await job.apply(batch, staged);
      } catch (error) {
        answers.push(() => reject(error));
        continue;
      }
      for (const leaf of outcome.leaves) batch.append(leaf);
      staged.stage(outcome.writes ?? []);
      answers.push(() => resolve(outcome.result));
    }

    tree.store.halted.throwIfAborted();
    if (batch.size > batch.baseSize) {
      // A crash before the commit loses this signature, but nobody has seen it. So it is safe for the next start to
      // sign a different tree of the same size. If signing fails, the batch is dropped and the tree stays as it was.
      const checkpoint = await signCheckpoint({ size: batch.size, root: batch.edge.root() }, signer);
      writes.push(checkpointWrite(tree.layout.latestCheckpoint(), checkpoint), ...this.#options.writesWith(checkpoint));
      await tree.commit(batch, writes, commit);
      // A crash from here on loses only the answers. The next start finds the checkpoint and offers it to the
      // witnesses, and a writer that retries an anchor or an entry gets the index that it was given here.
      this.#options.onStored(checkpoint);
    } else if (writes.length > 0) {
      await tree.commit(batch, writes, commit);
    }
    return answers;
  }
}
