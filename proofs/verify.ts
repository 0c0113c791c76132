import { chainTag } from './anchor/names.js';
import {
  checkAuthorshipOptions,
  decideSigned,
  type AuthorshipOptions,
  type SignedDecision,
} from './authorship/check.js';
import { bundleEvidence } from './bundle/evidence.js';
import { inOrderOfContent, takeDescription, type ChainInput, type NamedFile } from './chain-input.js';
import { wrongCall } from './errors.js';
import {
  beginCheck,
  checkOptions,
  parseReadingOptions,
  type EvidenceCollector,
  type QuestionOptions,
  type ReadingOptions,
} from './options.js';
import { AAT } from './profiles/aat.js';
import type { ChainInput as Records } from './profiles/chain-files.js';
import type { ByteStream, Profile, Vocabulary } from './profiles/profile.js';
import { isDescribed, UnknownProfileError } from './profiles/registry.js';
import { explainSigned } from './report/authorship.js';
import { Findings } from './report/findings.js';
import { collectProvenance, HashedFile } from './report/provenance.js';
import type { Report } from './report/report.js';
import { NOTE_KEY, parseVkey, type SignatureCheck } from './tlog/keys.js';
import type { Policy } from './tlog/policy.js';
import { decideChain, type Witnessing } from './verdict/decide.js';
import { queryChain } from './verdict/query.js';
import { planReading } from './verdict/reading.js';
import { refuseIfRepacked } from './verdict/repacked.js';
import { verdictOf } from './verdict/reasons.js';

// The verification of one chain from end to end: collect the servers' answers, decide, and explain the decision.

export type { ChainInput, NamedFile };

export interface VerifyOptions extends QuestionOptions, ReadingOptions, AuthorshipOptions {
  /** Without one, only the file's own hashes are checked, and the verdict is never `verified`. */
  policy?: Policy;
  /** Required with a policy. */
  tenant?: string;
  /** Required with a policy: a file that could name itself could be swapped for another chain. */
  chain?: string;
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

interface Attempt {
  decision: SignedDecision;
  findings: Findings;
  hashed: HashedFile[];
}

/** Options that only our own command and web page pass. They are not public API. */
export interface InternalVerifyOptions {
  /** Receives the servers' checked answers, for a caller that shows more of them than a report holds. */
  onState?: (witnessing: Witnessing) => void;
  signatureCheck?: SignatureCheck;
}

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
  { onState, signatureCheck }: InternalVerifyOptions = {},
): Promise<Report> {
  const { policy, tenant, chain, profile, vocabulary } = options;
  checkOptions(options);
  checkAuthorshipOptions(options);
  if (policy && (tenant === undefined || chain === undefined)) {
    const reason = 'a file that could name itself could be swapped for another chain';
    throw wrongCall(`with a policy, the tenant and the chain must be given: ${reason}`);
  }
  const openedBy = options.openedBy === undefined ? undefined : parseVkey(options.openedBy, NOTE_KEY);
  const reading = parseReadingOptions(options);
  const check = policy && beginCheck({ ...options, policy }, collect, signatureCheck);
  try {
    // Ask the servers before reading the file. A live file keeps growing, so an answer that came after the read could
    // name an anchor past the end that was read.
    const { context } = check ?? {};
    const witnessing = context && {
      question: context.question,
      state: await queryChain(context, chainTag(tenant!, chain!)),
    };
    if (witnessing) onState?.(witnessing);
    const state = witnessing?.state;
    const { input, descriptions, file: described } = await takeDescription(given, state, reading.descriptions);
    const subject = { tenant, chain, profile, vocabulary, openedBy, ...reading, descriptions };

    const decideOn = async (files: ChainInput): Promise<Attempt> => {
      const [hashed, findings] = [[] as HashedFile[], new Findings(witnessing)];
      const decide = options.signedHead === undefined ? decideChain : decideSigned;
      const decision = await decide(witnessing, subject, withHashing(files, hashed), findings, context, options);
      return { decision, findings, hashed };
    };
    let attempt = await decideOn(input);
    // Files are mostly given in order, so their content is searched for one only if they fail as they are.
    if (attempt.decision.failure && verdictOf(attempt.decision.outcome) === 'failed') {
      const plan = await planReading(state, subject);
      const ordered = await inOrderOfContent(input, state, plan);
      if (ordered && ordered.matched > attempt.decision.file.matched) attempt = await decideOn(ordered.input);
      else if (attempt.decision.file.matched === 0 && 'open' in input) await refuseIfRepacked(input, state, plan);
    }
    const { decision, findings, hashed } = attempt;
    if (described?.stored) hashed.push(new HashedFile(described.name, described.stored, described.packing));
    if (decision.outcome?.reason === 'no-format' && !isDescribed(decision.profile!))
      throw new UnknownProfileError(decision.profile!);
    if (openedBy && (decision.profile ?? AAT) !== AAT)
      throw wrongCall(`only a chain of the profile ${AAT} has a signed opening`);

    return {
      ...explainSigned(decision, check?.call ?? {}, findings),
      ...(await collectProvenance(context?.question, hashed)),
    };
  } finally {
    check?.close();
  }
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
