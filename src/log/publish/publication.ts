import { setTimeout as sleep } from 'node:timers/promises';
import { parseCheckpoint } from '../../../proofs/tlog/checkpoint.js';
import { meetsQuorum, type Policy } from '../../../proofs/tlog/policy.js';
import { checkLogSignature } from '../../../proofs/tlog/trust.js';
import { checkWithNode } from '../../crypto/ed25519.js';
import type { Replica } from '../../store/sharing.js';
import { StoreUnavailable, type StoreView, type Write } from '../../store/store.js';
import { checkpointWrite, loadCheckpoint, requireOfTree, type SignedCheckpoint } from '../../tree/checkpoints.js';
import type { Tree } from '../../tree/tree.js';

const STORE_ATTEMPTS = 50;
const STORE_PAUSE_MS = 100;

/** Whoever waits for an answer, such as an HTTP response. It is closed once they are gone. */
export interface Caller {
  readonly destroyed: boolean;
  on(event: 'close', listener: () => void): unknown;
  off(event: 'close', listener: () => void): unknown;
}

/** The checkpoint that readers see. It is on disk before they see it, and it never goes back. */
export class Publication {
  readonly #tree: Tree;
  readonly #policy: Policy;
  readonly #replica: Replica;
  readonly #waiters = new Set<{ size: number; end(): void }>();
  #current: SignedCheckpoint | undefined;
  /** False while the stored checkpoint is one that met an earlier policy's quorum, and not this one's. */
  #meetsPolicy: boolean;
  #queued: SignedCheckpoint | undefined;
  #storing: Promise<void> | undefined;

  constructor(tree: Tree, policy: Policy, replica: Replica, current: SignedCheckpoint | undefined) {
    this.#tree = tree;
    this.#policy = policy;
    this.#replica = replica;
    this.#meetsPolicy = current !== undefined && isWitnessed(current, policy);
    this.#current = current;
    tree.store.halted.addEventListener('abort', () => this.#waiters.forEach(({ end }) => end()));
  }

  /** Takes in what another process has published. Its policy may not be this one's. */
  async reload(view: StoreView): Promise<void> {
    const stored = await loadCheckpoint(view, this.#tree.layout.publishedCheckpoint());
    if (!stored || this.#shows(stored)) return;
    await requireOfTree(this.#tree, stored);
    this.show(stored, isWitnessed(stored, this.#policy));
  }

  get current(): SignedCheckpoint | undefined {
    return this.#current;
  }

  /** What another commit must hold so that `show` may follow it. */
  writeOf(checkpoint: SignedCheckpoint | undefined): Write {
    return checkpointWrite(this.#tree.layout.publishedCheckpoint(), checkpoint);
  }

  /** For a checkpoint that is stored as the published one already. */
  show(checkpoint: SignedCheckpoint, meetsPolicy = true): void {
    if (checkpoint.size < (this.#current?.size ?? 0)) return;
    this.#current = checkpoint;
    this.#meetsPolicy = meetsPolicy;
    if (!meetsPolicy) return;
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

  /** With no quorum to meet, cosignatures are shown and never stored. */
  #shows({ note }: SignedCheckpoint): boolean {
    const shown = this.#current?.note ?? '';
    return this.#policy.quorum === 'none' ? shown.startsWith(note) : shown === note;
  }

  async #store(): Promise<void> {
    for (let failures = 0; this.#queued && failures < STORE_ATTEMPTS;) {
      const checkpoint = this.#queued;
      try {
        await this.#replica.inTurn(async (commit) => {
          if (checkpoint.size < (this.#current?.size ?? 0)) return;
          await commit([this.writeOf(checkpoint)], this.writeOf(this.#current));
          this.show(checkpoint);
        });
        if (this.#queued === checkpoint) this.#queued = undefined;
      } catch (error) {
        // Any other error has halted the store, which is logged, and which `reach` reports.
        if (!(error instanceof StoreUnavailable)) break;
        failures++;
        await sleep(STORE_PAUSE_MS);
      }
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
