import { chainTag } from '../../proofs/anchor/names.js';
import type { SignedHead } from '../../proofs/authorship/signed-head.js';
import { toHex } from '../../proofs/encoding.js';
import { wrongCall } from '../../proofs/errors.js';
import { chainNameOfFile } from '../../proofs/profiles/identify.js';
import { LINES } from '../../proofs/profiles/lines.js';
import { chooseReader } from '../../proofs/profiles/registry.js';
import { findFailure } from '../../proofs/report/failure.js';
import { Comparison } from '../../proofs/verdict/comparison.js';
import { withLinesAdvice } from './anchor-target.js';
import { ChainFile } from './chain-file.js';
import { FileRefusal } from './refusal.js';
import { Tail } from './tail.js';

/** Checks a file's own hashes, and returns the head for its writer to sign. @throws `FileRefusal` */
export async function readHead(
  file: ChainFile,
  options: { tenant: string; chain?: string; profile?: string },
): Promise<{ head: Omit<SignedHead, 'key' | 'time'>; unfinishedLine?: number }> {
  const { tenant } = options;
  let head: Uint8Array | undefined;
  const onRecord = (next: Uint8Array): void => void (head = next);
  const comparison = new Comparison({ tenant, chain: options.chain, onRecord, wholeRecordsOnly: true });
  await comparison
    .read(chooseReader(undefined, options.profile), file.text(new Tail(file).newBytes()))
    .catch((error: unknown) => {
      throw options.profile === undefined ? withLinesAdvice(error, 'sign') : error;
    });
  await file.sync();
  const failure = findFailure(comparison);
  if (failure) throw new FileRefusal(failure);
  if (!head) throw wrongCall(`${file.path} has no whole record, so there is nothing to sign`);

  const profile = options.profile ?? comparison.identity!.profile;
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
