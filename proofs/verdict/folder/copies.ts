import { sha256 } from '#hash';
import { toHex } from '../../encoding.js';
import { AnchorlogError } from '../../errors.js';
import { canonicalJson } from '../../json/canonical.js';
import { readJsonRecords } from '../../json/records.js';
import type { JsonObject } from '../../json/strict.js';
import { addTo, type ChainPart } from './files.js';

/**
 * Finds the files that hold only a prefix of another file's records, such as yesterday's export beside today's. Such a
 * file is not altered, so it must not fail its chain. It is not whole either, so it must not be passed over.
 * @returns a map from each shorter copy to a longer file.
 */
export async function findShorterCopies(parts: readonly ChainPart[]): Promise<Map<ChainPart, ChainPart>> {
  const byStart = new Map<string, ChainPart[]>();
  for (const part of parts) addTo(byStart, `${part.tag} ${part.follows}`, part);
  const shorter = new Map<ChainPart, ChainPart>();
  for (const copies of [...byStart.values()].filter(({ length }) => length > 1)) {
    const byDigest = new Map<string, ChainPart[]>();
    for (const copy of copies) {
      const digest = await digestRecords(copy);
      if (digest) addTo(byDigest, digest, copy);
    }
    for (const [longer] of byDigest.size > 1 ? byDigest.values() : []) {
      await digestRecords(longer!, (prefix) => byDigest.get(prefix)?.forEach((copy) => shorter.set(copy, longer!)));
    }
  }
  return shorter;
}

/**
 * Returns a running digest of all the file's records, or undefined if one cannot be read.
 * @param onPrefix is called before each record, with the digest of the records so far.
 */
async function digestRecords({ file }: ChainPart, onPrefix?: (digest: string) => void): Promise<string | undefined> {
  let digest = '';
  const onObject = (record: JsonObject): void => {
    onPrefix?.(digest);
    digest = toHex(sha256(digest + canonicalJson(record)));
  };
  try {
    await readJsonRecords(file.open(), { onObject, onUnfinished: () => undefined });
    return digest;
  } catch (error) {
    if (!(error instanceof AnchorlogError)) throw error;
    return undefined;
  }
}
