import { isCount } from '../encoding.js';
import { AnchorlogError } from '../errors.js';
import { OtherTextError } from '../json/records.js';
import { AAT } from '../profiles/aat.js';
import type { Profile, Reader, Vocabulary } from '../profiles/profile.js';
import { chooseReader, profileName } from '../profiles/registry.js';
import { formatTime } from '../time.js';
import { NOTE_KEY, parseVkey } from '../tlog/keys.js';
import { anchoredLength } from './answers.js';
import { Comparison, type ChainInput, type Subject } from './comparison.js';
import {
  doubtAge,
  doubtAnswers,
  doubtAsOf,
  splitView,
  timeOfVerdict,
  unconfirmed,
  type Outcome,
  type Tolerance,
} from './outcome.js';
import type { Report } from './report.js';
import {
  AUTHOR_NOT_CHECKED,
  describeAnchors,
  describeFile,
  joinScopes,
  NEVER_CHECKED,
  OTHERS_NOT_CHECKED,
} from './scope.js';
import { bestCheckpoint, doubtfulStatuses, witnessedStretches, witnessedTimes } from './standing.js';
import type { Testimony } from './testimony.js';

const DAY = 86_400;

/** What may be asked of any chain. */
export interface ChainRules extends Tolerance {
  /** How many records may follow the last covered one. Default 0. */
  allowTail?: number;
  /** The only event types that an `aat-ref-1` chain may hold. */
  vocabulary?: Vocabulary;
  /** In seconds, how long after its own time a record may be witnessed without a finding. Default a day. */
  lateAfter?: number;
}

export interface ChainOptions extends ChainRules {
  /** Required with a policy. */
  tenant?: string;
  /** Required with a policy: a file that could name itself could be swapped for another chain. */
  chain?: string;
  /** A built-in one's name, or your own. By default the one that the anchors name, or else that of the first record. */
  profile?: string | Profile;
  /** The vkey that must have signed the opening of an `aat-ref-1` chain. */
  openedBy?: string;
}

/** For a caller that shows more of the answers than a report holds. */
export interface Onlooker {
  onTestimony?: (testimony: Testimony, chain: string) => void;
}

/** @throws `bad-argument` */
export function checkRules(rules: ChainRules): void {
  const wrong = (['allowTail', 'asOf', 'maxAge', 'lateAfter'] as const).find((name) => !isCount(rules[name] ?? 0));
  if (wrong) throw new AnchorlogError('bad-argument', `${wrong} is not a whole number`);
}

/**
 * Holds a chain against what was said of it, or, with no testimony, against itself.
 * @param reader in place of the profile's own, one that asks more of each record.
 * @throws `bad-argument` for a wrong call, and `unreadable` for a file that cannot be read as records.
 */
export async function judge(
  input: ChainInput,
  testimony: Testimony | undefined,
  options: ChainOptions & Pick<Subject, 'onRecord'> & Onlooker,
  reader?: Reader,
): Promise<Report> {
  if (testimony) options.onTestimony?.(testimony, options.chain!);
  const file = new Comparison(subjectOf(testimony, options));
  let unread: Outcome | undefined;
  try {
    await file.read(reader ?? chooseReader(testimony?.profile, options.profile), input);
  } catch (error) {
    if (error instanceof OtherTextError && !reader) unread = doubtProfile(testimony, options);
    // A split view outranks whatever is wrong with the file, even that it cannot be read.
    if (!unread && !testimony?.evidence.split) throw error;
  }
  const profile = testimony?.profile ?? profileName(options.profile) ?? file.identity?.profile ?? null;
  if (options.openedBy !== undefined && (profile ?? AAT) !== AAT) {
    throw new AnchorlogError('bad-argument', `only a chain of the profile ${AAT} has a signed opening`);
  }

  const split = splitView(testimony?.evidence.split);
  const covered = testimony && !split ? Math.min(testimony.vouched, file.matched) : 0;
  const failure = split ? undefined : file.failure(testimony?.required ?? 0);
  const outcome: Outcome = failure
    ? { verdict: 'failed', ...failure }
    : (split ?? unread ?? confirm(file, testimony, covered, options));
  const unused = options.vocabulary && profile !== AAT ? [`The vocabulary: only ${AAT} records have event types.`] : [];
  const unknown = [...unused, ...NEVER_CHECKED, AUTHOR_NOT_CHECKED, OTHERS_NOT_CHECKED];
  return {
    verdict: outcome.verdict,
    reason: outcome.reason,
    detail: outcome.detail,
    tenant: options.tenant ?? null,
    chain: options.chain ?? file.identity?.chain ?? null,
    profile,
    records: file.records,
    covered,
    divergence: failure?.divergence ?? null,
    checkpoint: testimony ? bestCheckpoint(testimony.panel.policy, testimony.answers.all) : null,
    answered: testimony?.answers.answered.map(({ name }) => name) ?? [],
    silent: testimony?.answers.silent.map(({ party }) => party.name) ?? [],
    as_of: testimony ? timeOfVerdict(testimony) : (options.asOf ?? null),
    first_witnessed: null,
    last_witnessed: null,
    ...(testimony && witnessedTimes(testimony.panel.policy, testimony.binding)),
    ...joinScopes(describeFile(file), describeAnchors(file, testimony, covered), { not_checked: unknown }),
    findings: [...doubtfulStatuses(testimony?.answers.all ?? []), ...file.findings.list()],
  };
}

function subjectOf(testimony: Testimony | undefined, options: ChainOptions & Pick<Subject, 'onRecord'>): Subject {
  const { tenant, chain, vocabulary, onRecord, lateAfter = DAY } = options;
  const openedBy = options.openedBy === undefined ? undefined : parseVkey(options.openedBy, NOTE_KEY);
  const subject = { tenant, chain, vocabulary, openedBy, onRecord };
  if (!testimony) return subject;
  const { panel, tag, binding, evidence } = testimony;
  const stretches = witnessedStretches(panel.policy, binding, evidence.anchors);
  return { ...subject, anchored: { tag, anchors: evidence.anchors }, lateness: { allowed: lateAfter, stretches } };
}

/** Text that names no profile may be a sound chain of lines, which only the answers that are lacking could tell. */
function doubtProfile(testimony: Testimony | undefined, options: ChainOptions): Outcome | undefined {
  if (!testimony || (testimony.profile ?? options.profile) !== undefined) return undefined;
  const doubt = doubtAnswers(testimony, options, 'an anchor of this chain');
  return doubt && { ...doubt, detail: `${doubt.detail} No answer names the file's profile, so it was not read.` };
}

/** For a file in which nothing was found wrong. */
function confirm(file: Comparison, testimony: Testimony | undefined, covered: number, rules: ChainRules): Outcome {
  if (!testimony) return unconfirmed('no-policy', 'Nothing in the file is wrong, but with no policy nobody was asked.');
  const doubt = doubtAnswers(testimony, rules, 'an anchor that the file does not reach');
  if (doubt) return doubt;
  if (!testimony.evidence.whole) return unconfirmed('no-history', "Nobody gave the full list of the chain's anchors.");
  if (covered === 0) return unconfirmed('not-anchored', 'No witnessed anchor covers this file.');
  const anchored = testimony.answers.all.filter(({ latest }) => latest);
  const isShort = !testimony.beganLater && anchored.some((answer) => anchoredLength(answer) > file.records);
  const unknownThen = isShort ? doubtAsOf(testimony.panel, anchored, 'an anchor of this chain') : undefined;
  if (unknownThen) return unknownThen;

  const tail = file.records + (file.unfinishedLine === undefined ? 0 : 1) - covered;
  const unaltered = `Records 1 to ${covered} are unaltered since they were anchored`;
  if (tail > (rules.allowTail ?? 0)) {
    return unconfirmed('unanchored-tail', `${unaltered}, but no witnessed anchor covers the ${tail} after them.`);
  }
  const time = timeOfVerdict(testimony);
  const complete = `no anchored record is missing${time === null ? '' : ` as of ${formatTime(time)}`}`;
  const allowed = tail > 0 ? ` The ${tail} after them are not covered, which was allowed.` : '';
  return (
    doubtAge(testimony, rules) ?? {
      verdict: 'verified',
      reason: null,
      detail: `${unaltered}, and ${complete}.${allowed}`,
    }
  );
}
