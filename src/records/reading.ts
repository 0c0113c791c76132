import { chainTag } from '../../proofs/anchor/names.js';
import { toBase64 } from '../../proofs/encoding.js';
import { RECORD_PROOF_FORMAT, type RecordProof } from '../../proofs/hosted/record-proof.js';
import { coversChain, coversTime, requireTime } from '../log/auth/access.js';
import type { Grant } from '../log/auth/grant.js';
import { notFound } from '../service/http/problem.js';
import { pack } from '../store/keys.js';
import { buildInclusionProof, type SignedCheckpoint } from '../tree/checkpoints.js';
import { noSuchChain, type Host } from './host.js';
import { prefixRange } from './storage/layout.js';
import {
  findChain,
  getRecord,
  openRecord,
  parseRecord,
  requireKept,
  throwAbsent,
  type ChainRow,
  type StoredRecord,
} from './storage/rows.js';
import type { Tenant } from './tenant.js';

const RECORDS_PER_READ = 32;
const CHAINS_PER_PAGE = 1000;

/**
 * A hosted chain as of one published checkpoint. Readers see only the records whose anchors are in that checkpoint, so
 * they never get a record that the quorum has not witnessed.
 */
export interface PublishedChain extends Pick<ChainRow, 'name' | 'profile' | 'length' | 'expired'> {
  tenant: Tenant;
  chainId: Uint8Array;
  checkpoint?: SignedCheckpoint;
  /** The length of the latest published anchor. It is more than `length` if records were lost. */
  anchored: number;
}

async function toPublishedChain(
  { log }: Host,
  tenant: Tenant,
  row: ChainRow,
  checkpoint: SignedCheckpoint | undefined,
): Promise<PublishedChain> {
  const { name, profile, expired } = row;
  const anchored =
    (await log.tree.anchors.latest(chainTag(tenant.name, name), checkpoint?.size ?? 0))?.anchor.length ?? 0;
  return {
    tenant,
    name,
    profile,
    chainId: tenant.layout.chainId(name),
    checkpoint,
    anchored,
    expired,
    length: Math.min(anchored, row.length),
  };
}

/** Returns a hosted chain as of the latest published checkpoint. @throws a 404 problem. */
export async function getPublishedChain(host: Host, tenantName: string, name: string): Promise<PublishedChain> {
  // Take the checkpoint before reading the row. A row older than the checkpoint would look like lost records.
  const checkpoint = host.log.publication.current;
  const tenant = await host.tenant(tenantName);
  const row = tenant && (await findChain(tenant, host.store, tenant.layout.chainId(name)));
  if (!tenant || !row) throw noSuchChain();
  return toPublishedChain(host, tenant, row, checkpoint);
}

/** Returns one published record, if it is within the token's time limits. @throws a 403, 404 or 410 problem. */
export async function getPublishedRecord(
  host: Host,
  { tenant, chainId, length, expired }: PublishedChain,
  position: number,
  grant: Grant,
): Promise<StoredRecord> {
  if (position < 1 || position > length) throw notFound(`the chain has ${length} published records, counted from 1`);
  requireKept({ expired }, position);
  const record = await getRecord(tenant, host.store, { chainId, position });
  requireTime(grant, record.time);
  return record;
}

/**
 * Yields a range of records as JSON Lines, leaving out those outside the token's time limits. It reads in small batches
 * and holds no snapshot of the store, because a slow reader could use one to keep erased content on disk.
 */
export async function* recordLines(
  host: Host,
  { tenant, chainId }: PublishedChain,
  from: number,
  to: number,
  grant: Grant,
): AsyncGenerator<string> {
  for (let first = from; first <= to; first += RECORDS_PER_READ) {
    const ids = Array.from({ length: Math.min(RECORDS_PER_READ, to - first + 1) }, (_, slot) => ({
      chainId,
      position: first + slot,
    }));
    const values = await host.store.getMany(ids.map((id) => tenant.layout.record(id)));
    let lines = '';
    for (const [slot, id] of ids.entries()) {
      const record = openRecord(tenant, id, values[slot]) ?? (await throwAbsent(tenant, host.store, id));
      if (coversTime(grant, record.time)) lines += `${record.text}\n`;
    }
    yield lines;
  }
}

/**
 * Builds a record proof: the record with its inclusion proof, and the anchors before and after it. A proof is made to be
 * handed on, and the next record may be about someone else, so that record is added only on request, and only if it is
 * within the token's time limits.
 */
export async function proveRecord(
  host: Host,
  chain: PublishedChain,
  position: number,
  grant: Grant,
  withNext: boolean,
): Promise<RecordProof> {
  const { tree } = host.log;
  const { tenant, name, profile, chainId } = chain;
  const withProof = async (record: StoredRecord): Promise<Pick<RecordProof, 'record' | 'proof'>> => ({
    record: parseRecord(record),
    proof: await buildInclusionProof(tree, record.index, chain.checkpoint!),
  });
  const own = await withProof(await getPublishedRecord(host, chain, position, grant));
  const previousAnchor = position > 1 ? await tree.anchors.at(chainTag(tenant.name, name), position - 1) : undefined;
  const after =
    position < chain.length ? await getRecord(tenant, host.store, { chainId, position: position + 1 }) : undefined;
  const next = after && (await withProof(after));
  return {
    format: RECORD_PROOF_FORMAT,
    tenant: tenant.name,
    chain: name,
    profile,
    ...own,
    previous: previousAnchor ? toBase64(await tree.leaf(previousAnchor.index)) : null,
    next_anchor: next?.proof ?? null,
    next: next && withNext && coversTime(grant, after.time) ? next : null,
  };
}

/** Returns one page of the hosted chains that the token may see. @param after the `next` of the previous page. */
export async function listChains(
  host: Host,
  grant: Grant,
  after: Uint8Array | undefined,
): Promise<{ chains: PublishedChain[]; next?: Uint8Array }> {
  const checkpoint = host.log.publication.current;
  const tenant = await host.tenant(grant.tenant);
  if (!tenant) return { chains: [] };
  const { layout } = tenant;
  const range = prefixRange(layout.chain());
  const entries = await host.store.scan({
    ...range,
    ...(after && { gte: pack(layout.chain(after), '\0') }),
    limit: CHAINS_PER_PAGE,
  });
  const chains: PublishedChain[] = [];
  for (const { key, value } of entries) {
    const row = tenant.openJson<ChainRow>(key, value, 'a chain');
    if (coversChain(grant, row.name)) chains.push(await toPublishedChain(host, tenant, row, checkpoint));
  }
  return {
    chains,
    next: entries.length < CHAINS_PER_PAGE ? undefined : entries.at(-1)!.key.subarray(layout.chain().length),
  };
}
