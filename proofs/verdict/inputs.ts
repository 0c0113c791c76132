import type { Pages } from '../anchor/history.js';
import type { VerifierKey } from '../tlog/keys.js';
import type { Policy, PolicyWitness } from '../tlog/policy.js';
import type { TileSource } from '../tlog/tile-reader.js';

// All that a decision takes, besides the records.

/** What the person verifying asks. Times are Unix seconds, and durations are seconds. */
export interface Question {
  policy: Policy;
  origin: string;
  now: number;
  /** Anchors that no mirror had by this time may lie past the file's end. */
  asOf?: number;
  /** Under `quorum none`, the log's word stands for a witness's. */
  trustLog: boolean;
  /** How old the answers may be if they were not made for this check. */
  maxAge: number;
  /** How many records may follow the last covered one. */
  allowTail: number;
  /** The longest delay that a record may have. */
  lateAfter: number;
}

/** The log or one witness. */
export interface Server {
  /** The policy's name for a witness; the origin for the log. */
  name: string;
  witness?: PolicyWitness;
  /** What its statements are signed with; none if it can sign none. */
  keys: VerifierKey[];
}

/** A status or a roster as a server gave it. */
export interface SignedAnswer {
  note: string;
  checkpoint: string;
  proof?: string;
  /** In a version 1 bundle: the server's status as of an earlier time, which dates one more anchor. */
  earlier?: SignedAnswer & { asOf: number };
}

/** One for each server asked, in their order. */
export type Replies = PromiseSettledResult<SignedAnswer>[];

/** What the servers said, live or in a bundle. None of it is believed before it is checked. Long lists come in pages. */
export interface Evidence {
  nonce: string;
  /** Whether the nonce was made for this check, so that what carries it is of the present. */
  isFresh: boolean;
  statuses(servers: readonly Server[], tag: Uint8Array): Promise<Replies>;
  rosters(servers: readonly Server[], tenant: Uint8Array): Promise<Replies>;
  history(server: Server, tag: Uint8Array): Pages;
  timeline(server: Server, tag: Uint8Array): Pages<string>;
  tags(server: Server, tenant: Uint8Array): Pages;
  /** Only if the person verifying asked for a scan. */
  scan?(server: Server): TileSource & { checkpoint(): Promise<string> };
}
