import { keyRecord, type KeyEvent, type Place } from '../../../proofs/authorship/key-events.js';
import type { KeyEntry, KeyHistory } from '../../../proofs/authorship/key-history.js';
import { counted } from '../../../proofs/counted.js';
import { AnchorlogError, messageOf, quote } from '../../../proofs/errors.js';
import { AAT } from '../../../proofs/profiles/aat.js';
import { readTokenFor, type ReadTokens } from '../../../proofs/read-tokens.js';
import type { Policy } from '../../../proofs/tlog/policy.js';
import { Connection, type ConnectionOptions } from '../../client/connection.js';
import { storedHistory } from '../../client/stored-history.js';
import { unlessMissing } from '../../files/key-proofs-file.js';
import { systemClock } from '../../time/clock.js';
import { anchorFile, type Anchored } from '../anchoring.js';
import { ChainFile } from '../chain-file.js';
import { Refusal } from '../refusal.js';
import { saveEndProofs } from './end-proofs.js';
import { emptyHistory, readHistory, withLock, writeHistory } from './history-file.js';

interface Settings extends ConnectionOptions {
  policy: Policy;
  chain: string;
  readTokens?: ReadTokens;
}

/** Gives the event to append, or the position of the record that says so already, which makes a second run safe. */
export type Change = (history: KeyHistory, place: Place) => KeyEvent | number;

/** Appends one event to a key history, anchors it, and keeps the proofs. @throws `Refusal` */
export async function changeKeys(
  path: string,
  change: Change,
  settings: Settings,
): Promise<{ anchored: Anchored; unproven: KeyEntry[] }> {
  const { chain, policy, url } = settings;
  const connection = new Connection(settings);
  // The writer's own token reads a private log.
  const hasOwn = readTokenFor(settings.readTokens, connection.endpoint.url) !== undefined;
  const readTokens = hasOwn ? settings.readTokens : { ...settings.readTokens, [url]: settings.token };
  const tenant = await connection.tenant();
  const anchor = (wait?: 'stored'): Promise<Anchored> =>
    ChainFile.use(path, (file) => anchorFile(file, { ...settings, profile: AAT, wait }));

  return withLock(path, async () => {
    const file = (await readHistory(path, { tenant, chain }).catch(unlessMissing)) ?? emptyHistory();
    const { history, records } = file;
    const stored = (await storedHistory(connection, chain)).history.latest?.anchor.length ?? 0;
    if (records.length < stored) {
      const detail = `It has ${counted(records.length, 'record')}, and ${stored} of the chain ${quote(chain)} were anchored.`;
      throw new Refusal({ reason: 'truncated', detail });
    }
    const place = history.nextPlace(tenant, chain);
    const event = change(history, place);
    // Whoever can write to the file must not get a key in on the back of someone else's change.
    if (records.length > stored + (event === stored + 1 ? 1 : 0)) {
      const advice = 'Check them with "anchorlog key list", then anchor them with "anchorlog anchor" or remove them';
      const detail = `Its records from ${stored + 1} on were never anchored. ${advice}.`;
      throw new Refusal({ reason: 'unanchored-tail', detail });
    }
    if (typeof event !== 'number') {
      // A record added to a copy that contradicts its anchors could never be anchored.
      if (stored > 0) await anchor('stored');
      history.append(keyRecord(place, event, systemClock()));
      await writeHistory(path, file);
    }
    const anchored = await anchor().catch((cause: unknown) => {
      if (cause instanceof Refusal) throw cause;
      const message = `the change is in ${path}, but may not be anchored; run this again: ${messageOf(cause)}`;
      throw new AnchorlogError('not-anchored', message, { cause });
    });
    return { anchored, unproven: await saveEndProofs(path, history, { policy, log: url, tenant, chain, readTokens }) };
  });
}
