// This folder reads other people's JSON records: `json`, which takes any, and the formats that a description defines.
// Start with the interface below, then description.ts. A format checks what the records claim of themselves, but an
// anchor always covers each whole record, whatever its own hash leaves out.

import type { JsonObject } from '../json/strict.js';
import type { DescribedRecord } from '../parallel/workers.js';
import type { Reader } from '../profiles/profile.js';
import type { Path } from './paths.js';
import type { Serialiser } from './serialisers.js';

/** What records claim of themselves. docs/reference/descriptions.md defines each field. */
export interface Description {
  records?: Path;
  record?: Path;
  chain?: Path;
  sequence?: Path;
  first_sequence?: number;
  time?: Path;
  time_unit?: 'seconds' | 'milliseconds';
  id?: Path;
  parent?: Path;
  link?: Path;
  genesis?: string | null;
  hash?: Path;
  fields?: readonly string[];
  omit?: readonly Path[];
  omit_nulls?: boolean;
  add?: JsonObject;
  serialiser?: Serialiser;
  prefix?: string;
  suffix?: string;
  digest?: 'sha256' | 'sha512';
  digest_prefix?: string;
}

export interface JsonFormat {
  /** What anchors call it. For a user's description, that is `f-` and the first 12 hex digits of `digest`. */
  readonly name: string;
  /** The SHA-256 of a user's description, in a canonical form. A built-in format has none, since it never changes. */
  readonly digest?: Uint8Array;
  /** Whether a chain's first record is meant to be of this format. `json` and users' descriptions recognise none. */
  recognises(first: JsonObject): boolean;
  /**
   * Creates a reader that checks each record, and passes the result of `hashRecord` to `onRecord` as its head.
   * @param hashRecord takes the whole record in its exact canonical form.
   */
  reader(hashRecord: (text: string) => Uint8Array): Reader;
  /** Does that part of the reader's work on a line which needs no other record. */
  prepare(line: Uint8Array): DescribedRecord | undefined;
}
