// Finds what was kept of one record, and checks it against that record. It takes no lock and changes nothing, so it
// works while a recorder runs.

import { existsSync } from 'node:fs';
import { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { hexToBytes, utf8ToBytes } from '../../../proofs/encoding.js';
import { AnchorlogError, wrongCall } from '../../../proofs/errors.js';
import { contentHash, placeholderOf } from '../../../proofs/hosted/content.js';
import { rulesForProfile } from '../../../proofs/hosted/linked-record.js';
import { KEPT_CONTENT_FORMAT } from '../../../proofs/recorder-note.js';
import { textLines } from '../../../proofs/text-lines.js';
import { asEvent, readEntries } from '../chain/entries.js';
import { isMissing, readManifest, type RecorderPaths } from '../chain/folder.js';
import type { Entry } from '../chain/linking.js';
import { listRolled, readRange, stretchFrom } from '../chain/parts.js';
import type { AuditEvent } from '../events.js';
import { headerLine, listKeptFiles, openSealed, type KeptFile, type KeptValue } from './format.js';

const MAX_READINGS = 10;
const ROLL_PAUSE_MS = 100;

export interface Lookup {
  /**
   * `missing` is content that should still be here. `no-event` is an `nhe-1` action of which neither the content nor the
   * event is here, so that nothing says whether any was kept.
   */
  result: 'matches' | 'mismatch' | 'wrong-key' | 'never-kept' | 'expired' | 'missing' | 'no-event';
  event?: AuditEvent;
  /** Only values that match their digests are ever given. */
  values: (KeptValue & { digest: string })[];
  /** The earlier record of the same call that has its parameters, if that is in the same file. */
  parametersAt?: number;
}

/** @throws `RecordError` or `content-mismatch` for a broken chain, and a wrong call for a record that is not here. */
export async function lookUpContent(paths: RecorderPaths, position: number, key: Uint8Array): Promise<Lookup> {
  const { entry, parametersAt } = await findEntry(paths, position);
  return { event: entry.event, values: [], parametersAt, ...(await checkEntry(paths, entry, key)) };
}

type Finding = Pick<Lookup, 'result'> & Partial<Lookup>;

async function checkEntry(paths: RecorderPaths, entry: Entry, key: Uint8Array): Promise<Finding> {
  const isEventAbsent = entry.record.capture_mode === 'action' && entry.content?.text === undefined;
  if (!isEventAbsent && !entry.event?.kept_content) return { result: 'never-kept' };
  if (entry.event && isExpired(entry.event)) return { result: 'expired' };

  const values = await findValues(paths, entry, key);
  if (values === 'missing' && isEventAbsent) return { result: 'no-event' };
  const event = entry.event ?? (typeof values === 'string' ? undefined : sealedEvent(entry, values));
  // The time is read again, because the file may have been deleted during the search.
  if (event && isExpired(event)) return { result: 'expired', event };
  if (typeof values === 'string') return { result: values };
  if (!event?.kept_content) return { result: 'mismatch' };

  const { action, outcome } = event;
  const digests = { parameters: action.parameters_digest, input: outcome.input_digest, result: outcome.result_digest };
  const matching = event.kept_content.fields.flatMap((name) => {
    const value = values.find((one) => one.name === name);
    const digest = value && placeholderOf(hexToBytes(value.salt), utf8ToBytes(value.text));
    return value && digest === digests[name] ? { ...value, digest: digest! } : [];
  });
  const isWhole = matching.length === event.kept_content.fields.length;
  return isWhole ? { result: 'matches', event, values: matching } : { result: 'mismatch', event };
}

function isExpired({ kept_content }: AuditEvent): boolean {
  return kept_content !== undefined && Date.parse(kept_content.expires_at) <= Date.now();
}

/** The event that was sealed with the content, if it is the one that the entry commits to. */
function sealedEvent({ record }: Entry, values: readonly KeptValue[]): AuditEvent | undefined {
  const { salt, text } = values.find(({ name }) => name === 'event') ?? {};
  const matches = salt && text && contentHash(hexToBytes(salt), utf8ToBytes(text)) === record.content_hash;
  return matches ? asEvent(JSON.parse(text)) : undefined;
}

/** Searches the newest files that can hold the record. A crash may have left a line for the position in an older one. */
async function findValues(
  paths: RecorderPaths,
  { position, head }: Entry,
  key: Uint8Array,
): Promise<KeptValue[] | 'missing' | 'mismatch' | 'wrong-key'> {
  const files = (await listKeptFiles(paths.content)).filter(({ first }) => first <= position);
  const newest = files.reduce((most, { first }) => Math.max(most, first), 0);
  const prefix = `${position}:`;
  let problem: 'missing' | 'mismatch' | 'wrong-key' = 'missing';
  for (const file of files.filter(({ first }) => first === newest)) {
    let header: string | undefined;
    for await (const line of linesOf(file)) {
      header ??= checkedHeader(line, file);
      if (!line.startsWith(prefix)) continue;
      const values = openSealed(line.slice(prefix.length), head, key);
      if (values) return values;
      problem = header === headerLine(key).trim() ? 'mismatch' : 'wrong-key';
    }
  }
  return problem;
}

function checkedHeader(line: string, { path }: KeptFile): string {
  if (line.startsWith(`${KEPT_CONTENT_FORMAT}:`)) return line;
  throw new AnchorlogError('malformed', `${path} cannot be read as ${KEPT_CONTENT_FORMAT}`);
}

async function* linesOf({ path }: KeptFile): AsyncGenerator<string> {
  const input = Readable.from(readRange(path), { objectMode: false, encoding: 'utf8' });
  try {
    for await (const line of textLines(input)) if (line.trim() !== '') yield line.trim();
  } catch (error) {
    if (!isMissing(error)) throw error;
  } finally {
    input.destroy();
  }
}

type Found = { entry: Entry; parametersAt?: number };

/** A roll moves the files in several steps, so a reading that fails during one is made again. */
async function findEntry(paths: RecorderPaths, position: number): Promise<Found> {
  const rolledUpTo = async (suffix?: string): Promise<number> =>
    (await listRolled(paths.chain, suffix)).at(-1)?.last ?? 0;
  for (let attempt = 1; ; attempt++) {
    const finished = await rolledUpTo();
    const hadLiveFile = existsSync(paths.chain);
    const reading = readUpTo(paths, position);
    const found = await reading.catch(() => undefined);
    if (found?.entry.event || attempt === MAX_READINGS) return reading;
    // A roll's first step makes its folder.
    if (hadLiveFile && (await rolledUpTo('.recorder')) <= finished) return reading;
    await sleep(ROLL_PAUSE_MS);
  }
}

/** Checks the records of the one file that holds `position`, up to that record. */
async function readUpTo(paths: RecorderPaths, position: number): Promise<Found> {
  const { chain, profile, first = 1 } = (await readManifest(paths))!;
  const rolled = await listRolled(paths.chain);
  const holder = rolled.find(({ first, last }) => first <= position && position <= last);
  const liveFirst = Math.max(first, (rolled.at(-1)?.last ?? 0) + 1);
  if (!holder && position < liveFirst) throw wrongCall(`the rolled file that holds record ${position} is not here`);
  const live = holder ? { first: holder.last + 1, bytes: [] } : { first: liveFirst, bytes: readRange(paths.chain) };
  const stretch = await stretchFrom(position, { path: paths.chain, ...live });

  /** The position of the request of each call that is open. */
  const requests = new Map<string | undefined, number>();
  let last = stretch.first - 1;
  // A last record that is unfinished is being written.
  for await (const entry of readEntries(stretch, { chain, rules: rulesForProfile(profile), onUnfinished: () => {} })) {
    const { action_id: id, kept_content: kept, outcome } = entry.event ?? {};
    const hasParameters = kept?.fields.includes('parameters');
    if (entry.position === position) return { entry, parametersAt: hasParameters ? undefined : requests.get(id) };
    if (id !== undefined && hasParameters) requests.set(id, entry.position);
    else if (['completed', 'failed', 'denied'].includes(outcome?.state ?? '')) requests.delete(id);
    last = entry.position;
  }
  throw wrongCall(`there is no record ${position}: the chain has ${last}`);
}
