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
import { staleStore, type Cosignatures, type Cosigned } from './witness-client.js';

export const CARRIED_KEY = Buffer.from('carried');

/** How many exports may be on their way at once. */
const MAX_EXPORTS = 64;

/** A witness as its last answer showed it. */
interface Standing {
  /** In the policy. */
  name: string;
  size: number;
  /** Absent if it keeps only checkpoints. */
  leaves?: number;
  /** A checkpoint of ours that it holds and the store did not. */
  ahead?: string;
}

interface Ledger {
  /** The cosignature lines so far of each exported checkpoint. The other witnesses will not give them again. */
  exports: { size: number; lines: string }[];
  witnesses: Standing[];
  /** The latest export's nonce. Only its answer is known to be newer than those before. */
  asked?: string;
}

/** What the log remembers of the checkpoints that are carried to witnesses in files. */
export class OfflineWitnessState {
  /** The witnesses whose answer to an export of this very process showed nothing that the store lacks. */
  readonly agreeing = new Set<PolicyWitness>();
  /** Why the log must not sign, from an earlier answer. */
  stale: StoreError | undefined;

  readonly #tree: Tree;
  readonly #policy: Policy;
  readonly #ledger: Ledger;
  /** Never stored: an old copy of the store would bring back its old nonces. */
  #nonces: string[] = [];
  readonly #inTurn = pLimit(1);

  private constructor(tree: Tree, policy: Policy, ledger: Ledger) {
    this.#tree = tree;
    this.#policy = policy;
    this.#ledger = ledger;
  }

  static async open(tree: Tree, policy: Policy): Promise<OfflineWitnessState> {
    const ledger = (await getJson<Ledger>(tree.store, CARRIED_KEY)) ?? { exports: [], witnesses: [] };
    const carried = new OfflineWitnessState(tree, policy, ledger);
    for (const { name, ahead } of ledger.witnesses) {
      if (ahead) carried.stale ??= await carried.#staleness(name, parseCheckpoint(ahead));
    }
    return carried;
  }

  /** @returns the export's nonce, once all that its answer needs is on disk. */
  async send(round: Cosigned): Promise<string> {
    const nonce = randomBytes(16).toString('hex');
    this.#nonces = [...this.#nonces, nonce].slice(-MAX_EXPORTS);
    this.#ledger.asked = nonce;
    await this.keep(round);
    return nonce;
  }

  /** The sizes that the witnesses may be at, and the first leaf that one of them may lack, if any of them keeps leaves. */
  needsOf(witnesses: readonly PolicyWitness[]): { sizes: number[]; firstLeaf?: number } {
    const known = witnesses.map(({ name }) => this.#standingOf(name) ?? { size: 0, leaves: 0 });
    const sizes = known.map(({ size }) => size);
    const leaves = known.flatMap((standing) => standing.leaves ?? []);
    // An answer may have been lost, or still be on its way.
    const sent = this.#ledger.exports.map(({ size }) => size).filter((size) => size > Math.min(...sizes));
    return { sizes: [...new Set([...sizes, ...sent])], firstLeaf: leaves.length > 0 ? Math.min(...leaves) : undefined };
  }

  /** Notes where the signers of an answer stand. @throws `stale`, and halts, if the store lacks what they hold. */
  async hear(signers: readonly PolicyWitness[], answer: WitnessAnswer, latest: Checkpoint | undefined): Promise<void> {
    const stale = latest && (await this.#staleness(signers[0]!.name, latest));
    const ledger = this.#ledger;
    const size = latest?.size ?? 0;
    for (const { name } of signers) {
      const known = this.#standingOf(name);
      const isOld = known && answer.nonce !== ledger.asked && (known.ahead !== undefined || size < known.size);
      if (isOld && !stale) continue;
      const standing = { name, size, leaves: answer.leaves, ahead: stale && answer.latest };
      ledger.witnesses = [...ledger.witnesses.filter((other) => other !== known), standing];
    }
    if (stale) {
      ledger.asked = undefined;
      await this.#save().finally(() => this.#tree.store.halt(stale));
      throw stale;
    }
    await this.#save();
    if (this.#nonces.includes(answer.nonce)) for (const witness of signers) this.agreeing.add(witness);
  }

  /** Starts to collect this checkpoint's cosignatures, and gives the round those that it lacks. */
  async keep(round: Cosigned): Promise<void> {
    const { exports } = this.#ledger;
    const { size } = round.checkpoint;
    if (!exports.some((sent) => sent.size === size)) exports.push({ size, lines: '' });
    this.#pool(round);
    this.#ledger.exports = exports.sort((a, b) => a.size - b.size).slice(-MAX_EXPORTS);
    await this.#save();
  }

  /** The same, only for a checkpoint that was exported. */
  async share(round: Cosigned): Promise<void> {
    if (this.#pool(round)) await this.#save();
  }

  cosignaturesOn(note: Note): Cosignatures {
    const { witnesses } = this.#policy;
    const valid = checkSignatures(
      note,
      witnesses.map(({ key }) => key),
      checkWithNode,
    );
    return new Map(witnesses.filter(({ key }) => valid.has(key)).map((one) => [one, valid.get(one.key)!]));
  }

  /** @returns whether the round had a witness that the ledger lacked. */
  #pool({ checkpoint, cosignatures }: Cosigned): boolean {
    const sent = this.#ledger.exports.find(({ size }) => size === checkpoint.size);
    if (!sent) return false;
    const kept = this.cosignaturesOn({ text: checkpoint.text, signatures: parseSignatures(sent.lines, 'an export') });
    for (const [witness, signature] of kept) if (!cosignatures.has(witness)) cosignatures.set(witness, signature);
    sent.lines = Array.from(cosignatures.values(), formatSignature).join('');
    return cosignatures.size > kept.size;
  }

  #standingOf(name: string): Standing | undefined {
    return this.#ledger.witnesses.find((standing) => standing.name === name);
  }

  async #staleness(name: string, { size, root }: Checkpoint): Promise<StoreError | undefined> {
    const tree = this.#tree;
    if (await tree.extends({ size, root })) return undefined;
    const finding =
      size > tree.size
        ? `has seen size ${size}, and the store has only ${tree.size}`
        : `holds another tree of size ${size}`;
    return staleStore(name, finding);
  }

  #save(): Promise<void> {
    return this.#inTurn(() => this.#tree.store.commit([jsonWrite(CARRIED_KEY, this.#ledger)]));
  }
}
