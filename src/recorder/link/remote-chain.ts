import { toHex } from '../../../proofs/encoding.js';
import { AnchorlogError, quote } from '../../../proofs/errors.js';
import type { JsonObject } from '../../../proofs/json/strict.js';
import { chooseReader } from '../../../proofs/profiles/registry.js';
import { findFailure } from '../../../proofs/report/failure.js';
import { Comparison } from '../../../proofs/verdict/comparison.js';
import { Client, type ChainHead, type Receipt } from '../../client/client.js';
import { Connection } from '../../client/connection.js';
import { RecordsClient } from '../../client/records.js';
import { fetchStoredHistory } from '../../client/stored-history.js';
import type { Entry } from '../chain/linking.js';
import type { LocalChain } from '../chain/local-chain.js';
import { Diverged, errorCode } from '../errors.js';
import type { LogOptions } from '../types.js';

/** The log may take 10 seconds to answer a write, with or without a receipt, so a write's time-out must be longer. */
const MIN_WRITE_TIMEOUT_MS = 15_000;
const BATCH_RECORDS = 500;
const BATCH_CHARACTERS = 1024 * 1024;
const RECENT_ENTRIES = 1000;
const RECENT_CHARACTERS = 16 * 1024 * 1024;

/**
 * The log's side of the chain. It compares the log's anchors with the file, and sends what the log lacks: an anchor of
 * the head or, for a hosted chain, the records. Call `compare` and `push` one at a time.
 */
export class RemoteChain {
  /** How many records the log has taken from this process. */
  sent = 0;
  /** Whether this process has ever found the file in agreement with the log. */
  hasCompared = false;
  /** How many records the log has said that it has on disk. */
  #stored = 0;
  readonly #chain: LocalChain;
  readonly #connection: Connection;
  readonly #client: Client | RecordsClient;
  /** The log's latest anchor of the chain: null if it has none, and undefined until `compare` has found out. */
  #latest: ChainHead | null | undefined;
  /**
   * An anchor that was sent and got no answer, so the log may or may not have it. It is sent again unchanged, because
   * the next anchor must name the one before it.
   */
  #unansweredAnchor: ChainHead | undefined;
  /** The newest entries of a hosted chain, so that the file need not be read from its start for each request. */
  readonly #recent: Entry[] = [];
  #recentCharacters = 0;

  constructor(chain: LocalChain, log: LogOptions, timeoutMs: number, signal: AbortSignal) {
    this.#chain = chain;
    // One retry is needed because a kept-alive connection fails if the log has restarted since its last use.
    const options = { ...log, signal, retries: 1 };
    this.#connection = new Connection({ ...options, timeoutMs });
    const writeOptions = { ...options, timeoutMs: Math.max(timeoutMs, MIN_WRITE_TIMEOUT_MS) };
    this.#client = log.hosted ? new RecordsClient(writeOptions) : new Client(writeOptions);
  }

  remember(entry: Entry): void {
    if (this.#client instanceof Client) return;
    this.#recent.push(entry);
    this.#recentCharacters += entry.content?.text?.length ?? 0;
    while (this.#recent.length > RECENT_ENTRIES || this.#recentCharacters > RECENT_CHARACTERS) {
      this.#recentCharacters -= this.#recent.shift()!.content?.text?.length ?? 0;
    }
  }

  /** Checks every anchor that the log has against the file on disk. @throws `Diverged` */
  async compare(): Promise<void> {
    const { chain, rules } = this.#chain.name;
    this.#latest = this.#unansweredAnchor = undefined;
    const { tag, history } = await fetchStoredHistory(this.#connection, chain);
    const { length = 0, profile = rules.name } = history.latest?.anchor ?? {};
    if (profile !== rules.name) {
      throw new AnchorlogError('profile-conflict', `the log has the chain ${quote(chain)} as ${quote(profile)}`);
    }
    let latest: ChainHead | null = null;
    const comparison = new Comparison({
      tenant: await this.#connection.tenant(),
      chain,
      anchored: { tag, anchors: history },
      onRecord: (head, position) => void (position === length && (latest = { length, head: toHex(head) })),
    });
    const written = this.#chain.length;
    await comparison.read(chooseReader(undefined, rules.name), this.#chain.bytes());
    const failure = findFailure(comparison, Math.max(length, written));
    if (failure) throw new Diverged(failure);
    this.#latest = latest;
    this.#stored = length;
    this.hasCompared = true;
  }

  /**
   * Sends what the log lacks.
   * @returns how many records the checked receipt covers.
   * @throws if no witnessed receipt comes.
   */
  async push(): Promise<number> {
    if (this.#latest === undefined) await this.compare();
    if (this.#chain.length === 0) return 0;
    const client = this.#client;
    const send = (): Promise<Receipt> => (client instanceof Client ? this.#anchor(client) : this.#append(client));
    const receipt = await send().catch(async (error: unknown) => {
      if (!['head-conflict', 'stale-length', 'records-lost'].includes(errorCode(error))) throw error;
      await this.compare();
      // A log that was restored from a backup has anchors for records that it lost. Send every record again, which does
      // no harm to those that it kept.
      if (errorCode(error) === 'records-lost') this.#stored = 0;
      return send();
    });
    if (!receipt.published)
      throw new AnchorlogError('not-witnessed', 'the log has stored the records, and its witnesses have not cosigned');
    this.#forgetContent();
    return this.#stored;
  }

  /** Drops the content of witnessed entries. Sending it again after a restore of the log could undo a redaction. */
  #forgetContent(): void {
    for (const [slot, entry] of this.#recent.entries()) {
      if (!entry.content || entry.position > this.#stored) continue;
      this.#recentCharacters -= entry.content.text?.length ?? 0;
      this.#recent[slot] = { ...entry, content: undefined };
    }
  }

  #noteStored(length: number): void {
    this.sent += length - this.#stored;
    this.#stored = length;
  }

  async #anchor(client: Client): Promise<Receipt> {
    const { chain, rules } = this.#chain.name;
    const { position, head } = this.#chain.last!;
    const next = (this.#unansweredAnchor ??= { length: position, head });
    const receipt = await client.anchor({ chain, profile: rules.name, ...next, after: this.#latest! });
    this.#latest = next;
    this.#unansweredAnchor = undefined;
    this.#noteStored(next.length);
    return receipt;
  }

  async #append(client: RecordsClient): Promise<Receipt> {
    const { chain, rules } = this.#chain.name;
    // If there is nothing new, the last record is sent again to get its receipt.
    const after = Math.min(this.#stored, this.#chain.length - 1);
    const skipped = after + 1 - (this.#recent[0]?.position ?? Infinity);
    const entries = skipped >= 0 ? this.#recent.slice(skipped) : this.#chain.entriesAfter(after);

    let batch: JsonObject[] = [];
    let characters = 0;
    let last = after;
    const send = async (wait: 'stored' | 'published'): Promise<Receipt> => {
      const receipt = await client.append(chain, batch, { profile: rules.name, wait });
      batch = [];
      characters = 0;
      this.#noteStored(last);
      return receipt;
    };
    for await (const { position, record, content } of entries) {
      if (batch.length === BATCH_RECORDS || characters >= BATCH_CHARACTERS) await send('stored');
      batch.push({ ...record, content: content?.text, content_salt: content?.salt });
      characters += JSON.stringify(batch.at(-1)).length;
      last = position;
    }
    return send('published');
  }
}
