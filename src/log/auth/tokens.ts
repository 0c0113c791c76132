// This folder decides who may do what at a log. Start with `Tokens` below, which stores and authenticates bearer
// tokens. access.ts checks scopes and limits, and write-auth.ts applies them to a request. Only a token's hash may be
// stored, and a token must be checked again after a request's body has arrived, in case it was revoked meanwhile.

import { hash, randomBytes, timingSafeEqual } from 'node:crypto';
import pLimit from 'p-limit';
import { Problem } from '../../service/http/problem.js';
import { bearerToken } from '../../service/http/request.js';
import { countCopies } from '../../service/store-mark.js';
import { checkedValue, jsonWrite, stripChecksum } from '../../store/checked.js';
import { pack } from '../../store/keys.js';
import { CachedState } from '../../store/sharing.js';
import type { Commit, Store, StoreView, Write } from '../../store/store.js';
import type { Clock } from '../../time/clock.js';
import { Denial } from './access.js';
import type { Caller, Grant, TokenPermissions } from './grant.js';

/**
 * Keeps one tenant's admin from filling the log's memory. Revoked tokens count, because they are kept for the record.
 */
const MAX_TOKENS_PER_TENANT = 10_000;
const KEY_PREFIX = 'token/';
/**
 * In a shared store, this key gets a new random value whenever a token changes. Other processes then need to reload the
 * tokens only when it differs, instead of after every commit.
 */
const STAMP_KEY = Buffer.from('tokens');
const ALL_TOKENS = { gte: pack(KEY_PREFIX), lt: pack(KEY_PREFIX, '\xff') };

/**
 * A grant in the store. `copies` is what `countCopies` gave when the token was made or last confirmed, and is 0 if
 * absent. So one more copy makes every token unconfirmed, without a write to any of them.
 */
type StoredGrant = Omit<Grant, 'confirmed'> & { copies?: number };

/** Is told of each token that is created, confirmed or revoked. */
export interface TokenObserver {
  /** Returns extra writes for the commit that stores the token. */
  writesWith(grant: Grant, by: Caller): Write[];
  /** Called after that commit. It must never throw. */
  onStored(grant: Grant): Promise<void>;
}

/** Hashes a token for storage. A token holds 256 random bits, so a plain hash is as safe as a slow password hash. */
export function hashToken(token: string): string {
  return hash('sha256', token, 'hex');
}

/** Makes a random token. Its prefix lets secret scanners find one that has leaked. */
export function newToken(): string {
  return `alog1_${randomBytes(32).toString('base64url')}`;
}

/** Returns the store keys of the tokens that fail their checksums. */
export async function damagedTokens(store: Store): Promise<Buffer[]> {
  const entries = await store.scan({ ...ALL_TOKENS, limit: Infinity });
  return entries.filter(({ key, value }) => !stripChecksum(key, value)).map(({ key }) => key);
}

/**
 * The log's tokens. They are all kept in memory by hash, so that authenticating a request needs no read of the store.
 */
export class Tokens {
  observer: TokenObserver | undefined;
  readonly #store: Store;
  readonly #clock: Clock;
  readonly #operatorHash: Buffer;
  readonly #cachedState: CachedState;
  readonly #oneAtATime = pLimit(1);
  #byHash = new Map<string, Grant>();
  #stamp: string | undefined;
  #copies = 0;

  private constructor(store: Store, operatorHash: string, clock: Clock) {
    this.#store = store;
    this.#clock = clock;
    this.#cachedState = new CachedState(store, (view) => this.#load(view));
    this.#operatorHash = Buffer.from(operatorHash);
  }

  static async open(store: Store, operatorHash: string, clock: Clock): Promise<Tokens> {
    const tokens = new Tokens(store, operatorHash, clock);
    await tokens.#load(store);
    return tokens;
  }

  /** Resolves once this process knows of every token that other processes had created or revoked before the call. */
  refresh(): Promise<void> {
    return this.#cachedState.refresh();
  }

  async #load(view: StoreView): Promise<void> {
    const stamp = (await view.get(STAMP_KEY))?.toString('hex') ?? '';
    if (stamp === this.#stamp) return;
    const byHash = new Map<string, Grant>();
    this.#copies = await countCopies(view);
    for (const { key, value } of await view.scan({ ...ALL_TOKENS, limit: Infinity })) {
      const { copies = 0, ...grant } = JSON.parse(checkedValue(view, key, value).toString()) as StoredGrant;
      byHash.set(key.toString().slice(KEY_PREFIX.length), { ...grant, confirmed: copies === this.#copies });
    }
    this.#byHash = byHash;
    this.#stamp = stamp;
  }

  /**
   * Identifies the caller from an `Authorization` header.
   * @throws a 401 problem.
   */
  authenticate(authorization: string | undefined): Caller {
    const digest = hashToken(bearerToken(authorization));
    const grant = this.#byHash.get(digest);
    if (!grant && timingSafeEqual(Buffer.from(digest), this.#operatorHash)) return 'operator';
    if (!grant) throw new Problem(401, 'bad-token', 'the token is not one of this log');
    if (grant.revoked_at) throw new Denial(grant, 401, 'bad-token', `the token was revoked at ${grant.revoked_at}`);
    if (grant.expires_at && this.#hasPassed(grant.expires_at)) {
      throw new Denial(grant, 401, 'bad-token', `the token expired at ${grant.expires_at}`);
    }
    if (grant.confirmed) return grant;
    const advice = `the log's operator must run "anchorlog token confirm ${grant.id}" if it was not revoked since`;
    throw new Denial(grant, 401, 'unconfirmed-token', `the token came with a backup or a copy of the log: ${advice}`);
  }

  /**
   * Checks that the header holds a tenant's token. Any such token may read a private log, whatever its scopes.
   * @throws a 401 or 403 problem.
   */
  requireTenant(authorization: string | undefined): void {
    if (this.authenticate(authorization) !== 'operator') return;
    throw new Problem(403, 'missing-scope', "the operator's token only manages tokens, and does not read");
  }

  /** Creates a token. The result is the only place where its secret ever appears. */
  async create(wanted: TokenPermissions, by: Caller): Promise<Grant & { token: string }> {
    if (wanted.expires_at && this.#hasPassed(wanted.expires_at)) {
      throw new Problem(422, 'expired', '"expires_at" is in the past');
    }
    if (this.list(wanted.tenant).length >= MAX_TOKENS_PER_TENANT) {
      throw new Problem(422, 'too-many-tokens', `a tenant has at most ${MAX_TOKENS_PER_TENANT} tokens`);
    }
    const token = newToken();
    const id = randomBytes(8).toString('hex');
    const grant = { id, ...wanted, created_at: this.#now(), revoked_at: null, confirmed: true };
    await this.#put(hashToken(token), by, () => grant);
    return { ...grant, token };
  }

  /** Lists one tenant's tokens, or every tenant's if `tenant` is undefined, oldest first. */
  list(tenant: string | undefined): Grant[] {
    return [...this.#byHash.values()]
      .filter((grant) => tenant === undefined || grant.tenant === tenant)
      .sort((a, b) => a.created_at.localeCompare(b.created_at));
  }

  /** Revokes a token, which must be `tenant`'s if that is given. Returns false if there is no such token. */
  revoke(id: string, tenant: string | undefined, by: Caller, at = this.#now()): Promise<boolean> {
    return this.#change(id, tenant, by, (grant) => ({ ...grant, revoked_at: at }));
  }

  /** Makes an unconfirmed token work again, unless it is revoked. Otherwise it is like `revoke`. */
  confirm(id: string, tenant: string | undefined, by: Caller): Promise<boolean> {
    return this.#change(id, tenant, by, (grant) => (grant.confirmed ? undefined : { ...grant, confirmed: true }));
  }

  /** Stores what `change` makes of a token that is not revoked. Returns whether the token exists. */
  async #change(
    id: string,
    tenant: string | undefined,
    by: Caller,
    change: (grant: Grant) => Grant | undefined,
  ): Promise<boolean> {
    const [digest, found] = [...this.#byHash].find(([, grant]) => grant.id === id) ?? [];
    if (!digest || (tenant !== undefined && found!.tenant !== tenant)) return false;
    await this.#put(digest, by, (grant) => (grant!.revoked_at ? undefined : change(grant!)));
    return true;
  }

  /** Calls `make` under the write lock with the token as it is then, so that a confirmation cannot undo a revocation. */
  async #put(digest: string, by: Caller, make: (old: Grant | undefined) => Grant | undefined): Promise<void> {
    const write = async (commit: Commit): Promise<Grant | undefined> => {
      const grant = make(this.#byHash.get(digest));
      if (!grant) return undefined;
      const { confirmed, ...stored } = grant;
      await commit([
        jsonWrite(pack(KEY_PREFIX, digest), { ...stored, copies: confirmed ? this.#copies : 0 }),
        ...(this.#store.shared ? [{ key: STAMP_KEY, value: randomBytes(16) }] : []),
        ...(this.observer?.writesWith(grant, by) ?? []),
      ]);
      this.#byHash.set(digest, grant);
      // If the commit's answer came late, that may have overwritten a newer change, so the next reload must not skip.
      this.#stamp = undefined;
      return grant;
    };
    const grant = await this.#oneAtATime(() => this.#cachedState.withWriteLock(write));
    if (grant) await this.observer?.onStored(grant);
  }

  #now(): string {
    return new Date(this.#clock() * 1000).toISOString();
  }

  /**
   * Whether a time has been reached. The clock counts whole seconds, so the time is rounded down: a token may expire a
   * fraction of a second early, but never late.
   */
  #hasPassed(time: string): boolean {
    return Math.floor(Date.parse(time) / 1000) <= this.#clock();
  }
}
