import { chainTag } from './anchor/names.js';
import { checkAuthorshipOptions, decideSigned, type AuthorshipOptions } from './authorship/check.js';
import { bundleEvidence } from './bundle/evidence.js';
import { beginCheck, checkOptions, refuseCall, type Collector, type QuestionOptions } from './options.js';
import { AAT } from './profiles/aat.js';
import type { ChainInput as Records } from './profiles/chain-files.js';
import type { ByteStream, Profile, Vocabulary } from './profiles/profile.js';
import { explainSigned } from './report/authorship.js';
import { basisOf, HashedFile } from './report/basis.js';
import { Findings } from './report/findings.js';
import type { Report } from './report/report.js';
import { NOTE_KEY, parseVkey, type SignatureCheck } from './tlog/keys.js';
import type { Policy } from './tlog/policy.js';
import { decideChain, type Witnessing } from './verdict/decide.js';
import { queryChain } from './verdict/query.js';

// The check of one chain from end to end: collect, decide, explain.

export interface NamedFile {
  name: string;
  bytes: ByteStream;
  /** Opens the file as it is stored, for its hash in the report if it is packed or is not read to its end. */
  stored?: () => ByteStream;
}

/** One file, or several that follow each other as one chain. */
export type ChainInput = ByteStream | NamedFile | { files: Iterable<NamedFile> };

export interface VerifyOptions extends QuestionOptions, AuthorshipOptions {
  /** Without one, only the file's own hashes are checked, and the verdict is never `verified`. */
  policy?: Policy;
  /** Required with a policy. */
  tenant?: string;
  /** Required with a policy: a file that could name itself could be swapped for another chain. */
  chain?: string;
  /** A built-in one's name, or your own. By default the one that the anchors name, or else that of the first record. */
  profile?: string | Profile;
  /** The only event types that an `aat-ref-1` chain may hold. */
  vocabulary?: Vocabulary;
  /** The vkey that must have signed the opening of an `aat-ref-1` chain. */
  openedBy?: string;
}

/** What only the command and the page pass. */
export interface CallerOptions {
  /** For a caller that shows more of the answers than a report holds. */
  onState?: (witnessing: Witnessing, chain: string) => void;
  signatureCheck?: SignatureCheck;
}

/**
 * Reaches the verdict on one chain with no I/O: from `options.bundle`, or else from the file alone.
 * @throws `bad-argument` for a wrong call, and `unreadable` for a file that cannot be read as records.
 */
export function verifyOffline(input: ChainInput, options: VerifyOptions): Promise<Report> {
  return verifyWith(() => bundleEvidence(), input, options);
}

export async function verifyWith(
  collect: Collector,
  input: ChainInput,
  options: VerifyOptions,
  { onState, signatureCheck }: CallerOptions = {},
): Promise<Report> {
  const { policy, tenant, chain, profile, vocabulary } = options;
  checkOptions(options);
  checkAuthorshipOptions(options);
  if (policy && (tenant === undefined || chain === undefined)) {
    const reason = 'a file that could name itself could be swapped for another chain';
    refuseCall(`with a policy, the tenant and the chain must be given: ${reason}`);
  }
  const openedBy = options.openedBy === undefined ? undefined : parseVkey(options.openedBy, NOTE_KEY);
  const subject = { tenant, chain, profile, vocabulary, openedBy };
  const check = policy && beginCheck({ ...options, policy }, collect, signatureCheck);
  try {
    // The servers are asked before the input is first read, because the file may be growing.
    const { context } = check ?? {};
    const witnessing = context && {
      question: context.question,
      state: await queryChain(context, chainTag(tenant!, chain!)),
    };
    if (witnessing) onState?.(witnessing, chain!);

    const [hashed, findings] = [[] as HashedFile[], new Findings(witnessing)];
    const decide = options.signedHead === undefined ? decideChain : decideSigned;
    const decision = await decide(witnessing, subject, hashing(input, hashed), findings, context, options);
    if (openedBy && (decision.profile ?? AAT) !== AAT)
      refuseCall(`only a chain of the profile ${AAT} has a signed opening`);

    return { ...explainSigned(decision, check?.call ?? {}, findings), ...(await basisOf(context?.question, hashed)) };
  } finally {
    check?.close();
  }
}

function hashing(input: ChainInput, hashed: HashedFile[]): Records {
  const through = ({ name, bytes, stored }: Partial<NamedFile> & Pick<NamedFile, 'bytes'>): ByteStream => {
    hashed.push(new HashedFile(name ?? null, stored));
    return hashed.at(-1)!.through(bytes);
  };
  if (!('files' in input)) return through('bytes' in input && 'name' in input ? input : { bytes: input });
  function* each(files: Iterable<NamedFile>): Generator<{ name: string; bytes: ByteStream }> {
    for (const file of files) yield { name: file.name, bytes: through(file) };
  }
  // A generator may open each file only when its turn comes.
  return { files: Array.isArray(input.files) ? [...each(input.files)] : each(input.files) };
}
