// The sentences that explain a folder's verdict. folder.ts gathers the facts, and chooses among them.

import { shellWord } from '../shell-word.js';
import { formatTime } from '../time.js';
import type { SkippedFile } from '../verdict/folder/files.js';
import type { FolderReport, MissingChain } from './report.js';
import { describeSkipped } from './skipped.js';
import { adviseSince } from './start.js';
import { ASK_FOR_NAMED_FILES } from './unconfirmed.js';
import { between, countWithNoun, describeMissing, firstFew } from './words.js';

export type Explanation = Pick<FolderReport, 'detail' | 'advice'>;

/** @param weakTimes the clauses that name the records of which the witnessed times say less. */
export function describeVerified(report: FolderReport, series: string | undefined, weakTimes: string): string {
  const { chains, as_of: asOf, since, expired, skipped } = report;
  let first = Infinity;
  let last = 0;
  for (const { witnessed, covered, first_record: start } of chains) {
    for (const { from, to, time } of witnessed) {
      if (from >= start! + covered || to < start!) continue;
      first = Math.min(first, time);
      last = Math.max(last, time);
    }
  }
  const tails = allowedTails(chains);
  const from = since === null ? '' : ` from ${formatTime(since)} on`;
  const until = asOf === null ? '' : ` as of ${formatTime(asOf)}`;
  const whose = series ? `was anchored of ${series}` : 'the tenant anchored';
  const all = since === null && !series ? `Every chain that ${whose}` : `Everything that ${whose}${from}`;
  const fixed = `whole and unaltered since its records were witnessed ${between(first, last)}`;
  return (
    (first === Infinity
      ? `No record is here, and none was anchored${from}${until}.`
      : `${all} is here${until}, ${fixed}${weakTimes}.`) +
    (expired.length > 0
      ? ` ${countWithNoun(expired.length, series ? 'older generation' : 'older chain')} ${expired.length === 1 ? 'has' : 'have'} expired.`
      : '') +
    (tails > 0 ? ` No anchor covers ${countWithNoun(tails, 'record')} at the chains' ends, which was allowed.` : '') +
    (skipped.length > 0
      ? ` ${countWithNoun(skipped.length, 'file')} ${skipped.length === 1 ? 'was' : 'were'} passed over.`
      : '')
  );
}

export function allowedTails(chains: FolderReport['chains']): number {
  return chains.reduce((sum, it) => sum + (it.verdict === 'verified' ? it.records - it.covered : 0), 0);
}

export function askForMissing(count: number): string {
  return `Ask the owner for ${count === 1 ? 'this chain' : 'these chains'}.`;
}

export function describeMissingChains(missing: readonly MissingChain[], summary: string, dating: string): Explanation {
  const detail = `${summary}: ${firstFew(missing.map(describeMissing), '; ')}.${dating}`;
  const ask = askForMissing(missing.length);
  const naming = 'To learn a name, ask for the output of "anchorlog chains", and give that file with --expect.';
  return { detail, advice: missing.every(({ name }) => name !== null) ? [ask] : [ask, naming] };
}

/** Suggests a period if nothing that is missing is newer than the last record of any chain that is here. */
export function adviseOnRetention({ since, chains, missing_chains: missing }: FolderReport): string[] {
  const latest = (times: (number | null)[]): number => times.reduce<number>((a, b) => Math.max(a, b ?? Infinity), 0);
  const lastAbsent = latest(missing!.map(({ last_witnessed }) => last_witnessed));
  const areOldest = chains.length > 0 && chains.every(({ last_witnessed }) => (last_witnessed ?? 0) >= lastAbsent);
  return since === null && areOldest ? [adviseSince(lastAbsent)] : [];
}

export function describeUnchecked(
  skipped: readonly SkippedFile[],
  mayHoldChain: boolean,
  isSeries: boolean,
): Explanation {
  const unchecked = skipped.filter(({ isPassedOver }) => !isPassedOver).sort((a, b) => (a.file < b.file ? -1 : 1));
  const files = unchecked.map(({ file }) => file);
  const [was, it] = files.length === 1 ? ['was', 'it'] : ['were', 'them'];
  // Do not suggest excluding an overlapping part whose further records were needed: that would truncate its chain.
  const needless = unchecked.filter(({ code }) => code !== 'needed-overlap').map(({ file }) => file);
  // The glob must match this file alone, so it starts at the folder and its special characters are escaped.
  const glob = needless[0]?.replace(/^[^/]*$/, './$&').replace(/[\\*?[\]{}()!#]/g, '\\$&');
  const exclude = isSeries
    ? `Ask the owner about ${it}, and leave out any file that is not of this series.`
    : glob &&
      `Ask the owner about ${it}. To pass over a file that you do not rely on, name it as in --exclude ${shellWord(glob)}`;
  if (mayHoldChain) {
    const causes = firstFew(
      unchecked.map((one) => `${one.file}: ${describeSkipped(one)}`),
      '; ',
    );
    return {
      detail: `A chain has no file that counts, but may be in one that was not checked. ${causes}.`,
      advice: [ASK_FOR_NAMED_FILES],
    };
  }
  const askForParts = needless.length < files.length && 'Ask the owner for parts that do not overlap.';
  return {
    detail: `${countWithNoun(files.length, 'file')} ${isSeries ? '' : 'in the folder '}${was} not checked, and may hold anything: ${firstFew(files)}.`,
    advice: [askForParts, exclude].filter((step) => typeof step === 'string'),
  };
}
