import { concatBytes, parseBase64, parseDecimal, toBase64, uint64, utf8ToBytes, valueAfter } from '../encoding.js';
import { malformed } from '../errors.js';
import type { Range } from '../merkle/ranges.js';
import { parseCheckpoint, type CheckpointNote } from './checkpoint.js';
import { encodeBundle } from './entry-bundle.js';
import { formatProofText, parsePath, splitProofText } from './proof-text.js';
import { TILE_WIDTH } from './tiles.js';

// The messages of c2sp.org/tlog-witness and c2sp.org/tlog-mirror.

/**
 * Our addition to a 409 or 422 of `add-checkpoint`: the witness's latest checkpoint, in base64. The log's own signature
 * on it proves what the status only claims.
 */
export const LATEST_HEADER = 'anchorlog-latest';
/**
 * Our addition to the answers of `add-entries`. With the value `checkpoint`, it says that the mirror takes a signed
 * checkpoint as an upload's ticket, which saves the `add-checkpoint` before it.
 */
export const TICKET_HEADER = 'anchorlog-ticket';
export const SIZE_TYPE = 'text/x.tlog.size';
export const MIRROR_INFO_TYPE = 'text/x.tlog.mirror-info';

export interface AddCheckpoint {
  old: number;
  path: Uint8Array[];
  checkpoint: CheckpointNote;
}

export function formatAddCheckpoint(old: number, path: readonly Uint8Array[], checkpoint: string): string {
  return formatProofText([`old ${old}`], path, checkpoint);
}

/** @throws `malformed` */
export function parseAddCheckpoint(body: string): AddCheckpoint {
  const what = 'the request';
  const { lines, checkpoint } = splitProofText(body, what);
  const old = parseDecimal(valueAfter('old', lines.shift(), what), 'the old size');
  return { old, path: parsePath(lines, what), checkpoint: parseCheckpoint(checkpoint) };
}

export interface MirrorInfo {
  /** The size of a pending checkpoint. */
  size: number;
  /** The first leaf that the mirror lacks. */
  next: number;
  ticket: Uint8Array;
}

export function formatMirrorInfo({ size, next, ticket }: MirrorInfo): string {
  return `${size}\n${next}\n${toBase64(ticket)}\n`;
}

/** @throws `malformed` */
export function parseMirrorInfo(body: string): MirrorInfo {
  const [, size, next, ticket] = /^(.*)\n(.*)\n(.*)\n$/.exec(body) ?? [];
  if (ticket === undefined) throw malformed("the mirror's answer is not three lines");
  return {
    size: parseDecimal(size!, "the mirror's size"),
    next: parseDecimal(next!, "the mirror's next entry"),
    ticket: parseBase64(ticket, "the mirror's ticket"),
  };
}

/** One package of an upload: its leaves are those of `subtree` from `first` on. */
export interface PackagePlan {
  subtree: Range;
  first: number;
}

/** Splits an upload into packages, at the boundaries of entry bundles. */
export function* planPackages(upload: Range): Generator<PackagePlan> {
  for (let first = upload.start; first < upload.end;) {
    const start = first - (first % TILE_WIDTH);
    const end = Math.min(upload.end, start + TILE_WIDTH);
    yield { subtree: { start, end }, first };
    first = end;
  }
}

export function encodeUploadHeader(origin: string, upload: Range, ticket: Uint8Array): Uint8Array {
  // The origin and the ticket have a 16-bit length before them, as an entry in a bundle has.
  return concatBytes(
    encodeBundle([utf8ToBytes(origin)]),
    uint64(upload.start),
    uint64(upload.end),
    encodeBundle([ticket]),
  );
}

/** A package is its leaves, as `encodeBundle` gives them, and then this. */
export function encodePackageProof(path: readonly Uint8Array[]): Uint8Array {
  return concatBytes(Uint8Array.of(path.length), ...path);
}
