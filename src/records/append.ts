import { setImmediate as nextTurn } from 'node:timers/promises';
import { equalBytes } from '../../proofs/encoding.js';
import { quote } from '../../proofs/errors.js';
import type { JsonObject } from '../../proofs/json/strict.js';
import { wasRecovered } from '../log/admin/recovery-history.js';
import { Problem } from '../service/http/problem.js';
import { commitsTo } from '../tree/anchor-rows.js';
import { claimedTime, type HostedProfile, type LinkResult } from './link/linking.js';
import { requireContentUnlocked } from './lost-events.js';
import {
  expiredCount,
  getContent,
  getRecord,
  headOf,
  openRecord,
  parseRecord,
  expiredProblem,
  type StoredRecord,
} from './storage/rows.js';
import type { PendingChain, TenantTransaction } from './transaction.js';

/** A long request lets other work run this often, so that health checks, witnesses and other callers are answered. */
const SLICE_MS = 5;

export interface AppendRequest {
  chain: string;
  profile: HostedProfile;
  records: readonly JsonObject[];
  /** The ID of the token that sends the records. */
  by: string;
  idempotencyKey?: string;
}

/** What is stored under an idempotency key: the positions of the records that the first request appended. */
interface IdempotencyRow {
  positions: number[];
}

function conflict(code: string, detail: string): Problem {
  return new Problem(409, code, detail);
}

/**
 * Appends all of the records or none. A retry appends nothing, and gets each record as it was linked the first time. It
 * is recognised by its idempotency key, or by a record that names a position which the chain already has.
 */
export async function appendRecords(transaction: TenantTransaction, request: AppendRequest): Promise<StoredRecord[]> {
  const { tenant, reads } = transaction;
  const { profile, records, idempotencyKey } = request;
  const chain = await transaction.openChain(request.chain);
  if (chain.row && chain.row.profile !== profile.rules.name) {
    throw conflict('profile-conflict', `the chain ${quote(chain.name)} is hosted as ${quote(chain.row.profile)}`);
  }

  const blinded =
    idempotencyKey === undefined ? undefined : tenant.vault.blind('idempotency', chain.name, idempotencyKey);
  const key = blinded && tenant.layout.idempotency(blinded);
  const firstRequest = key && (await tenant.getJson<IdempotencyRow>(reads, key, 'an idempotency key'));
  const keyReused = (): Problem =>
    new Problem(422, 'idempotency-conflict', 'this Idempotency-Key was used for other records, or by another token');
  if (firstRequest && firstRequest.positions.length !== records.length) throw keyReused();

  const appender = new Appender(transaction, chain, request);
  const stored: StoredRecord[] = [];
  let sliceEnd = performance.now() + SLICE_MS;
  for (const [slot, input] of records.entries()) {
    if (performance.now() > sliceEnd) {
      await nextTurn();
      sliceEnd = performance.now() + SLICE_MS;
    }
    try {
      const retried = firstRequest && (await appender.matchRetry(input, firstRequest.positions[slot]!));
      if (firstRequest && !retried) throw keyReused();
      stored.push(retried ?? (await appender.append(input)));
    } catch (error) {
      if (!(error instanceof Problem) || records.length === 1) throw error;
      throw new Problem(error.status, error.code, `item ${slot}: ${error.message}`);
    }
  }
  if (key && !firstRequest && stored.some(({ id }) => id.position > expiredCount(chain.row))) {
    const positions = stored.map(({ id }) => id.position);
    const last = { chainId: chain.chainId, position: Math.max(...positions) };
    transaction.writes.push(tenant.jsonWrite(key, { positions }), {
      key: tenant.layout.idempotencyOf(last, blinded),
      value: Buffer.of(),
    });
  }
  return stored;
}

/** Handles the records of one request in order. Each is a new record, a retry, or a lost record that is sent again. */
class Appender {
  readonly #transaction: TenantTransaction;
  readonly #chain: PendingChain;
  readonly #request: AppendRequest;
  /** The chain's length before this request. */
  readonly #lengthBefore: number;
  #unlocked: Promise<void> | undefined;

  constructor(transaction: TenantTransaction, chain: PendingChain, request: AppendRequest) {
    this.#transaction = transaction;
    this.#chain = chain;
    this.#request = request;
    this.#lengthBefore = chain.row?.length ?? 0;
  }

  async append(input: JsonObject): Promise<StoredRecord> {
    const [transaction, chain] = [this.#transaction, this.#chain];
    const { profile, by } = this.#request;
    const { fields, firstNumber } = profile.rules;
    const end = transaction.nextLinkContext(chain);
    const number = input[fields.number];
    // A record that has its own number asks for that position. Any other goes at the end.
    const position = Number.isSafeInteger(number) ? (number as number) - firstNumber + 1 : end.position;

    if (position >= 1 && position <= this.#lengthBefore) {
      const retried = await this.matchRetry(input, position);
      if (retried) return retried;
      throw conflict(
        'head-conflict',
        `the chain has another record at ${position}; it has ${this.#lengthBefore} in all`,
      );
    }
    // The position has an anchor but no record, so a new record cannot go there.
    if (end.position <= (chain.latest?.length ?? 0)) return this.#restoreLostRecord(input);
    await (this.#unlocked ??= requireContentUnlocked(transaction));
    return transaction.appendAndAnchor(chain, profile, profile.link(input, end), by);
  }

  /**
   * Treats the input as a retry of the record at `position`. Returns the stored record if linking the input there gives
   * the same hash, and undefined otherwise.
   */
  async matchRetry(input: JsonObject, position: number): Promise<StoredRecord | undefined> {
    const { tenant, reads } = this.#transaction;
    const { profile, by } = this.#request;
    if (position <= expiredCount(this.#chain.row)) return this.#matchExpired(input, position);
    const id = { chainId: this.#chain.chainId, position };
    const stored = openRecord(tenant, id, await reads.get(tenant.layout.record(id)));
    if (!stored) return (await this.#storeIfAnchored(input, position)) ?? getRecord(tenant, reads, id);
    // Only the token that sent the record is compared using the stored salts. For any other token, a retry would be a
    // way to test a guess at the content, so it must send the record with its hash.
    const isSender = stored.by === by;
    if (!isSender && input[profile.rules.fields.hash] === undefined) return undefined;

    const record = parseRecord(stored);
    const head = headOf(profile.rules, record);
    const salts = new Map<string, Uint8Array | undefined>();
    for (const field of isSender ? stored.fields : []) {
      salts.set(field, (await getContent(tenant, reads, stored, head, field))?.salt);
    }
    const linked = this.#relink(input, position, record, { record, salts });
    return linked && equalBytes(linked.head, head) ? stored : undefined;
  }

  /**
   * Answers a retry of an expired record from its anchor, and stores nothing. A writer that keeps its own records sends
   * old ones again to get a receipt, or to mend a loss further on.
   * @throws a 410 problem unless the input has its hash, and is what was anchored.
   */
  async #matchExpired(input: JsonObject, position: number): Promise<StoredRecord> {
    const { profile, by } = this.#request;
    const found =
      input[profile.rules.fields.hash] === undefined ? undefined : await this.#findAnchored(input, position);
    if (!found) throw expiredProblem(this.#chain.row, position);
    const { linked, index } = found;
    const [id, time] = [{ chainId: this.#chain.chainId, position }, claimedTime(profile.rules, linked.record)];
    return { id, text: linked.text, index, time, storedAt: this.#transaction.now, by, fields: [] };
  }

  /**
   * Handles a record for a position that is anchored but not stored. After a restore or a recovery, a writer that kept
   * its records can send the lost ones again.
   * @throws a 409 problem if the record does not match the anchor, or if the chain is anchored from outside.
   */
  async #restoreLostRecord(input: JsonObject): Promise<StoredRecord> {
    const { name, row, latest } = this.#chain;
    const { position } = this.#transaction.nextLinkContext(this.#chain);
    // A chain with no row was either lost entirely or is anchored from outside. It can have been lost only if its first
    // anchor is among the recovered leaves.
    const first = row ? undefined : await this.#transaction.tree.anchorAt(this.#chain.key, 1);
    const mayBeLost =
      row !== undefined || (first !== undefined && (await wasRecovered(this.#transaction.reads, first.index)));
    const restored = mayBeLost ? await this.#storeIfAnchored(input, position) : undefined;
    if (restored) return restored;
    if (!mayBeLost)
      throw conflict('hosted-chain', `the chain ${quote(name)} is anchored from outside, so it cannot be hosted`);
    const lost = `records ${position} to ${latest!.length} of the chain ${quote(name)}`;
    throw conflict(
      'records-lost',
      `the log has lost ${lost}: send them again as they were linked, or start a new chain`,
    );
  }

  /** Stores the input at `position` if it matches the anchor that the tree already has there. Adds no anchor. */
  async #storeIfAnchored(input: JsonObject, position: number): Promise<StoredRecord | undefined> {
    const { profile, by } = this.#request;
    const found = await this.#findAnchored(input, position);
    if (!found) return undefined;
    const { linked, index } = found;
    const { tenant, reads } = this.#transaction;
    if (await reads.get(tenant.layout.erased({ chainId: this.#chain.chainId, position })))
      for (const field of linked.contents.keys()) linked.contents.set(field, undefined);
    return this.#transaction.storeRecord(this.#chain, profile, linked, { position, index, by });
  }

  /** Links the input at `position`, and returns it with its anchor's leaf index if it matches that anchor. */
  async #findAnchored(input: JsonObject, position: number): Promise<{ linked: LinkResult; index: number } | undefined> {
    const { tag, key, latest } = this.#chain;
    const row = await this.#transaction.tree.anchorAt(key, position);
    const linked =
      latest?.profile === this.#request.profile.rules.name ? this.#relink(input, position, input) : undefined;
    if (!row || !linked || !commitsTo(row, tag, position, linked.head)) return undefined;
    return { linked, index: row.index };
  }

  /**
   * Links the input at `position`, taking the previous hash from `linkSource`. Returns undefined if it does not fit.
   */
  #relink(
    input: JsonObject,
    position: number,
    linkSource: JsonObject,
    earlier?: { record: JsonObject; salts: Map<string, Uint8Array | undefined> },
  ): LinkResult | undefined {
    const { profile } = this.#request;
    const link = linkSource[profile.rules.fields.link];
    if (typeof link !== 'string' || !/^([0-9a-f]{2})+$/.test(link)) return undefined;
    const previous = position > 1 ? link : undefined;
    try {
      return profile.link(input, {
        ...this.#transaction.nextLinkContext(this.#chain),
        position,
        previous,
        earlier,
        isAnchored: true,
      });
    } catch (error) {
      if (error instanceof Problem) return undefined;
      throw error;
    }
  }
}
