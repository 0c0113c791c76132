import { concatBytes, utf8ToBytes } from '../../../proofs/encoding.js';
import { quote } from '../../../proofs/errors.js';
import { proveConsistency, proveSubtree } from '../../../proofs/merkle/prove.js';
import { originHash, parseCheckpoint, type Checkpoint } from '../../../proofs/tlog/checkpoint.js';
import { encodeBundle } from '../../../proofs/tlog/entry-bundle.js';
import { checkSignatures, cosignatureTime, parseSignatures, type Signature } from '../../../proofs/tlog/note.js';
import type { PolicyWitness } from '../../../proofs/tlog/policy.js';
import { TILE_WIDTH } from '../../../proofs/tlog/tiles.js';
import {
  encodePackageProof,
  encodeUploadHeader,
  formatAddCheckpoint,
  parseMirrorInfo,
  planPackages,
} from '../../../proofs/tlog/witness-protocol.js';
import { describeRedirect } from '../../../proofs/url.js';
import { signersOf, type Signer } from '../../../proofs/write/note.js';
import { checkWithNode } from '../../crypto/ed25519.js';
import { StoreError } from '../../store/store.js';
import type { SignedCheckpoint } from '../../tree/checkpoints.js';
import type { Tree } from '../../tree/tree.js';
import type { LatestCosignatures } from './latest-cosignatures.js';
import { UnexpectedReply, type Reply, type Transport } from './transport.js';

/** tlog-mirror asks for at most 32 packages in a request. */
const UPLOAD_PACKAGES = 32;
const UPLOAD_BYTES = 2 * 1024 * 1024;
/** How often a witness may correct our record of its size or its next leaf before the attempt is abandoned. */
const MAX_CORRECTIONS = 3;
const NO_SUCH_ROUTE = [404, 405, 501];

/** Thrown when another process of this log has already sent the witness a later checkpoint. */
export class Overtaken extends Error {}

/** Thrown when a witness says that it knows of a tree which ours lacks, but shows no such checkpoint of the log. */
export class UnprovenClaim extends Error {
  constructor(claim: string) {
    super(`it says that it ${claim}, but shows no such checkpoint signed by this log`);
  }
}

export type Cosignatures = Map<PolicyWitness, Signature>;

export interface WitnessClientOptions {
  witnesses: readonly PolicyWitness[];
  tree: Tree;
  /** The log's own keys. Only what they have signed can show that the store is an old copy. */
  signer: Signer;
  transport: Transport;
  /** The default is the witnesses' names in the policy. */
  name?: string;
  latestCosignatures?: LatestCosignatures;
}

const NO_COSIGNATURE = 'it answered with no cosignature by its key in the policy';

/** The log's side of tlog-witness and tlog-mirror, for the keys that the policy lists at one URL. */
export class WitnessClient {
  readonly name: string;
  /**
   * Whether the witness has shown, during the present start check or since, that it holds nothing which our tree lacks.
   */
  isConsistent = false;
  /** Whether it has shown that by a cosignature. Anyone at its URL could have given its other answers. */
  hasCosigned = false;
  /** What the witness claimed without proof, unless it has cosigned since. Anyone at its URL could have said that. */
  claim: string | undefined;
  /** Set if the last `cosign` got only some of the cosignatures, and a retry could bring the rest. */
  partialFailure: Error | undefined;
  /** Whether it has cosigned without being sent the leaves. */
  keepsOnlyCheckpoints = false;
  /** How many `add-checkpoint` requests the latest attempt made. */
  checkpointsSent = 0;
  /** Set for a shared store. It loads what other processes have added to the tree. */
  refresh: (() => Promise<void>) | undefined;

  readonly witnesses: readonly PolicyWitness[];
  readonly #tree: Tree;
  readonly #signer: Signer;
  readonly #call: Transport;
  readonly #latestCosignatures: LatestCosignatures | undefined;
  /**
   * Our record of the size of the witness's latest checkpoint. If it is wrong, the witness replies with the right one.
   */
  #witnessSize = 0;
  /** Our record of the first leaf that a mirror lacks, which it corrects in the same way. */
  #nextLeaf: number | undefined;
  /**
   * True while the witness says that it has no `add-entries`. A missing cosignature then means that it does not hold
   * that key, so a retry would not help.
   */
  #lacksAddEntries = false;
  /** True after a round in which a mirror gave every cosignature, and said that it takes a checkpoint as a ticket. */
  #takesTicket = false;

  constructor({ witnesses, tree, signer, transport, name, latestCosignatures }: WitnessClientOptions) {
    this.name = name ?? witnesses.map(({ name }) => name).join(',');
    this.witnesses = witnesses;
    this.#tree = tree;
    this.#signer = signer;
    this.#call = transport;
    this.#latestCosignatures = latestCosignatures;
  }

  /**
   * Gets the witness to cosign a checkpoint. If `add-checkpoint` does not bring every cosignature, the witness is taken
   * to be a mirror and is sent the leaves.
   * @throws `StoreError` with `stale` if the witness shows a tree that ours does not extend, or `UnprovenClaim` if it
   * only says that it has one.
   */
  async cosign(checkpoint: SignedCheckpoint): Promise<Cosignatures> {
    this.partialFailure = undefined;
    const atOnce = await this.#addAtOnce(checkpoint);
    const cosignatures = atOnce ?? (await this.addCheckpoint(checkpoint));
    this.keepsOnlyCheckpoints ||= !atOnce && cosignatures.size > 0;
    if (cosignatures.size < this.witnesses.length && !(this.#lacksAddEntries && cosignatures.size > 0)) {
      try {
        for (const [witness, signature] of await this.#addEntries(checkpoint)) cosignatures.set(witness, signature);
      } catch (error) {
        if (cosignatures.size === 0 || error instanceof StoreError || error instanceof UnprovenClaim) throw error;
        if (!this.#lacksAddEntries) this.partialFailure = error as Error;
      }
    }
    if (cosignatures.size === 0) throw new UnexpectedReply(NO_COSIGNATURE, { status: 200 });
    this.isConsistent = this.hasCosigned = true;
    this.claim = undefined;
    for (const [witness, signature] of cosignatures)
      await this.#latestCosignatures?.record(witness, checkpoint, signature);
    return cosignatures;
  }

  /**
   * Sends `add-checkpoint`, the first half of `cosign`. That is enough to show whether the witness is ahead of the
   * store.
   */
  async addCheckpoint(checkpoint: SignedCheckpoint): Promise<Cosignatures> {
    for (let corrections = 0; corrections <= MAX_CORRECTIONS; corrections++) {
      this.checkpointsSent = corrections + 1;
      const old = this.#witnessSize <= checkpoint.size ? this.#witnessSize : 0;
      const path = await proveConsistency(this.#tree.readNode, old, checkpoint.size);
      const cosigned = this.#latestCosignatures?.of(this.witnesses) ?? [];
      const reply = await this.#call('add-checkpoint', utf8ToBytes(formatAddCheckpoint(old, path, checkpoint.note)));
      if (reply.status === 200) {
        await this.#latestCosignatures?.compare(cosigned, old);
        this.#witnessSize = checkpoint.size;
        this.#nextLeaf ??= old;
        const cosignatures = this.#verifyCosignatures(reply, checkpoint);
        // A mirror's answer is empty. This one is from a witness, which must not be sent the leaves.
        if (cosignatures.size === 0 && reply.body.trim() !== '' && this.witnesses.length > 0)
          throw new UnexpectedReply(`${NO_COSIGNATURE}, but with one by another key`, reply);
        return cosignatures;
      }

      const reportedSize = reply.status === 409 && /^(0|[1-9]\d*)\n$/.test(reply.body) ? Number(reply.body) : undefined;
      // For another root at their own size, Go witnesses answer 409 where the specification has 422.
      const sameSizeConflict =
        reply.status === 409 && old === checkpoint.size && (reportedSize === old || !reply.body.trim());
      if (old > 0 && (reply.status === 422 || sameSizeConflict))
        throw await this.#checkClaim(`holds another tree of size ${old}`, reply);
      if (reportedSize === undefined) throw unexpectedReply('add-checkpoint', reply);
      await this.#requireNotAhead(reportedSize, reply);
      await this.#latestCosignatures?.compare(cosigned, reportedSize);
      this.#witnessSize = reportedSize;
      if (this.refresh && reportedSize > checkpoint.size) throw new Overtaken('it has a later checkpoint of this log');
    }
    throw new Error('it keeps answering 409 to add-checkpoint');
  }

  /**
   * Sends a mirror that is up to date the checkpoint and its leaves in one request. Returns undefined at any answer but
   * the cosignatures, and the two usual requests then find out why.
   */
  async #addAtOnce(checkpoint: SignedCheckpoint): Promise<Cosignatures | undefined> {
    const start = this.#witnessSize;
    // Only `add-checkpoint` shows that a mirror has nothing later, which a start check needs to know.
    const isReady = this.#takesTicket && this.hasCosigned && start === this.#nextLeaf && start < checkpoint.size;
    this.#takesTicket = false;
    if (!isReady || checkpoint.size - start > (UPLOAD_PACKAGES - 1) * TILE_WIDTH) return undefined;
    const { body, next } = await encodeUpload(this.#tree, checkpoint, start, utf8ToBytes(checkpoint.note));
    if (next < checkpoint.size) return undefined;
    this.checkpointsSent = 1;
    const reply = await this.#call('add-entries', body);
    if (reply.status !== 200 && reply.waitMs !== undefined) throw unexpectedReply('add-entries', reply);
    const cosignatures = reply.status === 200 ? this.#takeCosignatures(reply, checkpoint) : undefined;
    if (!this.#takesTicket) return undefined;
    this.#witnessSize = checkpoint.size;
    return cosignatures;
  }

  /** Uploads the leaves that a mirror lacks, in as many requests as it takes, and returns its cosignatures. */
  async #addEntries(checkpoint: SignedCheckpoint): Promise<Cosignatures> {
    let ticket: Uint8Array = new Uint8Array();
    for (let corrections = 0; corrections <= MAX_CORRECTIONS;) {
      const start = Math.min(this.#nextLeaf ?? 0, checkpoint.size);
      const reply = await this.#call('add-entries', (await encodeUpload(this.#tree, checkpoint, start, ticket)).body);
      this.#lacksAddEntries = NO_SUCH_ROUTE.includes(reply.status);
      if (reply.status === 200) return this.#takeCosignatures(reply, checkpoint);
      if (reply.status !== 202 && reply.status !== 409) throw unexpectedReply('add-entries', reply);

      const info = parseMirrorInfo(reply.body);
      await this.#requireNotAhead(Math.max(info.size, info.next), reply);
      // A mirror that accepts our leaves is consistent with us, so the start check need not wait for it to catch up.
      if (reply.status === 202 && Math.min(info.next, checkpoint.size) > start) this.isConsistent = true;
      else corrections++;
      this.#nextLeaf = info.next;
      ticket = info.ticket;
    }
    throw new Error('it makes no progress with add-entries');
  }

  /** Reads a mirror's 200 to an upload. */
  #takeCosignatures(reply: Reply, checkpoint: SignedCheckpoint): Cosignatures {
    this.#nextLeaf = checkpoint.size;
    const cosignatures = this.#verifyCosignatures(reply, checkpoint);
    this.#takesTicket = Boolean(reply.takesTicket) && cosignatures.size === this.witnesses.length;
    return cosignatures;
  }

  #verifyCosignatures({ body }: Reply, { text }: SignedCheckpoint): Cosignatures {
    const keys = this.witnesses.map(({ key }) => key);
    const valid = checkSignatures({ text, signatures: parseSignatures(body, 'its answer') }, keys, checkWithNode);
    // tlog-witness forbids a time of zero. Such a cosignature does not say that the witness has seen no larger tree.
    if ([...valid.values()].some((one) => cosignatureTime(one) === 0n)) throw new Error('its cosignature has no time');
    return new Map(
      this.witnesses.filter(({ key }) => valid.has(key)).map((witness) => [witness, valid.get(witness.key)!]),
    );
  }

  async #requireNotAhead(size: number, reply: Reply): Promise<void> {
    if (size > this.#tree.size) await this.refresh?.();
    if (size > this.#tree.size)
      throw await this.#checkClaim(`has seen size ${size}, and the store has only ${this.#tree.size}`, reply);
  }

  /**
   * Looks for proof that the witness knows of a tree which ours lacks, and returns the error to throw. Our own witness
   * sends the proof with its reply. Another may publish it as its latest cosigned checkpoint.
   */
  async #checkClaim(claim: string, { latest }: Reply): Promise<StoreError | UnprovenClaim> {
    this.isConsistent = this.hasCosigned = false;
    this.claim = claim;
    const route = `${originHash(this.#signer.key.name)}/checkpoint`;
    const shown = this.#ownCheckpoint(latest ?? (await this.#call(route).catch(() => undefined))?.body);
    await this.refresh?.();
    return (shown && (await staleErrorFor(this.#tree, this.name, shown))) ?? new UnprovenClaim(claim);
  }

  /** Parses a checkpoint if this log signed it. A retired key does not count, since it may have been stolen. */
  #ownCheckpoint(note = ''): Checkpoint | undefined {
    const keys = signersOf(this.#signer).map(({ key }) => key);
    try {
      const checkpoint = parseCheckpoint(note);
      const isOwn =
        checkpoint.origin === this.#signer.key.name && checkSignatures(checkpoint, keys, checkWithNode).size > 0;
      return isOwn ? checkpoint : undefined;
    } catch {
      return undefined;
    }
  }
}

function unexpectedReply(route: string, { status, body, waitMs, location }: Reply): Error {
  return new UnexpectedReply(
    `it answered ${status} to ${route}: ${quote(/"detail":"([^"]*)/.exec(body)?.[1] ?? body)}${describeRedirect(status, location)}`,
    { status, waitMs },
  );
}

/**
 * Returns the error to halt with if the tree does not extend a checkpoint that the log signed and a witness holds. Its
 * `cause` is the finding without the advice.
 */
export async function staleErrorFor(
  tree: Tree,
  witness: string,
  { size, root }: Checkpoint,
): Promise<StoreError | undefined> {
  if (await tree.extends({ size, root })) return undefined;
  const finding =
    size > tree.size
      ? `has seen size ${size}, and the store has only ${tree.size}`
      : `holds another tree of size ${size}`;
  const cause = `the witness ${witness} ${finding}`;
  const meaning = 'the store is an old copy, or another log uses this key; see "anchorlog recover"';
  return new StoreError('stale', `${cause}: ${meaning}`, { cause });
}

/** Encodes one body of `add-entries`, from leaf `start`. Also returns the index of the first leaf that did not fit. */
export async function encodeUpload(
  tree: Tree,
  { origin, size }: SignedCheckpoint,
  start: number,
  ticket: Uint8Array,
): Promise<{ body: Uint8Array; next: number }> {
  const upload = { start, end: size };
  const packages: Uint8Array[][] = [];
  let bytes = 0;
  let next = start;
  for (const { subtree, first } of planPackages(upload)) {
    const index = subtree.start / TILE_WIDTH;
    const leaves =
      subtree.end - first === TILE_WIDTH
        ? await tree.fullBundle(index)
        : encodeBundle((await tree.bundle(index)).slice(first - subtree.start, subtree.end - subtree.start));
    const proof = encodePackageProof(await proveSubtree(tree.readNode, subtree, size));
    bytes += leaves.length + proof.length;
    next = subtree.end;
    if (packages.push([leaves, proof]) === UPLOAD_PACKAGES || bytes >= UPLOAD_BYTES) break;
  }
  return { body: concatBytes(encodeUploadHeader(origin, upload, ticket), ...packages.flat()), next };
}

/** A checkpoint with the cosignatures collected for it so far. */
export interface CosigningRound {
  checkpoint: SignedCheckpoint;
  cosignatures: Cosignatures;
}
