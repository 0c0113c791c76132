// The background check of hosted records. Unlike `fsck`, it runs while the log serves, and its findings go to the
// server's log, so they name a chain by its ID and never by its name.

import { toHex } from '../../../proofs/encoding.js';
import { Problem } from '../../service/http/problem.js';
import { pack } from '../../store/keys.js';
import type { Store } from '../../store/store.js';
import type { CheckStep, StoreWalk } from '../../tree/check-stored.js';
import type { Host } from '../host.js';
import { hostedProfile } from '../link/profiles.js';
import { missingIndexKey, noteMissingIndexKey } from '../storage/search-index.js';
import { CHAIN_ID_BYTES, prefixRange, tenantNames } from '../storage/layout.js';
import {
  expiredCount,
  findChain,
  getRecord,
  headOf,
  isExpiredProblem,
  parseRecord,
  type ChainRow,
} from '../storage/rows.js';
import { damagedRow, type Tenant } from '../tenant.js';
import { describeDamage, findContentFaults } from './check.js';

/** The cursor is a tenant's name, a chain's ID in hex and a position, with spaces between. */
export function hostedWalk(host: Host): StoreWalk {
  return async function* (cursor) {
    const [, firstTenant = '', firstChain = '', done = '0'] = /^(\S+) ([0-9a-f]*) (\d+)$/.exec(cursor ?? '') ?? [];
    for await (const name of tenantNames(host.store, firstTenant)) {
      const isResumed = name === firstTenant;
      let tenant: Tenant | undefined;
      const damage = await findDamage(async () => void (tenant = await host.tenant(name)));
      if (!isResumed || damage.length > 0)
        yield { cursor: `${name}  0`, damage: damage.map((what) => `of the tenant ${name}, ${what}`) };
      if (!tenant) continue;
      for await (const chainId of chainIds(host.store, tenant, Buffer.from(isResumed ? firstChain : '', 'hex')))
        yield* walkChain(host.store, tenant, chainId, isResumed && toHex(chainId) === firstChain ? Number(done) : 0);
    }
  };
}

async function findDamage(check: () => Promise<string | undefined>): Promise<string[]> {
  try {
    const what = await check();
    return what ? [what] : [];
  } catch (error) {
    if (isExpiredProblem(error)) return [];
    if (error instanceof Problem) return [describeDamage(error)];
    throw error;
  }
}

/** Yields the IDs that have a chain's row or any record, so that the loss of either is noticed. */
async function* chainIds(store: Store, { layout }: Tenant, from: Buffer): AsyncGenerator<Buffer> {
  const seek = async (prefix: Buffer): Promise<Buffer[]> => {
    const rows = await store.scan({ ...prefixRange(prefix), gte: pack(prefix, from), limit: 1 });
    return rows.map(({ key }) => key.subarray(prefix.length, prefix.length + CHAIN_ID_BYTES));
  };
  for (;;) {
    const [next] = [...(await seek(layout.chain())), ...(await seek(layout.records()))].sort((a, b) => a.compare(b));
    if (!next) return;
    yield next;
    from = prefixRange(next).lt;
  }
}

async function* walkChain(store: Store, tenant: Tenant, chainId: Buffer, done: number): AsyncGenerator<CheckStep> {
  const step = (position: number, damage: string[]): CheckStep => ({
    cursor: `${tenant.name} ${toHex(chainId)} ${position}`,
    damage: damage.map((what) => `in the chain with the ID ${toHex(chainId)} of the tenant ${tenant.name}, ${what}`),
  });
  let row: ChainRow | undefined;
  const damage = await findDamage(async () => {
    if (!(row = await findChain(tenant, store, chainId))) throw damagedRow("the chain's own row");
    return undefined;
  });
  yield step(done, damage);
  if (!row) return;
  for (let position = Math.max(done, expiredCount(row)) + 1; position <= row.length; position++) {
    const check = (): Promise<string[]> => findDamage(() => checkRecord(store, tenant, row!, chainId, position));
    // An erasure between two reads looks like damage, so only what is found twice counts.
    yield step(position, (await check()).length > 0 ? await check() : []);
  }
}

/** Decryption shows that the record and its content are as the log wrote them. */
async function checkRecord(
  store: Store,
  tenant: Tenant,
  row: ChainRow,
  chainId: Uint8Array,
  position: number,
): Promise<string | undefined> {
  const record = await getRecord(tenant, store, { chainId, position });
  const missing = await missingIndexKey(store, tenant, row, record);
  if (missing) {
    await noteMissingIndexKey(store, tenant, missing);
    return `record ${position} is missing from an index`;
  }
  const head = headOf(hostedProfile(row.profile).rules, parseRecord(record));
  for (const field of record.fields)
    for await (const { what } of findContentFaults(store, tenant, record, head, field)) return what;
  return undefined;
}
