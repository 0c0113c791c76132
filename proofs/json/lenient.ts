import { concatBytes } from '../encoding.js';
import { AnchorlogError } from '../errors.js';
import { describeFileStart, UTF16 } from '../file-kind.js';
import type { ByteStream } from '../profiles/profile.js';
import { depthOfFirstObject, membersAt } from './members.js';
import { MAX_RECORD_BYTES } from './splitter.js';
import type { JsonObject } from './strict.js';

/**
 * Returns the top-level fields that a person would see in a file's first object, however broken it is. For a duplicate
 * key, the first value counts. Use it only to tell which chain a bad file belongs to, never to accept a file.
 */
export async function readFirstObjectLeniently(input: ByteStream): Promise<JsonObject> {
  const text = decode(await readStart(input));
  const depth = depthOfFirstObject(text);
  const fields = new Map<string, unknown>();
  for (const { container, key, value } of depth ? membersAt(text, depth) : []) {
    if (container > 0) break;
    if (!fields.has(key)) fields.set(key, value);
  }
  return Object.fromEntries(fields);
}

async function readStart(input: ByteStream): Promise<Uint8Array> {
  const chunks: Uint8Array[] = [];
  let length = 0;
  try {
    for await (const chunk of input) {
      chunks.push(new Uint8Array(chunk.subarray(0, MAX_RECORD_BYTES)));
      if ((length += chunk.length) >= MAX_RECORD_BYTES) break;
    }
  } catch (error) {
    if (!(error instanceof AnchorlogError)) throw error;
  }
  return concatBytes(...chunks);
}

function decode(bytes: Uint8Array): string {
  const utf16 = bytes[0] === 0xfe || bytes[0] === 0 ? 'utf-16be' : 'utf-16le';
  return new TextDecoder(describeFileStart(bytes) === UTF16 ? utf16 : 'utf-8').decode(bytes);
}
