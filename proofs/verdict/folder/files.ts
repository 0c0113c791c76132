import type { ByteStream } from '../../profiles/profile.js';
import type { NoteFault } from './recorder-notes.js';

export interface FolderFile {
  /** Within the folder, with "/" between its parts. */
  path: string;
  /** From the start, each time that it is called. */
  open(): ByteStream;
}

/** A file that is taken for a chain, or for a piece of one. */
export interface Part {
  file: FolderFile;
  chain: string;
  /** In hex. */
  tag: string;
  /** The position that its first record claims. */
  start: number;
  /** If the file does not begin its chain, the head in hex that it follows. */
  follows?: string;
}

/** Kinds of file that need no verdict. */
export type Harmless = 'empty' | 'litter' | 'readme' | 'checksums' | 'bundle' | 'report' | 'recorder';

/** A file that got no verdict. Unless it is passed over, the folder is not `verified`. */
export type Skipped = { file: string } & (
  | { isPassedOver: true; code: Harmless | 'excluded' }
  | { isPassedOver?: false; code: 'unknown' | 'holds-records' | 'after-break' | 'overlap' | 'needed-overlap' }
  | { isPassedOver?: false; code: 'unreadable'; error: unknown }
  | { isPassedOver?: false; code: 'same-name' | 'shorter-copy'; other: string }
  | { isPassedOver?: false; code: 'note'; fault: NoteFault }
);
