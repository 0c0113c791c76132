import { concatBytes, equalBytes } from '../encoding.js';
import { AnchorlogError } from '../errors.js';
import type { ByteStream } from '../profiles/profile.js';
import { MAX_DESCRIPTION_BYTES, parseDescription } from './description.js';
import type { JsonFormat } from './format.js';

/** Returns the description that a file holds, or undefined if it is anything else. */
export async function readDescription(file: ByteStream): Promise<JsonFormat | undefined> {
  let bytes: Uint8Array = new Uint8Array();
  try {
    for await (const chunk of file) {
      if (bytes.length + chunk.length > MAX_DESCRIPTION_BYTES) return undefined;
      bytes = concatBytes(bytes, chunk);
    }
    return parseDescription(new TextDecoder().decode(bytes));
  } catch (error) {
    if (error instanceof AnchorlogError) return undefined;
    throw error;
  }
}

/**
 * Whether anchors bind this very description. A name holds only a part of the digest, so of several with one name, only
 * the first is used.
 */
export function isInUse(description: JsonFormat, all: readonly JsonFormat[], anchored: ReadonlySet<string>): boolean {
  const used = all.find(({ name }) => name === description.name) ?? description;
  return anchored.has(description.name) && equalBytes(used.digest!, description.digest!);
}
