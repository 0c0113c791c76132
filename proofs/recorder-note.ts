import { isJsonObject, parseStrictJson } from './json/strict.js';

/** The salts of an event's digests, in hex. They stay on the recorder's disk. */
export interface Salts {
  parameters?: string;
  result?: string;
}

/** Data that a recorder keeps beside a record, outside the chain: one line of `actions.jsonl` or `reasoning.jsonl`. */
export interface RecorderNote {
  position: number;
  /** The record's hash. */
  head: string;
  salts?: Salts;
  /** The salt of an `nhe-1` entry's `content_hash`. */
  salt?: string;
  /** The entry's content. */
  text?: string;
  /** The entry's content, encrypted, in base64. */
  sealed?: string;
}

/**
 * Parses a line, or returns undefined unless it is a strict JSON object with a position. The caller must check the
 * other fields.
 */
export function parseRecorderNote(line: string): RecorderNote | undefined {
  try {
    const note = parseStrictJson(line.trim(), 'the note');
    return isJsonObject(note) && typeof note.position === 'number' ? (note as unknown as RecorderNote) : undefined;
  } catch {
    return undefined;
  }
}
