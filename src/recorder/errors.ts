import { AnchorlogError, quote } from '../../proofs/errors.js';
import type { DescribedFailure } from '../../proofs/report/failure.js';
import type { Reconciliation } from './types.js';

const REFUSALS = {
  'bad-parameters': 'its parameters cannot be recorded',
  'bad-options': 'its options cannot be recorded',
  denied: 'policy denies it',
  'approval-required': 'policy asks for an approval',
  'approval-invalid': 'its approval is unknown or was used',
  'approval-mismatch': 'its approval is for another call',
  'authority-expired': 'its authority expired',
  'not-recorded': 'it could not be recorded',
  'queue-full': 'it could not be recorded, and the queue is full',
  'lease-expired': 'it could not be recorded before its lease ran out',
  cancelled: 'it was withdrawn',
} as const;

export type RefusalCode = keyof typeof REFUSALS;

/** Thrown when the recorder refuses a call. The tool did not run for this call, and never will. */
export class ActionRefused extends AnchorlogError {
  override readonly name = 'ActionRefused';
  declare readonly code: RefusalCode;

  constructor(code: RefusalCode, tool: string, cause?: unknown) {
    // Only an `AnchorlogError`'s message is quoted, because any other error's may hold parameters or content.
    const why = cause instanceof AnchorlogError ? ` (${cause.message})` : '';
    super(code, `the tool ${quote(tool)} was not run: ${REFUSALS[code]}${why}`, { cause });
  }
}

/** Thrown by a tool that cannot tell how its call ended. The `code` becomes the outcome's `reason`. */
export class OutcomeUnknown extends AnchorlogError {
  constructor(reason: string) {
    super(reason, 'the call may have taken effect');
  }
}

/** Thrown when the chain file contradicts the anchors that the log holds. */
export class Diverged extends AnchorlogError {
  readonly divergence: NonNullable<Reconciliation['divergence']>;

  constructor({ reason, detail, divergence }: DescribedFailure) {
    super('diverged', `the chain file contradicts the log: ${reason}. ${detail}`);
    this.divergence = { reason, detail, ...divergence };
  }
}

export function errorCode(error: unknown): string {
  return error instanceof AnchorlogError ? error.code : 'error';
}
