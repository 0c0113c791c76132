import type { Request } from 'express';
import type { Signer } from '../../../proofs/write/note.js';
import type { Clock } from '../../time/clock.js';
import type { SignedCheckpoint } from '../../tree/checkpoints.js';
import type { Tree } from '../../tree/tree.js';
import { notFound, Problem } from './problem.js';

/** A log as a server shows it to readers. */
export interface LogView {
  checkpoint: SignedCheckpoint | undefined;
  /** Absent at a witness that keeps only checkpoints. */
  tree?: Tree;
  /** Absent where anchors are not followed. */
  statusSigner?: Signer;
  /** Present at the log alone. */
  receiptSigner?: Signer;
  /** At a witness: the log's size when it began to follow it. */
  joined?: number;
  clock: Clock;
}

/** Called once for each request, so that all of an answer is of one checkpoint. */
export type ViewFinder = (request: Request) => LogView | Promise<LogView>;

/** Express decodes `%xx` in a parameter, which would give a read route a second spelling. */
export function refusingEscapes(findView: ViewFinder): ViewFinder {
  return (request) => {
    if ((request.baseUrl + request.path).includes('%')) throw notFound('this route has no percent-encoded spelling');
    return findView(request);
  };
}

export function checkpointsOnly(): Problem {
  return new Problem(404, 'checkpoints-only', 'this witness keeps only checkpoints');
}

export function publishedCheckpoint({ checkpoint }: LogView): SignedCheckpoint {
  if (!checkpoint) throw new Problem(404, 'no-checkpoint', 'no checkpoint of this log has been published here yet');
  return checkpoint;
}

export function publishedTree(view: LogView): { checkpoint: SignedCheckpoint; tree: Tree } {
  if (!view.tree) throw checkpointsOnly();
  return { checkpoint: publishedCheckpoint(view), tree: view.tree };
}
