import { commitToHead } from '../../proofs/anchor/leaf.js';
import { equalBytes } from '../../proofs/encoding.js';
import { quote } from '../../proofs/errors.js';
import type { JsonObject } from '../../proofs/json/strict.js';
import { wasRecovered } from '../log/admin/recovery-history.js';
import { Problem } from '../service/http/problem.js';
import type { Ledger, OpenChain } from './ledger.js';
import type { HostedProfile, Linked } from './link/linking.js';
import { getContent, getRecord, headOf, openRecord, parseRecord, type StoredRecord } from './storage/rows.js';

export interface AppendRequest {
  chain: string;
  profile: HostedProfile;
  records: readonly JsonObject[];
  /** The token's ID. */
  by: string;
  idempotencyKey?: string;
}

/** What a request with an idempotency key added. */
interface Remembered {
  positions: number[];
}

function conflict(code: string, detail: string): Problem {
  return new Problem(409, code, detail);
}

/** Appends all of the records or none. One that is there already is given back as it was linked the first time. */
export async function appendRecords(ledger: Ledger, request: AppendRequest): Promise<StoredRecord[]> {
  const { tenant, reads } = ledger;
  const { profile, records, idempotencyKey } = request;
  const chain = await ledger.open(request.chain);
  if (chain.row && chain.row.profile !== profile.rules.name) {
    throw conflict('profile-conflict', `the chain ${quote(chain.name)} is hosted as ${quote(chain.row.profile)}`);
  }

  const key =
    idempotencyKey === undefined
      ? undefined
      : tenant.layout.idempotency(tenant.vault.blind('idempotency', chain.name, idempotencyKey));
  const remembered = key && (await tenant.getJson<Remembered>(reads, key, 'an idempotency key'));
  const reused = (): Problem =>
    new Problem(422, 'idempotency-conflict', 'this Idempotency-Key was used for other records, or by another token');
  if (remembered && remembered.positions.length !== records.length) throw reused();

  const appender = new Appender(ledger, chain, request);
  const stored: StoredRecord[] = [];
  for (const [slot, input] of records.entries()) {
    try {
      const repeated = remembered && (await appender.repeat(input, remembered.positions[slot]!));
      if (remembered && !repeated) throw reused();
      stored.push(repeated ?? (await appender.append(input)));
    } catch (error) {
      if (!(error instanceof Problem) || records.length === 1) throw error;
      throw new Problem(error.status, error.code, `item ${slot}: ${error.message}`);
    }
  }
  if (key && !remembered) ledger.writes.push(tenant.jsonWrite(key, { positions: stored.map(({ id }) => id.position) }));
  return stored;
}

class Appender {
  readonly #ledger: Ledger;
  readonly #chain: OpenChain;
  readonly #request: AppendRequest;
  /** How many records the chain had before this request. */
  readonly #had: number;

  constructor(ledger: Ledger, chain: OpenChain, request: AppendRequest) {
    this.#ledger = ledger;
    this.#chain = chain;
    this.#request = request;
    this.#had = chain.row?.length ?? 0;
  }

  async append(input: JsonObject): Promise<StoredRecord> {
    const [ledger, chain] = [this.#ledger, this.#chain];
    const { profile, by } = this.#request;
    const { fields, firstNumber } = profile.rules;
    const end = ledger.end(chain);
    const number = input[fields.number];
    const position = Number.isSafeInteger(number) ? (number as number) - firstNumber + 1 : end.position;

    if (position >= 1 && position <= this.#had) {
      const repeated = await this.repeat(input, position);
      if (repeated) return repeated;
      throw conflict('head-conflict', `the chain has another record at ${position}; it has ${this.#had} in all`);
    }
    if (end.position <= (chain.latest?.anchor.length ?? 0)) return this.#refill(input);
    return ledger.add(chain, profile, profile.link(input, end), by);
  }

  /** The stored record, if linking the input in its place gives the same one. */
  async repeat(input: JsonObject, position: number): Promise<StoredRecord | undefined> {
    const { tenant, reads } = this.#ledger;
    const { profile, by } = this.#request;
    const id = { chainId: this.#chain.chainId, position };
    const stored = openRecord(tenant, id, await reads.get(tenant.layout.record(id)));
    if (!stored) return (await this.#putIfAnchored(input, position)) ?? getRecord(tenant, reads, id);
    // Were the stored salt lent to any other token, a retry would test a guess at the content.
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

  /** After a restore, a writer that kept its records can send again those whose anchors outlived them. */
  async #refill(input: JsonObject): Promise<StoredRecord> {
    const { name, row, latest } = this.#chain;
    const { position } = this.#ledger.end(this.#chain);
    // With no row, only a chain that began among the recovered leaves can have been a hosted one.
    const first = row ? undefined : await this.#ledger.tree.anchorAt(this.#chain.key, 1);
    const mayBeLost =
      row !== undefined || (first !== undefined && (await wasRecovered(this.#ledger.reads, first.index)));
    const refilled = mayBeLost ? await this.#putIfAnchored(input, position) : undefined;
    if (refilled) return refilled;
    if (!mayBeLost)
      throw conflict('hosted-chain', `the chain ${quote(name)} is anchored from outside, so it cannot be hosted`);
    const lost = `records ${position} to ${latest!.anchor.length} of the chain ${quote(name)}`;
    throw conflict(
      'records-lost',
      `the log has lost ${lost}: send them again as they were linked, or start a new chain`,
    );
  }

  async #putIfAnchored(input: JsonObject, position: number): Promise<StoredRecord | undefined> {
    const { profile, by } = this.#request;
    const { tag } = this.#chain;
    const row = await this.#ledger.tree.anchorAt(this.#chain.key, position);
    const linked = row?.anchor.profile === profile.rules.name ? this.#relink(input, position, input) : undefined;
    if (!row || !linked || !equalBytes(row.anchor.commitment, commitToHead(tag, position, linked.head)))
      return undefined;
    return this.#ledger.put(this.#chain, profile, linked, { position, index: row.index, by });
  }

  /** Links the input after the head that `model` follows; undefined if it does not fit there. */
  #relink(
    input: JsonObject,
    position: number,
    model: JsonObject,
    earlier?: { record: JsonObject; salts: Map<string, Uint8Array | undefined> },
  ): Linked | undefined {
    const { profile } = this.#request;
    const link = model[profile.rules.fields.link];
    if (typeof link !== 'string' || !/^([0-9a-f]{2})+$/.test(link)) return undefined;
    const previous = position > 1 ? link : undefined;
    try {
      return profile.link(input, { ...this.#ledger.end(this.#chain), position, previous, earlier, isAnchored: true });
    } catch (error) {
      if (error instanceof Problem) return undefined;
      throw error;
    }
  }
}
