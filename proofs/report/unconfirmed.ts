import { toHex } from '../encoding.js';
import { requiredLength } from '../verdict/as-of.js';
import type { Witnessing } from '../verdict/decide.js';
import type { Outcome } from '../verdict/reasons.js';
import { adviseOnPoll, type CallMode } from './advice.js';
import { describePoll } from './answers.js';
import { describeLacking } from './lacking.js';
import { describeDoubtfulStart } from './start.js';

export const ASK_FOR_NAMED_FILES =
  "Ask the owner for each chain's records as they were anchored, in files that are named for it.";

/** Says why a chain that has no file is neither missing nor excused. `lead` is a sentence that names the chain. */
export function describeUnconfirmed(
  outcome: Outcome,
  witnessing: Witnessing,
  call: CallMode & { series?: string },
): { lead: string; detail: string; advice: string[] } {
  const { question, state } = witnessing;
  const chain = `the chain with the tag ${toHex(state.tag)}`;
  const lead = `${call.series ? 'The series has' : 'A roster lists'} ${chain}, which has no file.`;
  if (outcome.cause === 'may-be-here') {
    return { lead, detail: 'It may be in a file that was not checked.', advice: [ASK_FOR_NAMED_FILES] };
  }
  if (outcome.cause === 'joined') {
    const advice = ['Ask for each generation in a file of its own.'];
    return { lead, detail: "It may be joined to the end of an earlier one's.", advice };
  }
  if (outcome.reason === 'no-key' || outcome.reason === 'no-format') {
    const [detail, step] = describeLacking(outcome, state.profile!);
    return { lead: `No file is named for ${chain}, and it cannot be looked for by content.`, detail, advice: [step] };
  }
  const doubt = describeDoubtfulStart(outcome, witnessing, requiredLength(question, state));
  if (doubt) return { lead, detail: doubt[0], advice: [doubt[1]] };
  const detail = describePoll(outcome, question, state, 'that it was anchored') ?? 'Nobody proves an anchor of it.';
  return { lead, detail, advice: adviseOnPoll(outcome, question, state, call)! };
}
