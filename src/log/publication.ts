import { parseCheckpoint } from '../../proofs/tlog/checkpoint.js';
import { meetsQuorum, type Policy } from '../../proofs/tlog/policy.js';
import { checkLogSignature } from '../../proofs/tlog/trust.js';
import { checkWithNode } from '../service/signing.js';
import { checkpointWrite, loadCheckpoint, requireOfTree, type SignedCheckpoint } from '../tree/checkpoints.js';
import type { Write } from '../store/store.js';
import type { Tree } from '../tree/tree.js';

/** Whoever waits for an answer, such as an HTTP response. It is closed once they are gone. */
export interface Caller {
  readonly destroyed: boolean;
  on(event: 'close', listener: () => void): unknown;
  off(event: 'close', listener: () => void): unknown;
}

/** The checkpoint that readers see. It is on disk before they see it, and it never goes back. */
export class Publication {
  readonly #tree: Tree;
  readonly #waiters = new Set<{ size: number; end(): void }>();
  #current: SignedCheckpoint | undefined;
  /** False while the stored checkpoint is one that met an earlier policy's quorum, and not this one's. */
  #meetsPolicy: boolean;
  #queued: SignedCheckpoint | undefined;
  #storing: Promise<void> | undefined;

  private constructor(tree: Tree, current: SignedCheckpoint | undefined, meetsPolicy: boolean) {
    this.#tree = tree;
    this.#meetsPolicy = meetsPolicy;
    this.#current = current;
    tree.store.halted.addEventListener('abort', () => this.#waiters.forEach(({ end }) => end()));
  }

  static async open(tree: Tree, policy: Policy): Promise<Publication> {
    const current = await loadCheckpoint(tree.store, tree.layout.publishedCheckpoint());
    if (current) await requireOfTree(tree, current);
    return new Publication(tree, current, current !== undefined && isWitnessed(current, policy));
  }

  get current(): SignedCheckpoint | undefined {
    return this.#current;
  }

  /** What another commit must hold so that `show` may follow it. */
  writeOf(checkpoint: SignedCheckpoint | undefined): Write {
    return checkpointWrite(this.#tree.layout.publishedCheckpoint(), checkpoint);
  }

  /** For a checkpoint that is stored as the published one already. */
  show(checkpoint: SignedCheckpoint): void {
    if (checkpoint.size < (this.#current?.size ?? 0)) return;
    this.#current = checkpoint;
    this.#meetsPolicy = true;
    for (const { size, end } of this.#waiters) if (size <= checkpoint.size) end();
  }

  /** Stores the checkpoint and then shows it, unless a later one overtakes it. */
  publish(checkpoint: SignedCheckpoint): void {
    if (checkpoint.size < ((this.#queued ?? this.#current)?.size ?? 0)) return;
    this.#queued = checkpoint;
    this.#storing ??= this.#store();
  }

  async idle(): Promise<void> {
    await this.#storing;
  }

  /**
   * The published checkpoint once it has `size` leaves; undefined if that takes longer than `timeoutMs`, or the caller
   * is gone.
   * @throws the reason if the store is halted.
   */
  async reach(size: number, timeoutMs: number, caller?: Caller): Promise<SignedCheckpoint | undefined> {
    const { halted } = this.#tree.store;
    const reached = (): SignedCheckpoint | undefined =>
      this.#meetsPolicy && this.#current!.size >= size ? this.#current : undefined;
    if (!reached() && !halted.aborted && timeoutMs > 0 && !caller?.destroyed) {
      await new Promise<void>((resolve) => {
        const end = (): void => {
          clearTimeout(timer);
          caller?.off('close', end);
          this.#waiters.delete(waiter);
          resolve();
        };
        const [waiter, timer] = [{ size, end }, setTimeout(end, timeoutMs)];
        caller?.on('close', end);
        this.#waiters.add(waiter);
      });
    }
    halted.throwIfAborted();
    return reached();
  }

  async #store(): Promise<void> {
    try {
      while (this.#queued) {
        const checkpoint = this.#queued;
        await this.#tree.store.commit([this.writeOf(checkpoint)], this.writeOf(this.#current));
        if (this.#queued === checkpoint) this.#queued = undefined;
        this.show(checkpoint);
      }
    } catch {
      // The store has halted, which is logged, and which `reach` reports.
    }
    this.#storing = undefined;
  }
}

function isWitnessed({ note }: SignedCheckpoint, policy: Policy): boolean {
  try {
    const { cosigners } = checkLogSignature(parseCheckpoint(note), policy, checkWithNode);
    const witnesses = cosigners.map(({ witness }) => witness);
    return meetsQuorum(policy, witnesses);
  } catch {
    return false;
  }
}
