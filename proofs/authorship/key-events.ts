import { randomBytes } from '@noble/hashes/utils.js';
import { isChainName } from '../anchor/names.js';
import { toHex } from '../encoding.js';
import { malformed, quote } from '../errors.js';
import { isJsonObject, type JsonObject } from '../json/strict.js';
import { AAT, aatDigest } from '../profiles/aat.js';
import { formatTime } from '../time.js';
import { formatVkey, NOTE_KEY, parseVkey, type VerifierKey } from '../tlog/keys.js';
import { checkSignatures, parseNote } from '../tlog/note.js';
import { signNoteSync, type LocalSigner } from '../write/note.js';

// The records of a key history, which is an aat-ref-1 chain.

const VERSION = 'anchorlog/key-history/v1';
const ACTION_FIELDS = new Map<unknown, string[]>([
  ['key.added', ['version', 'key', 'chains']],
  ['key.rotated', ['version', 'key', 'successor', 'consent']],
  ['key.revoked', ['version', 'key']],
]);

export type KeyEvent =
  | { type: 'key.added'; key: VerifierKey; chains?: readonly string[] }
  | { type: 'key.rotated'; key: VerifierKey; successor: VerifierKey; consent: string }
  | { type: 'key.revoked'; key: VerifierKey };

/** Where a record goes: in which key history, and after which record. */
export interface KeyRecordPosition {
  tenant: string;
  chain: string;
  sequence: number;
  /** The hash of the record before, in hex. */
  previous: string;
}

/**
 * The text that the old key signs to consent to a rotation. It names the tenant, the chain and the previous record, so
 * that it cannot be replayed in another history or later in this one.
 */
function consentText({ tenant, chain, previous }: KeyRecordPosition, key: VerifierKey, successor: VerifierKey): string {
  const lines = [`tenant ${tenant}`, `chain ${chain}`, `previous ${previous}`, `key ${formatVkey(key)}`];
  return `anchorlog/key-rotation/v1\n${lines.join('\n')}\nsuccessor ${formatVkey(successor)}\n`;
}

export function createRotationEvent(place: KeyRecordPosition, signer: LocalSigner, successor: VerifierKey): KeyEvent {
  const consent = signNoteSync(consentText(place, signer.key, successor), signer);
  return { type: 'key.rotated', key: signer.key, successor, consent };
}

export function createKeyRecord(place: KeyRecordPosition, { type, ...event }: KeyEvent, time: number): JsonObject {
  const successor = 'successor' in event ? { successor: formatVkey(event.successor) } : {};
  const record = {
    schema_version: AAT,
    tenant: place.tenant,
    chain_id: place.chain,
    sequence: place.sequence,
    recorded_at: formatTime(time),
    event_type: type,
    actor: { type: 'organization', id: place.tenant },
    task_id: 'key-history',
    action: { version: VERSION, ...event, key: formatVkey(event.key), ...successor },
    authority: { basis: type === 'key.rotated' ? 'signature' : 'token' },
    outcome: { state: 'completed' },
    // Without a nonce, anyone who reads the log could confirm a guess at the record from its anchor.
    nonce: toHex(randomBytes(16)),
    previous_hash: place.previous,
  };
  return { ...record, hash: toHex(aatDigest(record)) };
}

/**
 * Parses the event in a key history's record. An unknown event or field is refused, because it may have been meant to
 * end or limit a key.
 * @throws `malformed`, `bad-signature`
 */
export function readKeyEvent({ event_type: type, action }: JsonObject, place: KeyRecordPosition): KeyEvent {
  const fields = ACTION_FIELDS.get(type);
  if (!fields) throw malformed('its event is not key.added, key.rotated or key.revoked');
  if (!isJsonObject(action) || action.version !== VERSION) throw malformed(`its action is not of "${VERSION}"`);
  const unknown = Object.keys(action).find((field) => !fields.includes(field));
  if (unknown !== undefined) throw malformed(`its action has the unknown field ${quote(unknown)}`);
  const text = (field: string): string => {
    const value = action[field];
    if (typeof value !== 'string') throw malformed(`its action lacks "${field}" as text`);
    return value;
  };

  const key = parseVkey(text('key'), NOTE_KEY);
  if (type === 'key.revoked') return { type, key };
  if (type === 'key.added') {
    const { chains } = action;
    if (chains === undefined) return { type, key };
    if (Array.isArray(chains) && chains.length > 0 && chains.every(isChainName)) return { type, key, chains };
    throw malformed('its "chains" is not a list of chain names');
  }
  const successor = parseVkey(text('successor'), NOTE_KEY);
  const consent = text('consent');
  const note = parseNote(consent, 'its consent');
  if (note.text !== consentText(place, key, successor) || checkSignatures(note, [key]).size === 0) {
    throw malformed('the old key did not sign this rotation');
  }
  return { type: 'key.rotated', key, successor, consent };
}
