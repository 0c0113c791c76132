import { hexToBytes } from '../../../proofs/encoding.js';
import type { JsonObject } from '../../../proofs/json/strict.js';
import type { JsonRules } from '../../../proofs/profiles/json-profile.js';
import type { BatchReads } from '../../log/sequence/sequencer.js';
import { Problem } from '../../service/http/problem.js';
import { pack } from '../../store/keys.js';
import type { Write } from '../../store/store.js';
import { damagedRow, type Tenant } from '../tenant.js';
import type { ContentId, RecordId } from './layout.js';

// The stored values of chains, records and content. All of them are encrypted with the tenant's key.

export interface ChainRow {
  name: string;
  profile: string;
  length: number;
  /** The hash of the last record, in hex. */
  head: string;
  /** How many of its first records have expired, and a time in Unix seconds before which they were all published. */
  expired?: { records: number; before: number };
}

/** What the log stores beside a record's text. */
export interface RecordMetadata {
  /** The leaf index of the record's anchor. */
  index: number;
  /** The time that the record claims, in Unix milliseconds. */
  time: number;
  /** When the log stored the record, in Unix milliseconds. */
  storedAt: number;
  /** The ID of the token that sent it. */
  by: string;
  /** The fields that have content, or had content before it was erased. */
  fields: string[];
}

export interface StoredRecord extends RecordMetadata {
  id: RecordId;
  /** The record in its RFC 8785 form, exactly as a reader gets it. */
  text: string;
}

export interface Content {
  salt: Uint8Array;
  /** Absent under `hash-only`, where the salt alone is kept. */
  bytes?: Uint8Array;
}

export function findChain(tenant: Tenant, reads: BatchReads, chainId: Uint8Array): Promise<ChainRow | undefined> {
  return tenant.getJson<ChainRow>(reads, tenant.layout.chain(chainId), 'the chain');
}

export function expiredCount(chain: Pick<ChainRow, 'expired'> | undefined): number {
  return chain?.expired?.records ?? 0;
}

/** @throws a 410 problem if the record at `position` has expired. Its row may still be in the store. */
export function requireKept(chain: Pick<ChainRow, 'expired'> | undefined, position: number): void {
  if (position <= expiredCount(chain)) throw expiredProblem(chain, position);
}

export function expiredProblem(chain: Pick<ChainRow, 'expired'> | undefined, position: number): Problem {
  const count = expiredCount(chain);
  const detail = `record ${position} was removed when its retention ran out; the chain is kept from record ${count + 1} on`;
  return new Problem(410, 'record-expired', detail);
}

export function isExpiredProblem(error: unknown): boolean {
  return error instanceof Problem && error.code === 'record-expired';
}

/** Throws the problem for a record that is not in the store. It may have expired since its chain's row was read. */
export async function throwAbsent(tenant: Tenant, reads: BatchReads, { chainId, position }: RecordId): Promise<never> {
  requireKept(await findChain(tenant, reads, chainId), position);
  throw damagedRow(`record ${position}`);
}

export function recordWrite({ layout, vault }: Tenant, record: StoredRecord): Write {
  const { id, text, index, time, storedAt, by, fields } = record;
  const metadata: RecordMetadata = { index, time, storedAt, by, fields };
  const key = layout.record(id);
  return { key, value: vault.seal(`${JSON.stringify(metadata)}\n${text}`, key) };
}

/** Decrypts a stored record. Returns undefined if it is missing or damaged. */
export function openRecord(
  { layout, vault }: Tenant,
  id: RecordId,
  sealed: Buffer | undefined,
): StoredRecord | undefined {
  const plain = sealed && vault.open(sealed, layout.record(id))?.toString();
  if (!plain) return undefined;
  const lineEnd = plain.indexOf('\n');
  return { ...(JSON.parse(plain.slice(0, lineEnd)) as RecordMetadata), id, text: plain.slice(lineEnd + 1) };
}

/** Reads a record that must exist, because it is within its chain's length. @throws a 410 or 500 problem. */
export async function getRecord(tenant: Tenant, reads: BatchReads, id: RecordId): Promise<StoredRecord> {
  return openRecord(tenant, id, await reads.get(tenant.layout.record(id))) ?? throwAbsent(tenant, reads, id);
}

export function parseRecord({ text }: StoredRecord): JsonObject {
  return JSON.parse(text) as JsonObject;
}

export function headOf({ fields }: JsonRules, record: JsonObject): Uint8Array {
  return hexToBytes(record[fields.hash] as string);
}

export function contentIdOf({ vault }: Tenant, { id, storedAt }: StoredRecord, field: string): ContentId {
  return [vault.blind('field', field), storedAt, id];
}

/**
 * Binds encrypted content to its record's hash and, for `aat-ref-1`, to its field's path, so that it cannot be moved to
 * another record or field.
 */
function associatedData(head: Uint8Array, field: string): Buffer {
  return pack(head, Buffer.from(field));
}

/** The writes that store one field's content and its entry in the age index. */
export function contentWrites(
  tenant: Tenant,
  record: StoredRecord,
  head: Uint8Array,
  field: string,
  { salt, bytes }: Content,
): Write[] {
  const id = contentIdOf(tenant, record, field);
  // The layout is: 1 if there is content or else 0, the salt's length, the salt, and the content.
  const plain = pack(Buffer.of(bytes ? 1 : 0, salt.length), salt, bytes ?? Buffer.of());
  return [
    { key: tenant.layout.content(...id), value: tenant.vault.seal(plain, associatedData(head, field)) },
    { key: tenant.layout.age(...id), value: Buffer.of() },
  ];
}

/** Reads one field's content. Returns undefined if it was erased. @throws a 500 problem if it is damaged. */
export async function getContent(
  tenant: Tenant,
  reads: BatchReads,
  record: StoredRecord,
  head: Uint8Array,
  field: string,
): Promise<Content | undefined> {
  const sealed = await reads.get(tenant.layout.content(...contentIdOf(tenant, record, field)));
  if (!sealed) return undefined;
  const plain = tenant.vault.open(sealed, associatedData(head, field));
  if (!plain) throw damagedRow(`the content of record ${record.id.position}`);
  const saltEnd = 2 + plain[1]!;
  return { salt: plain.subarray(2, saltEnd), bytes: plain[0] ? plain.subarray(saltEnd) : undefined };
}
