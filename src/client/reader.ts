import { equalBytes, isCount, toHex } from '../../proofs/encoding.js';
import { AnchorlogError } from '../../proofs/errors.js';
import { isJsonObject } from '../../proofs/json/strict.js';
import { leafHash } from '../../proofs/merkle/hash.js';
import { parseCheckpoint, type CheckpointNote } from '../../proofs/tlog/checkpoint.js';
import { formatConsistencyProof, requireExtends } from '../../proofs/tlog/consistency-proof.js';
import { checkProofPath, parseInclusionProof } from '../../proofs/tlog/inclusion-proof.js';
import type { Policy } from '../../proofs/tlog/policy.js';
import { parsePath } from '../../proofs/tlog/proof-text.js';
import { checkLogSignature, checkWitnessed } from '../../proofs/tlog/trust.js';
import { formatNote } from '../../proofs/write/note.js';
import { Endpoint, type HttpOptions } from './http.js';
import { isMissingStaticFile } from './static-log.js';
import { TiledTree } from './proving/tiled-tree.js';

export interface ReaderOptions extends HttpOptions {
  /** The log's URL, that of its static tiles, or a mirror's URL for it, which `mirrorUrl` gives. */
  url: string;
  /**
   * With a policy, every checkpoint must be signed by its log and cosigned by its quorum. Without, no signature is
   * checked.
   */
  policy?: Policy;
}

export interface FetchedProof {
  index: number;
  leaf: Uint8Array;
  /** The tlog-proof, to keep or pass on. */
  proof: string;
}

/** Checks checkpoints and inclusion proofs. It remembers the last valid checkpoint, because many proofs share one. */
export class ProofChecker {
  readonly #policy: Policy | undefined;
  #lastChecked: string | undefined;

  constructor(policy: Policy | undefined) {
    this.#policy = policy;
  }

  checkpoint(checkpoint: CheckpointNote): void {
    const note = formatNote(checkpoint);
    if (this.#policy && note !== this.#lastChecked) checkWitnessed(checkpoint, this.#policy);
    this.#lastChecked = note;
  }

  /** Checks an inclusion proof for `index`, and its checkpoint. @returns the proven leaf. */
  inclusion(text: string, index: number): Uint8Array {
    const proof = parseInclusionProof(text);
    if (proof.index !== index)
      throw new AnchorlogError('bad-proof', `the proof is of leaf ${proof.index}, not ${index}`);
    this.checkpoint(proof.checkpoint);
    return checkProofPath(proof);
  }
}

/** Reads checkpoints and proofs from a log, a mirror or static tiles, and checks each before returning it. */
export class LogReader {
  readonly #endpoint: Endpoint;
  readonly #policy: Policy | undefined;
  readonly #checker: ProofChecker;

  constructor(options: ReaderOptions) {
    this.#endpoint = new Endpoint(options.url, options);
    this.#policy = options.policy;
    this.#checker = new ProofChecker(options.policy);
  }

  /** The published checkpoint, as a signed note. */
  async checkpoint(): Promise<string> {
    const note = await this.#endpoint.text('checkpoint');
    this.#checker.checkpoint(parseCheckpoint(note));
    return note;
  }

  /** Proves that a leaf, given by its index or its leaf hash, is in the log. */
  async inclusionProof(wanted: number | Uint8Array): Promise<FetchedProof> {
    const index =
      typeof wanted === 'number'
        ? wanted
        : await this.#indexOf(wanted).catch(async (error: unknown) =>
            (await this.#fallBackToTiles(error)).indexOf(wanted),
          );
    if (!isCount(index)) throw new AnchorlogError('bad-argument', 'an index is a whole number');
    const proof = await this.#endpoint
      .text(`v1/proof/${index}`)
      .catch(async (error: unknown) => (await this.#fallBackToTiles(error)).inclusionProof(index));
    const leaf = this.#checker.inclusion(proof, index);
    if (typeof wanted !== 'number' && !equalBytes(leafHash(leaf), wanted)) {
      throw this.#endpoint.badAnswer('proved another leaf than the one with that hash');
    }
    return { index, leaf, proof };
  }

  /**
   * Proves that the published checkpoint extends one that was seen earlier.
   * @returns a proof for `verifyConsistencyProof`.
   */
  async consistencyProof(olderNote: string): Promise<string> {
    const older = parseCheckpoint(olderNote);
    if (this.#policy) checkLogSignature(older, this.#policy);
    const newerNote = await this.checkpoint();
    const newer = parseCheckpoint(newerNote);
    if (newer.size < older.size) {
      throw new AnchorlogError('behind', `the server is at size ${newer.size}, behind the checkpoint of ${older.size}`);
    }
    const path = await this.#consistencyPath(older.size, newer.size).catch(async (error: unknown) =>
      (await this.#fallBackToTiles(error, newerNote)).consistencyPath(older.size),
    );
    requireExtends(older, newer, path);
    return formatConsistencyProof(olderNote, path, newerNote);
  }

  /**
   * Falls back to building proofs from tiles.
   * @throws `error`, unless it shows that the server has only static files.
   */
  async #fallBackToTiles(error: unknown, note?: string): Promise<TiledTree> {
    if (!isMissingStaticFile(error)) throw error;
    return new TiledTree(this.#endpoint, note ?? (await this.checkpoint()));
  }

  async #consistencyPath(from: number, to: number): Promise<Uint8Array[]> {
    const answer = await this.#endpoint.json('v1/consistency', { query: { from, to } });
    if (!isJsonObject(answer) || !Array.isArray(answer.path)) throw this.#endpoint.badAnswer('sent no path');
    return parsePath(answer.path.map(String), 'the path');
  }

  async #indexOf(hash: Uint8Array): Promise<number> {
    const answer = await this.#endpoint.json('v1/inclusion', { query: { hash: toHex(hash) } });
    if (!isJsonObject(answer) || !isCount(answer.index)) throw this.#endpoint.badAnswer('sent no index');
    return answer.index;
  }
}
