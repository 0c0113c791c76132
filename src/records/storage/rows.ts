import { hexToBytes } from '../../../proofs/encoding.js';
import type { JsonObject } from '../../../proofs/json/strict.js';
import type { JsonRules } from '../../../proofs/profiles/json-profile.js';
import type { Reads } from '../../log/sequence/sequencer.js';
import { pack } from '../../store/keys.js';
import type { Write } from '../../store/store.js';
import { damagedRow, type Tenant } from '../tenant.js';
import type { ContentId, RecordId } from './layout.js';

// How chains, records and content are kept, all sealed.

export interface ChainRow {
  name: string;
  profile: string;
  length: number;
  /** In hex. */
  head: string;
}

/** What the log notes beside a record. */
export interface RecordNote {
  /** Of its anchor. */
  index: number;
  /** In Unix milliseconds: the time that it claims, and when the log stored it. */
  time: number;
  storedAt: number;
  /** The ID of the token that sent it. */
  by: string;
  /** Those that have, or had, content. */
  fields: string[];
}

export interface StoredRecord extends RecordNote {
  id: RecordId;
  /** In its RFC 8785 form, which is what a reader gets. */
  text: string;
}

export interface Content {
  salt: Uint8Array;
  /** Absent under `hash-only`, where the salt alone is kept. */
  bytes?: Uint8Array;
}

export function findChain(tenant: Tenant, reads: Reads, chainId: Uint8Array): Promise<ChainRow | undefined> {
  return tenant.getJson<ChainRow>(reads, tenant.layout.chain(chainId), 'the chain');
}

export function recordWrite({ layout, vault }: Tenant, record: StoredRecord): Write {
  const { id, text, index, time, storedAt, by, fields } = record;
  const note: RecordNote = { index, time, storedAt, by, fields };
  const key = layout.record(id);
  return { key, value: vault.seal(`${JSON.stringify(note)}\n${text}`, key) };
}

/** Undefined if it is missing or damaged. */
export function openRecord(
  { layout, vault }: Tenant,
  id: RecordId,
  sealed: Buffer | undefined,
): StoredRecord | undefined {
  const plain = sealed && vault.open(sealed, layout.record(id))?.toString();
  if (!plain) return undefined;
  const split = plain.indexOf('\n');
  return { ...(JSON.parse(plain.slice(0, split)) as RecordNote), id, text: plain.slice(split + 1) };
}

/** For a record that its chain has. */
export async function getRecord(tenant: Tenant, reads: Reads, id: RecordId): Promise<StoredRecord> {
  const record = openRecord(tenant, id, await reads.get(tenant.layout.record(id)));
  if (!record) throw damagedRow(`record ${id.position}`);
  return record;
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

/** The record's hash, and for `aat-ref-1` the field's path after it: content cannot be moved to another of either. */
function associatedData(head: Uint8Array, field: string): Buffer {
  return pack(head, Buffer.from(field));
}

export function contentWrites(
  tenant: Tenant,
  record: StoredRecord,
  head: Uint8Array,
  field: string,
  { salt, bytes }: Content,
): Write[] {
  const id = contentIdOf(tenant, record, field);
  const plain = pack(Buffer.of(bytes ? 1 : 0, salt.length), salt, bytes ?? Buffer.of());
  return [
    { key: tenant.layout.content(...id), value: tenant.vault.seal(plain, associatedData(head, field)) },
    { key: tenant.layout.age(...id), value: Buffer.of() },
  ];
}

/** Undefined once it is erased. */
export async function getContent(
  tenant: Tenant,
  reads: Reads,
  record: StoredRecord,
  head: Uint8Array,
  field: string,
): Promise<Content | undefined> {
  const sealed = await reads.get(tenant.layout.content(...contentIdOf(tenant, record, field)));
  if (!sealed) return undefined;
  const plain = tenant.vault.open(sealed, associatedData(head, field));
  if (!plain) throw damagedRow(`the content of record ${record.id.position}`);
  const end = 2 + plain[1]!;
  return { salt: plain.subarray(2, end), bytes: plain[0] ? plain.subarray(end) : undefined };
}
