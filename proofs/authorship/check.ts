import { toHex } from '../encoding.js';
import { AnchorlogError } from '../errors.js';
import { AAT } from '../profiles/aat.js';
import { formatTime } from '../time.js';
import { formatVkey, NOTE_KEY, parseVkey, type VerifierKey } from '../tlog/keys.js';
import type { ChainInput } from '../verdict/comparison.js';
import { judge, type ChainOptions } from '../verdict/judge.js';
import { doubtAge, failed, unconfirmed, type Outcome } from '../verdict/outcome.js';
import { REASONS, type Report, type Signed } from '../verdict/report.js';
import type { Testimony } from '../verdict/testimony.js';
import { parseHeadFile, type HeadFile } from './files.js';
import { KeyHistory, KEYS_CHAIN } from './key-history.js';
import { withSigner } from './scope.js';
import { readSignedHead, type SignedHead } from './signed-head.js';
import { describeEnd, entryOfSigner, loggedIndex, refuse, requireBeforeEnd, requireMatch } from './standing.js';

/** The faults of a signed head or a key history. Any other error is the caller's, or a disk's. */
const FAULTS = ['malformed', 'bad-signature', 'unreadable'];

export interface AuthorshipOptions {
  /** The text of the file that `anchorlog sign` wrote. Needs `keys`. */
  signedHead?: string;
  /** The key history's records. */
  keys?: ChainInput;
  /** The key history's chain. Default `keys`. Like the policy, it must not come from whoever is being checked. */
  keysChain?: string;
  /** The text of the key history's proofs file, without which a key that has ended counts for nothing. */
  keyProofs?: string;
  /** A vkey that the signer must be, or descend from by rotations. */
  signedBy?: string;
}

type Options = ChainOptions & AuthorshipOptions;

/** What the parties said of the chain, and, as of now, of the key history. With no policy, neither. */
interface Heard {
  chain?: Testimony;
  keys?: Testimony;
}

/** @throws `bad-argument` */
export function checkAuthorshipOptions({ signedHead, keys, keysChain, keyProofs, signedBy }: AuthorshipOptions): void {
  const wrong = (message: string): never => {
    throw new AnchorlogError('bad-argument', message);
  };
  if (signedHead !== undefined && !keys) wrong('a signed head needs the key history, which says whose key signed it');
  if (signedHead === undefined && (keys ?? keysChain ?? keyProofs ?? signedBy) !== undefined) {
    wrong('a key history or a signer goes only with a signed head');
  }
  if (typeof (signedHead ?? '') !== 'string' || typeof (keyProofs ?? '') !== 'string') {
    wrong('a signed head and the proofs of a key history are given as the text of their files');
  }
}

/** Judges a chain, and then its signed head, which can only make the verdict worse. */
export async function judgeSigned(input: ChainInput, heard: Heard, options: Options): Promise<Report> {
  const signedBy = options.signedBy === undefined ? undefined : parseVkey(options.signedBy, NOTE_KEY);
  let claim: (HeadFile & { head: SignedHead }) | undefined;
  let fault: Outcome | undefined;
  try {
    const file = parseHeadFile(options.signedHead!);
    claim = { ...file, head: readSignedHead(file.note) };
  } catch (error) {
    fault = badSignature(error);
  }

  let found: string | undefined;
  const onRecord = (head: Uint8Array, position: number): void => {
    if (position === claim?.head.length) found = toHex(head);
  };
  const report = await judge(input, heard.chain, { ...options, onRecord });
  if (report.verdict === 'failed') return report;
  if (!claim) return { ...report, ...fault };
  // With no answer to name its profile, the file was not read, and has no head to compare.
  if (report.profile === null && (report.reason === 'no-answer' || report.reason === 'no-witness')) return report;

  try {
    requireMatch(claim.head, report, found);
    const outcome = await weighSigner(claim, heard.keys, options, signedBy);
    if (!('verdict' in outcome)) return withSigner(report, outcome, heard.keys!.heardAt, signedBy);
    const rank = ({ reason }: Outcome): number => REASONS.unconfirmed.findIndex((one) => one === reason);
    return report.verdict === 'verified' || rank(outcome) < rank(report) ? { ...report, ...outcome } : report;
  } catch (error) {
    return { ...report, ...badSignature(error) };
  }
}

function badSignature(error: unknown): Outcome {
  if (!(error instanceof AnchorlogError && FAULTS.includes(error.code))) throw error;
  return failed('bad-signature', `The signed head does not count: ${error.message.replace(/\.$/, '')}.`);
}

/** @returns who signed, or why that cannot be confirmed. */
async function weighSigner(
  { head, note, proof }: HeadFile & { head: SignedHead },
  keys: Testimony | undefined,
  options: Options,
  signedBy: VerifierKey | undefined,
): Promise<Signed | Outcome> {
  const { keysChain = KEYS_CHAIN, trustLog, maxAge } = options;
  const history = new KeyHistory();
  if ((keys?.profile ?? AAT) !== AAT) refuse(`the key history is not anchored as ${AAT}`);
  // None of the chain's allowances is passed on: a record that no anchor covers could add any key.
  const rules = { tenant: head.tenant, chain: keysChain, trustLog, maxAge };
  const ofKeys = await judge(options.keys!, keys, rules, history.reader).catch((error: unknown) => {
    if (!(error instanceof AnchorlogError && error.code === 'unreadable')) throw error;
    return refuse(`the key history cannot be read: ${error.message}`);
  });
  if (ofKeys.verdict === 'failed') refuse(`the key history fails as ${ofKeys.reason}. ${ofKeys.detail}`);

  const entry = entryOfSigner(head, history, signedBy);
  if (entry.ended && proof === null) refuse(`${describeEnd(entry)}, and the head was never logged`);
  const index = keys && proof !== null ? loggedIndex(keys, note, proof) : null;
  const isVerified = ofKeys.verdict === 'verified';
  const cutoff = entry.ended && isVerified ? requireBeforeEnd(index!, entry, keys!, options.keyProofs) : null;
  const doubt = isVerified ? (doubtAge(keys!, options) ?? doubtReach(keys!, index)) : ofKeys;
  if (doubt) {
    return {
      verdict: 'unconfirmed',
      reason: doubt.reason,
      detail: `The key history is not confirmed. ${doubt.detail}`,
    };
  }
  return {
    key: formatVkey(head.key),
    records: head.length,
    time: head.time,
    index,
    keys_chain: keysChain,
    key_ended: cutoff,
  };
}

/** Answers that were made before a head was logged cannot show that its key still stood by then. */
function doubtReach({ heardAt, answers, panel }: Testimony, index: number | null): Outcome | undefined {
  if (heardAt === Infinity || index === null) return undefined;
  const counted = answers.all.filter(({ party }) => party.witness || panel.policy.quorum === 'none');
  if (counted.some(({ checkpoint }) => checkpoint.size > index)) return undefined;
  return unconfirmed('stale', `The answers about it are from ${formatTime(heardAt)}, before the head was logged.`);
}
