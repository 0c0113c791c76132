// A chain's files as a caller hands them over: in any order, and perhaps with the description of their format or a
// file that says where they start.

import { wrongCall } from './errors.js';
import { isInUse, readDescription } from './formats/find.js';
import type { JsonFormat } from './formats/format.js';
import { parseScheme } from './private/scheme.js';
import { peek } from './profiles/peek.js';
import type { ByteStream, Reader } from './profiles/profile.js';
import { isSpecified } from './profiles/registry.js';
import type { Packing } from './report/provenance.js';
import type { ChainState } from './verdict/chain-state.js';
import type { ChainStart } from './verdict/comparison.js';
import { claimedPosition } from './verdict/placing/first-record.js';
import { OrderSearch } from './verdict/placing/part-order.js';
import { positionPath, readPosition } from './verdict/placing/position-file.js';
import type { Reading } from './verdict/reading.js';

const MAX_BUFFERED_BYTES = 64 * 1024 * 1024;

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

/** The files, if they are a list and each can be read again. */
function reopenable(input: ChainInput): Reopenable[] | undefined {
  const files: unknown = 'files' in input ? input.files : [input];
  return Array.isArray(files) && files.every((file: NamedFile) => file.open) ? files : undefined;
}

/** The same input, to be read from its start once more. Undefined if it can be read only once. */
export function reopened(input: ChainInput): ChainInput | undefined {
  const files = reopenable(input)?.map((file) => ({ ...file, bytes: file.open() }));
  return files && ('files' in input ? { files } : files[0]);
}

/** Lists the files so that each can be read several times. One that is a stream is kept in memory. @throws `bad-argument` */
export async function listFiles(input: ChainInput): Promise<Reopenable[]> {
  const files: Reopenable[] = [];
  let room = MAX_BUFFERED_BYTES;
  for (const file of 'files' in input ? input.files : [isNamed(input) ? input : { name: '-', bytes: input }]) {
    const chunks: Uint8Array[] = [];
    for await (const chunk of 'open' in file && file.open ? [] : file.bytes) {
      if ((room -= chunk.length) < 0)
        throw wrongCall(
          `a rotated series is read twice, so give files and not over ${MAX_BUFFERED_BYTES} bytes of streams`,
        );
      chunks.push(new Uint8Array(chunk));
    }
    files.push({ ...file, open: file.open ?? (() => chunks) });
  }
  return files;
}

function isNamed(input: ByteStream | NamedFile): input is NamedFile {
  return 'bytes' in input && 'name' in input;
}

/**
 * Takes the chain's description out of its files. Any other description stays among them and counts as records, since
 * it could hold some that no anchor covers.
 * @param profile that of the chain's anchors.
 */
export async function takeDescription(
  input: ChainInput,
  profile: string | undefined,
  given: readonly JsonFormat[],
): Promise<{ input: ChainInput; descriptions: readonly JsonFormat[]; file?: NamedFile }> {
  const files: NamedFile[] = 'files' in input && Array.isArray(input.files) ? (input.files as NamedFile[]) : [];
  for (const file of files.length > 1 ? files : []) {
    const description = file.open && (await readDescription(file.open()));
    if (description && (!profile || isInUse(description, given, new Set([parseScheme(profile).profile]))))
      return { input: { files: files.filter((one) => one !== file) }, descriptions: [...given, description], file };
  }
  return { input, descriptions: given };
}

/**
 * Finds where in the chain the files start: by a position file among them, which is taken out, or else by what their
 * records claim. Files whose records carry their position are put in that order.
 */
export async function findStart(
  input: ChainInput,
  reader: Reader | undefined,
  chain: string | undefined,
): Promise<{ input: ChainInput; start: ChainStart; file?: NamedFile }> {
  const files = 'files' in input ? reopenable(input) : undefined;
  const byName = new Map(files?.map((file) => [file.name, file]));
  for (const records of files ?? []) {
    const file = byName.get(positionPath(records.name));
    const start = file && (await readPosition(file.open()));
    if (!start || start.chain !== (chain ?? start.chain)) continue;
    return { input: { files: [records, ...files!.filter((one) => one !== file && one !== records)] }, start, file };
  }
  if (!reader?.hasPositions) return { input, start: { first: 1 } };
  if (!files) return findStartOfStream(input, reader);

  const positions = new Map<Reopenable, number>();
  for (const file of files) positions.set(file, await claimedPosition(reader, file.open(), Number.MAX_SAFE_INTEGER));
  const ordered = files.toSorted((a, b) => positions.get(a)! - positions.get(b)!);
  const first = positions.get(ordered[0]!) ?? 1;
  return { input: { files: ordered }, start: { first: first === Number.MAX_SAFE_INTEGER ? 1 : first } };
}

async function findStartOfStream(input: ChainInput, reader: Reader): Promise<{ input: ChainInput; start: ChainStart }> {
  const look = (bytes: ByteStream): Promise<number> => claimedPosition(reader, bytes);
  if ('files' in input) {
    // A generator may open each file only when that file is needed, so only the first is taken from it.
    const rest = input.files[Symbol.iterator]();
    const { value: file } = rest.next() as IteratorResult<NamedFile, undefined>;
    if (!file) return { input: { files: [] }, start: { first: 1 } };
    const [first, bytes] = await peek(file.bytes, look);
    function* files(): Generator<NamedFile> {
      yield { ...file!, bytes };
      yield* { [Symbol.iterator]: () => rest };
    }
    return { input: { files: Array.isArray(input.files) ? [...files()] : files() }, start: { first } };
  }
  if (isNamed(input) && input.open) return { input, start: { first: await look(input.open()) } };
  const [first, bytes] = await peek(isNamed(input) ? input.bytes : input, look);
  return { input: isNamed(input) ? { ...input, bytes } : bytes, start: { first } };
}

/**
 * Returns the files in the order in which they match the most anchors, with how many records then do. Undefined if that
 * is the order that they have, or they cannot be read again.
 */
export async function inOrderOfContent(
  input: ChainInput,
  state: ChainState | undefined,
  reading: Reading,
): Promise<{ input: ChainInput; matched: number } | undefined> {
  const given = reopenable(input)?.map((file) => ({ ...file, path: file.name })) ?? [];
  if (given.length < 2 || !state?.profile || isSpecified(parseScheme(state.profile).profile)) return undefined;
  const { placed, rest, matched } = await new OrderSearch<(typeof given)[number]>(reading, state.anchored).find(given);
  const ordered = [...placed, ...rest];
  if (ordered.every((file, at) => file === given[at])) return undefined;
  return { input: reopened({ files: ordered })!, matched };
}
