import type { LimitFunction } from 'p-limit';
import type { AnchorOptions, AnchorResult } from '../../client/anchoring/pass.js';
import type { AnchorSender } from '../../client/anchoring/sender.js';
import type { ChainKind, Targets } from '../../client/anchoring/target.js';
import type { Family, Scanner, SeenFile } from './scanner.js';

export interface FollowOptions extends AnchorOptions {
  encoding?: string;
  /** The least time between two anchors of a chain, in seconds. It does not delay those that `every` asks for. */
  interval: number;
  /** When this is aborted, what is pending is anchored and the run ends. Without it, that is done at once. */
  stop?: AbortSignal;
  /** @param isGiven false for a rotated file that the user did not name. */
  onReceipt(anchored: AnchorResult, file: Pick<SeenFile, 'path' | 'isGiven'>): Promise<void>;
  onNotice(sentence: string): void;
  /** Called if a generation's file was cut, replaced or removed, and no copy of it is found. */
  onLoss(chain: string, detail: string): void;
  /** Called if one of several files cannot be anchored. The others go on. */
  onRefusal(path: string, error: unknown): void;
}

/** What all the trails of one run share. */
export interface RunContext {
  options: FollowOptions;
  scanner: Scanner;
  targets: Targets;
  sender: AnchorSender;
  /** Bounds how many files are being read at once. */
  limit: LimitFunction;
  startedAt: number;
}

/** The files that one scan found of one chain or series. */
export interface TrailFiles {
  kind: ChainKind;
  family: Family;
  files: SeenFile[];
}

/** A file, and where its records belong. */
export interface Assignment {
  file: SeenFile;
  /** Absent for a new generation, which gets its number once it has a whole record. */
  chain?: string;
  first: number;
}

/** What to do with a trail's files. */
export interface Plan {
  /** The files to read, in the order in which they must be anchored. */
  open: Assignment[];
  /** A chain whose anchored records are in none of the files, and without which the others cannot simply go on. */
  lost?: string;
  /** Whether a file was left for later. */
  isPartial?: boolean;
}

/** Tells a file from any other, and from itself once it has changed. */
export function signatureOf({ id, size, mtimeMs }: Pick<SeenFile, 'id' | 'size' | 'mtimeMs'>): string {
  return `${id} ${size} ${mtimeMs}`;
}

/** Thrown if a path no longer leads to the file that a scan saw there. The next scan sorts that out. */
export class Moved extends Error {}
