import { chainTag, isChainName } from './anchor/names.js';
import { checkSeries } from './audit.js';
import {
  checkAuthorshipOptions,
  decideSigned,
  type AuthorshipOptions,
  type SignedDecision,
} from './authorship/check.js';
import { bundleEvidence } from './bundle/evidence.js';
import {
  findStart,
  inOrderOfContent,
  listFiles,
  reopened,
  takeDescription,
  type ChainInput,
  type NamedFile,
} from './chain-input.js';
import { isCount } from './encoding.js';
import { AnchorlogError, wrongCall } from './errors.js';
import { NotJsonProfileError } from './json/records.js';
import {
  beginCheck,
  checkOptions,
  parseReadingOptions,
  type EvidenceCollector,
  type InternalVerifyOptions,
  type QuestionOptions,
  type ReadingOptions,
  type StartedCheck,
} from './options.js';
import { AAT } from './profiles/aat.js';
import type { ChainInput as Records } from './profiles/chain-files.js';
import { LINES } from './profiles/lines.js';
import type { ByteStream, Profile, Vocabulary } from './profiles/profile.js';
import { isDescribed, UnknownProfileError } from './profiles/registry.js';
import { adviseOnName } from './report/advice.js';
import { explainSigned } from './report/authorship.js';
import { Findings } from './report/findings.js';
import { collectProvenance, HashedFile } from './report/provenance.js';
import type { Report } from './report/report.js';
import { NOTE_KEY, parseVkey } from './tlog/keys.js';
import type { Policy } from './tlog/policy.js';
import { readChainState } from './verdict/chain-state.js';
import { decideChain, decideWithinPeriod } from './verdict/decide.js';
import { findReader, planReading, type ChainSubject } from './verdict/reading.js';
import { refuseIfRepacked } from './verdict/placing/repacked.js';
import { queryLatest } from './verdict/query.js';
import { verdictOf, worstOf, type Outcome } from './verdict/reasons.js';
import { checkSeriesEnd, queryNamed, type NamedChain } from './verdict/series.js';
import { anchoredProfile } from './verdict/statuses.js';

// The verification of one chain from end to end: collect the servers' answers, decide, and explain the decision.

export type { ChainInput, NamedFile };

export interface VerifyOptions extends QuestionOptions, ReadingOptions, AuthorshipOptions {
  /** Without one, only the file's own hashes are checked, and the verdict is never `verified`. */
  policy?: Policy;
  /** Required with a policy. */
  tenant?: string;
  /**
   * Required with a policy: a file that could name itself could be swapped for another chain. The name of a rotated file
   * means its whole series, and one with a number, such as `app.log#1`, that generation alone.
   */
  chain?: string;
  /** The position of the first record, for records that do not carry it and have no position file. Default 1. */
  firstRecord?: number;
  /**
   * The name of a built-in profile, or a profile of your own. Default: the profile that the anchors name, or else that
   * of the first record.
   */
  profile?: string | Profile;
  /** The only event types that an `aat-ref-1` chain may hold. */
  vocabulary?: Vocabulary;
  /** The vkey that must have signed the opening of an `aat-ref-1` chain. */
  openedBy?: string;
}

interface Attempt extends SignedDecision {
  findings: Findings;
  hashed: HashedFile[];
}

/** What the servers said before the files were read. */
type Asked = NamedChain & { check: StartedCheck };

/**
 * Reaches the verdict on one chain with no I/O: from `options.bundle`, or else from the file alone.
 * @throws `bad-argument` for a wrong call, and `unreadable` for a file that cannot be read as records.
 */
export function verifyOffline(input: ChainInput, options: VerifyOptions): Promise<Report> {
  return verifyWith(() => bundleEvidence(), input, options);
}

/** Reaches the verdict on one chain, with the answers from `options.bundle` or else from `collect`. */
export async function verifyWith(
  collect: EvidenceCollector,
  given: ChainInput,
  options: VerifyOptions,
  { onState, signatureCheck, workers }: InternalVerifyOptions = {},
): Promise<Report> {
  const { policy, tenant, chain, profile, vocabulary, since, firstRecord } = options;
  checkOptions(options);
  checkAuthorshipOptions(options);
  if (policy && (tenant === undefined || chain === undefined)) {
    const reason = 'a file that could name itself could be swapped for another chain';
    throw wrongCall(`with a policy, the tenant and the chain must be given: ${reason}`);
  }
  if (firstRecord !== undefined && !(isCount(firstRecord) && firstRecord > 0))
    throw wrongCall('firstRecord counts from 1');
  const openedBy = options.openedBy === undefined ? undefined : parseVkey(options.openedBy, NOTE_KEY);
  const subject = { tenant, chain, profile, vocabulary, openedBy, since, workers, ...parseReadingOptions(options) };
  if (!policy) return verifyOneChain(undefined, given, subject, options, onState);

  const check = beginCheck({ ...options, policy }, collect, signatureCheck);
  try {
    // Ask the servers before reading the file. A live file keeps growing, so an answer that came after the read could
    // name an anchor past the end that was read.
    const asked = { ...(await queryNamed(check.context, tenant!, chain!)), check };
    if (!anchoredProfile(asked.poll.answers)) check.call.nearName = await findNearName(check, tenant!, chain!);
    if ((asked.series?.generations.size ?? 1) === 1)
      return await verifyOneChain(asked, given, { ...subject, chain: asked.chain }, options, onState);
    if ([firstRecord, options.signedHead, openedBy].some((option) => option !== undefined))
      throw wrongCall(`${chain} was rotated; for a position or a signature name one generation, as in ${chain}#1`);
    const wanted = { ...subject, tenant: tenant!, series: chain! };
    return await checkSeries(check, await listFiles(given), wanted, asked.series!, onState);
  } catch (cause) {
    // With no anchor to name its profile, a plain log cannot even be read.
    const { nearName } = check.call;
    if (nearName === undefined || !(cause instanceof NotJsonProfileError)) throw cause;
    throw new AnchorlogError('unreadable', adviseOnName(nearName), { cause });
  } finally {
    check.close();
  }
}

/** Looks for an anchored chain whose name differs from this one only in capitals or spaces. It is used only in advice. */
async function findNearName(
  { context, names }: StartedCheck,
  tenant: string,
  chain: string,
): Promise<string | undefined> {
  const plain = (name: string): string => name.trim().toLowerCase();
  const near = new Set([chain.trim(), plain(chain), names.find((name) => plain(name) === plain(chain))]);
  for (const name of [...near].filter(isChainName).filter((name) => name !== chain))
    if (anchoredProfile((await queryLatest(context, chainTag(tenant, name))).answers)) return name;
  return undefined;
}

async function verifyOneChain(
  asked: Asked | undefined,
  given: ChainInput,
  { descriptions: known = [], ...wanted }: ChainSubject,
  options: VerifyOptions,
  onState: InternalVerifyOptions['onState'],
): Promise<Report> {
  const context = asked?.check.context;
  const anchoredAs = anchoredProfile(asked?.poll.answers ?? []);
  const { descriptions, ...described } = await takeDescription(given, anchoredAs, known);
  // If no reader can be found, the decision says why.
  const { reader } = await findReader(anchoredAs, { ...wanted, descriptions }).catch(() => ({ reader: undefined }));
  const located = await findStart(described.input, reader, wanted.chain);
  const start = options.firstRecord === undefined || located.file ? located.start : { first: options.firstRecord };
  if (start.first > 1 && anchoredAs === LINES && !start.head)
    throw wrongCall(
      'this chain is not private, so a part of it needs the position file that "anchorlog extract" writes',
    );
  if (start.first > 1 && wanted.openedBy) throw wrongCall("a chain's opening is in its first record, which is absent");
  const { input } = located;
  const canReopen = reopened(input) !== undefined;
  // Workers read ahead. A pipe may have no more to give, and whether it was read to its end shows in the report.
  const subject = { ...wanted, descriptions, start, workers: canReopen ? wanted.workers : undefined };

  const attempt = async (files: ChainInput, last: number): Promise<Attempt> => {
    const state = asked && (await readChainState(context!, asked.tag, asked.poll, { first: start.first, last }));
    const witnessing = state && { question: context!.question, state: { ...state, seriesSince: asked.seriesSince } };
    const [hashed, findings] = [[] as HashedFile[], new Findings(witnessing)];
    const decide = options.signedHead === undefined ? decideChain : decideSigned;
    const decision = await decide(witnessing, subject, withHashing(files, hashed), findings, context, options);
    return { ...decision, findings, hashed };
  };
  const isRepeatable = canReopen && options.signedHead === undefined;
  const decideOn = (files: ChainInput): Promise<Attempt> =>
    isRepeatable
      ? decideWithinPeriod((last) => attempt(last === 0 ? files : reopened(files)!, last))
      : attempt(files, Infinity);

  let decision = await decideOn(input);
  // Files are mostly given in order, so their content is searched for one only if they fail as they are.
  if (decision.failure && verdictOf(decision.outcome) === 'failed') {
    const state = decision.witnessing?.state;
    const plan = await planReading(state, subject);
    const ordered = await inOrderOfContent(input, state, plan);
    if (ordered && ordered.matched > decision.file.matched) decision = await decideOn(ordered.input);
    else if (decision.file.matched === 0 && 'open' in input) await refuseIfRepacked(input, state, plan);
  }
  const { findings, hashed, witnessing, outcome, profile } = decision;
  if (witnessing) onState?.(witnessing);
  for (const file of [described.file, located.file])
    if (file?.stored) hashed.push(new HashedFile(file.name, file.stored, file.packing));
  if (outcome?.reason === 'no-format' && !isDescribed(profile!)) throw new UnknownProfileError(profile!);
  if (wanted.openedBy && (profile ?? AAT) !== AAT)
    throw wrongCall(`only a chain of the profile ${AAT} has a signed opening`);

  const withSeries = (one: Outcome | undefined): Outcome | undefined =>
    worstOf(one, asked && checkSeriesEnd(context!, asked.series));
  const final = { ...decision, outcome: withSeries(outcome), chainOutcome: withSeries(decision.chainOutcome) };
  return {
    ...explainSigned(final, asked?.check.call ?? {}, findings),
    ...(await collectProvenance(context?.question, hashed)),
  };
}

/** Wraps the input so that each file is hashed as it is read, and adds each file to `hashed`. */
function withHashing(input: ChainInput, hashed: HashedFile[]): Records {
  const hashFile = ({ name, bytes, stored, packing }: Partial<NamedFile> & Pick<NamedFile, 'bytes'>): ByteStream => {
    hashed.push(new HashedFile(name ?? null, stored, packing));
    return hashed.at(-1)!.through(bytes);
  };
  if (!('files' in input)) return hashFile('bytes' in input && 'name' in input ? input : { bytes: input });
  function* hashEach(files: Iterable<NamedFile>): Generator<{ name: string; bytes: ByteStream }> {
    for (const file of files) yield { name: file.name, bytes: hashFile(file) };
  }
  // Keep a generator lazy: it may open each file only when that file is needed.
  return { files: Array.isArray(input.files) ? [...hashEach(input.files)] : hashEach(input.files) };
}
