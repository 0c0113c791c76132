import type { Policy } from '../../proofs/tlog/policy.js';
import { urlOrUndefined } from './fields.js';

interface Provenance {
  /** Where the page came from, as a report states it. */
  source: string;
  advice: string;
  isWarning: boolean;
}

/**
 * Says who served the page, and whether to warn about that. Whoever serves the page could make it say anything, and the
 * page cannot prove otherwise.
 */
export function describeProvenance(policy: Policy | undefined): Provenance {
  if (location.protocol === 'file:') {
    const advice = 'This is the offline copy. It is as trustworthy as whoever gave you the file.';
    return { source: 'an offline copy', advice, isWarning: false };
  }
  const { host } = location;
  const here = new URL('.', location.href).href;
  const isHere = ({ url }: { url?: string }): boolean => urlOrUndefined(url) === here;
  if (policy?.logs.some(isHere)) {
    const advice =
      `This page came from ${host}, the log that you are checking, which could make it say anything. ` +
      'For an audit, use a witness’s copy, or an offline one from someone you trust.';
    return { source: `${host}, the log that was checked`, advice, isWarning: true };
  }
  const witness = policy?.witnesses.find(isHere);
  if (witness) {
    const source = `${host}, the witness ${witness.name} of the policy`;
    return {
      source,
      advice: `This page came from ${source}. For this page, you rely on that witness.`,
      isWarning: false,
    };
  }
  const advice =
    `This page came from ${host}, and is only as honest as that server. If it is the log that you audit, ` +
    'use a witness’s copy, or an offline one from someone you trust.';
  // Warn even though the policy does not list this address, since it may be the log under another name.
  return { source: host, advice, isWarning: policy !== undefined };
}
