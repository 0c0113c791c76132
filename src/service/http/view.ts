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
  /** Signs statuses, timelines and rosters. Absent if the server does not index this log's anchors. */
  statusSigner?: Signer;
  /** Signs COSE receipts. Only the log itself has one. */
  receiptSigner?: Signer;
  /** At a witness, the log's size when the witness began to follow it. */
  joined?: number;
  clock: Clock;
}

/** Returns the signer for a view, whose signatures wait behind those of checkpoints. */
export function forReaders({ key, sign, signForReader, next }: Signer): Signer {
  return { key, sign: signForReader ?? sign, next: next && forReaders(next) };
}

/**
 * Finds the log that a request is about. It is called once for each request, so that the whole answer is of one
 * checkpoint.
 */
export type ViewFinder = (request: Request) => LogView | Promise<LogView>;

/**
 * Makes a finder refuse percent-encoded paths. Express decodes `%xx` in a parameter, which would give a read route a
 * second spelling.
 */
export function rejectPercentEncoding(findView: ViewFinder): ViewFinder {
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

/**
 * Signs an answer once its reads are done. A halted server signs nothing, and it may halt while it waits for the
 * signature, so this checks on both sides.
 */
export async function unlessHalted<Signed>({ store }: Tree, sign: () => Promise<Signed>): Promise<Signed> {
  store.halted.throwIfAborted();
  const signed = await sign();
  store.halted.throwIfAborted();
  return signed;
}
