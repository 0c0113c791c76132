// Finds the files of chains whose records do not name them. A wrong guess cannot give `verified`, since each chain must
// still match its anchors.

import type { AnchorPoint } from '../../anchor/history.js';
import { commitToHead } from '../../anchor/leaf.js';
import { equalBytes, toHex } from '../../encoding.js';
import { AnchorlogError } from '../../errors.js';
import { privateLeaf, PrivateLeaves } from '../../private/leaves.js';
import { hintOf, parseScheme } from '../../private/scheme.js';
import { linesReader } from '../../profiles/lines.js';
import { MispackedError, type Reader } from '../../profiles/profile.js';
import { chooseReader, isSpecified } from '../../profiles/registry.js';
import type { ChainState } from '../chain-state.js';
import { Comparison, type ComparisonSubject } from '../comparison.js';
import type { Reading } from '../reading.js';
import { addTo, type FolderFile } from './files.js';

class Enough extends Error {}

/** What a file's start says of it. */
export interface FileStart {
  /** The tags, in hex, of the chains that it may begin. */
  begins: string[];
  /** The chain that its first record names, in a format that has such a field. */
  name?: string;
  /** Set if it may hold records in a form that cannot be read. */
  mispacked?: MispackedError;
}

/** Knows how each chain begins, and tells from a file's first records which of them it may hold. */
export class ChainStarts {
  /** Private chains by their profile. The hint in an anchor's profile matches the first record, however long the batch. */
  readonly #private = new Map<string, { reader: Reader; chains: { tag: string; salt: Uint8Array; hint: string }[] }>();
  /** Plain `lines` chains by the length of their first anchors. */
  readonly #plain = new Map<number, (AnchorPoint & { tag: Uint8Array })[]>();
  #longestPlain = 0;

  add({ tag, profile: anchoredAs, anchors }: ChainState, { reader, anchored }: Reading): void {
    const [first] = anchors.history;
    if (!first || !reader || !anchored) return;
    const { profile, hint } = parseScheme(anchoredAs!);
    if (isSpecified(profile)) return;
    if (anchored.key) {
      if (!this.#private.has(profile)) this.#private.set(profile, { reader, chains: [] });
      const salt = new PrivateLeaves(anchored.key, tag).saltAt(1);
      this.#private.get(profile)!.chains.push({ tag: toHex(tag), salt, hint: hint! });
    } else {
      addTo(this.#plain, first.length, { tag, length: first.length, commitment: first.commitment.slice() });
      this.#longestPlain = Math.max(this.#longestPlain, first.length);
    }
  }

  async look(file: FolderFile): Promise<FileStart> {
    const start: FileStart = { begins: [] };
    const read = async (reader: Reader, records: number, hooks: ComparisonSubject = {}): Promise<void> => {
      const onRecord: ComparisonSubject['onRecord'] = (head, position, line) => {
        hooks.onRecord?.(head, position, line);
        if (position === records) throw new Enough();
      };
      const comparison = new Comparison({ ...hooks, onRecord });
      await comparison.read(reader, file.open()).catch((error: unknown) => {
        if (error instanceof MispackedError) start.mispacked ??= error;
        else if (!(error instanceof Enough || error instanceof AnchorlogError)) throw error;
      });
      start.name ??= comparison.identity?.chain;
    };

    await read(chooseReader(undefined, undefined), 1);
    for (const { reader, chains } of this.#private.values()) {
      const onContent = (content: Uint8Array): void => {
        for (const { tag, salt, hint } of chains)
          if (hintOf(privateLeaf(salt, 1, content)) === hint) start.begins.push(tag);
      };
      await read(reader, 1, { onContent });
    }
    if (this.#plain.size === 0) return start;
    await read(linesReader, this.#longestPlain, {
      onRecord: (head, position) => {
        for (const { tag, commitment } of this.#plain.get(position) ?? [])
          if (equalBytes(commitToHead(tag, position, head), commitment)) start.begins.push(toHex(tag));
      },
    });
    return start;
  }
}

/** The names of chains that a path suggests: itself and its file name, each with fewer and fewer of its endings. */
export function namesSuggestedBy(path: string): string[] {
  const names = new Set<string>();
  for (let name of [path, path.slice(path.lastIndexOf('/') + 1)]) {
    for (; !names.has(name); name = name.replace(/(?<=[^/])(\.[^./]*|-\d{8,10}|-\d{4}-\d\d-\d\d)$/, ''))
      names.add(name);
  }
  return [...names];
}
