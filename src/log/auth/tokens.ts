import { hash, randomBytes, timingSafeEqual } from 'node:crypto';
import { Problem } from '../../service/http/problem.js';
import { bearerToken } from '../../service/http/request.js';
import { checkedValue, jsonWrite, unsealed } from '../../store/checked.js';
import { pack } from '../../store/keys.js';
import { Replica } from '../../store/sharing.js';
import type { Store, StoreView, Write } from '../../store/store.js';
import type { Clock } from '../../time/clock.js';
import { Denial } from './access.js';
import type { Allowance, Caller, Grant } from './grant.js';

/** So that one tenant's admin cannot fill the log's memory. Revoked tokens count: they are kept for the record. */
const MAX_TOKENS_PER_TENANT = 10_000;
const KEY_PREFIX = 'token/';
/** In a shared store this changes with any token, so that the others need not read them all after each commit. */
const STAMP_KEY = Buffer.from('tokens');
const ALL_TOKENS = { gte: pack(KEY_PREFIX), lt: pack(KEY_PREFIX, '\xff') };

/** Is told of each token that is made or revoked. */
export interface TokenObserver {
  /** For the same commit. */
  writesWith(grant: Grant, by: Caller): Write[];
  /** It never throws. */
  onStored(grant: Grant): Promise<void>;
}

/** A token holds 256 random bits, so a plain hash of it is as good as a slow one. */
export function hashToken(token: string): string {
  return hash('sha256', token, 'hex');
}

/** The prefix lets secret scanners find a leaked one. */
export function newToken(): string {
  return `alog1_${randomBytes(32).toString('base64url')}`;
}

/** @returns their keys in the store. */
export async function damagedTokens(store: Store): Promise<Buffer[]> {
  const entries = await store.scan({ ...ALL_TOKENS, limit: Infinity });
  return entries.filter(({ key, value }) => !unsealed(key, value)).map(({ key }) => key);
}

export class Tokens {
  observer: TokenObserver | undefined;
  readonly #store: Store;
  readonly #clock: Clock;
  readonly #operatorHash: Buffer;
  readonly #replica: Replica;
  #byHash = new Map<string, Grant>();
  #stamp: string | undefined;

  private constructor(store: Store, operatorHash: string, clock: Clock) {
    this.#store = store;
    this.#clock = clock;
    this.#replica = new Replica(store, (view) => this.#load(view));
    this.#operatorHash = Buffer.from(operatorHash);
  }

  static async open(store: Store, operatorHash: string, clock: Clock): Promise<Tokens> {
    const tokens = new Tokens(store, operatorHash, clock);
    await tokens.#load(store);
    return tokens;
  }

  /** Resolves once this process knows of every token that any other had made or revoked. */
  refresh(): Promise<void> {
    return this.#replica.refresh();
  }

  async #load(view: StoreView): Promise<void> {
    const stamp = (await view.get(STAMP_KEY))?.toString('hex') ?? '';
    if (stamp === this.#stamp) return;
    const byHash = new Map<string, Grant>();
    for (const { key, value } of await view.scan({ ...ALL_TOKENS, limit: Infinity })) {
      byHash.set(
        key.toString().slice(KEY_PREFIX.length),
        JSON.parse(checkedValue(view, key, value).toString()) as Grant,
      );
    }
    [this.#byHash, this.#stamp] = [byHash, stamp];
  }

  /** @throws a 401 problem. */
  authenticate(authorization: string | undefined): Caller {
    const digest = hashToken(bearerToken(authorization));
    const grant = this.#byHash.get(digest);
    if (!grant && timingSafeEqual(Buffer.from(digest), this.#operatorHash)) return 'operator';
    if (!grant) throw new Problem(401, 'bad-token', 'the token is not one of this log');
    if (grant.revoked_at) throw new Denial(grant, 401, 'bad-token', `the token was revoked at ${grant.revoked_at}`);
    if (grant.expires_at && this.#hasPassed(grant.expires_at)) {
      throw new Denial(grant, 401, 'bad-token', `the token expired at ${grant.expires_at}`);
    }
    return grant;
  }

  /** Any tenant may read a private log, whatever its scopes. @throws a 401 or 403 problem. */
  requireTenant(authorization: string | undefined): void {
    if (this.authenticate(authorization) !== 'operator') return;
    throw new Problem(403, 'missing-scope', "the operator's token only manages tokens, and does not read");
  }

  async create(wanted: Allowance, by: Caller): Promise<Grant & { token: string }> {
    if (wanted.expires_at && this.#hasPassed(wanted.expires_at)) {
      throw new Problem(422, 'expired', '"expires_at" is in the past');
    }
    if (this.list(wanted.tenant).length >= MAX_TOKENS_PER_TENANT) {
      throw new Problem(422, 'too-many-tokens', `a tenant has at most ${MAX_TOKENS_PER_TENANT} tokens`);
    }
    const token = newToken();
    const grant = { id: randomBytes(8).toString('hex'), ...wanted, created_at: this.#now(), revoked_at: null };
    await this.#put(hashToken(token), grant, by);
    return { ...grant, token };
  }

  /** Of one tenant, or of all; the oldest first. */
  list(tenant: string | undefined): Grant[] {
    return [...this.#byHash.values()]
      .filter((grant) => tenant === undefined || grant.tenant === tenant)
      .sort((a, b) => a.created_at.localeCompare(b.created_at));
  }

  /** False if the tenant, or with none given the log, has no such token. */
  async revoke(id: string, tenant: string | undefined, by: Caller): Promise<boolean> {
    for (const [digest, grant] of this.#byHash) {
      if (grant.id !== id || (tenant !== undefined && grant.tenant !== tenant)) continue;
      if (!grant.revoked_at) await this.#put(digest, { ...grant, revoked_at: this.#now() }, by);
      return true;
    }
    return false;
  }

  async #put(digest: string, grant: Grant, by: Caller): Promise<void> {
    await this.#store.commit([
      jsonWrite(pack(KEY_PREFIX, digest), grant),
      ...(this.#store.shared ? [{ key: STAMP_KEY, value: randomBytes(16) }] : []),
      ...(this.observer?.writesWith(grant, by) ?? []),
    ]);
    // Another process may have changed it again already. If this fails, the next request reads it.
    if (this.#store.shared) await this.refresh().catch(() => undefined);
    else this.#byHash.set(digest, grant);
    await this.observer?.onStored(grant);
  }

  #now(): string {
    return new Date(this.#clock() * 1000).toISOString();
  }

  /** The clock has no fractions, so a time counts from the start of its second, and no token outlives its own. */
  #hasPassed(time: string): boolean {
    return Math.floor(Date.parse(time) / 1000) <= this.#clock();
  }
}
