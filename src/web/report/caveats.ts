import type { ChainResult } from '../jobs/verdicts.js';
import { count } from '../parts.js';
import type { Inputs } from './frame.js';

/** What whoever reads no further than a green banner must still learn. */
export function caveatsOf(chains: readonly ChainResult[], { settings, bundle }: Inputs): string[] {
  const lacking = ({ report, sketch }: ChainResult): number =>
    Math.max(0, (sketch?.anchors.at(-1) ?? 0) - report.records);
  const later = chains.reduce((sum, chain) => sum + lacking(chain), 0);
  return [
    settings.policy?.quorum === 'none' && 'This rests on the log’s word alone: your policy asks for no witness.',
    bundle &&
      settings.asOf === undefined &&
      'Whoever made the bundle chose that time. To hold it to yours, fill in “As of”.',
    later > 0 && `Anchored after that time, and not here: ${count(later, 'record')}.`,
  ].filter((caveat) => typeof caveat === 'string');
}
