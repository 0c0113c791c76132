import pLimit from 'p-limit';
import { parseInclusionProof } from '../../../proofs/tlog/inclusion-proof.js';
import { formatNote } from '../../../proofs/write/note.js';
import {
  anchorMatcher,
  parseWriteAnswer,
  type AnchorRequest,
  type ClientOptions,
  type Receipt,
  type WriteOptions,
} from '../client.js';
import type { Connection } from '../connection.js';
import { HttpError } from '../http.js';
import { ProofChecker } from '../reader.js';

/** The log makes a tenant pause after a larger batch, while others write. */
export const HEADS_PER_REQUEST = 1000;
/** A request goes out once no chain has joined it or been expected for this long, or once it is that old. */
const WAIT_MS = { quiet: 10, longest: 500 };
const PROOFS_AT_ONCE = 8;

type Timer = ReturnType<typeof setTimeout>;

interface Waiting {
  heads: readonly AnchorRequest[];
  resolve: (receipt: Receipt) => void;
  reject: (error: unknown) => void;
}

/** Sends the heads of many chains in few requests, and gives each chain a checked receipt of its own. */
export class AnchorSender {
  readonly #connection: Connection;
  readonly #checker: ProofChecker;
  readonly #wait: WriteOptions['wait'];
  readonly #proofLimit = pLimit(PROOFS_AT_ONCE);
  #next?: { chains: Waiting[]; heads: number; deadline: Timer };
  #quiet?: Timer;
  #expected = 0;

  constructor(connection: Connection, { policy, wait }: Pick<ClientOptions, 'policy'> & WriteOptions) {
    this.#connection = connection;
    this.#checker = new ProofChecker(policy);
    this.#wait = wait;
  }

  /** Anchors one chain's heads. The receipt proves the last. */
  anchor(heads: readonly AnchorRequest[]): Promise<Receipt> {
    if ((this.#next?.heads ?? 0) + heads.length > HEADS_PER_REQUEST) this.#flush();
    const next = (this.#next ??= { chains: [], heads: 0, deadline: setTimeout(() => this.#flush(), WAIT_MS.longest) });
    next.heads += heads.length;
    this.#flushWhenQuiet();
    return new Promise((resolve, reject) => next.chains.push({ heads, resolve, reject }));
  }

  /** Keeps the next request open for a chain that will join it after `work`, so that slow work does not split it. */
  async expectAfter(work: Promise<void>): Promise<void> {
    this.#expected++;
    clearTimeout(this.#quiet);
    try {
      await work;
    } finally {
      this.#expected--;
      this.#flushWhenQuiet();
    }
  }

  /** Stores heads that a later one will cover, and so waits for no receipt. */
  async store(heads: readonly AnchorRequest[]): Promise<void> {
    await this.#post(heads, 'stored');
  }

  #flushWhenQuiet(): void {
    clearTimeout(this.#quiet);
    if (this.#next && this.#expected === 0) this.#quiet = setTimeout(() => this.#flush(), WAIT_MS.quiet);
  }

  #flush(): void {
    clearTimeout(this.#quiet);
    clearTimeout(this.#next?.deadline);
    if (this.#next) void this.#send(this.#next.chains);
    this.#next = undefined;
  }

  async #send(chains: readonly Waiting[]): Promise<void> {
    try {
      const all = await this.#post(
        chains.flatMap(({ heads }) => heads),
        this.#wait,
      );
      let end = 0;
      for (const chain of chains) {
        const indexes = all.indexes.slice(end, (end += chain.heads.length));
        const known = end === all.indexes.length ? all.proof : null;
        if (!all.published) chain.resolve({ ...all, indexes });
        else this.#proofLimit(() => this.#prove(chain.heads.at(-1)!, indexes, known)).then(chain.resolve, chain.reject);
      }
    } catch (error) {
      // The log takes all of a request or none, so one chain's fault is found by halving.
      const isOfOneChain = error instanceof HttpError && [400, 403, 409].includes(error.status);
      if (!isOfOneChain || chains.length === 1) return chains.forEach((chain) => chain.reject(error));
      await this.#send(chains.slice(0, chains.length >> 1));
      await this.#send(chains.slice(chains.length >> 1));
    }
  }

  async #post(json: readonly AnchorRequest[], wait: WriteOptions['wait']): Promise<Receipt> {
    const query = { wait: wait === 'stored' ? wait : undefined };
    const answer = await this.#connection.call('v1/anchors', { method: 'POST', json, query });
    return parseWriteAnswer(this.#connection.endpoint, answer, json.length).receipt;
  }

  async #prove(head: AnchorRequest, indexes: number[], known: string | null): Promise<Receipt> {
    const index = indexes.at(-1)!;
    const proof = known ?? (await this.#connection.text(`v1/proof/${index}`));
    if (!anchorMatcher(await this.#connection.tenant(), head)(this.#checker.inclusion(proof, index)))
      throw this.#connection.endpoint.badAnswer('proved something else than the anchor that was sent');
    return { published: true, indexes, checkpoint: formatNote(parseInclusionProof(proof).checkpoint), proof };
  }
}
