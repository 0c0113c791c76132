import type { ByteStream } from '../../profiles/profile.js';
import type { NoteFault } from './recorder-notes.js';

export interface FolderFile {
  /** The path within the folder, separated by "/". */
  path: string;
  /** Reads the file from its start. It may be called several times. */
  open(): ByteStream;
  /** Set for a symbolic link to another file of the folder: that file's path. */
  linksTo?: string;
}

/** A file that is taken to hold a chain, or a consecutive run of a chain's records. */
export interface ChainPart {
  file: FolderFile;
  /** Absent if the file was matched by its content alone. */
  chain?: string;
  /** The chain's tag, in hex. */
  tag: string;
  /** The position that its first record claims. */
  start: number;
  /** The head, in hex, that the file's first record links to. Absent if the file begins its chain. */
  follows?: string;
  /** The head before its first record, if a position file gives it. */
  head?: Uint8Array;
}

/** Kinds of file that need no verdict. */
export type HarmlessKind =
  'empty' | 'litter' | 'readme' | 'checksums' | 'bundle' | 'report' | 'recorder' | 'format' | 'position' | 'link';

/** A file that got no verdict, and why. Unless `isPassedOver` is set, it keeps the folder from being `verified`. */
export type SkippedFile = { file: string } & (
  | { isPassedOver: true; code: HarmlessKind | 'excluded' }
  | {
      isPassedOver?: false;
      code: 'unknown' | 'holds-records' | 'unused-format' | 'after-break' | 'overlap' | 'needed-overlap';
    }
  | { isPassedOver?: false; code: 'unreadable'; error: unknown }
  | { isPassedOver?: false; code: 'same-name' | 'same-chain' | 'named-otherwise' | 'shorter-copy'; other: string }
  | { isPassedOver?: false; code: 'note'; fault: NoteFault }
);

/** Adds an item to the list under a key. */
export function addTo<Key, Item>(lists: Map<Key, Item[]>, key: Key, item: Item): void {
  if (!lists.get(key)?.push(item)) lists.set(key, [item]);
}
