import { NONCE_PATTERN } from './anchor/nonce.js';
import { bundleEvidence } from './bundle/evidence.js';
import { parseBundleFile } from './bundle/format.js';
import { isCount } from './encoding.js';
import { quote, wrongCall } from './errors.js';
import { parseDescription } from './formats/description.js';
import type { Workers } from './parallel/workers.js';
import { keyFinder, type TenantKeyOption } from './private/scheme.js';
import type { Vocabulary } from './profiles/profile.js';
import type { CallMode } from './report/advice.js';
import type { SignatureCheck } from './tlog/keys.js';
import { chooseOrigin, type Policy } from './tlog/policy.js';
import type { Witnessing } from './verdict/decide.js';
import type { Evidence, Question } from './verdict/inputs.js';
import type { ChainSubject } from './verdict/reading.js';
import { createContext, type DecisionContext } from './verdict/context.js';

// Validates a caller's options and turns them into the `Question` that a decision takes. The defaults are set here.

const HOUR = 3600;

/**
 * The options that `verify` and `audit` share. Times are Unix seconds, and durations are seconds. Only the bundle may
 * come from the party being audited: the person verifying must choose all the rest.
 */
export interface QuestionOptions {
  /** Required if the policy lists several logs. */
  origin?: string;
  /** Verify as of this time: the file need not reach anchors that no mirror had by then. */
  asOf?: number;
  /** Records that a quorum had before this time may be absent from the start of a chain, and whole chains likewise. */
  since?: number;
  /** Under `quorum none`, take the log's word for what was anchored and when. Default false. */
  trustLog?: boolean;
  /** How many records may follow the last covered one. Default 0. */
  allowTail?: number;
  /** How long after its own time a record may be witnessed. Default 48 hours. */
  lateAfter?: number;
  /** The servers' answers, gathered earlier. With a bundle, no server is asked. */
  bundle?: Uint8Array;
  /** The nonce that the bundle must have been made with. */
  nonce?: string;
  /**
   * How old a bundle or a scanned witness's cosignature may be. Default: an hour, or any age with `asOf`, and for a
   * bundle with `nonce`. If it is given, the log's copy of a silent witness's cosignature counts too.
   */
  maxAge?: number;
  /** Treat every witness that gives no status, whatever the cause, as one that keeps only checkpoints. */
  scan?: boolean;
}

/** What it takes to read some chains. Neither need be trusted, since a wrong one cannot make other records fit. */
export interface ReadingOptions {
  /** For a private chain: what `anchorlog tenant-key` prints. */
  tenantKey?: TenantKeyOption;
  /** The texts of format descriptions. The anchors say which one a chain needs. */
  format?: string | readonly string[];
}

/** @throws `bad-argument`, or `malformed` for a bad description. */
export function parseReadingOptions({
  tenantKey,
  format = [],
}: ReadingOptions): Required<Pick<ChainSubject, 'tenantKey' | 'descriptions'>> {
  const texts = [format].flat();
  if (texts.some((text) => typeof text !== 'string'))
    throw wrongCall("a format description is given as its file's text");
  return { tenantKey: keyFinder(tenantKey), descriptions: texts.map((text) => parseDescription(text)) };
}

/** Options that only our own command and web page pass. They are not public API. */
export interface InternalVerifyOptions {
  /** Receives the servers' checked answers, for a caller that shows more of them than a report holds. */
  onState?: (witnessing: Witnessing) => void;
  signatureCheck?: SignatureCheck;
  workers?: Workers;
}

/** Creates the source of the servers' answers for one check. Closing the source ends its open requests. */
export type EvidenceCollector = (question: Question) => Evidence & { close?(): void };

/** A check in progress. The caller must close it. */
export interface StartedCheck {
  context: DecisionContext;
  call: CallMode;
  /** The chains' names in the bundle, if there is one. */
  names: readonly string[];
  close(): void;
}

/** Validates the options. One that would have no effect is refused, not ignored. @throws `bad-argument` */
export function checkOptions(options: QuestionOptions & { policy?: Policy; vocabulary?: Vocabulary }): void {
  const { policy, bundle, scan, asOf, since, nonce, vocabulary } = options;
  // A vocabulary's file spells this field otherwise. Taken for an empty list, it would fail every record.
  if (vocabulary !== undefined && !Array.isArray(vocabulary.eventTypes)) {
    throw wrongCall('a vocabulary is {version, eventTypes}, where eventTypes is an array');
  }
  const invalid = (['allowTail', 'asOf', 'since', 'maxAge', 'lateAfter'] as const).find(
    (name) => !isCount(options[name] ?? 0),
  );
  if (invalid) throw wrongCall(`${invalid} is not a whole number`);
  if (!policy && bundle)
    throw wrongCall('a bundle never supplies the policy: give one that you got from someone you trust');
  if (!policy && scan) throw wrongCall('a scan needs a policy');
  if (scan && bundle) throw wrongCall('a scan asks the servers, so it does not go with a bundle');
  if ((since ?? 0) > (asOf ?? Infinity)) throw wrongCall('the period ends before it starts: since is after as-of');
  // A nonce that was known beforehand would let an old answer pass for a fresh one.
  if (nonce !== undefined && !bundle) throw wrongCall('a nonce goes only with a bundle');
  if (nonce !== undefined && !NONCE_PATTERN.test(nonce)) throw wrongCall('a nonce is 16 to 64 lowercase hex digits');
}

export function createQuestion(policy: Policy, options: QuestionOptions): Question {
  const { asOf, since, nonce, trustLog = false, allowTail = 0, lateAfter = 48 * HOUR } = options;
  // No age limit is needed by default if the auditor gave a nonce, which proves that the bundle is new, or an as-of
  // time, which says how new it must be.
  const { maxAge = nonce === undefined && asOf === undefined ? HOUR : Infinity } = options;
  const needsNonce = nonce !== undefined && asOf === undefined;
  const origin = chooseOrigin(policy, options.origin);
  const now = Math.floor(Date.now() / 1000);
  return { policy, origin, now, asOf, since, trustLog, maxAge, needsNonce, allowTail, lateAfter };
}

/**
 * Starts a check. The answers come from the bundle if there is one, and from `collect` otherwise.
 * @throws `bad-argument`, or `malformed` for a bundle that cannot be read.
 */
export function beginCheck(
  options: QuestionOptions & { policy: Policy; tenant?: string },
  collect: EvidenceCollector,
  signatureCheck?: SignatureCheck,
): StartedCheck {
  const { policy, tenant, nonce } = options;
  const question = createQuestion(policy, options);
  const bundle = options.bundle && parseBundleFile(options.bundle);
  if (bundle && bundle.origin !== question.origin) {
    throw wrongCall(`the bundle is of the log ${quote(bundle.origin)}, not ${quote(question.origin)}`);
  }
  if (bundle && bundle.tenant !== (tenant ?? bundle.tenant)) {
    throw wrongCall(`the bundle is of the tenant ${quote(bundle.tenant)}, not ${quote(tenant!)}`);
  }
  if (bundle && bundle.nonce !== (nonce ?? bundle.nonce)) {
    throw wrongCall('the bundle was made with another nonce, so it may be an old one');
  }
  const evidence: ReturnType<EvidenceCollector> = bundle ? bundleEvidence(bundle) : collect(question);
  return {
    context: createContext(question, evidence, signatureCheck),
    call: { bundleNonce: bundle?.nonce, hasMaxAge: options.maxAge !== undefined },
    names: bundle?.names ?? [],
    close: () => evidence.close?.(),
  };
}
