import type { Logger } from 'pino';
import { parseCheckpoint } from '../../../proofs/tlog/checkpoint.js';
import { checkSignatures, type Signature } from '../../../proofs/tlog/note.js';
import type { PolicyWitness } from '../../../proofs/tlog/policy.js';
import { formatSignature } from '../../../proofs/write/note.js';
import { checkWithNode } from '../../crypto/ed25519.js';
import type { EvidenceKeeper } from '../../service/evidence.js';
import { stripChecksum } from '../../store/checked.js';
import type { Store } from '../../store/store.js';
import { checkpointWrite, type SignedCheckpoint } from '../../tree/checkpoints.js';
import { withCosignature, type Cosigned } from './cosigned.js';
import type { KeptCheckpoints } from './kept-checkpoints.js';

function storeKey({ key }: PolicyWitness): Buffer {
  return Buffer.from(`cosigned/${key.name}+${key.id}`);
}

/**
 * Remembers the largest checkpoint that each witness has cosigned, in order to notice a witness that has gone back. Such
 * a witness could vouch for a cut chain until the log has refilled it, so its operator and the auditors must be told.
 */
export class LatestCosignatures {
  /** How often each witness was seen to have gone back, by its name in the policy. */
  readonly rollbacks = new Map<string, number>();
  readonly #store: Store;
  readonly #kept: KeptCheckpoints;
  readonly #logger: Logger;
  readonly #evidence: EvidenceKeeper | undefined;
  readonly #latest = new Map<PolicyWitness, Cosigned>();
  readonly #unsaved = new Map<PolicyWitness, Cosigned>();

  constructor(store: Store, kept: KeptCheckpoints, logger: Logger, evidence: EvidenceKeeper | undefined) {
    this.#store = store;
    this.#kept = kept;
    this.#logger = logger;
    this.#evidence = evidence;
  }

  /**
   * Reads what earlier processes knew of these witnesses. The published checkpoint covers the time since the last save.
   * A damaged row is skipped: only a warning is lost, which is not worth a halt.
   */
  async load(witnesses: readonly PolicyWitness[], published: SignedCheckpoint | undefined): Promise<void> {
    for (const witness of witnesses) {
      const stored = await this.#store.get(storeKey(witness));
      for (const note of [stored && stripChecksum(storeKey(witness), stored)?.toString(), published?.note]) {
        const parsed = note === undefined ? undefined : parseCheckpoint(note);
        const signature = parsed && checkSignatures(parsed, [witness.key], checkWithNode).get(witness.key);
        if (signature)
          this.#remember(witness, { ...parsed, note: note!.replace(formatSignature(signature), '') }, signature);
      }
    }
  }

  /** Takes a new cosignature. It waits for the store only once in an hour. */
  async record(witness: PolicyWitness, checkpoint: SignedCheckpoint, signature: Signature): Promise<void> {
    const largest = this.#latest.get(witness);
    this.#remember(witness, checkpoint, signature);
    await this.#kept.offer({ witness, checkpoint, signature }, largest);
  }

  #remember(witness: PolicyWitness, checkpoint: SignedCheckpoint, signature: Signature): void {
    if (checkpoint.size <= (this.#latest.get(witness)?.checkpoint.size ?? 0)) return;
    for (const map of [this.#latest, this.#unsaved]) map.set(witness, { witness, checkpoint, signature });
  }

  /** Call this before a request is sent. What is cosigned later says nothing about the answer. */
  of(witnesses: readonly PolicyWitness[]): Cosigned[] {
    return witnesses.flatMap((witness) => this.#latest.get(witness) ?? []);
  }

  /** Reports each of `known` that is larger than the size which its witness has now named. Each is reported once. */
  async compare(known: readonly Cosigned[], size: number): Promise<void> {
    for (const cosigned of known) {
      const { witness, checkpoint } = cosigned;
      if (size >= checkpoint.size || this.#latest.get(witness) !== cosigned) continue;
      this.#latest.delete(witness);
      this.rollbacks.set(witness.name, (this.rollbacks.get(witness.name) ?? 0) + 1);
      const detail = `the witness ${witness.name} is at size ${size}, although it had cosigned size ${checkpoint.size}`;
      this.#logger.error(
        { witness: witness.name, code: 'went-back' },
        `${detail}: tell its operator and your auditors`,
      );
      await this.#evidence?.keep({ kind: 'went-back', detail, checkpoint: withCosignature(cosigned) });
    }
  }

  /** Stores what has changed. It never throws: a failed write has halted the store, or is tried again next time. */
  async save(): Promise<void> {
    const unsaved = [...this.#unsaved.values()];
    if (unsaved.length === 0) return;
    try {
      await this.#store.commit(unsaved.map((one) => checkpointWrite(storeKey(one.witness), withCosignature(one))));
    } catch {
      return;
    }
    for (const one of unsaved) if (this.#unsaved.get(one.witness) === one) this.#unsaved.delete(one.witness);
  }
}
