// Finds the files of chains whose records do not name them. A wrong guess cannot give `verified`, since each chain must
// still match its anchors.

import type { AnchorPoint } from '../../anchor/history.js';
import { commitToHead, type Anchor } from '../../anchor/leaf.js';
import { equalBytes, toHex } from '../../encoding.js';
import { AnchorlogError } from '../../errors.js';
import { privateLeaf, PrivateLeaves } from '../../private/leaves.js';
import { hintOf, parseScheme } from '../../private/scheme.js';
import { linesReader } from '../../profiles/lines.js';
import { MispackedError, type Reader } from '../../profiles/profile.js';
import { chooseReader, isSpecified } from '../../profiles/registry.js';
import type { ComparisonSubject } from '../comparison.js';
import { readStart } from '../placing/first-record.js';
import { findReader, type ChainSubject } from '../reading.js';
import { addTo, type FolderFile } from './files.js';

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
  readonly #subject: ChainSubject;
  /**
   * Private chains by their profile, and then by tag. The hint in an anchor's profile matches the first record, however
   * long the batch.
   */
  readonly #private = new Map<string, { reader: Reader; chains: Map<string, { salt: Uint8Array; hint: string }> }>();
  /** Plain `lines` chains by the length of their first anchors. */
  readonly #plain = new Map<number, (AnchorPoint & { tag: Uint8Array })[]>();
  #longestPlain = 0;

  constructor(subject: ChainSubject) {
    this.#subject = subject;
  }

  /** @param firstAnchor is called only for a plain chain. */
  async add(
    tag: Uint8Array,
    anchoredAs: string | undefined,
    firstAnchor: () => Promise<Anchor | undefined> | Anchor | undefined,
  ): Promise<void> {
    const { profile, hint } = parseScheme(anchoredAs ?? '');
    if (anchoredAs === undefined || isSpecified(profile)) return;
    const { reader, key, lacking } = await findReader(anchoredAs, this.#subject);
    if (!reader || lacking) return;
    if (key) {
      if (!this.#private.has(profile)) this.#private.set(profile, { reader, chains: new Map() });
      const salt = new PrivateLeaves(key, tag).saltAt(1);
      return void this.#private.get(profile)!.chains.set(toHex(tag), { salt, hint: hint! });
    }
    const first = await firstAnchor();
    if (!first) return;
    addTo(this.#plain, first.length, { tag, length: first.length, commitment: first.commitment });
    this.#longestPlain = Math.max(this.#longestPlain, first.length);
  }

  /** @param likely the tags to try first. Other private chains are tried only if the file begins none of these. */
  async look(file: FolderFile, likely: readonly string[] = []): Promise<FileStart> {
    const start: FileStart = { begins: [] };
    const read = async (reader: Reader, records: number, hooks: ComparisonSubject = {}): Promise<void> => {
      const comparison = await readStart(reader, file.open(), records, hooks).catch((error: unknown) => {
        if (error instanceof MispackedError) start.mispacked ??= error;
        else if (!(error instanceof AnchorlogError)) throw error;
      });
      start.name ??= comparison?.identity?.chain;
    };

    await read(chooseReader(undefined, undefined), 1);
    for (const { reader, chains } of this.#private.values()) {
      const onContent = (content: Uint8Array): void => {
        const begins = (tag: string): boolean => {
          const chain = chains.get(tag);
          return chain !== undefined && hintOf(privateLeaf(chain.salt, 1, content)) === chain.hint;
        };
        const found = likely.filter(begins);
        start.begins = start.begins.concat(found.length > 0 ? found : [...chains.keys()].filter(begins));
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
