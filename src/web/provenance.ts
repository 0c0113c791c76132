import type { Policy } from '../../proofs/tlog/policy.js';
import { urlOrNothing } from './fields.js';

interface Provenance {
  /** Where the page came from, for a report. */
  source: string;
  advice: string;
  isWarning: boolean;
}

/** A page is only as honest as whoever served it, and cannot prove otherwise. It can say who that was. */
export function provenanceOf(policy: Policy | undefined): Provenance {
  if (location.protocol === 'file:') {
    const advice = 'This is the offline copy. It is as trustworthy as whoever gave you the file.';
    return { source: 'an offline copy', advice, isWarning: false };
  }
  const { host } = location;
  const here = new URL('.', location.href).href;
  const isHere = ({ url }: { url?: string }): boolean => urlOrNothing(url) === here;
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
  // The log may be reached under a name that the policy does not use.
  return { source: host, advice, isWarning: policy !== undefined };
}
