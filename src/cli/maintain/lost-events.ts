import { tenantTag } from '../../../proofs/anchor/names.js';
import { counted } from '../../../proofs/counted.js';
import { AnchorlogError } from '../../../proofs/errors.js';
import { recordParser } from '../../../proofs/json/records.js';
import type { JsonObject } from '../../../proofs/json/strict.js';
import { RecordError } from '../../../proofs/profiles/profile.js';
import { readInput } from '../../files/records-input.js';
import { findLockedTenants, unlockContent } from '../../records/admin/losses.js';
import { EventRestorer } from '../../records/admin/restore-events.js';
import { withStoppedHost, type StoppedHost } from '../../records/admin/stopped-host.js';
import { describeLostEvents } from '../../records/lost-events.js';
import { print, printStderr } from '../../terminal/output.js';
import { EXIT } from '../../terminal/program.js';

/** Returns a sentence for each tenant whose content is locked, and one of advice. */
export async function describeLocks(host: StoppedHost): Promise<string[]> {
  const locks = Array.from(
    await findLockedTenants(host),
    ([tenant, lost]) => `The content of the tenant ${tenant} is locked, since ${describeLostEvents(lost)} are lost.`,
  );
  const advice =
    'Put events back with "anchorlog restore-events", or accept their loss with "anchorlog unlock-content".';
  return locks.length > 0 ? [...locks, advice] : [];
}

export function restoreEvents(folder: string, paths: string[]): Promise<void> {
  return withStoppedHost(folder, async (host) => {
    const restorer = await EventRestorer.open(host);
    try {
      for (const path of paths) await restoreFile(restorer, path);
    } finally {
      await restorer.purge();
    }
    const { events, erasures, revocations, settings } = restorer.counts;
    const changes = counted(settings, 'change of settings', 'changes of settings');
    print(
      `Put back ${counted(events, 'event')}, and repeated ${counted(erasures, 'erasure')}, ` +
        `${counted(revocations, 'revocation')} and ${changes}.`,
    );
    const locks = await describeLocks(host);
    for (const lock of locks) printStderr(lock);
    if (locks.length > 0) process.exitCode = EXIT.unconfirmed;
  });
}

async function restoreFile(restorer: EventRestorer, path: string): Promise<void> {
  const records: JsonObject[] = [];
  // An export that was cut off still has its earlier events, and whatever it lacks stays locked.
  const parser = recordParser({ onObject: (record) => void records.push(record), onUnfinished: () => undefined });
  try {
    for await (const chunk of readInput(path)) {
      parser.push(chunk);
      await restorer.restore(records.splice(0));
    }
    parser.end();
    await restorer.restore(records);
  } catch (cause) {
    const isOfContent = cause instanceof AnchorlogError && !['no-file', 'unreadable', 'bad-key'].includes(cause.code);
    if (!isOfContent && !(cause instanceof RecordError)) throw cause;
    throw new AnchorlogError('malformed', `${path} cannot be used: ${cause.message}`, { cause });
  }
}

export function unlock(folder: string, { tenant }: { tenant: string }): Promise<void> {
  tenantTag(tenant);
  return withStoppedHost(folder, async (host) => {
    const lost = await unlockContent(host, tenant);
    if (lost.length === 0) return print(`Nothing to unlock: the tenant ${tenant} has lost no events.`);
    print(`Unlocked the content of ${tenant}, without ${describeLostEvents(lost)}.`);
    printStderr(
      'Whatever those events erased is back. Have the tenant redact it again before you confirm its readers.',
    );
    printStderr(
      'They may also have lengthened the retention of records, so any is now off until the tenant sets it again.',
    );
  });
}
