import { parseTenantKey } from '../../../proofs/private/scheme.js';
import { parsePolicy } from '../../../proofs/tlog/policy-text.js';
import { readText } from '../text-file.js';
import { parseSettings } from './saved-settings.js';

/** The files that belong in other fields are small, so a larger file is not read to find out. */
const MAX_BYTES = 64 * 1024;

const TESTS = {
  key: parseTenantKey,
  policy: (text: string) => parsePolicy(text).logs[0],
  settings: parseSettings,
};

export type OtherKind = keyof typeof TESTS;

/** Recognises a file that was given as records, but belongs in another field. */
export async function otherKindOf(file: File): Promise<OtherKind | undefined> {
  const text = await readText(file, MAX_BYTES).catch(() => '');
  return (Object.keys(TESTS) as OtherKind[]).find((kind) => {
    try {
      return TESTS[kind](text);
    } catch {
      return false;
    }
  });
}
