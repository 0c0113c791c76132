import { randomBytes } from '@noble/hashes/utils.js';
import { CHAIN_RULE, isChainName } from '../../proofs/anchor/names.js';
import { concatBytes, hexToBytes, isCount, parseUtf8, toHex } from '../../proofs/encoding.js';
import { AnchorlogError } from '../../proofs/errors.js';
import { rulesForProfile } from '../../proofs/hosted/linked-record.js';
import { verifyRecordProof, type RecordProof } from '../../proofs/hosted/record-proof.js';
import { isJsonObject, type JsonObject } from '../../proofs/json/strict.js';
import { AAT } from '../../proofs/profiles/aat.js';
import type { ReadTokens } from '../../proofs/read-tokens.js';
import { parseInstant } from '../../proofs/time.js';
import type { Policy } from '../../proofs/tlog/policy.js';
import { asSent } from './as-sent.js';
import { anchorMatcher, parseWriteAnswer, type ClientOptions, type Receipt, type WriteOptions } from './client.js';
import { Connection } from './connection.js';
import { exportTenant, type Exported, type ExportWriter } from './export.js';
import type { HttpResponse, RequestOptions } from './http.js';
import { checkLinkedRecords } from './linked-records.js';
import { ProofChecker } from './reader.js';

/** In an export, this byte starts a last line that says why the log could not go on. */
const PROBLEM_MARK = 0x1e;
const MAX_PROBLEM_BYTES = 4096;

export interface RecordsOptions extends ClientOptions {
  /** The tokens with which an export reads from witnesses that are not public. */
  readTokens?: ReadTokens;
}

export interface AppendOptions extends WriteOptions {
  /** `aat-ref-1`, the default, or `nhe-1`. */
  profile?: string;
  /** Give your own to make a retry safe across restarts of your program. By default each call has a new one. */
  idempotencyKey?: string;
  /** Allow numbers beyond ±(2^53-1), which JavaScript may have rounded before this call. Default: false. */
  largeNumbers?: boolean;
}

export interface HostedChain {
  chain: string;
  profile: string;
  /** How many published records the chain has, expired ones included. */
  length: number;
  /** How many further records were anchored, but lost with an earlier store. */
  lost: number;
  /** Once records have expired: the position after the last of them. */
  first_record?: number;
  /** With `first_record`: an RFC 3339 time before which, by the log's word, the expired records were all published. */
  expired_before?: string;
}

/** Filters for `query`, each an exact match. Times are RFC 3339: `since` is included, and `until` is not. */
export interface RecordQuery {
  chain?: string;
  /** A `task_id` or a `request_id`. */
  task?: string;
  /** An actor's `id` or a `subject_id`. */
  actor?: string;
  /** An `event_type` or a `capture_mode`. */
  event_type?: string;
  since?: string;
  until?: string;
}

export interface FoundRecord {
  chain: string;
  position: number;
  record: JsonObject;
}

function recordsRoute(chain: string, position?: number, action?: string): string {
  if (!isChainName(chain)) throw new AnchorlogError('bad-argument', CHAIN_RULE);
  if (position !== undefined && !isCount(position))
    throw new AnchorlogError('bad-argument', 'a position is a whole number');
  return `v1/chains/${encodeURIComponent(chain)}/records${position === undefined ? '' : `/${position}/${action}`}`;
}

/** Appends to and reads the chains that the log hosts for one tenant. Positions count from 1 in every profile. */
export class RecordsClient {
  readonly #options: RecordsOptions;
  readonly #connection: Connection;
  readonly #checker: ProofChecker;

  constructor(options: RecordsOptions) {
    this.#options = options;
    this.#connection = new Connection(options);
    this.#checker = new ProofChecker(options.policy);
  }

  /**
   * Appends up to 10,000 records, all or none, and checks that the log linked and anchored the records that were sent.
   */
  async append(
    chain: string,
    records: JsonObject | readonly JsonObject[],
    options: AppendOptions = {},
  ): Promise<Receipt & { records: JsonObject[] }> {
    const { profile = AAT, idempotencyKey = toHex(randomBytes(16)), wait } = options;
    if (!/^[\x21-\x7e]{1,256}$/.test(idempotencyKey))
      throw new AnchorlogError('bad-argument', 'an idempotency key is one word of up to 256 ASCII characters');
    const rules = rulesForProfile(profile);
    const json = asSent([records].flat(), rules, options.largeNumbers ?? false);
    const tenant = await this.#connection.tenant();
    const query = { profile, wait: wait === 'stored' ? wait : undefined };
    const answer = await this.#call(recordsRoute(chain), { method: 'POST', json, query, idempotencyKey });

    const { receipt, body } = parseWriteAnswer(this.#connection.endpoint, answer, json.length);
    const { position, head } = checkLinkedRecords(rules, chain, json, body.records);
    const isExpectedAnchor = anchorMatcher(tenant, { chain, profile, length: position, head: toHex(head) });
    if (receipt.published && !isExpectedAnchor(this.#checker.inclusion(receipt.proof, receipt.indexes.at(-1)!))) {
      throw this.#connection.endpoint.badAnswer('proved something else than the last record');
    }
    return { ...receipt, records: body.records as JsonObject[] };
  }

  async *chains(): AsyncGenerator<HostedChain> {
    yield* this.#pages<HostedChain>(
      'v1/chains',
      'chains',
      {},
      ({ chain, length, first_record = 1, expired_before: before }) =>
        isChainName(chain) &&
        isCount(length) &&
        isCount(first_record) &&
        (before === undefined || (typeof before === 'string' && parseInstant(before) !== undefined)),
    );
  }

  /**
   * Streams a chain as JSON Lines, unchecked, in the form that `verifyChain` takes. `from` and `to` are both included.
   * By default it starts at the first record that is kept.
   * @throws `HttpError` with `record-expired` or `damaged-record`, perhaps after some of the records.
   */
  async *read(chain: string, { from, to }: { from?: number; to?: number } = {}): AsyncGenerator<Uint8Array> {
    const { chunks } = await this.#call(recordsRoute(chain), {
      query: { from, to, on_error: 'inline' },
      streamed: true,
    });
    let problem: Uint8Array | undefined;
    for await (const chunk of chunks!) {
      const mark = problem ? -1 : chunk.indexOf(PROBLEM_MARK);
      if (!problem && mark !== 0) yield mark < 0 ? chunk : chunk.subarray(0, mark);
      if (problem || mark >= 0) problem = concatBytes(problem ?? new Uint8Array(), chunk.subarray(mark + 1));
      if (problem && problem.length > MAX_PROBLEM_BYTES) break;
    }
    if (problem)
      throw this.#connection.endpoint.toHttpError(
        { status: 500, headers: new Headers(), body: problem },
        this.#options.token,
      );
  }

  /** Finds records, in the order of their own times. Nothing proves that the log has left none out. */
  async *query({ chain, task, actor, event_type, since, until }: RecordQuery = {}): AsyncGenerator<FoundRecord> {
    const query = { chain, task, actor, event_type, since, until, limit: 1000 };
    yield* this.#pages<FoundRecord>('v1/records', 'records', query, ({ record }) => isJsonObject(record));
  }

  /**
   * Fetches a record proof, in the form that `verifyRecordProof` takes, and checks it against the policy.
   * @param options.withNext also put the next record in it, in clear.
   */
  async proof(chain: string, position: number, options: { withNext?: boolean } = {}): Promise<string> {
    const [policy, tenant] = [this.#requirePolicy('a proof'), await this.#connection.tenant()];
    const query = { with_next: options.withNext ? 'true' : undefined };
    const text = parseUtf8((await this.#call(recordsRoute(chain, position, 'proof'), { query })).body, 'the proof');
    const proven = verifyRecordProof(text, policy);
    if (proven.tenant !== tenant || proven.chain !== chain || proven.position !== position) {
      throw this.#connection.endpoint.badAnswer('proved another record');
    }
    if (options.withNext || !proven.next) return text;
    // The proof will be handed on, so a next record that nobody asked for must not stay in it.
    const proof = JSON.parse(text) as RecordProof;
    return JSON.stringify({ ...proof, next_anchor: proof.next!.proof, next: null });
  }

  /**
   * Fetches an `nhe-1` entry's content or, as JSON, the value of a protected field. The digest in the record is that of
   * the salt and the bytes.
   * @throws `HttpError` with `erased`, `record-expired` or `no-content`.
   */
  async content(chain: string, position: number, field?: string): Promise<{ bytes: Uint8Array; salt: Uint8Array }> {
    const { body, headers } = await this.#call(recordsRoute(chain, position, 'content'), { query: { field } });
    const salt = headers.get('Content-Salt') ?? '';
    if (!/^([0-9a-f]{32})?$/.test(salt))
      throw this.#connection.endpoint.badAnswer('sent a salt that is not 16 bytes of hex');
    return { bytes: body, salt: hexToBytes(salt) };
  }

  /**
   * Erases a record's content, or one protected field. If `purged` is false, the store's files may still hold it. If
   * `witnessed` is present, and so false, a restore of the log could still undo the erasure unseen.
   */
  async redact(
    chain: string,
    position: number,
    reason: string,
    field?: string,
  ): Promise<{ erased: string[]; purged: boolean; witnessed?: false }> {
    const answer = await this.#json(recordsRoute(chain, position, 'redact'), {
      method: 'POST',
      json: { reason, field },
    });
    if (!isJsonObject(answer) || !Array.isArray(answer.erased))
      throw this.#connection.endpoint.badAnswer('did not say what it erased');
    return {
      erased: answer.erased.map(String),
      purged: answer.purged === true,
      ...(answer.witnessed === false && { witnessed: false }),
    };
  }

  /** Passes to `write` a bundle, and each hosted chain exactly as far as that bundle vouches for it. */
  async export(write: ExportWriter, options: { nonce?: string } = {}): Promise<Exported> {
    const exportOptions = { ...this.#options, ...options, policy: this.#requirePolicy('an export') };
    return exportTenant(this, await this.#connection.tenant(), exportOptions, write);
  }

  /** Checks the token's tenant before a request, because a wrong token would read or erase another tenant's records. */
  async #call(route: string, call?: RequestOptions): Promise<HttpResponse> {
    await this.#connection.tenant();
    return this.#connection.call(route, call);
  }

  async #json(route: string, call?: RequestOptions): Promise<unknown> {
    return this.#connection.endpoint.parseJson((await this.#call(route, call)).body);
  }

  #requirePolicy(what: string): Policy {
    if (!this.#options.policy) throw new AnchorlogError('bad-argument', `${what} needs a policy`);
    return this.#options.policy;
  }

  async *#pages<Item>(
    route: string,
    list: string,
    query: Record<string, string | number | undefined>,
    isItem: (item: JsonObject) => boolean,
  ): AsyncGenerator<Item> {
    let cursor: string | undefined;
    do {
      const page = await this.#json(route, { query: { ...query, cursor } });
      const { [list]: items, next } = isJsonObject(page) ? page : ({} as JsonObject);
      const isPage = Array.isArray(items) && items.every((item) => isJsonObject(item) && isItem(item));
      if (!isPage || next === cursor || (next !== null && typeof next !== 'string'))
        throw this.#connection.endpoint.badAnswer(`sent no page of ${list}`);
      yield* items as Item[];
      cursor = next ?? undefined;
    } while (cursor !== undefined);
  }
}
