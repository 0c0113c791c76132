import { setTimeout as sleep } from 'node:timers/promises';
import { parseCheckpoint } from '../../../proofs/tlog/checkpoint.js';
import { meetsQuorum, type Policy } from '../../../proofs/tlog/policy.js';
import { checkLogSignature } from '../../../proofs/tlog/trust.js';
import { checkWithNode } from '../../crypto/ed25519.js';
import type { CachedState } from '../../store/sharing.js';
import { StoreUnavailable, type StoreView, type Write } from '../../store/store.js';
import {
  checkpointWrite,
  loadCheckpoint,
  requireCheckpointInTree,
  type SignedCheckpoint,
} from '../../tree/checkpoints.js';
import type { Tree } from '../../tree/tree.js';

const STORE_ATTEMPTS = 50;
const STORE_PAUSE_MS = 100;

/** A client that is waiting for an answer, in practice an HTTP response. It emits `close` when the client has gone. */
export interface WaitingClient {
  readonly destroyed: boolean;
  on(event: 'close', listener: () => void): unknown;
  off(event: 'close', listener: () => void): unknown;
}

/**
 * Holds the published checkpoint, which is the one that readers see. A checkpoint is stored before it is shown, and a
 * smaller one is never shown after a larger one, so readers see no rollback even across a crash.
 */
export class Publication {
  readonly #tree: Tree;
  readonly #policy: Policy;
  readonly #cachedState: CachedState;
  readonly #waiters = new Set<{ size: number; end(): void }>();
  #current: SignedCheckpoint | undefined;
  /** False if there is no checkpoint yet, or if it met the quorum of another policy but does not meet this one's. */
  #meetsPolicy: boolean;
  #queued: SignedCheckpoint | undefined;
  #storing: Promise<void> | undefined;

  constructor(tree: Tree, policy: Policy, cachedState: CachedState, current: SignedCheckpoint | undefined) {
    this.#tree = tree;
    this.#policy = policy;
    this.#cachedState = cachedState;
    this.#meetsPolicy = current !== undefined && isWitnessed(current, policy);
    this.#current = current;
    tree.store.halted.addEventListener('abort', () => this.#waiters.forEach(({ end }) => end()));
  }

  /**
   * Loads what another process has published. That process may have a different policy, so the quorum is checked again.
   */
  async reload(view: StoreView): Promise<void> {
    const stored = await loadCheckpoint(view, this.#tree.layout.publishedCheckpoint());
    if (!stored || this.#isShown(stored)) return;
    await requireCheckpointInTree(this.#tree, stored);
    this.show(stored, isWitnessed(stored, this.#policy));
  }

  get current(): SignedCheckpoint | undefined {
    return this.#current;
  }

  /** Returns the write that stores a checkpoint as the published one. It must be committed before `show` is called. */
  publishedWrite(checkpoint: SignedCheckpoint | undefined): Write {
    return checkpointWrite(this.#tree.layout.publishedCheckpoint(), checkpoint);
  }

  /**
   * Shows readers a checkpoint that is already stored as the published one, and wakes the requests that wait for it.
   */
  show(checkpoint: SignedCheckpoint, meetsPolicy = true): void {
    if (checkpoint.size < (this.#current?.size ?? 0)) return;
    this.#current = checkpoint;
    this.#meetsPolicy = meetsPolicy;
    if (!meetsPolicy) return;
    for (const { size, end } of this.#waiters) if (size <= checkpoint.size) end();
  }

  /** Stores the checkpoint and then shows it, in the background. A later checkpoint may take its place in the queue. */
  publish(checkpoint: SignedCheckpoint): void {
    if (checkpoint.size < ((this.#queued ?? this.#current)?.size ?? 0)) return;
    this.#queued = checkpoint;
    this.#storing ??= this.#storeQueued();
  }

  async idle(): Promise<void> {
    await this.#storing;
  }

  /**
   * Waits until the published checkpoint has at least `size` leaves, and returns it. Returns undefined if that takes
   * longer than `timeoutMs`, or if the caller disconnects.
   * @throws the reason for the halt, if the store is halted.
   */
  async waitForSize(size: number, timeoutMs: number, caller?: WaitingClient): Promise<SignedCheckpoint | undefined> {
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
        const waiter = { size, end };
        const timer = setTimeout(end, timeoutMs);
        caller?.on('close', end);
        this.#waiters.add(waiter);
      });
    }
    halted.throwIfAborted();
    return reached();
  }

  /**
   * Whether this stored checkpoint is the one being shown. If the quorum is `none`, cosignatures are shown but never
   * stored, so the shown note may have further lines.
   */
  #isShown({ note }: SignedCheckpoint): boolean {
    const shown = this.#current?.note ?? '';
    return this.#policy.quorum === 'none' ? shown.startsWith(note) : shown === note;
  }

  async #storeQueued(): Promise<void> {
    for (let failures = 0; this.#queued && failures < STORE_ATTEMPTS;) {
      const checkpoint = this.#queued;
      try {
        await this.#cachedState.withWriteLock(async (commit) => {
          if (checkpoint.size < (this.#current?.size ?? 0)) return;
          // A crash before this commit leaves the earlier checkpoint published, and no reader has seen the new one.
          // After it, the next start serves the new one.
          await commit([this.publishedWrite(checkpoint)], this.publishedWrite(this.#current));
          this.show(checkpoint);
        });
        if (this.#queued === checkpoint) this.#queued = undefined;
      } catch (error) {
        // Any other error has halted the store. The halt is logged elsewhere, and `waitForSize` reports it.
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
