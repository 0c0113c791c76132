// A line does not say where in its chain it is, so an extract of such a chain has a file beside it that does. The file
// is not trusted: at a wrong position, the records match no anchor.

import { isChainName } from '../../anchor/names.js';
import { concatBytes, hexToBytes, isCount, toHex } from '../../encoding.js';
import { AnchorlogError } from '../../errors.js';
import { isJsonObject, parseStrictJson } from '../../json/strict.js';
import type { ByteStream } from '../../profiles/profile.js';
import type { ChainStart } from '../comparison.js';

const FORMAT = 'anchorlog/position/v1';
const SUFFIX = '.position';
const MAX_BYTES = 4096;

export interface Position extends ChainStart {
  chain: string;
}

/** The path of the position file that belongs to a file of records. */
export function positionPath(path: string): string {
  return path.replace(/\.gz$/i, '') + SUFFIX;
}

export function formatPosition({ chain, first, head }: Position): string {
  return `${JSON.stringify({ format: FORMAT, chain, first_record: first, head: head && toHex(head) }, null, 2)}\n`;
}

/** Returns undefined unless the file holds a position and nothing else. */
export async function readPosition(file: ByteStream): Promise<Position | undefined> {
  try {
    let bytes: Uint8Array = new Uint8Array();
    for await (const chunk of file) if ((bytes = concatBytes(bytes, chunk)).length > MAX_BYTES) return undefined;
    const value = parseStrictJson(new TextDecoder().decode(bytes), 'it');
    const { format, chain, first_record: first, head, ...rest } = isJsonObject(value) ? value : ({} as never);
    if (format !== FORMAT || !isChainName(chain) || !isCount(first) || first === 0) return undefined;
    if (Object.keys(rest).length > 0) return undefined;
    if (head === undefined) return { chain, first };
    return typeof head === 'string' && /^[0-9a-f]{64}$/.test(head)
      ? { chain, first, head: hexToBytes(head) }
      : undefined;
  } catch (error) {
    if (error instanceof AnchorlogError) return undefined;
    throw error;
  }
}
