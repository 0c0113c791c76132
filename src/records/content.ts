import { Problem } from '../service/http/problem.js';
import { fieldName, hasExpired } from './erasure.js';
import { addEvent, type LogEvent } from './events.js';
import { requireContentUnlocked } from './lost-events.js';
import { findChain, getContent, requireKept, type Content, type StoredRecord } from './storage/rows.js';
import type { TenantTransaction } from './transaction.js';

/**
 * Reads one field's content and adds its `content.read` event. Both are in one transaction, so that no read comes after
 * an erasure or goes unrecorded.
 * @throws a 410 or 409 problem.
 */
export async function readContent(
  transaction: TenantTransaction,
  { record, head, field }: { record: StoredRecord; head: Uint8Array; field: string },
  event: Omit<LogEvent, 'type' | 'details'>,
): Promise<Content> {
  const { tenant, reads, now } = transaction;
  requireKept(await findChain(tenant, reads, record.id.chainId), record.id.position);
  const content = hasExpired(tenant, record, field, now)
    ? undefined
    : await getContent(tenant, reads, record, head, field);
  if (!content) throw new Problem(410, 'erased', 'the content was redacted, or its retention has run out');
  await requireContentUnlocked(transaction);
  const details = { position: record.id.position, field: fieldName(field) };
  await addEvent(transaction, { ...event, type: 'content.read', details });
  return content;
}
