import type { Authorship, SignedDecision } from '../authorship/check.js';
import { describeKey } from '../authorship/key-history.js';
import { quote } from '../errors.js';
import { formatTime } from '../time.js';
import { answeredAt } from '../verdict/poll.js';
import { verdictOf } from '../verdict/reasons.js';
import { adviseOnChain, type CallMode } from './advice.js';
import { explainChain } from './chain.js';
import type { Findings } from './findings.js';
import type { ChainReport } from './report.js';
import { AUTHOR_NOT_CHECKED } from './scope.js';
import { capitalise, formatCount, range, rangeWithVerb } from './words.js';

/** Builds a chain's report, and adds the result of checking its signed head, if one was given. */
export function explainSigned(decision: SignedDecision, call: CallMode, findings?: Findings): ChainReport {
  const { authorship, outcome, chainOutcome } = decision;
  const chainReport = explainChain({ ...decision, outcome: authorship ? chainOutcome : outcome }, call, findings);
  if (!authorship) return chainReport;
  const report = authorship.signed ? withSigner(chainReport, authorship) : chainReport;
  if (outcome === chainOutcome) return report;
  return { ...report, verdict: verdictOf(outcome), reason: outcome!.reason, ...describe(decision, call) };
}

function describe(decision: SignedDecision, call: CallMode): Pick<ChainReport, 'detail' | 'advice'> {
  const { error, keys, signed } = decision.authorship!;
  if (signed) {
    const all = decision.covered - decision.file.partial + decision.tail;
    const accept = `To accept them unsigned, add --allow-tail ${all - signed.records}.`;
    return {
      detail: describeUnsigned(signed.records, all),
      advice: [`Ask for a signed head of all ${formatCount(all)} records.`, accept],
    };
  }
  const keysReport = keys && explainChain(keys, call);
  if (decision.outcome!.cause === 'key-history') {
    // `--allow-tail` does not apply to the key history, so do not suggest it.
    const advice = keysReport!.advice.filter((step) => !step.includes('--allow-tail'));
    return { detail: `The key history is not confirmed. ${keysReport!.detail}`, advice };
  }
  const why = error?.message ?? `the key history fails as ${keysReport!.reason}. ${keysReport!.detail}`;
  return {
    detail: `The signed head does not count: ${why.replace(/\.$/, '')}.`,
    advice: adviseOnChain({ ...decision, failure: undefined }, call),
  };
}

function describeUnsigned(signed: number, all: number): string {
  return `${capitalise(rangeWithVerb(1, signed, 'is', 'are'))} signed, and ${rangeWithVerb(signed + 1, all, 'is', 'are')} not.`;
}

function withSigner(report: ChainReport, { signed, signedBy, keys }: Authorship): ChainReport {
  const { key, records, index, time, keys_chain: keysChain, key_ended: ended } = signed!;
  const answered = answeredAt(keys!.witnessing!.question, keys!.witnessing!.state);
  const validity =
    ended === null ? 'has not ended' : `ended at leaf ${ended} of the log, after the head was logged at leaf ${index}`;
  const checked = [
    `That the key ${key} signed ${range(1, records)}.`,
    `The key history ${quote(keysChain)} in full, against its anchors: the key is in it, and ${validity}.`,
  ];
  const last = report.records + (report.first_record ?? 1) - 1;
  const isPartial = records < last;
  const notChecked = isPartial ? [`Who wrote ${range(records + 1, last)}.`] : [];
  if (signedBy) checked.push(`That the key is ${describeKey(signedBy)}, or follows from it by signed rotations.`);
  else
    notChecked.push(
      "Who holds the key: anyone with the tenant's token can add one to the key history, under any name.",
    );
  notChecked.push(`When the head was signed: ${formatTime(time)} is the signer's own word.`);
  if (answered !== Infinity) notChecked.push(`Whether the key was revoked after ${formatTime(answered)}.`);

  return {
    ...report,
    detail: isPartial ? `${report.detail} ${describeUnsigned(records, last)}` : report.detail,
    // A bundle's answers about the key history may be older than those about the chain. The older time counts.
    as_of: answered < (report.as_of ?? Infinity) ? answered : report.as_of,
    checked: [...report.checked, ...checked],
    not_checked: report.not_checked.flatMap((sentence) => (sentence === AUTHOR_NOT_CHECKED ? notChecked : sentence)),
    signed,
  };
}
