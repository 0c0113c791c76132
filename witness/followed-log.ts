import { LRUCache } from 'lru-cache';
import pLimit from 'p-limit';
import { equalBytes, hexToBytes } from '../proofs/encoding.js';
import { messageOf } from '../proofs/errors.js';
import { checkConsistency } from '../proofs/merkle/check.js';
import { EMPTY_ROOT } from '../proofs/merkle/hash.js';
import { originHash, type CheckpointNote } from '../proofs/tlog/checkpoint.js';
import { noteKeyOf, type VerifierKey } from '../proofs/tlog/keys.js';
import { checkSignatures, parseNote } from '../proofs/tlog/note.js';
import type { AddCheckpoint } from '../proofs/tlog/witness-protocol.js';
import { cosign, formatNote, formatSignature, signersOf, type Signer } from '../proofs/write/note.js';
import { checkWithNode } from '../src/crypto/ed25519.js';
import { badRequest, Problem } from '../src/service/http/problem.js';
import type { LogView } from '../src/service/http/view.js';
import { readMark } from '../src/service/store-mark.js';
import { getJson, jsonWrite } from '../src/store/checked.js';
import { pack } from '../src/store/keys.js';
import { readAtOnce, Replica } from '../src/store/sharing.js';
import { damaged, StoreError, type Commit, type Store, type StoreView } from '../src/store/store.js';
import type { Clock } from '../src/time/clock.js';
import { checkpointWrite, loadCheckpoint, requireOfTree, type SignedCheckpoint } from '../src/tree/checkpoints.js';
import { Layout } from '../src/tree/layout.js';
import { Tree } from '../src/tree/tree.js';
import type { EvidenceKeeper } from './evidence.js';
import type { Mode } from './modes.js';

/** How many overtaken checkpoints an upload may still aim at. */
const RECENT_CHECKPOINTS = 16;

export interface WitnessParts {
  store: Store;
  signer: Signer;
  mode: Mode;
  clock: Clock;
  evidence: EvidenceKeeper;
}

/** The witness's keys as they sign notes, such as statuses. */
export function noteSignerOf(signer: Signer): Signer {
  return { ...signer, key: noteKeyOf(signer.key), next: signer.next && noteSignerOf(signer.next) };
}

export function layoutOf(origin: string): Layout {
  return new Layout(pack('W', hexToBytes(originHash(origin)).subarray(0, 16)));
}

interface StoredState {
  settings: { opaque: boolean; joined?: number } | undefined;
  latest: SignedCheckpoint | undefined;
  published: SignedCheckpoint | undefined;
}

async function storedState(view: StoreView, layout: Layout): Promise<StoredState> {
  return {
    settings: await getJson(view, layout.settings()),
    latest: await loadCheckpoint(view, layout.latestCheckpoint()),
    published: await loadCheckpoint(view, layout.publishedCheckpoint()),
  };
}

/** What the witness knows of one log, and its side of `add-checkpoint`. */
export class FollowedLog {
  readonly origin: string;
  readonly parts: WitnessParts;
  /** Empty in checkpoint mode. */
  readonly tree: Tree;
  readonly opaque: boolean;
  keys: VerifierKey[] = [];
  /** The latest checkpoint accepted, which a mirror calls pending. All those accepted are consistent. */
  latest: SignedCheckpoint | undefined;
  /** The latest checkpoint cosigned. */
  published: SignedCheckpoint | undefined;

  /** The size of the first checkpoint accepted. A store of 0.1.0 did not note it. */
  #joined: number | undefined;
  readonly #recent = new LRUCache<number, SignedCheckpoint>({ max: RECENT_CHECKPOINTS });
  readonly #oneAtATime = pLimit(1);
  readonly #replica: Replica;

  private constructor(origin: string, parts: WitnessParts, tree: Tree, opaque: boolean) {
    this.origin = origin;
    this.parts = parts;
    this.tree = tree;
    this.opaque = opaque;
    this.#replica = new Replica(parts.store, (view) => this.#reload(view));
  }

  static async open(origin: string, opaque: boolean, parts: WitnessParts): Promise<FollowedLog> {
    const { store, mode } = parts;
    const layout = layoutOf(origin);
    const { tree, settings, latest, published } = await readAtOnce(store, async (view) => ({
      ...(await storedState(view, layout)),
      tree: await Tree.open(store, layout, view),
    }));
    // Once a log has begun, the store's word counts: statuses over leaves that were never indexed would be false.
    const log = new FollowedLog(origin, parts, tree, settings?.opaque ?? opaque);
    [log.latest, log.published, log.#joined] = [latest, published, settings?.joined];
    // Without its latest checkpoint the witness would accept any history as a first one.
    if ((settings && !log.latest) || (log.latest?.size ?? 0) < Math.max(log.published?.size ?? 0, log.tree.size)) {
      throw damaged(store, `the latest checkpoint of ${origin} is missing`);
    }
    if (mode === 'mirror' && log.published) await requireOfTree(log.tree, log.published);
    return log;
  }

  /** Whatever checks this log's state and then changes it runs in here. */
  exclusively<T>(work: (commit: Commit) => Promise<T>): Promise<T> {
    return this.#oneAtATime(() => this.#replica.inTurn(work));
  }

  /** Resolves once this process knows all that any other had committed. */
  refresh(): Promise<void> {
    return this.#replica.refresh();
  }

  async #reload(view: StoreView): Promise<void> {
    const [{ layout }, knownLatest, knownPublished] = [this.tree, this.latest, this.published];
    const { settings, latest, published } = await storedState(view, layout);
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
    [this.latest, this.published, this.#joined] = [latest, published, settings?.joined];
  }

  view(): LogView {
    const { mode, signer, clock } = this.parts;
    if (mode === 'checkpoint') return { checkpoint: this.published, clock };
    const statusSigner = this.opaque ? undefined : noteSignerOf(signer);
    return { checkpoint: this.published, tree: this.tree, statusSigner, joined: this.#joined, clock };
  }

  /** An accepted checkpoint of this size that the mirror checkpoint has not passed. */
  uploadTarget(size: number): SignedCheckpoint | undefined {
    if (size < (this.published?.size ?? 0)) return undefined;
    return [this.latest, this.published].find((known) => known?.size === size) ?? this.#recent.get(size);
  }

  /** Not to be released before it is stored as the published checkpoint. */
  cosigned(checkpoint: SignedCheckpoint): { checkpoint: SignedCheckpoint; line: string } {
    const { signer, clock } = this.parts;
    // The specification does not allow a time of zero.
    const time = Math.max(1, clock());
    const own = signersOf(signer).map((one) => cosign(checkpoint.text, time, one));
    const others = parseNote(checkpoint.note, 'the checkpoint').signatures.filter(
      ({ name, keyId }) => !own.some((signature) => name === signature.name && keyId === signature.keyId),
    );
    const note = formatNote({ text: checkpoint.text, signatures: [...others, ...own] });
    return { checkpoint: { ...checkpoint, note }, line: own.map(formatSignature).join('') };
  }

  /** @returns the body of a 200, or, if `old` is wrong, the size that it should have been. */
  async addCheckpoint(request: AddCheckpoint): Promise<{ cosignature: string } | { size: number }> {
    const checkpoint = this.#authenticate(request.checkpoint);
    return this.exclusively(async (commit) => {
      const { store, evidence } = this.parts;
      store.halted.throwIfAborted();
      const held = this.latest?.note;
      const isFork = await this.#contradicts(checkpoint);
      if (isFork)
        await evidence.keep({ kind: 'fork', detail: `another root at size ${checkpoint.size}`, checkpoint, held });

      const size = this.latest?.size ?? 0;
      if (request.old > checkpoint.size) throw badRequest("the old size is greater than the checkpoint's");
      if (request.old !== size) return { size };
      const detail = this.#inconsistency(checkpoint, request.path);
      if (detail === undefined) return { cosignature: await this.#accept(checkpoint, commit) };
      if (!isFork) await evidence.keep({ kind: 'bad-proof', detail, checkpoint, held });
      throw new Problem(422, 'inconsistent', detail);
    });
  }

  /** Keeps only the signatures by the log's own keys. */
  #authenticate(note: CheckpointNote): SignedCheckpoint {
    const { origin, size, root, text } = note;
    try {
      const signatures = [...checkSignatures(note, this.keys, checkWithNode).values()];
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

  async #contradicts({ size, root }: SignedCheckpoint): Promise<boolean> {
    if (size === this.latest?.size) return !equalBytes(root, this.latest.root);
    return size <= this.tree.size && !equalBytes(root, await this.tree.rootAt(size));
  }

  #inconsistency(checkpoint: SignedCheckpoint, path: Uint8Array[]): string | undefined {
    if (checkpoint.size === 0 && !equalBytes(checkpoint.root, EMPTY_ROOT)) return 'an empty tree has another root';
    if (!this.latest?.size) return path.length > 0 ? 'a proof from size 0 must be empty' : undefined;
    if (checkConsistency(this.latest, checkpoint, path)) return undefined;
    return `the checkpoint is not proven to extend the one of size ${this.latest.size}`;
  }

  /** A mirror cosigns later, once it has the leaves. */
  async #accept(checkpoint: SignedCheckpoint, commit: Commit): Promise<string> {
    const { layout } = this.tree;
    const cosigned = this.parts.mode === 'checkpoint' ? this.cosigned(checkpoint) : undefined;
    if (!cosigned && checkpoint.note === this.latest?.note) return '';

    const writes = [checkpointWrite(layout.latestCheckpoint(), checkpoint)];
    if (cosigned) writes.push(checkpointWrite(layout.publishedCheckpoint(), cosigned.checkpoint));
    const joined = this.latest ? this.#joined : checkpoint.size;
    if (!this.latest) writes.push(jsonWrite(layout.settings(), { origin: this.origin, opaque: this.opaque, joined }));
    await commit(writes, checkpointWrite(layout.latestCheckpoint(), this.latest));
    [this.latest, this.#joined] = [checkpoint, joined];
    this.#recent.set(checkpoint.size, checkpoint);
    this.published = cosigned?.checkpoint ?? this.published;
    return cosigned?.line ?? '';
  }
}
