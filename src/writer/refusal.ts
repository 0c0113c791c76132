import { AnchorlogError } from '../../proofs/errors.js';
import type { Divergence } from '../../proofs/report/report.js';

/** The file is broken, contradicts its anchors, or did something else than grow. */
export class Refusal extends AnchorlogError {
  readonly divergence: Divergence | null;

  constructor({ reason, detail, divergence }: { reason: string; detail: string; divergence?: Divergence | null }) {
    super(reason, detail);
    this.divergence = divergence ?? null;
  }
}
