import { toHex, utf8ToBytes } from '../../encoding.js';
import { AnchorlogError } from '../../errors.js';
import { recordParser } from '../../json/records.js';
import type { JsonObject } from '../../json/strict.js';
import { MispackedError, RecordError, type ByteStream } from '../../profiles/profile.js';
import type { VerifyHooks } from '../comparison.js';
import { decideChain, decideWithinPeriod, type ChainDecision, type Witnessing } from '../decide.js';
import type { ChainSubject } from '../reading.js';
import { addTo, type ChainPart } from './files.js';

export interface AssembledDecision extends ChainDecision {
  /** The files that were read, in order. */
  parts: ChainPart[];
  /** Set if one of them cannot be read at all. */
  unreadable?: AnchorlogError;
}

/**
 * Assembles chains from their files, and tracks which files were read. The next file of a chain is the one whose first
 * record links to the last head that was read.
 */
export class ChainAssembler {
  readonly read = new Set<ChainPart>();
  /**
   * The files that start in the middle of another, and whether each goes further than it. Only those further records
   * were checked.
   */
  readonly overlapping = new Map<ChainPart, boolean>();
  /** The files that do not begin their chain, by the head that they follow. */
  readonly #byHead = new Map<string, ChainPart[]>();
  /** The same files by their chain's tag, ordered by first position. */
  readonly #byTag = new Map<string, ChainPart[]>();

  constructor(parts: readonly ChainPart[]) {
    for (const part of parts.filter(({ follows }) => follows !== undefined).sort((a, b) => a.start - b.start)) {
      addTo(this.#byHead, part.follows!, part);
      addTo(this.#byTag, part.tag, part);
    }
  }

  /**
   * Decides on the chain that starts with this file. Two copies of a part may differ, so the chain is read again, and
   * another decision is yielded, until every copy has been read.
   * @param begin fetches the anchors up to a record, and makes the hooks for one reading.
   */
  async *decide<Hooks extends VerifyHooks>(
    first: ChainPart,
    subject: ChainSubject,
    begin: (last: number) => Promise<{ witnessing: Witnessing; hooks: Hooks }>,
  ): AsyncGenerator<AssembledDecision & { hooks: Hooks }> {
    for (let hasUnreadCopies = true; hasUnreadCopies;) {
      let copyGroups: ChainPart[][] = [];
      const newlyRead: ChainPart[] = [];
      yield await decideWithinPeriod(async (last) => {
        for (const part of newlyRead.splice(0)) this.read.delete(part);
        copyGroups = [];
        const { witnessing, hooks } = await begin(last);
        const parts = new Set<ChainPart>();
        const take = (part: ChainPart): void => {
          if (!this.read.has(part)) newlyRead.push(part);
          this.read.add(part);
          parts.add(part);
        };
        const end: ReadPosition = { records: first.start - 1, anchored: witnessing.state.anchored };
        const onRecord: VerifyHooks['onRecord'] = (head, position, ...rest) => {
          end.head = head;
          end.records = position;
          hooks.onRecord?.(head, position, ...rest);
        };
        take(first);
        const files = this.#filesInOrder(first, end, { parts, take, copyGroups });
        // With no anchor to name a format, a file is read as its first record says.
        const chain = { ...subject, ...(!witnessing.state.profile && { descriptions: [] }) };
        const decision = await decideOnFiles(witnessing, chain, files, { ...hooks, onRecord });
        return { ...decision, parts: [...parts], hooks };
      });
      hasUnreadCopies =
        newlyRead.length > 0 && copyGroups.some((copies) => copies.some((copy) => !this.read.has(copy)));
    }
  }

  /**
   * Yields a chain's files, choosing each one only after the one before has been read to its end.
   * @param end how far the chain has been read, which the caller updates after each record.
   * @param parts the files that were yielded, to which `take` adds.
   * @param copyGroups collects, for each step, all files that could have come next.
   */
  *#filesInOrder(
    first: ChainPart,
    end: ReadPosition,
    { parts, take, copyGroups }: { parts: Set<ChainPart>; take: (part: ChainPart) => void; copyGroups: ChainPart[][] },
  ): Generator<{ name: string; bytes: ByteStream }> {
    yield { name: first.file.path, bytes: first.file.open() };
    for (let part = first; ;) {
      const successors = (end.head && this.#byHead.get(toHex(end.head))) ?? [];
      copyGroups.push(successors);
      const others =
        successors.length > 0 ? [] : (this.#byTag.get(part.tag) ?? []).filter((other) => !parts.has(other));
      const later = others.find(({ start }) => start > end.records);
      const needsMore = end.records < end.anchored || later !== undefined;
      const overlaps = (other: ChainPart): boolean =>
        other.start <= end.records && needsMore && !copyGroups.some((copies) => copies.includes(other));
      // Prefer a file that links to the last head, and of several one that is unread. Failing that, a file that
      // overlaps may go further. Failing that, read the nearest later file, so that the report can name the gap before
      // it.
      const next = successors.find((copy) => !this.read.has(copy)) ?? successors[0] ?? others.find(overlaps) ?? later;
      if (!next || parts.has(next)) return;
      const repeated = successors.length > 0 ? 0 : end.records + 1 - next.start;
      const readBefore = end.records;
      take((part = next));
      yield { name: part.file.path, bytes: repeated > 0 ? skipRecords(repeated, part.file.open()) : part.file.open() };
      if (repeated > 0) this.overlapping.set(part, end.records > readBefore);
    }
  }
}

/** Streams a file of JSON records without its first `count`, keeping each remaining record on its original line. */
async function* skipRecords(count: number, bytes: ByteStream): AsyncGenerator<Uint8Array> {
  let text = '';
  let currentLine = 1;
  const onObject = (record: JsonObject, line: number): void => {
    if (count-- > 0) return;
    text += '\n'.repeat(line - currentLine) + JSON.stringify(record);
    currentLine = line;
  };
  const parser = recordParser({ onObject, onUnfinished: () => undefined }, true);
  for await (const chunk of bytes) {
    parser.push(chunk);
    yield utf8ToBytes(text);
    text = '';
  }
  parser.end();
}

/** How far a chain has been read. */
interface ReadPosition {
  head?: Uint8Array;
  records: number;
  /** How far the chain is anchored. */
  anchored: number;
}

/**
 * Decides on a chain, and fails it as `schema` if one of its files cannot be read. If the file were only skipped, it
 * could show a reader anything while a good copy beside it verified. A file that is merely packed otherwise is unchecked.
 */
export async function decideOnFiles(
  witnessing: Witnessing,
  subject: ChainSubject,
  files: Iterable<{ name: string; bytes: ByteStream }>,
  hooks: VerifyHooks,
): Promise<Omit<AssembledDecision, 'parts'>> {
  try {
    return await decideChain(witnessing, subject, { files }, hooks);
  } catch (error) {
    if (!(error instanceof AnchorlogError)) throw error;
    const reader = { read: () => Promise.reject(new RecordError('schema', error.message, 1)) };
    const decision = {
      ...(await decideChain(witnessing, { ...subject, reader, start: undefined }, [])),
      unreadable: error,
    };
    if (!(error instanceof MispackedError) || !decision.failure) return decision;
    return { ...decision, failure: undefined, outcome: { reason: 'unchecked-files' } };
  }
}
