import { isCount } from './encoding.js';
import { isJsonObject, parseStrictJson } from './json/strict.js';

/** The salts of an event's digests, in hex. They stay on the recorder's disk. */
export interface Salts {
  parameters?: string;
  input?: string;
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

export const HOSTED_ACTIONS_FORMAT = 'anchorlog/hosted-actions/v1';

/**
 * The first line of `actions.jsonl` once a recorder has removed texts that the log hosts. Of the first `hosted`
 * records, only those in `kept` still have their notes.
 */
export interface HostedHeader {
  position: 0;
  format: typeof HOSTED_ACTIONS_FORMAT;
  hosted: number;
  kept: number[];
}

export function isHostedHeader(line: object | undefined): line is HostedHeader {
  const { position, format, hosted, kept, ...rest } = (line ?? {}) as Record<string, unknown>;
  const hasCounts = isCount(hosted) && Array.isArray(kept) && kept.every(isCount);
  return position === 0 && format === HOSTED_ACTIONS_FORMAT && hasCounts && Object.keys(rest).length === 0;
}

/** Returns a test of whether the note of the record at a position was removed because the log has its text. */
export function removedBy(header: HostedHeader | undefined): (position: number) => boolean {
  const kept = new Set(header?.kept);
  return (position) => position <= (header?.hosted ?? 0) && !kept.has(position);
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

export const STATE_FORMAT = 'anchorlog/recorder-state/v1';
/** The whole of `state.json`, which has no room for a word. */
export const STATE_TEXT = /^\{"format":"anchorlog\/recorder-state\/v1","packed":"([0-9a-f]+)"\}\s*$/;

export const KEPT_CONTENT_FORMAT = 'anchorlog/kept-content/v1';
/** A file in a recorder's `content/`: its first position, and the Unix millisecond at which it is deleted. */
export const KEPT_CONTENT_NAME = /^(\d{12,15})-(\d{1,15})\.sealed$/;

export function unpackedName(path: string): string {
  return path.replace(/\.gz$/i, '');
}

/** Puts the positions of a rolled file's first and last records before the live file's ending. */
export function rolledName(live: string, first: number, last: number): string {
  const range = [first, last].map((position) => String(position).padStart(12, '0')).join('-');
  return live.replace(/(?<=[^/])(\.[^./]+)?$/, `.${range}$1`);
}

export function parseRolledName(path: string): { live: string; first: number; last: number } | undefined {
  const [, stem, first, last, ending = ''] = /^(.+)\.(\d{12,15})-(\d{12,15})(\.[^./]+)?$/s.exec(path) ?? [];
  return stem === undefined ? undefined : { live: stem + ending, first: Number(first), last: Number(last) };
}

/** The first line of `reports` and `reports.old`. Each further line has a record's position and its report's key. */
export const REPORT_KEYS_HEADER = '{"format":"anchorlog/report-keys/v1"}\n';

/** Whether a text is such a file, which has no room for a word. */
export function isReportKeys(text: string): boolean {
  return text.startsWith(REPORT_KEYS_HEADER) && !/[^0-9a-f \n]/.test(text.slice(REPORT_KEYS_HEADER.length));
}
