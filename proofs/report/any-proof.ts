import { wrongCall } from '../errors.js';
import { CONSISTENCY_HEADER } from '../tlog/consistency-proof.js';
import type { Policy } from '../tlog/policy.js';
import { consistencyReport, inclusionReport, type ProofReport } from './proof.js';
import { recordReport } from './record-proof.js';

/** Recognises a record, consistency or inclusion proof by its start, and verifies it. @throws if it does not verify. */
export function textProofReport(
  text: string,
  policy: Policy,
  expected: { tenant?: string; chain?: string; entry?: Uint8Array },
): ProofReport {
  const { entry } = expected;
  if (text.trimStart().startsWith('{')) {
    if (entry) throw wrongCall('--entry does not go with a record proof');
    return recordReport(text, policy, expected);
  }
  if (!text.startsWith(CONSISTENCY_HEADER)) return inclusionReport(text, policy, entry);
  if (entry) throw wrongCall('--entry does not go with a consistency proof');
  return consistencyReport(text, policy);
}
