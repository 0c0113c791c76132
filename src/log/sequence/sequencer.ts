import { setImmediate as nextTurn } from 'node:timers/promises';
import type { TreeHead } from '../../../proofs/merkle/check.js';
import { formatCheckpoint } from '../../../proofs/tlog/checkpoint.js';
import { signNote, type Signer } from '../../../proofs/write/note.js';
import { Problem } from '../../service/http/problem.js';
import { takeTurn } from '../../store/sharing.js';
import { StagedStore } from '../../store/staged.js';
import type { Commit, Store, Write } from '../../store/store.js';
import type { Clock } from '../../time/clock.js';
import { checkpointWrite, type SignedCheckpoint } from '../../tree/checkpoints.js';
import type { Draft, Lookups } from '../../tree/draft.js';
import type { Leaf } from '../../tree/leaf.js';
import type { Tree } from '../../tree/tree.js';
import { Shares } from './shares.js';

/** A batch takes no further request once it has this many items, so that its first one is not kept waiting. */
const BATCH_ITEMS = 4096;

/** The tree with the batch so far. */
export type TreeSoFar = Pick<Draft, 'size' | 'time' | 'load' | 'latestAnchor' | 'latestIndex' | 'anchorAt' | 'indexOf'>;

/** The rest of the store, with the batch's writes so far. */
export type Reads = Pick<Store, 'get' | 'getMany'>;

export interface Turn<Result> {
  /** They get the indexes from the tree's size on. */
  leaves: readonly Leaf[];
  /** Committed with the leaves. */
  writes?: readonly Write[];
  result: Result;
}

/** One request. If its turn throws, it fails alone and adds nothing. */
export interface Job<Result> extends Lookups {
  /** Whose rate and share of the pool it counts against. The log's own jobs have none. */
  tenant?: string;
  items: number;
  bytes: number;
  /** Keys that its turn will read, to be read with those of the whole batch. */
  keys?: readonly Buffer[];
  /** The same, for keys that depend on its chains' latest anchors. */
  furtherKeys?(tree: TreeSoFar): readonly Buffer[];
  turn(tree: TreeSoFar, reads: Reads): Turn<Result> | Promise<Turn<Result>>;
}

export type Weight = Pick<Job<unknown>, 'tenant' | 'items' | 'bytes'>;

interface Waiting {
  job: Job<unknown>;
  resolve(result: unknown): void;
  reject(error: unknown): void;
}

export interface SequencerParts {
  tree: Tree;
  signer: Signer;
  clock: Clock;
  limits: { items: number; bytes: number; tenantShare?: number };
  /** Runs the writing of a batch, in this process's turn at the store. It may refuse to. */
  inTurn?<T>(write: (commit: Commit) => Promise<T>): Promise<T>;
  /** Further writes for the commit that stores this checkpoint. */
  writesWith(checkpoint: SignedCheckpoint): Write[];
  /** Gets each checkpoint once it is on disk. This is the only way by which a signature leaves the sequencer. */
  onStored(checkpoint: SignedCheckpoint): void;
}

export function signCheckpoint({ size, root }: TreeHead, signer: Signer): SignedCheckpoint {
  const checkpoint = { origin: signer.key.name, size, root };
  const text = formatCheckpoint(checkpoint);
  return { ...checkpoint, text, note: signNote(text, signer) };
}

/** Orders requests into batches. A batch starts when the one before it is on disk, so there is no timer. */
export class Sequencer {
  readonly #parts: SequencerParts;
  readonly #queue: Waiting[] = [];
  readonly #items: Shares;
  readonly #bytes: Shares;
  #running: Promise<void> | undefined;
  /** The last batch's draft, once it has loaded for the next one too. */
  #ahead: Promise<Draft | undefined> | undefined;

  constructor(parts: SequencerParts) {
    const { items, bytes, tenantShare = 1 } = parts.limits;
    this.#parts = parts;
    this.#items = new Shares(items, tenantShare);
    this.#bytes = new Shares(bytes, tenantShare);
  }

  /** What is queued or being written. */
  get pool(): { items: number; bytes: number } {
    return { items: this.#items.used, bytes: this.#bytes.used };
  }

  /** Resolves once what the job added, and all that it saw, is on disk. */
  submit<Result>(job: Job<Result>): Promise<Result> {
    if (this.#items.isFull(job.items) || this.#bytes.isFull(job.bytes)) {
      return Promise.reject(new Problem(503, 'pool-full', 'the log has more writes waiting than it may hold'));
    }
    if (this.#items.isOverShare(job.tenant, job.items) || this.#bytes.isOverShare(job.tenant, job.bytes)) {
      return Promise.reject(new Problem(429, 'tenant-busy', 'this tenant has as many writes waiting as it may'));
    }
    this.#count(job, 1);
    return new Promise((resolve, reject) => {
      this.#queue.push({ job, resolve, reject });
      this.#running ??= this.#run();
    });
  }

  async idle(): Promise<void> {
    await this.#running;
  }

  #count(job: Job<unknown>, sign: 1 | -1): void {
    this.#items.add(job.tenant, sign * job.items);
    this.#bytes.add(job.tenant, sign * job.bytes);
  }

  async #run(): Promise<void> {
    const { tree, inTurn = (write) => takeTurn(tree.store, write) } = this.#parts;
    while (this.#queue.length > 0) {
      // Requests that have arrived already get to join. Else each would start a batch, and pay for a sync, by itself.
      await nextTurn();
      const batch = this.#queue.splice(0, this.#fullBatchLength() || this.#queue.length);
      try {
        for (const answer of await inTurn((commit) => this.#write(batch, commit))) answer();
      } catch (error) {
        for (const { reject } of batch) reject(error);
      }
      for (const { job } of batch) this.#count(job, -1);
    }
    this.#running = undefined;
  }

  /** 0 if too little is queued to fill one. */
  #fullBatchLength(): number {
    let items = 0;
    return this.#queue.findIndex(({ job }) => (items += job.items) >= BATCH_ITEMS) + 1;
  }

  /** Has the store look up the next batch while this one is built and written, which would otherwise take turns. */
  #readAhead(draft: Draft): void {
    const next = this.#queue.slice(0, this.#fullBatchLength()).map(({ job }) => job);
    if (next.length === 0 || this.#parts.tree.store.shared) return;
    // What fails here is read again by the batch that needs it.
    this.#ahead = draft.load(next).then(
      () => draft,
      () => undefined,
    );
  }

  /** Gives the answers to send. Refusals wait for the commit too: one may rest on a leaf of this same batch. */
  async #write(batch: readonly Waiting[], commit: Commit): Promise<(() => void)[]> {
    const { tree, signer, clock } = this.#parts;
    const before = this.#ahead && (await this.#ahead);
    this.#ahead = undefined;
    const [draft, staged] = [tree.draft(clock()), new StagedStore(tree.store)];
    const jobs = batch.map(({ job }) => job);
    if (before) draft.inherit(before, jobs);
    await Promise.all([draft.load(jobs), staged.getMany(jobs.flatMap(({ keys = [] }) => keys))]);
    await staged.getMany(jobs.flatMap((job) => job.furtherKeys?.(draft) ?? []));
    this.#readAhead(draft);

    const answers: (() => void)[] = [];
    const { writes } = staged;
    for (const { job, resolve, reject } of batch) {
      let turn: Turn<unknown>;
      try {
        turn = await job.turn(draft, staged);
      } catch (error) {
        answers.push(() => reject(error));
        continue;
      }
      for (const leaf of turn.leaves) draft.append(leaf);
      staged.stage(turn.writes ?? []);
      answers.push(() => resolve(turn.result));
    }

    tree.store.halted.throwIfAborted();
    if (draft.size > draft.baseSize) {
      // A crash before the commit loses this signature unseen. After it, the next start finds it and offers it.
      const checkpoint = signCheckpoint({ size: draft.size, root: draft.edge.root() }, signer);
      writes.push(checkpointWrite(tree.layout.latestCheckpoint(), checkpoint), ...this.#parts.writesWith(checkpoint));
      await tree.commit(draft, writes, commit);
      this.#parts.onStored(checkpoint);
    } else if (writes.length > 0) {
      await tree.commit(draft, writes, commit);
    }
    return answers;
  }
}
