import type { Pages } from '../anchor/history.js';
import type { ListProof } from '../anchor/status-list.js';
import type { VerifierKey } from '../tlog/keys.js';
import type { Policy, PolicyWitness } from '../tlog/policy.js';
import type { TileSource } from '../tlog/tile-reader.js';

// The inputs of a decision, apart from the records.

/** What the person verifying asks. Times are Unix seconds, and durations are seconds. */
export interface Question {
  policy: Policy;
  origin: string;
  now: number;
  /** Verify as of this time: the file need not reach anchors that no mirror had by then. */
  asOf?: number;
  /** Records that a quorum had before this time may be absent from the start of a chain. */
  since?: number;
  /** Under `quorum none`, whether the log's own statements count in place of a witness's. */
  trustLog: boolean;
  /** How old the answers may be if they were not made for this check. */
  maxAge: number;
  /** Whether only the auditor's nonce shows that the answers are new. A scan's answers carry none. */
  needsNonce: boolean;
  /** How many records may follow the last covered one. */
  allowTail: number;
  /** How long after its claimed time a record may be witnessed. */
  lateAfter: number;
}

/** The records that a verdict is about. Only their anchors are fetched, so that its cost does not follow the chain's age. */
export interface RecordRange {
  first: number;
  /** With an as-of time, the anchors after this record and that time may be left out. */
  last: number;
}

export const WHOLE_CHAIN: RecordRange = { first: 1, last: Infinity };

/** The log or one witness. */
export interface Server {
  /** The policy's name for a witness; the origin for the log. */
  name: string;
  /** Absent for the log. */
  witness?: PolicyWitness;
  /** The keys that sign its statuses, rosters and timelines. Empty for a witness with an ML-DSA-44 key. */
  keys: VerifierKey[];
}

/** A status or a roster as a server gave it, not yet checked. */
export interface SignedAnswer {
  note: string;
  checkpoint: string;
  proof?: string;
  /** Set if the note is a status list. One object then serves as the answer on each of its chains. */
  list?: ListProof;
  /** In a version 1 bundle: the server's status as of an earlier time, which dates one more anchor. */
  earlier?: SignedAnswer & { asOf: number };
}

/** One reply or error for each server that was asked, in the same order. */
export type Replies = PromiseSettledResult<SignedAnswer>[];

/**
 * The source of what the servers say, live or from a bundle. All of it is untrusted until the decision has checked it.
 * Long lists come in pages.
 */
export interface Evidence {
  nonce: string;
  /** Whether the nonce was made for this check, which proves that an answer that carries it is current. */
  isFresh: boolean;
  /** A hint that the statuses of these tags, in hex, will be asked for in about this order. */
  expect?(tags: Iterable<string>): void;
  statuses(servers: readonly Server[], tag: Uint8Array): Promise<Replies>;
  rosters(servers: readonly Server[], tenant: Uint8Array): Promise<Replies>;
  history(server: Server, tag: Uint8Array): Pages;
  timeline(server: Server, tag: Uint8Array): Pages<string>;
  tags(server: Server, tenant: Uint8Array): Pages;
  /**
   * The latest checkpoint of a witness that gave no status or roster. Undefined if it is just to count as silent.
   * @param silence why it gave none.
   */
  checkpoint(server: Server, silence: unknown): Promise<string> | undefined;
  /** The earlier cosigned checkpoints that the log has kept. */
  keptCheckpoints(): AsyncIterable<string> | Iterable<string>;
  /** The places from which to read the log's leaves, each to be tried if the one before did not give the right ones. */
  leaves(holders: readonly Server[]): Iterable<TileSource>;
}
