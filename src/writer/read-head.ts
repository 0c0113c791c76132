import { chainTag } from '../../proofs/anchor/names.js';
import type { SignedHead } from '../../proofs/authorship/signed-head.js';
import { toHex } from '../../proofs/encoding.js';
import { messageOf, wrongCall } from '../../proofs/errors.js';
import { NotJsonProfileError } from '../../proofs/json/records.js';
import { leafHash } from '../../proofs/merkle/hash.js';
import { chainNameOfFile } from '../../proofs/profiles/identify.js';
import { LINES } from '../../proofs/profiles/lines.js';
import { chooseReader, hasPlainHeads } from '../../proofs/profiles/registry.js';
import { findFailure } from '../../proofs/report/failure.js';
import { Comparison } from '../../proofs/verdict/comparison.js';
import { coveringAnchor } from '../../proofs/write/anchor.js';
import { FileRefusal } from '../client/anchoring/refusal.js';
import { findTarget, withProfileAdvice, type TargetOptions } from '../client/anchoring/target.js';
import { Connection, type ConnectionOptions } from '../client/connection.js';
import { isOutage, HttpError } from '../client/http.js';
import { sourceOf } from './anchoring.js';
import { ChainFile } from './chain-file.js';
import { Tail } from './tail.js';

export interface HeadToSign {
  head: Omit<SignedHead, 'key' | 'time'>;
  unfinishedLine?: number;
}

const ANCHOR_FIRST = 'such a chain is signed by its latest anchor, so anchor the file first, and sign it with a token';
const ASK_OR_SIGN_PLAIN =
  'Sign it when the log answers, with a token that has the scope "anchor". ' +
  'If you know that it is not private, give --log "" --policy "" and leave out --publish';

/**
 * Checks a file, and returns the head for its writer to sign. For a private chain that is the leaf hash of the anchor at
 * its end. Otherwise it is the plain head, which needs no log, but which only some profiles have.
 * @param log the log to ask, or why the one that is configured cannot be asked.
 * @throws `FileRefusal`
 */
export async function readHead(
  file: ChainFile,
  options: TargetOptions & { tenant: string },
  log?: ConnectionOptions | Error,
): Promise<HeadToSign> {
  const answer = log instanceof Error ? log : log && (await readAnchoredHead(file, options, log));
  const anchored = answer instanceof Error ? undefined : answer;
  const found = anchored && 'head' in anchored ? anchored : await readPlainHead(file, { ...options, ...anchored });
  // A chain of lines is private by default, and its plain head would let anyone test guesses at the lines.
  if (answer instanceof Error && found.head.profile === LINES)
    throw wrongCall(
      `the log cannot be asked whether this chain is private: ${messageOf(answer)}. ${ASK_OR_SIGN_PLAIN}`,
    );
  await file.sync();
  return found;
}

async function readAnchoredHead(
  file: ChainFile,
  options: TargetOptions,
  log: ConnectionOptions,
): Promise<HeadToSign | { chain: string; profile: string } | Error | undefined> {
  const target = await findTarget(sourceOf(file), new Connection({ ...log, retries: 0 }), options).catch(
    (error: unknown) => {
      // Some profiles can be signed with the log away, or with a token that may not see anchors.
      if (isOutage(error) || error instanceof HttpError) return error;
      // A file of no known profile gets its advice from `readPlainHead`.
      if ((error as Error).cause instanceof NotJsonProfileError) return undefined;
      throw error;
    },
  );
  if (target instanceof Error) return target;
  if (!target?.key || !target.history.latest) return undefined;
  const { tenant, chain, tag, history, key, reader } = target;
  const comparison = new Comparison({
    tenant,
    chain,
    anchored: { tag, anchors: history, key },
    wholeRecordsOnly: true,
    skipsFragments: true,
  });
  await comparison.read(reader, file.text(new Tail(file).newBytes()));
  const failure = findFailure(comparison);
  if (failure) throw new FileRefusal(failure);
  const { records: length, matched, unfinishedLine } = comparison;
  if (length === 0 || matched < length) return { chain, profile: target.profile };
  const head = toHex(leafHash((await coveringAnchor(history, length))!.leaf));
  return { head: { tenant, chain, profile: history.latest!.anchor.profile, length, head }, unfinishedLine };
}

async function readPlainHead(file: ChainFile, options: TargetOptions & { tenant: string }): Promise<HeadToSign> {
  const { tenant } = options;
  if (options.format?.length || !hasPlainHeads(options.profile ?? LINES)) throw wrongCall(ANCHOR_FIRST);
  let head: Uint8Array | undefined;
  const onRecord = (next: Uint8Array): void => void (head = next);
  const comparison = new Comparison({ tenant, chain: options.chain, onRecord, wholeRecordsOnly: true });
  await comparison
    .read(chooseReader(undefined, options.profile), file.text(new Tail(file).newBytes()))
    .catch((error: unknown) => {
      throw options.profile === undefined ? withProfileAdvice(error, 'sign') : error;
    });
  const failure = findFailure(comparison);
  if (failure) throw new FileRefusal(failure);
  if (!head) throw wrongCall(`${file.path} has no whole record, so there is nothing to sign`);

  const profile = options.profile ?? comparison.identity!.profile;
  if (!hasPlainHeads(profile)) throw wrongCall(ANCHOR_FIRST);
  const chain = options.chain ?? (profile === LINES ? chainNameOfFile(file.path) : comparison.identity!.chain!);
  requireValidNames(tenant, chain);
  const { records: length, unfinishedLine } = comparison;
  return { head: { tenant, chain, profile, length, head: toHex(head) }, unfinishedLine };
}

/**
 * Throws unless both names are valid, which `chainTag` checks. A name with a line break would add lines to a signed
 * note.
 */
export function requireValidNames(tenant: string, chain: string): void {
  chainTag(tenant, chain);
}
