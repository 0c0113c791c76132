import { randomBytes } from '@noble/hashes/utils.js';
import { chainTag } from '../anchor/names.js';
import { toHex } from '../encoding.js';
import { chooseOrigin, type Policy } from '../tlog/policy.js';
import { anchoredLength, gatherAnswers, partiesOf, type Answer, type Answers, type SourceFinder } from './answers.js';
import { gatherEvidence, type Evidence } from './evidence.js';
import { areComplete, vouchedLength } from './standing.js';

/** Whom to ask, and about what. All of it comes from the person verifying, never from the file. */
export interface Trust {
  policy: Policy;
  tenant: string;
  chain: string;
  origin?: string;
  asOf?: number;
  findSource: SourceFinder;
}

/** All that the log and its witnesses say of one chain. */
export interface Testimony {
  policy: Policy;
  tag: Uint8Array;
  asOf?: number;
  answers: Answers;
  /** The answers to the question that decides how long the file must be. */
  binding: Answer[];
  evidence: Evidence;
  profile?: string;
  complete: boolean;
  /** How many records the file must have. */
  required: number;
  /** The longest anchor whose vouchers meet the quorum. */
  vouched: number;
}

export function newNonce(): string {
  return toHex(randomBytes(16));
}

export async function takeTestimony({ policy, asOf, ...trust }: Trust): Promise<Testimony> {
  const origin = chooseOrigin(policy, trust.origin);
  const tag = chainTag(trust.tenant, trust.chain);
  const nonce = newNonce();
  const answers = await gatherAnswers(partiesOf(policy, origin, trust.findSource), {
    policy,
    origin,
    tag,
    nonce,
    asOf,
  });
  const binding = answers.all.filter(({ status }) => status.asOf === asOf);
  return {
    policy,
    tag,
    asOf,
    answers,
    binding,
    evidence: await gatherEvidence(tag, answers.all),
    profile: answers.all.find(({ latest }) => latest)?.latest?.anchor.profile,
    complete: areComplete(policy, answers),
    required: Math.max(0, ...binding.map(anchoredLength)),
    vouched: vouchedLength(policy, answers.all),
  };
}
