// This folder maintains a writer's key history: a chain, kept in a file, that records which keys were added, rotated
// and revoked. Start at `changeKeys`. A change holds the file's lock, is anchored at once, and must be safe to run
// again after a failure at any step.

import { createKeyRecord, type KeyEvent, type KeyRecordPosition } from '../../../proofs/authorship/key-events.js';
import type { KeyEntry, KeyHistory } from '../../../proofs/authorship/key-history.js';
import { counted } from '../../../proofs/counted.js';
import { AnchorlogError, messageOf, quote } from '../../../proofs/errors.js';
import { AAT } from '../../../proofs/profiles/aat.js';
import { readTokenFor, type ReadTokens } from '../../../proofs/read-tokens.js';
import type { Policy } from '../../../proofs/tlog/policy.js';
import { Connection, type ConnectionOptions } from '../../client/connection.js';
import { fetchStoredHistory } from '../../client/stored-history.js';
import { ignoreMissingFile } from '../../files/key-proofs-file.js';
import { systemClock } from '../../time/clock.js';
import type { AnchorResult } from '../../client/anchoring/pass.js';
import { anchorFile } from '../anchoring.js';
import { ChainFile } from '../chain-file.js';
import { FileRefusal } from '../../client/anchoring/refusal.js';
import { saveEndProofs } from './end-proofs.js';
import { emptyHistory, readHistory, withLock, writeHistory } from './history-file.js';

interface ChangeKeysOptions extends ConnectionOptions {
  policy: Policy;
  chain: string;
  readTokens?: ReadTokens;
}

/**
 * Returns the event to append or, if the history has it already, the position of that record. This makes a rerun safe.
 */
export type KeyChange = (history: KeyHistory, place: KeyRecordPosition) => KeyEvent | number;

/** Appends one event to a key history, anchors it, and saves the proofs of where keys ended. @throws `FileRefusal` */
export async function changeKeys(
  path: string,
  change: KeyChange,
  settings: ChangeKeysOptions,
): Promise<{ anchored: AnchorResult; unproven: KeyEntry[] }> {
  const { chain, policy, url } = settings;
  const connection = new Connection(settings);
  // Unless a read token was given for the log, use the writer's token, which can also read a private log.
  const hasReadToken = readTokenFor(settings.readTokens, connection.endpoint.url) !== undefined;
  const readTokens = hasReadToken ? settings.readTokens : { ...settings.readTokens, [url]: settings.token };
  const tenant = await connection.tenant();
  const anchor = (wait?: 'stored'): Promise<AnchorResult> =>
    ChainFile.use(path, (file) => anchorFile(file, { ...settings, profile: AAT, wait }));

  return withLock(path, async () => {
    const file = (await readHistory(path, { tenant, chain }).catch(ignoreMissingFile)) ?? emptyHistory();
    const { history, records } = file;
    const anchoredLength = (await fetchStoredHistory(connection, chain)).history.latest?.anchor.length ?? 0;
    if (records.length < anchoredLength) {
      const detail = `It has ${counted(records.length, 'record')}, and ${anchoredLength} of the chain ${quote(chain)} were anchored.`;
      throw new FileRefusal({ reason: 'truncated', detail });
    }
    const place = history.nextPosition(tenant, chain);
    const event = change(history, place);
    // Refuse unanchored records, or anyone who can write to the file could have a key anchored along with someone
    // else's change. The one exception is this same change, left in the file by a run that failed.
    if (records.length > anchoredLength + (event === anchoredLength + 1 ? 1 : 0)) {
      const advice = 'Check them with "anchorlog key list", then anchor them with "anchorlog anchor" or remove them';
      const detail = `Its records from ${anchoredLength + 1} on were never anchored. ${advice}.`;
      throw new FileRefusal({ reason: 'unanchored-tail', detail });
    }
    if (typeof event !== 'number') {
      // Check the file against its anchors before changing it. If it contradicts them, the new record could never be
      // anchored.
      if (anchoredLength > 0) await anchor('stored');
      history.append(createKeyRecord(place, event, systemClock()));
      await writeHistory(path, file);
    }
    const anchored = await anchor().catch((cause: unknown) => {
      if (cause instanceof FileRefusal) throw cause;
      const message = `the change is in ${path}, but may not be anchored; run this again: ${messageOf(cause)}`;
      throw new AnchorlogError('not-anchored', message, { cause });
    });
    return { anchored, unproven: await saveEndProofs(path, history, { policy, log: url, tenant, chain, readTokens }) };
  });
}
