import { quote } from '../errors.js';
import { formatTime } from '../time.js';
import type { VerifierKey } from '../tlog/keys.js';
import type { Report, Signed } from '../verdict/report.js';
import { AUTHOR_NOT_CHECKED } from '../verdict/scope.js';
import { describeKey } from './key-history.js';

/**
 * The report, with what a good signed head adds to it.
 * @param heardAt when the answers about the key history were made; Infinity if for this check.
 */
export function withSigner(report: Report, signed: Signed, heardAt: number, signedBy: VerifierKey | undefined): Report {
  const { key, records, index, key_ended: ended } = signed;
  const standing =
    ended === null ? 'has not ended' : `ended at leaf ${ended} of the log, after the head was logged at leaf ${index}`;
  const checked = [
    `That the key ${key} signed records 1 to ${records}.`,
    `The key history ${quote(signed.keys_chain)} in full, against its anchors: the key is in it, and ${standing}.`,
  ];
  const left = records < report.records ? [`Who wrote records ${records + 1} to ${report.records}.`] : [];
  if (signedBy) checked.push(`That the key is ${describeKey(signedBy)}, or follows from it by signed rotations.`);
  else left.push("Who holds the key: anyone with the tenant's token can add one to the key history, under any name.");
  left.push(`When the head was signed: ${formatTime(signed.time)} is the signer's own word.`);
  if (heardAt !== Infinity) left.push(`Whether the key was revoked after ${formatTime(heardAt)}.`);

  const partly = ` Records 1 to ${records} are signed, and records ${records + 1} to ${report.records} are not.`;
  return {
    ...report,
    detail: report.detail + (records < report.records ? partly : ''),
    // A bundle can be pieced together from answers of different ages.
    as_of: heardAt < (report.as_of ?? Infinity) ? heardAt : report.as_of,
    checked: [...report.checked, ...checked],
    not_checked: report.not_checked.flatMap((sentence) => (sentence === AUTHOR_NOT_CHECKED ? left : sentence)),
    signed,
  };
}
