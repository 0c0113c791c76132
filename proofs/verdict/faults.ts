import type { Server } from './inputs.js';

export type FaultCode =
  | 'wrong-key'
  | 'other-log'
  | 'other-nonce'
  | 'other-time'
  | 'other-subject'
  | 'other-tree'
  | 'no-proof'
  | 'proof-of-other-tree'
  | 'proof-of-other-anchor'
  | 'history-of-other-anchor'
  | 'timeline-gap'
  | 'too-long'
  | 'more-chains-than-leaves'
  | 'tags-end-early'
  | 'tag-of-other-tenant'
  | 'tag-twice'
  | 'tags-of-other-roster'
  | 'no-tags'
  | 'not-cosigned'
  | 'undated-cosignature'
  | 'no-kept-checkpoints'
  | 'no-leaves'
  | 'leaves-of-other-tree';

/** Why a server's answer, or a list that it gave, does not count. `report/answers.ts` words each code. */
export class AnswerFault extends Error {
  readonly code: FaultCode;

  constructor(code: FaultCode, cause?: unknown) {
    super(code, { cause });
    this.code = code;
  }
}

/** A server that did not give what it was asked for. `error` is an `AnswerFault`, or comes from a parser or the collector. */
export interface ServerFailure {
  server: Server;
  error: unknown;
}

/**
 * Evidence that the log showed two histories which cannot both be true:
 * - `roots`: two checkpoints of one size have different roots
 * - `anchors`: two latest anchors differ in profile, or differ at the same length
 * - `history`: one server's latest anchor is not in another's history
 * - `rosters`: one server's roster is not a prefix of another's
 * - `trees`: in a scan, the leaves under one checkpoint do not give the root of a smaller one
 * - `anchor-rule`: in a scan, a leaf that the log signed breaks an anchor rule
 */
export type SplitView =
  | { kind: 'roots'; servers: [Server, Server]; size: number }
  | { kind: 'anchors' | 'history' | 'rosters' | 'trees'; servers: [Server, Server] }
  | { kind: 'anchor-rule'; index: number; rule: string };
