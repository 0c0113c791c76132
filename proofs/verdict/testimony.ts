import { anchoredLength, askStatus, type Answer } from './answers.js';
import { gatherEvidence, type Evidence } from './evidence.js';
import type { Answers, Panel } from './panel.js';
import { scanForSilent, type Scanned } from './scan.js';
import { assuranceOf, vouchedLength, type Assurance } from './standing.js';

/** All that the log and its witnesses say of one chain. */
export interface Testimony extends Assurance {
  panel: Panel;
  tag: Uint8Array;
  answers: Answers<Answer>;
  /** The answers to the question that decides how long the file must be. */
  binding: Answer[];
  evidence: Evidence;
  profile?: string;
  /** How many records the file must have. */
  required: number;
  /** The longest anchor whose vouchers meet the quorum. */
  vouched: number;
  /** Whether rosters show that the witnesses had the tenant by the as-of time, and not yet this chain. */
  beganLater?: boolean;
}

export async function takeTestimony(panel: Panel, tag: Uint8Array, { scan = false } = {}): Promise<Testimony> {
  const answers = await panel.poll((party, question) => askStatus(panel, party, tag, question));
  return weighAnswers(panel, tag, scan ? await scanForSilent(panel, tag, answers) : { answers });
}

export async function weighAnswers(panel: Panel, tag: Uint8Array, { answers, split }: Scanned): Promise<Testimony> {
  const binding = answers.all.filter(({ asOf }) => asOf === panel.asOf);
  const evidence = await gatherEvidence(tag, answers.all);
  return {
    ...assuranceOf(panel.policy, answers),
    panel,
    tag,
    answers,
    binding,
    evidence: { ...evidence, split: split ?? evidence.split },
    profile: answers.all.find(({ latest }) => latest)?.latest?.anchor.profile,
    required: Math.max(0, ...binding.map(anchoredLength)),
    vouched: vouchedLength(panel.policy, answers.all),
  };
}
