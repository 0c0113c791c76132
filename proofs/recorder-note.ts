import { isJsonObject, parseStrictJson } from './json/strict.js';

/** The salts of an event's digests, in hex. They stay on the recorder's disk. */
export interface Salts {
  parameters?: string;
  result?: string;
}

/** What belongs to a record and is not in it: one line of a recorder's `actions.jsonl` or `reasoning.jsonl`. */
export interface RecorderNote {
  position: number;
  /** The record's hash. */
  head: string;
  salts?: Salts;
  /** That of an `nhe-1` entry's `content_hash`. */
  salt?: string;
  text?: string;
  sealed?: string;
}

/** Undefined unless the line is a strict JSON object with a position. The caller checks the other fields. */
export function parseRecorderNote(line: string): RecorderNote | undefined {
  try {
    const note = parseStrictJson(line.trim(), 'the note');
    return isJsonObject(note) && typeof note.position === 'number' ? (note as unknown as RecorderNote) : undefined;
  } catch {
    return undefined;
  }
}
