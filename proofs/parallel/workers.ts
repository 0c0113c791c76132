// This folder lets other threads share the reading of a chain. Start with `Workers` below. prepare.ts has the work that
// needs no other record: checking that a line is strict JSON, writing its canonical form and hashing it. read-ahead.ts
// hands the results to the reader, which still takes every record in order, and checks its form, hash and links.
// A result is only a shortcut. For a line that has none, the reader does that work itself, as it does with no workers.
// So every fault is found and worded by the same code, however many threads there are.

/** Says which work a chain's lines need. It is plain data, so that it can be sent to a thread. */
export interface Task {
  profile: string;
  /** The text of the format's description, unless the profile is built in. */
  description?: string;
}

/**
 * For a profile of `JsonRules`: the record's digest, with one character for each byte. It also says that the line is
 * strict JSON, if it is JSON at all.
 */
export type LineDigest = string;

/** For a format: the record's exact canonical form, the hash that its format gives it, and how to parse its line. */
export type DescribedRecord = [canonical: string, hash: string | undefined, hasExactNumber: boolean];

export type Prepared = LineDigest | DescribedRecord;

/** The lines of one chunk that have a result, in order. Each lies from its start to its end, without the LF. */
export interface PreparedChunk {
  starts: number[];
  ends: number[];
  results: Prepared[];
}

/** Other threads. They are trusted as this code is, so they must run nothing but `prepareChunk`. */
export interface Workers {
  /** How far a reader should read ahead to keep them busy. */
  readonly bytesAhead: number;
  /**
   * Has a worker run `prepareChunk`, or returns undefined if none is free. If a worker fails, the error must be no
   * `AnchorlogError`, since one of those counts as a fault of the file.
   */
  offer(task: Task, chunk: Uint8Array): Promise<PreparedChunk> | undefined;
}
