import { isCount } from '../encoding.js';
import { AnchorlogError } from '../errors.js';
import type { ByteStream } from '../profiles/profile.js';
import { chooseReader } from '../profiles/registry.js';
import type { Policy } from '../tlog/policy.js';
import type { SourceFinder } from './answers.js';
import { Comparison } from './comparison.js';
import type { Finding, Report, UnconfirmedReason } from './report.js';
import { describeScope } from './scope.js';
import { bestCheckpoint, doubtfulStatuses, witnessedTimes } from './standing.js';
import { takeTestimony, type Testimony } from './testimony.js';

export interface VerifyOptions {
  /** Without one, only the file's own hashes are checked, and the verdict is never `verified`. */
  policy?: Policy;
  /** Required with a policy. */
  tenant?: string;
  /** Required with a policy: a file that could name itself could be swapped for another chain. */
  chain?: string;
  /** Required if the policy lists several logs. */
  origin?: string;
  /** By default the one that the anchors name, or else the one of the first record. */
  profile?: string;
  /** How many records may follow the last covered one. Default 0. */
  allowTail?: number;
  /** Unix seconds. Anchors taken after this time may lie past the file's end. */
  asOf?: number;
  /** Under `quorum none`, take the log's word that it hides no anchor. Default false. */
  trustLog?: boolean;
}

type Outcome = Pick<Report, 'verdict' | 'reason' | 'detail' | 'divergence'>;

/**
 * Reaches the verdict on one chain. The parties are asked before `input` is first read, because the file may be growing.
 * @throws `bad-argument` for a wrong call, and `unreadable` for a file that cannot be read as records.
 */
export async function judgeChain(input: ByteStream, options: VerifyOptions, findSource: SourceFinder): Promise<Report> {
  const { policy, tenant, chain } = options;
  checkOptions(options);
  const testimony = policy && (await takeTestimony({ ...options, policy, tenant: tenant!, chain: chain!, findSource }));

  const anchored = testimony && { tag: testimony.tag, anchors: testimony.evidence.anchors };
  const file = new Comparison({ tenant, chain, anchored });
  try {
    await file.read(chooseReader(testimony?.profile, options.profile), input);
  } catch (error) {
    // A split view outranks whatever is wrong with the file, even that it cannot be read.
    if (!testimony?.evidence.split) throw error;
  }

  const covered = testimony && !testimony.evidence.split ? Math.min(testimony.vouched, file.matched) : 0;
  const { verdict, reason, detail, divergence } = decide(file, testimony, covered, options);
  return {
    verdict,
    reason,
    detail,
    tenant: tenant ?? null,
    chain: chain ?? file.identity?.chain ?? null,
    profile: testimony?.profile ?? options.profile ?? file.identity?.profile ?? null,
    records: file.records,
    covered,
    divergence,
    checkpoint: testimony ? bestCheckpoint(testimony.policy, testimony.answers.all) : null,
    answered: testimony?.answers.answered.map(({ name }) => name) ?? [],
    silent: testimony?.answers.silent.map(({ party }) => party.name) ?? [],
    as_of: options.asOf ?? null,
    first_witnessed: null,
    last_witnessed: null,
    ...(testimony && witnessedTimes(testimony.policy, testimony.binding)),
    ...describeScope(file, testimony, covered),
    findings: [...doubtfulStatuses(testimony?.answers.all ?? []), ...findingsOf(file)],
  };
}

function checkOptions({ policy, tenant, chain, allowTail, asOf }: VerifyOptions): void {
  if (policy && (tenant === undefined || chain === undefined)) {
    const reason = 'a file that could name itself could be swapped for another chain';
    throw new AnchorlogError('bad-argument', `with a policy, the tenant and the chain must be given: ${reason}`);
  }
  if (!isCount(allowTail ?? 0)) throw new AnchorlogError('bad-argument', 'allowTail is not a whole number');
  if (!isCount(asOf ?? 0)) throw new AnchorlogError('bad-argument', 'asOf is not a whole number of Unix seconds');
}

function findingsOf({ unfinishedLine: line, records }: Comparison): Finding[] {
  if (line === undefined) return [];
  const message = `The file ends in the middle of a record, at line ${line}. It may still be being written.`;
  return [{ code: 'unfinished-record', message, record: records + 1, line }];
}

function decide(file: Comparison, testimony: Testimony | undefined, covered: number, options: VerifyOptions): Outcome {
  const split = testimony?.evidence.split;
  if (split) {
    const detail = `The log has signed two different histories: ${split}.`;
    return { verdict: 'failed', reason: 'split-view', detail, divergence: null };
  }
  const failure = file.failure(testimony?.required ?? 0);
  if (failure) return { verdict: 'failed', ...failure };

  const unconfirmed = (reason: UnconfirmedReason, detail: string): Outcome => {
    return { verdict: 'unconfirmed', reason, detail, divergence: null };
  };
  if (!testimony) return unconfirmed('no-policy', 'The hashes in the file fit, but with no policy nobody was asked.');
  if (testimony.policy.quorum === 'none' && options.trustLog !== true) {
    return unconfirmed('no-witness', 'The policy needs no witness, so only the log says what was anchored.');
  }
  if (!testimony.complete) {
    return unconfirmed('no-answer', 'Too few answered to rule out an anchor that the file does not reach.');
  }
  if (!testimony.evidence.whole) return unconfirmed('no-history', "Nobody gave the full list of the chain's anchors.");
  if (covered === 0) return unconfirmed('not-anchored', 'No witnessed anchor covers this file.');

  const tail = file.records + (file.unfinishedLine === undefined ? 0 : 1) - covered;
  const unaltered = `Records 1 to ${covered} are unaltered since they were anchored`;
  if (tail > (options.allowTail ?? 0)) {
    return unconfirmed('unanchored-tail', `${unaltered}, but no witnessed anchor covers the ${tail} after them.`);
  }
  const complete = `no anchored record is missing${options.asOf === undefined ? '' : ' as of the time given'}`;
  const allowed = tail > 0 ? ` The ${tail} after them are not covered, which was allowed.` : '';
  return { verdict: 'verified', reason: null, detail: `${unaltered}, and ${complete}.${allowed}`, divergence: null };
}
