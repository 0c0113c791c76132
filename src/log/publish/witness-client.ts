import { concatBytes, utf8ToBytes } from '../../../proofs/encoding.js';
import { quote } from '../../../proofs/errors.js';
import { proveConsistency, proveSubtree } from '../../../proofs/merkle/prove.js';
import { encodeBundle } from '../../../proofs/tlog/entry-bundle.js';
import { checkSignatures, cosignatureTime, parseSignatures, type Signature } from '../../../proofs/tlog/note.js';
import type { PolicyWitness } from '../../../proofs/tlog/policy.js';
import { TILE_WIDTH } from '../../../proofs/tlog/tiles.js';
import {
  encodePackage,
  encodeUploadHeader,
  formatAddCheckpoint,
  packagesOf,
  parseMirrorInfo,
} from '../../../proofs/tlog/witness-protocol.js';
import { checkWithNode } from '../../crypto/ed25519.js';
import { StoreError } from '../../store/store.js';
import type { SignedCheckpoint } from '../../tree/checkpoints.js';
import type { Tree } from '../../tree/tree.js';
import { UnexpectedReply, type Reply, type Transport } from './transport.js';

/** tlog-mirror asks for at most 32 packages in a request. */
const UPLOAD_PACKAGES = 32;
const UPLOAD_BYTES = 2 * 1024 * 1024;
/** How often a witness may correct our idea of its state before we take it to be answering rubbish. */
const MAX_CORRECTIONS = 3;
const NO_SUCH_ROUTE = [404, 405, 501];

/** Another process has taken a later checkpoint of ours to the witness. */
export class Overtaken extends Error {}

export type Cosignatures = Map<PolicyWitness, Signature>;

/** The log's side of tlog-witness and tlog-mirror, for the keys that the policy lists at one URL. */
export class WitnessClient {
  readonly name: string;
  /** Whether it has shown, since we started, that it holds nothing which our tree lacks. */
  agrees = false;
  /** Why the last `cosign` gave only some of its cosignatures, if asking again could bring the others. */
  shortfall: Error | undefined;
  /** Brings the tree up to the store's, where other processes write to that. */
  refresh: (() => Promise<void>) | undefined;

  readonly witnesses: readonly PolicyWitness[];
  readonly #tree: Tree;
  readonly #post: Transport;
  /** What we believe its latest checkpoint's size and its first missing leaf to be. It corrects both. */
  #size = 0;
  #next: number | undefined;
  /** Set while it says that it has no `add-entries`: a key that did not cosign is then one that it does not hold. */
  #takesNoLeaves = false;

  constructor(witnesses: readonly PolicyWitness[], tree: Tree, post: Transport, name?: string) {
    this.name = name ?? witnesses.map(({ name }) => name).join(',');
    this.witnesses = witnesses;
    this.#tree = tree;
    this.#post = post;
  }

  /** @throws `StoreError` with `stale` if the witness knows of a tree that ours does not extend. */
  async cosign(checkpoint: SignedCheckpoint): Promise<Cosignatures> {
    this.shortfall = undefined;
    const cosignatures = await this.addCheckpoint(checkpoint);
    if (cosignatures.size < this.witnesses.length) {
      try {
        for (const [witness, signature] of await this.#addEntries(checkpoint)) cosignatures.set(witness, signature);
      } catch (error) {
        if (cosignatures.size === 0 || error instanceof StoreError) throw error;
        if (!this.#takesNoLeaves) this.shortfall = error as Error;
      }
    }
    if (cosignatures.size === 0) throw new Error('it answered with no cosignature by its key in the policy');
    this.agrees = true;
    return cosignatures;
  }

  /** The first half of `cosign`, which shows whether the witness knows of more than we have. */
  async addCheckpoint(checkpoint: SignedCheckpoint): Promise<Cosignatures> {
    for (let corrections = 0; corrections <= MAX_CORRECTIONS; corrections++) {
      const old = this.#size <= checkpoint.size ? this.#size : 0;
      const path = await proveConsistency(this.#tree.readNode, old, checkpoint.size);
      const reply = await this.#post('add-checkpoint', utf8ToBytes(formatAddCheckpoint(old, path, checkpoint.note)));
      if (reply.status === 200) {
        this.#size = checkpoint.size;
        this.#next ??= old;
        return this.#validAmong(reply, checkpoint);
      }

      const theirs = reply.status === 409 && /^(0|[1-9]\d*)\n$/.test(reply.body) ? Number(reply.body) : undefined;
      // For another root at their own size, Go witnesses answer 409 where the specification has 422.
      const sameSizeConflict =
        reply.status === 409 && old === checkpoint.size && (theirs === old || !reply.body.trim());
      if (old > 0 && (reply.status === 422 || sameSizeConflict)) throw this.#stale(`holds another tree of size ${old}`);
      if (theirs === undefined) throw unexpected('add-checkpoint', reply);
      await this.#requireNotAhead(theirs);
      this.#size = theirs;
      if (this.refresh && theirs > checkpoint.size) throw new Overtaken('it has a later checkpoint of this log');
    }
    throw new Error('it keeps answering 409 to add-checkpoint');
  }

  async #addEntries(checkpoint: SignedCheckpoint): Promise<Cosignatures> {
    let ticket: Uint8Array = new Uint8Array();
    for (let corrections = 0; corrections <= MAX_CORRECTIONS;) {
      const start = Math.min(this.#next ?? 0, checkpoint.size);
      const reply = await this.#post('add-entries', (await encodeUpload(this.#tree, checkpoint, start, ticket)).body);
      this.#takesNoLeaves = NO_SUCH_ROUTE.includes(reply.status);
      if (reply.status === 200) {
        this.#next = checkpoint.size;
        return this.#validAmong(reply, checkpoint);
      }
      if (reply.status !== 202 && reply.status !== 409) throw unexpected('add-entries', reply);

      const info = parseMirrorInfo(reply.body);
      await this.#requireNotAhead(Math.max(info.size, info.next));
      // A mirror that is taking our leaves agrees with us, however long it needs to catch up.
      if (reply.status === 202 && Math.min(info.next, checkpoint.size) > start) this.agrees = true;
      else corrections++;
      this.#next = info.next;
      ticket = info.ticket;
    }
    throw new Error('it makes no progress with add-entries');
  }

  #validAmong({ body }: Reply, { text }: SignedCheckpoint): Cosignatures {
    const keys = this.witnesses.map(({ key }) => key);
    const valid = checkSignatures({ text, signatures: parseSignatures(body, 'its answer') }, keys, checkWithNode);
    // tlog-witness forbids it: with no time, a cosignature does not say that the witness has seen no larger tree.
    if ([...valid.values()].some((one) => cosignatureTime(one) === 0n)) throw new Error('its cosignature has no time');
    return new Map(
      this.witnesses.filter(({ key }) => valid.has(key)).map((witness) => [witness, valid.get(witness.key)!]),
    );
  }

  async #requireNotAhead(size: number): Promise<void> {
    if (size > this.#tree.size) await this.refresh?.();
    if (size > this.#tree.size) throw this.#stale(`has seen size ${size}, and the store has only ${this.#tree.size}`);
  }

  #stale(finding: string): StoreError {
    return staleStore(this.name, finding);
  }
}

function unexpected(route: string, { status, body, waitMs }: Reply): Error {
  return new UnexpectedReply(
    `it answered ${status} to ${route}: ${quote(/"detail":"([^"]*)/.exec(body)?.[1] ?? body)}`,
    waitMs,
  );
}

export function staleStore(witness: string, finding: string): StoreError {
  const cause = `the witness ${witness} ${finding}`;
  const meaning = 'the store is an old copy, or another log uses this key; see "anchorlog recover"';
  return new StoreError('stale', `${cause}: ${meaning}`, { cause });
}

/** One body of `add-entries`, and the first leaf that it had no room for. */
export async function encodeUpload(
  tree: Tree,
  { origin, size }: SignedCheckpoint,
  start: number,
  ticket: Uint8Array,
): Promise<{ body: Uint8Array; next: number }> {
  const upload = { start, end: size };
  const packages: Uint8Array[] = [];
  let [bytes, next] = [0, start];
  for (const { subtree, first } of packagesOf(upload)) {
    const index = subtree.start / TILE_WIDTH;
    const leaves =
      subtree.end - first === TILE_WIDTH
        ? await tree.fullBundle(index)
        : encodeBundle((await tree.bundle(index)).slice(first - subtree.start, subtree.end - subtree.start));
    const encoded = encodePackage(leaves, await proveSubtree(tree.readNode, subtree, size));
    bytes += encoded.length;
    next = subtree.end;
    if (packages.push(encoded) === UPLOAD_PACKAGES || bytes >= UPLOAD_BYTES) break;
  }
  return { body: concatBytes(encodeUploadHeader(origin, upload, ticket), ...packages), next };
}

/** One checkpoint on its way to the quorum. All witnesses get the same one, or their cosignatures would never add up. */
export interface Cosigned {
  checkpoint: SignedCheckpoint;
  cosignatures: Cosignatures;
}
