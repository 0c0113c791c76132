import { hexToBytes, toHex, utf8ToBytes } from '../../../proofs/encoding.js';
import { AnchorlogError } from '../../../proofs/errors.js';
import { contentHash } from '../../../proofs/hosted/content.js';
import { recordParser } from '../../../proofs/json/records.js';
import { isJsonObject, type JsonObject } from '../../../proofs/json/strict.js';
import { AAT, aatRules } from '../../../proofs/profiles/aat.js';
import { RecordError } from '../../../proofs/profiles/profile.js';
import type { RecorderNote } from '../../../proofs/recorder-note.js';
import type { AuditEvent } from '../events.js';
import { fromStoredText, type StoredText } from '../sealing.js';
import type { ChainName, Entry } from './linking.js';
import { NoteReader } from './notes.js';
import type { Stretch } from './parts.js';

export interface ReadOptions extends Omit<ChainName, 'chain'> {
  chain?: string;
  /** Entries up to this position are checked but not yielded. */
  after?: number;
  /** The head that the first record must link to, if the stretch does not start the chain. */
  headBefore?: string;
  /** Called before each file is read, so that an error can be placed. */
  onFile?: (name: string) => void;
  /** Set this to read the reasoning too. `key` is the content key, if the reasoning is sealed. */
  reasoning?: { key: Uint8Array | undefined };
  /** Called if the last record is unfinished. By default that is an error. */
  onUnfinished?: (line: number) => void;
}

/**
 * Reads a stretch of a chain, checks it as the verifier does, and joins each record with its note. Memory use does
 * not grow with the chain.
 * @throws `RecordError`, `unreadable`, or `content-mismatch` for content that is not what its entry commits to.
 */
export async function* readEntries(stretch: Stretch, options: ReadOptions): AsyncGenerator<Entry> {
  const [actions, reasoning] = [new NoteReader(stretch.actions), new NoteReader(stretch.reasoning)];
  try {
    for await (const entry of readCheckedRecords(stretch, options)) {
      const { position, head, record } = entry;
      if (position <= (options.after ?? 0)) continue;
      if (options.rules.name === AAT) {
        yield { ...entry, event: asEvent(record), salts: (await actions.find(position, head))?.salts };
      } else if (record.capture_mode === 'action') {
        const note = await actions.find(position, head);
        const content = checkedContent(entry, note);
        const event = content?.text === undefined ? undefined : asEvent(JSON.parse(content.text));
        yield { ...entry, event, salts: note?.salts, content };
      } else {
        const note = options.reasoning && (await reasoning.find(position, head));
        yield { ...entry, content: checkedContent(entry, note, options.reasoning?.key) };
      }
    }
  } finally {
    await Promise.all([actions.close(), reasoning.close()]);
  }
}

async function* readCheckedRecords({ first, files }: Stretch, options: ReadOptions): AsyncGenerator<Entry> {
  const ignore = (): void => undefined;
  const { chain, tenant, rules, onUnfinished = refuseUnfinished } = options;
  const listeners = { onRecord: ignore, onFinding: ignore, onIdentity: ignore };
  const start = {
    recordsBefore: first - 1,
    headBefore: options.headBefore ? hexToBytes(options.headBefore) : undefined,
  };
  const checker = rules.checker({ chain, tenant, onUnfinished, ...start, ...listeners });
  const ready: Entry[] = [];
  let position = first - 1;
  const onObject = (record: JsonObject, line: number): void =>
    void ready.push({ position: ++position, head: toHex(checker.check(record, line)), record });
  for (const file of files) {
    options.onFile?.(file.name);
    const parser = recordParser({ onObject, onUnfinished: file === files.at(-1) ? onUnfinished : refuseUnfinished });
    for await (const chunk of file.bytes) {
      parser.push(chunk);
      yield* ready.splice(0);
    }
    parser.end();
  }
}

function refuseUnfinished(line: number): never {
  throw new RecordError('schema', 'the file ends in the middle of a record', line);
}

/** The event in a record, or undefined if it holds none: the chain may begin with another writer's records. */
export function asEvent(value: unknown): AuditEvent | undefined {
  const isEvent = isJsonObject(value) && [value.action, value.authority, value.outcome].every(isJsonObject);
  if (!isEvent) return undefined;
  // Later events of a call are copied from earlier ones, so drop the fields that belong to one record alone.
  const chainFields = [...Object.values(aatRules.fields), 'tenant', 'anchorlog_nonce', 'schema_version'];
  return Object.fromEntries(
    Object.entries(value).filter(([key]) => !chainFields.includes(key)),
  ) as unknown as AuditEvent;
}

/** Takes an `nhe-1` entry's content from its note, and checks it against the entry's `content_hash`. */
function checkedContent(
  { position, head, record }: Entry,
  note: RecorderNote | undefined,
  key?: Uint8Array,
): Entry['content'] {
  if (typeof note?.salt !== 'string') return undefined;
  const { salt } = note;
  if (note.text === undefined && note.sealed === undefined) return { salt };
  const text = fromStoredText(note as StoredText, head, key);
  const isWellFormed = /^[0-9a-f]{32}$/.test(salt) && typeof text === 'string';
  if (isWellFormed && contentHash(hexToBytes(salt), utf8ToBytes(text)) === record.content_hash) return { salt, text };
  throw new AnchorlogError('content-mismatch', `the content of entry ${position} does not match its "content_hash"`);
}
