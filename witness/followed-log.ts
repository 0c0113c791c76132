import { LRUCache } from 'lru-cache';
import pLimit from 'p-limit';
import { equalBytes, hexToBytes } from '../proofs/encoding.js';
import { messageOf } from '../proofs/errors.js';
import { checkConsistency } from '../proofs/merkle/check.js';
import { EMPTY_ROOT } from '../proofs/merkle/hash.js';
import { originHash, type CheckpointNote } from '../proofs/tlog/checkpoint.js';
import { ML_DSA_KEY, noteKeyOf, type VerifierKey } from '../proofs/tlog/keys.js';
import { checkSignatures, parseNote } from '../proofs/tlog/note.js';
import type { AddCheckpoint } from '../proofs/tlog/witness-protocol.js';
import { cosign, formatNote, formatSignature, signersOf, type Signer } from '../proofs/write/note.js';
import { checkWithNode } from '../src/crypto/ed25519.js';
import type { EvidenceKeeper } from '../src/service/evidence.js';
import { badRequest, Problem } from '../src/service/http/problem.js';
import { forReaders, type LogView } from '../src/service/http/view.js';
import { readMark } from '../src/service/store-mark.js';
import { getJson, jsonWrite } from '../src/store/checked.js';
import { pack } from '../src/store/keys.js';
import { CachedState, withSnapshot } from '../src/store/sharing.js';
import { haltAsDamaged, StoreError, type Commit, type Store, type StoreView } from '../src/store/store.js';
import type { Clock } from '../src/time/clock.js';
import {
  checkpointWrite,
  loadCheckpoint,
  requireCheckpointInTree,
  type SignedCheckpoint,
} from '../src/tree/checkpoints.js';
import { Layout } from '../src/tree/layout.js';
import { Tree } from '../src/tree/tree.js';
import type { Mode } from './modes.js';

/**
 * How many accepted checkpoints are remembered, so that an upload can still finish after a later checkpoint arrives.
 */
const RECENT_CHECKPOINTS = 16;

export interface WitnessContext {
  store: Store;
  signer: Signer;
  mode: Mode;
  clock: Clock;
  evidence: EvidenceKeeper;
}

/** Returns the witness's keys in the form that signs notes, such as statuses, instead of cosignatures. */
export function toNoteSigner(signer: Signer): Signer {
  return { ...signer, key: noteKeyOf(signer.key), next: signer.next && toNoteSigner(signer.next) };
}

/** Returns the store keys under which a witness keeps the log with this origin. */
export function followedLogLayout(origin: string): Layout {
  return new Layout(pack('W', hexToBytes(originHash(origin)).subarray(0, 16)));
}

interface StoredState {
  settings: { opaque: boolean; joined?: number } | undefined;
  latest: SignedCheckpoint | undefined;
  published: SignedCheckpoint | undefined;
}

async function readStoredState(view: StoreView, layout: Layout): Promise<StoredState> {
  return {
    settings: await getJson(view, layout.settings()),
    latest: await loadCheckpoint(view, layout.latestCheckpoint()),
    published: await loadCheckpoint(view, layout.publishedCheckpoint()),
  };
}

/**
 * The witness's state for one log, and its side of `add-checkpoint`. A new state is always committed before it is kept
 * in memory or its cosignature is returned, so no crash can make the witness forget a checkpoint that it has vouched
 * for.
 */
export class FollowedLog {
  readonly origin: string;
  readonly context: WitnessContext;
  /** The mirrored leaves. The tree is empty in checkpoint mode. */
  readonly tree: Tree;
  /** Whether the log's leaves are stored without being checked or indexed as anchors. */
  readonly opaque: boolean;
  keys: VerifierKey[] = [];
  /**
   * The latest checkpoint accepted, which a mirror calls pending. All accepted checkpoints are consistent with each
   * other.
   */
  latest: SignedCheckpoint | undefined;
  /** The latest checkpoint cosigned. */
  published: SignedCheckpoint | undefined;

  /** The size of the first checkpoint accepted. It is absent in a store made by 0.1.0, which did not record it. */
  #joined: number | undefined;
  readonly #recent = new LRUCache<number, SignedCheckpoint>({ max: RECENT_CHECKPOINTS });
  readonly #oneAtATime = pLimit(1);
  readonly #cachedState: CachedState;

  private constructor(origin: string, context: WitnessContext, tree: Tree, opaque: boolean) {
    this.origin = origin;
    this.context = context;
    this.tree = tree;
    this.opaque = opaque;
    this.#cachedState = new CachedState(context.store, (view) => this.#reload(view));
  }

  static async open(origin: string, opaque: boolean, context: WitnessContext): Promise<FollowedLog> {
    const { store, mode } = context;
    const layout = followedLogLayout(origin);
    const { tree, settings, latest, published } = await withSnapshot(store, async (view) => ({
      ...(await readStoredState(view, layout)),
      tree: await Tree.open(store, layout, view),
    }));
    // Once a checkpoint has been accepted, the stored `opaque` overrides the log's file. Otherwise the witness could
    // sign false statuses over leaves that it never indexed.
    const log = new FollowedLog(origin, context, tree, settings?.opaque ?? opaque);
    log.latest = latest;
    log.published = published;
    log.#joined = settings?.joined;
    // Without its latest checkpoint the witness would accept any history as a first one.
    if ((settings && !log.latest) || (log.latest?.size ?? 0) < Math.max(log.published?.size ?? 0, log.tree.size)) {
      throw haltAsDamaged(store, `the latest checkpoint of ${origin} is missing`);
    }
    if (mode === 'mirror' && log.published) await requireCheckpointInTree(log.tree, log.published);
    return log;
  }

  /**
   * Runs `work` under this log's lock and the store's write lock, on up-to-date state. Any code that checks this log's
   * state and then changes it must run in here.
   */
  withLock<T>(work: (commit: Commit) => Promise<T>): Promise<T> {
    return this.#oneAtATime(() => this.#cachedState.withWriteLock(work));
  }

  /** Resolves once this process has loaded everything that other processes had committed before the call. */
  refresh(): Promise<void> {
    return this.#cachedState.refresh();
  }

  /**
   * Loads what other processes have committed to a shared store. Halts the store if either checkpoint has gone back.
   */
  async #reload(view: StoreView): Promise<void> {
    const { layout } = this.tree;
    const { latest: knownLatest, published: knownPublished } = this;
    const { settings, latest, published } = await readStoredState(view, layout);
    const wentBack = (now?: SignedCheckpoint, known?: SignedCheckpoint): boolean =>
      known !== undefined && ((now?.size ?? -1) < known.size || (now!.size === known.size && now!.text !== known.text));
    if ((await readMark(view)) || wentBack(latest, knownLatest) || wentBack(published, knownPublished)) {
      view.halt(new StoreError('stale', `the store no longer holds what it did of ${this.origin}`));
    }
    if ((settings?.opaque ?? this.opaque) !== this.opaque) {
      view.halt(new StoreError('conflict', `another process added ${this.origin} otherwise as to --opaque`));
    }
    this.tree.store.halted.throwIfAborted();
    await this.tree.catchUp(view);
    if (latest) this.#recent.set(latest.size, latest);
    this.latest = latest;
    this.published = published;
    this.#joined = settings?.joined;
  }

  view(): LogView {
    const { mode, signer, clock } = this.context;
    if (mode === 'checkpoint') return { checkpoint: this.published, clock };
    const statusSigner = this.opaque ? undefined : forReaders(toNoteSigner(signer));
    return { checkpoint: this.published, tree: this.tree, statusSigner, joined: this.#joined, clock };
  }

  /**
   * Returns the accepted checkpoint of this size for an upload to aim at, unless a larger one has been cosigned
   * already.
   */
  uploadTarget(size: number): SignedCheckpoint | undefined {
    if (size < (this.published?.size ?? 0)) return undefined;
    return [this.latest, this.published].find((known) => known?.size === size) ?? this.#recent.get(size);
  }

  /** Cosigns a checkpoint. The result must not leave the process until it is stored as the published checkpoint. */
  async cosign(checkpoint: SignedCheckpoint): Promise<{ checkpoint: SignedCheckpoint; line: string }> {
    const { signer, clock } = this.context;
    // The specification does not allow a time of zero.
    const time = Math.max(1, clock());
    const own = await Promise.all(signersOf(signer).map((one) => cosign(checkpoint.text, time, one)));
    const others = parseNote(checkpoint.note, 'the checkpoint').signatures.filter(
      ({ name, keyId }) => !own.some((signature) => name === signature.name && keyId === signature.keyId),
    );
    const note = formatNote({ text: checkpoint.text, signatures: [...others, ...own] });
    return { checkpoint: { ...checkpoint, note }, line: own.map(formatSignature).join('') };
  }

  /**
   * Handles `add-checkpoint`. Returns the body of a 200, or the witness's own size if the request's `old` differs from
   * it.
   * @throws a problem if the signature or the consistency proof is bad.
   */
  async addCheckpoint(request: AddCheckpoint): Promise<{ cosignature: string } | { size: number }> {
    const checkpoint = this.#authenticate(request.checkpoint);
    return this.withLock(async (commit) => {
      const { store, evidence } = this.context;
      store.halted.throwIfAborted();
      const held = this.latest?.note;
      // Look for a fork before checking the request, because the signed checkpoint is evidence even if the rest is
      // wrong.
      const isFork = await this.#contradicts(checkpoint);
      if (isFork)
        await evidence.keep({ kind: 'fork', detail: `another root at size ${checkpoint.size}`, checkpoint, held });

      const size = this.latest?.size ?? 0;
      if (request.old > checkpoint.size) throw badRequest("the old size is greater than the checkpoint's");
      if (request.old !== size) return { size };
      const detail = this.#findInconsistency(checkpoint, request.path);
      if (detail === undefined) return { cosignature: await this.#accept(checkpoint, commit) };
      if (!isFork) await evidence.keep({ kind: 'bad-proof', detail, checkpoint, held });
      throw new Problem(422, 'inconsistent', detail);
    });
  }

  /** Checks that the log signed the checkpoint, and returns it with only the signatures of the log's own keys. */
  #authenticate(note: CheckpointNote): SignedCheckpoint {
    const { origin, size, root, text } = note;
    try {
      // An ML-DSA-44 signature does not cover extension lines, so anyone could have added those.
      const keys = text.split('\n').length > 4 ? this.keys.filter(({ type }) => type !== ML_DSA_KEY) : this.keys;
      const signatures = [...checkSignatures(note, keys, checkWithNode).values()];
      if (signatures.length > 0) return { origin, size, root, text, note: formatNote({ text, signatures }) };
    } catch (error) {
      throw new Problem(403, 'bad-signature', messageOf(error));
    }
    throw new Problem(
      403,
      'bad-signature',
      'the checkpoint has no signature by a key that this witness has for the log',
    );
  }

  /** Whether the witness already knows a different root at this size, which proves that the log has forked. */
  async #contradicts({ size, root }: SignedCheckpoint): Promise<boolean> {
    if (size === this.latest?.size) return !equalBytes(root, this.latest.root);
    return size <= this.tree.size && !equalBytes(root, await this.tree.rootAt(size));
  }

  /** Returns the reason why the checkpoint is not proven to extend the latest one, or undefined if it is. */
  #findInconsistency(checkpoint: SignedCheckpoint, path: Uint8Array[]): string | undefined {
    if (checkpoint.size === 0 && !equalBytes(checkpoint.root, EMPTY_ROOT)) return 'an empty tree has another root';
    if (!this.latest?.size) return path.length > 0 ? 'a proof from size 0 must be empty' : undefined;
    if (checkConsistency(this.latest, checkpoint, path)) return undefined;
    return `the checkpoint is not proven to extend the one of size ${this.latest.size}`;
  }

  /**
   * Stores a consistent checkpoint as the latest, and returns its cosignature lines. A mirror returns none, because it
   * cosigns only once it has the leaves.
   */
  async #accept(checkpoint: SignedCheckpoint, commit: Commit): Promise<string> {
    const { layout } = this.tree;
    // The commit depends on the checkpoint that this one was checked against, whatever is loaded while it is signed.
    const held = this.latest;
    const joined = held ? this.#joined : checkpoint.size;
    const cosigned = this.context.mode === 'checkpoint' ? await this.cosign(checkpoint) : undefined;
    if (!cosigned && checkpoint.note === held?.note) return '';

    const writes = [checkpointWrite(layout.latestCheckpoint(), checkpoint)];
    if (cosigned) writes.push(checkpointWrite(layout.publishedCheckpoint(), cosigned.checkpoint));
    if (!held) writes.push(jsonWrite(layout.settings(), { origin: this.origin, opaque: this.opaque, joined }));
    // A crash before this commit loses the checkpoint, and any cosignature made above was never seen. A crash after it
    // loses only the answer: the log retries, learns the new size from a 409, and asks again from there.
    await commit(writes, checkpointWrite(layout.latestCheckpoint(), held));
    this.latest = checkpoint;
    this.#joined = joined;
    this.#recent.set(checkpoint.size, checkpoint);
    this.published = cosigned?.checkpoint ?? this.published;
    return cosigned?.line ?? '';
  }
}
