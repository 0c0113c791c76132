import { AnchorlogError } from '../../../proofs/errors.js';
import type { Divergence } from '../../../proofs/report/report.js';

/** The error for a file that is broken, contradicts its anchors, or was changed other than by appending. */
export class FileRefusal extends AnchorlogError {
  readonly divergence: Divergence | null;

  constructor({ reason, detail, divergence }: { reason: string; detail: string; divergence?: Divergence | null }) {
    super(reason, detail);
    this.divergence = divergence ?? null;
  }
}
