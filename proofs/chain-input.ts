// A chain's files as a caller hands them over: in any order, and perhaps with the description of their format.

import { isInUse, readDescription } from './formats/find.js';
import type { JsonFormat } from './formats/format.js';
import { identifyFile } from './profiles/identify.js';
import type { ByteStream } from './profiles/profile.js';
import { isSpecified } from './profiles/registry.js';
import { parseScheme } from './private/scheme.js';
import type { Packing } from './report/provenance.js';
import type { ChainState } from './verdict/chain-state.js';
import { OrderSearch } from './verdict/part-order.js';
import type { Reading } from './verdict/reading.js';

export interface NamedFile {
  name: string;
  bytes: ByteStream;
  /**
   * Opens the file as it is stored. The report's hash is taken from this if the file is compressed, or if verification
   * stops before its end.
   */
  stored?: () => ByteStream;
  /** Reads `bytes` again from the start. If every file has this, they may be given in any order. */
  open?: () => ByteStream;
  packing?: Packing;
}

/** One file, or several that make up one chain. */
export type ChainInput = ByteStream | NamedFile | { files: Iterable<NamedFile> };

type Reopenable = NamedFile & Required<Pick<NamedFile, 'open'>>;

function reopenable(input: ChainInput): Reopenable[] | undefined {
  const files: unknown = 'files' in input && input.files;
  return Array.isArray(files) && files.length > 1 && files.every((file: NamedFile) => file.open) ? files : undefined;
}

/**
 * Takes the chain's description out of its files. Any other description stays among them and counts as records, since
 * it could hold some that no anchor covers.
 */
export async function takeDescription(
  input: ChainInput,
  state: ChainState | undefined,
  given: readonly JsonFormat[],
): Promise<{ input: ChainInput; descriptions: readonly JsonFormat[]; file?: NamedFile }> {
  const files: NamedFile[] = 'files' in input && Array.isArray(input.files) ? (input.files as NamedFile[]) : [];
  for (const file of files.length > 1 ? files : []) {
    const description = file.open && (await readDescription(file.open()));
    if (description && (!state?.profile || isInUse(description, given, new Set([parseScheme(state.profile).profile]))))
      return { input: { files: files.filter((one) => one !== file) }, descriptions: [...given, description], file };
  }
  return { input, descriptions: given };
}

/**
 * Returns the files in the order of their content, with how many records then match anchors if that is known. Undefined
 * if that is the order that they have, or they cannot be read again.
 */
export async function inOrderOfContent(
  input: ChainInput,
  state: ChainState | undefined,
  reading: Reading,
): Promise<{ input: ChainInput; matched: number } | undefined> {
  const given = reopenable(input)?.map((file) => ({ ...file, path: file.name }));
  if (!given) return undefined;
  let [ordered, matched] = [given, Infinity];
  if (!state?.profile || isSpecified(parseScheme(state.profile).profile)) {
    const starts = new Map<Reopenable, number>();
    for (const file of given) starts.set(file, (await identifyFile(file.open))?.start ?? Number.MAX_SAFE_INTEGER);
    ordered = given.toSorted((a, b) => starts.get(a)! - starts.get(b)!);
  } else {
    const order = await new OrderSearch<(typeof given)[number]>(reading, state.anchored).find(given);
    [ordered, matched] = [[...order.placed, ...order.rest], order.matched];
  }
  if (ordered.every((file, at) => file === given[at])) return undefined;
  return { input: { files: ordered.map((file) => ({ ...file, bytes: file.open() })) }, matched };
}
