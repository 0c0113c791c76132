import { randomBytes } from 'node:crypto';
import pLimit from 'p-limit';
import { parseCheckpoint, type Checkpoint } from '../../../proofs/tlog/checkpoint.js';
import { checkSignatures, parseSignatures, type Note } from '../../../proofs/tlog/note.js';
import type { Policy, PolicyWitness } from '../../../proofs/tlog/policy.js';
import { formatSignature } from '../../../proofs/write/note.js';
import { checkWithNode } from '../../crypto/ed25519.js';
import type { WitnessAnswer } from '../../service/witness-answer.js';
import { getJson, jsonWrite } from '../../store/checked.js';
import type { StoreError } from '../../store/store.js';
import type { Tree } from '../../tree/tree.js';
import { staleErrorFor, type Cosignatures, type CosigningRound } from './witness-client.js';

export const OFFLINE_STATE_KEY = Buffer.from('carried');

/** How many exports may be awaiting their answers at once. */
const MAX_EXPORTS = 64;

/** A witness's state according to its latest answer. */
interface WitnessState {
  /** The witness's name in the policy. */
  name: string;
  /** The size of the latest checkpoint that it accepted. */
  size: number;
  /** How many leaves it holds. Absent if it keeps only checkpoints. */
  leaves?: number;
  /** A checkpoint of this log that the witness holds, and that the store lacked when the answer came. */
  ahead?: string;
}

interface StoredState {
  /**
   * The cosignature lines collected for each exported checkpoint. They are stored because online witnesses will have
   * moved on by the time the answer comes back, and will not cosign that checkpoint again.
   */
  exports: { size: number; lines: string }[];
  witnesses: WitnessState[];
  /** The latest export's nonce. Only an answer with this nonce is known to be newer than all earlier answers. */
  asked?: string;
}

/**
 * What the log remembers about offline witnesses, which get checkpoints in files: the state of each witness, and the
 * cosignatures on each exported checkpoint.
 */
export class OfflineWitnessState {
  /**
   * The witnesses that count towards the start check. Each has answered an export made by this very process, and holds
   * nothing that the store lacks.
   */
  readonly consistentWitnesses = new Set<PolicyWitness>();
  /** Set if an answer from before this start shows that the store is an old copy. The log must then not sign. */
  staleError: StoreError | undefined;

  readonly #tree: Tree;
  readonly #policy: Policy;
  readonly #state: StoredState;
  /**
   * The nonces of this process's exports. They are never stored, because an old copy of the store would bring back old
   * nonces, and an old answer could then pass the start check.
   */
  #nonces: string[] = [];
  readonly #oneAtATime = pLimit(1);

  private constructor(tree: Tree, policy: Policy, state: StoredState) {
    this.#tree = tree;
    this.#policy = policy;
    this.#state = state;
  }

  static async open(tree: Tree, policy: Policy): Promise<OfflineWitnessState> {
    const state = (await getJson<StoredState>(tree.store, OFFLINE_STATE_KEY)) ?? { exports: [], witnesses: [] };
    const opened = new OfflineWitnessState(tree, policy, state);
    for (const { name, ahead } of state.witnesses) {
      if (ahead) opened.staleError ??= await staleErrorFor(tree, name, parseCheckpoint(ahead));
    }
    return opened;
  }

  /** Records a new export of this round. Returns its nonce once everything needed to apply its answer is on disk. */
  async recordExport(round: CosigningRound): Promise<string> {
    const nonce = randomBytes(16).toString('hex');
    this.#nonces = [...this.#nonces, nonce].slice(-MAX_EXPORTS);
    this.#state.asked = nonce;
    await this.trackRound(round);
    return nonce;
  }

  /**
   * Works out what an export for these witnesses needs: a proof from each size that they may be at, and the leaves from
   * the first that one of them may lack. `firstLeaf` is undefined if none of them keeps leaves.
   */
  planExport(witnesses: readonly PolicyWitness[]): { sizes: number[]; firstLeaf?: number } {
    const known = witnesses.map(({ name }) => this.#findWitness(name) ?? { size: 0, leaves: 0 });
    const sizes = known.map(({ size }) => size);
    const leaves = known.flatMap((witnessState) => witnessState.leaves ?? []);
    // A witness may also be at the size of an earlier export, whose answer was lost or is still on its way.
    const exported = this.#state.exports.map(({ size }) => size).filter((size) => size > Math.min(...sizes));
    return {
      sizes: [...new Set([...sizes, ...exported])],
      firstLeaf: leaves.length > 0 ? Math.min(...leaves) : undefined,
    };
  }

  /**
   * Records the state of the witnesses that signed an answer.
   * @throws `stale`, and halts the store, if they hold a checkpoint that the store lacks.
   */
  async recordAnswer(
    signers: readonly PolicyWitness[],
    answer: WitnessAnswer,
    latest: Checkpoint | undefined,
  ): Promise<void> {
    const stale = latest && (await staleErrorFor(this.#tree, signers[0]!.name, latest));
    const state = this.#state;
    const size = latest?.size ?? 0;
    for (const { name } of signers) {
      const known = this.#findWitness(name);
      // Answers can arrive out of order. Unless it is to the latest export, an answer may not lower a witness's size or
      // withdraw its report that it is ahead.
      const isOutdated = known && answer.nonce !== state.asked && (known.ahead !== undefined || size < known.size);
      if (isOutdated && !stale) continue;
      const witnessState = { name, size, leaves: answer.leaves, ahead: stale && answer.latest };
      state.witnesses = [...state.witnesses.filter((other) => other !== known), witnessState];
    }
    if (stale) {
      state.asked = undefined;
      await this.#save().finally(() => this.#tree.store.halt(stale));
      throw stale;
    }
    await this.#save();
    if (this.#nonces.includes(answer.nonce)) for (const witness of signers) this.consistentWitnesses.add(witness);
  }

  /** Starts or continues to store this checkpoint's cosignatures, and adds the stored ones to the round. */
  async trackRound(round: CosigningRound): Promise<void> {
    const { exports } = this.#state;
    const { size } = round.checkpoint;
    if (!exports.some((exported) => exported.size === size)) exports.push({ size, lines: '' });
    this.#mergeCosignatures(round);
    this.#state.exports = exports.sort((a, b) => a.size - b.size).slice(-MAX_EXPORTS);
    await this.#save();
  }

  /** Like `trackRound`, but does nothing unless the checkpoint was exported. */
  async mergeIfExported(round: CosigningRound): Promise<void> {
    if (this.#mergeCosignatures(round)) await this.#save();
  }

  /** Returns the valid cosignatures on a note by witnesses of the policy. */
  validCosignatures(note: Note): Cosignatures {
    const { witnesses } = this.#policy;
    const valid = checkSignatures(
      note,
      witnesses.map(({ key }) => key),
      checkWithNode,
    );
    return new Map(witnesses.filter(({ key }) => valid.has(key)).map((one) => [one, valid.get(one.key)!]));
  }

  /**
   * Merges the round's cosignatures with the recorded ones, in both directions. Returns whether the record gained any.
   */
  #mergeCosignatures({ checkpoint, cosignatures }: CosigningRound): boolean {
    const exported = this.#state.exports.find(({ size }) => size === checkpoint.size);
    if (!exported) return false;
    const recorded = this.validCosignatures({
      text: checkpoint.text,
      signatures: parseSignatures(exported.lines, 'an export'),
    });
    for (const [witness, signature] of recorded) if (!cosignatures.has(witness)) cosignatures.set(witness, signature);
    exported.lines = Array.from(cosignatures.values(), formatSignature).join('');
    return cosignatures.size > recorded.size;
  }

  #findWitness(name: string): WitnessState | undefined {
    return this.#state.witnesses.find((witnessState) => witnessState.name === name);
  }

  #save(): Promise<void> {
    return this.#oneAtATime(() => this.#tree.store.commit([jsonWrite(OFFLINE_STATE_KEY, this.#state)]));
  }
}
