import type { ChainReport } from '../../../proofs/report/report.js';
import { count } from '../components.js';
import type { Settings } from '../jobs/verdicts.js';

/** The limits of a `verified` verdict that go in its banner, because a reader may look no further. */
export function listCaveats(chains: readonly ChainReport[], { policy }: Settings): string[] {
  const later = chains.reduce((sum, { anchored, records }) => sum + Math.max(0, (anchored ?? 0) - records), 0);
  return [
    policy?.quorum === 'none' && 'This rests on the log’s word alone: your policy asks for no witness.',
    later > 0 && `Anchored after the as-of time, and not here: ${count(later, 'record')}.`,
  ].filter((caveat) => typeof caveat === 'string');
}
