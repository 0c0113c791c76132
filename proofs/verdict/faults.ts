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
  | 'no-leaves'
  | 'leaves-of-other-tree';

/** Why something that a server gave does not count. */
export class Fault extends Error {
  readonly code: FaultCode;

  constructor(code: FaultCode, cause?: unknown) {
    super(code, { cause });
    this.code = code;
  }
}

/** A server that did not give what it was asked for. `error` is a `Fault`, or comes from a parser or the collector. */
export interface Refusal {
  server: Server;
  error: unknown;
}

/** How what two servers show cannot both be true. */
export type Split =
  | { kind: 'roots'; servers: [Server, Server]; size: number }
  | { kind: 'anchors' | 'history' | 'rosters' | 'trees'; servers: [Server, Server] }
  | { kind: 'anchor-rule'; index: number; rule: string };
