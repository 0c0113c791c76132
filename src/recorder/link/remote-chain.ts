import { commitToHead } from '../../../proofs/anchor/leaf.js';
import { equalBytes, hexToBytes, toHex } from '../../../proofs/encoding.js';
import { AnchorlogError, quote } from '../../../proofs/errors.js';
import { readFirstRecord } from '../../../proofs/json/records.js';
import type { JsonObject } from '../../../proofs/json/strict.js';
import { stringField } from '../../../proofs/profiles/json-profile.js';
import { chooseReader } from '../../../proofs/profiles/registry.js';
import { findFailure } from '../../../proofs/report/failure.js';
import { Comparison } from '../../../proofs/verdict/comparison.js';
import { Client, type ChainHead, type Receipt } from '../../client/client.js';
import { Connection } from '../../client/connection.js';
import { RecordsClient } from '../../client/records.js';
import { fetchStoredHistory } from '../../client/stored-history.js';
import type { Entry } from '../chain/linking.js';
import type { LocalChain } from '../chain/local-chain.js';
import type { Mark } from '../chain/parts.js';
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
  #unansweredAnchor: Mark | undefined;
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

  /** Checks the log's anchors against the records on disk, from the last one on which the two agreed. @throws `Diverged` */
  async compare(): Promise<void> {
    const { agreed } = this.#chain;
    try {
      if (agreed && (await this.#compareFrom(agreed.position))) return;
    } catch (error) {
      // The earlier anchors tell more exactly where the two part.
      if (error instanceof Diverged) await this.#compareFrom(1);
      throw error;
    }
    await this.compareAll();
  }

  /** Checks every anchor whose records are on disk. @throws `Diverged` */
  async compareAll(): Promise<void> {
    if (!(await this.#compareFrom(1))) await this.#compareBeforeFiles();
  }

  /** @returns false if the log's latest anchor is of an earlier record than any that was read. */
  async #compareFrom(position: number): Promise<boolean> {
    const { chain, rules } = this.#chain.name;
    const after = (await this.#firstOnDisk(position)) - 1;
    const { tag, history } = await this.#fetchHistory(after);
    const length = history.latest?.anchor.length ?? 0;
    if (length === 0 && after > 0) return false;
    const tenant = await this.#connection.tenant();
    return this.#chain.read(position, async ({ first, files }, last) => {
      let latest: ChainHead | null = null;
      const comparison = new Comparison({
        tenant,
        chain,
        anchored: { tag, anchors: history },
        start: { first },
        onRecord: (head, at) => void (at === length && (latest = { length, head: toHex(head) })),
      });
      await comparison.read(chooseReader(undefined, rules.name), files.length > 1 ? { files } : files[0]!.bytes);
      if (comparison.interruption) throw comparison.interruption.error;
      const failure = findFailure(comparison, Math.max(length, last?.position ?? 0));
      if (failure) throw new Diverged(failure);
      if (length > 0 && length < first) return false;
      this.#noteAgreement(tenant, latest);
      if (length === last?.position) this.#chain.agreed = last;
      return true;
    });
  }

  /**
   * Compares a latest anchor whose record is in a file that is gone. Its head may still be known from the state, or
   * from the link of the first record on disk.
   * @throws `broken-chain` if it is not.
   */
  async #compareBeforeFiles(): Promise<void> {
    const { tag, history } = await this.#fetchHistory(0);
    const tenant = await this.#connection.tenant();
    if (!history.latest) return this.#noteAgreement(tenant, null);
    const { length, commitment } = history.latest.anchor;
    const before = await this.#chain.read(1, async ({ first, files }, last) => {
      const record = await readFirstRecord(files[0]!.bytes);
      return record ? { position: first - 1, head: stringField(record, this.#chain.name.rules.fields.link) } : last!;
    });
    const { head } = [before, this.#chain.agreed].find((known) => known?.position === length) ?? {};
    if (head === undefined) throw this.#chain.goneError(length, before.position);
    if (equalBytes(commitToHead(tag, length, hexToBytes(head)), commitment))
      return this.#noteAgreement(tenant, { length, head });
    const detail = `The records on disk do not follow the ${length} that were anchored.`;
    throw new Diverged({ reason: 'replaced', detail, divergence: { record: length, line: null, after: 0 } });
  }

  #firstOnDisk(position: number): Promise<number> {
    return this.#chain.read(position, ({ first }) => first);
  }

  async #fetchHistory(after: number): ReturnType<typeof fetchStoredHistory> {
    const { chain, rules } = this.#chain.name;
    this.#latest = this.#unansweredAnchor = undefined;
    const stored = await fetchStoredHistory(this.#connection, chain, after);
    const profile = stored.history.latest?.anchor.profile ?? rules.name;
    if (profile === rules.name) return stored;
    throw new AnchorlogError('profile-conflict', `the log has the chain ${quote(chain)} as ${quote(profile)}`);
  }

  #noteAgreement(tenant: string, latest: ChainHead | null): void {
    // New records name the tenant, so that the chain verifies under no other.
    this.#chain.name.tenant = tenant;
    this.#latest = latest;
    this.#stored = latest?.length ?? 0;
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
      // A log that was restored from a backup has anchors for records that it lost. Send every record on disk again,
      // which does no harm to those that it kept.
      if (errorCode(error) === 'records-lost') this.#stored = (await this.#firstOnDisk(1)) - 1;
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
    const mark = (this.#unansweredAnchor ??= this.#chain.last!);
    const next = { length: mark.position, head: mark.head };
    const receipt = await client.anchor({ chain, profile: rules.name, ...next, after: this.#latest! });
    this.#latest = next;
    this.#chain.agreed = mark;
    this.#unansweredAnchor = undefined;
    this.#noteStored(next.length);
    return receipt;
  }

  async #append(client: RecordsClient): Promise<Receipt> {
    const { chain, rules } = this.#chain.name;
    const mark = this.#chain.last;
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
    const receipt = await send('published');
    this.#chain.agreed = mark;
    return receipt;
  }
}
