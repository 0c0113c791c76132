import { toHex, utf8ToBytes } from '../../encoding.js';
import { AnchorlogError } from '../../errors.js';
import { recordParser } from '../../json/records.js';
import type { JsonObject } from '../../json/strict.js';
import { RecordError, type ByteStream } from '../../profiles/profile.js';
import type { VerifyHooks } from '../comparison.js';
import { decideChain, type ChainDecision, type ChainSubject, type Witnessing } from '../decide.js';
import type { Part } from './files.js';

export interface PartsDecision extends ChainDecision {
  /** The files that were read, in order. */
  parts: Part[];
  /** Set if one of them cannot be read at all. */
  unreadable?: AnchorlogError;
}

/** Puts the files of each chain in order, by the heads that they follow, and keeps track of those that were read. */
export class PartOrder {
  readonly read = new Set<Part>();
  /** Those of them that start in the middle of another, and whether they go further. Only that was checked. */
  readonly overlapping = new Map<Part, boolean>();
  readonly #byHead = new Map<string, Part[]>();
  /** The files that do not begin their chain, by its tag, the earliest first. */
  readonly #byTag = new Map<string, Part[]>();

  constructor(parts: readonly Part[]) {
    for (const part of parts.filter(({ follows }) => follows !== undefined).sort((a, b) => a.start - b.start)) {
      addTo(this.#byHead, part.follows!, part);
      addTo(this.#byTag, part.tag, part);
    }
  }

  /**
   * Decides on the chain that starts with this file. A part that is there twice may differ from its twin, so the chain is
   * read again until each has had its turn.
   */
  async *decide(
    first: Part,
    witnessing: Witnessing,
    subject: ChainSubject,
    hooksFor: () => VerifyHooks,
  ): AsyncGenerator<PartsDecision> {
    for (let hasTwins = true; hasTwins;) {
      const [parts, twins, hooks, readBefore] = [new Set([first]), [] as Part[][], hooksFor(), this.read.size];
      const end: End = { records: 0, anchored: witnessing.state.anchored };
      const onRecord: VerifyHooks['onRecord'] = (head, position, ...rest) => {
        [end.head, end.records] = [head, position];
        hooks.onRecord?.(head, position, ...rest);
      };
      this.read.add(first);
      const files = this.#follow(first, end, parts, twins);
      const decision = await decideChain(witnessing, subject, { files }, { ...hooks, onRecord }).catch(
        (error: unknown) => decideUnreadable(error, witnessing, subject),
      );
      yield { ...decision, parts: [...parts] };
      hasTwins = this.read.size > readBefore && twins.some((some) => some.some((twin) => !this.read.has(twin)));
    }
  }

  /** Each next file is chosen once the one before it has been read to its end. */
  *#follow(first: Part, end: End, parts: Set<Part>, twins: Part[][]): Generator<{ name: string; bytes: ByteStream }> {
    yield { name: first.file.path, bytes: first.file.open() };
    for (let part = first; ;) {
      const sequels = (end.head && this.#byHead.get(toHex(end.head))) ?? [];
      twins.push(sequels);
      const others = sequels.length > 0 ? [] : (this.#byTag.get(part.tag) ?? []).filter((other) => !parts.has(other));
      const later = others.find(({ start }) => start > end.records);
      const needsMore = end.records < end.anchored || later !== undefined;
      const overlaps = (other: Part): boolean =>
        other.start <= end.records && needsMore && !twins.some((some) => some.includes(other));
      // Where no file follows on, one that overlaps may go further. Else the nearest later one shows what lies between.
      const next = sequels.find((twin) => !this.read.has(twin)) ?? sequels[0] ?? others.find(overlaps) ?? later;
      if (!next || parts.has(next)) return;
      const repeated = sequels.length > 0 ? 0 : end.records + 1 - next.start;
      const readBefore = end.records;
      this.read.add(next);
      parts.add((part = next));
      yield { name: part.file.path, bytes: repeated > 0 ? withoutFirst(repeated, part.file.open()) : part.file.open() };
      if (repeated > 0) this.overlapping.set(part, end.records > readBefore);
    }
  }
}

/** A file of JSON records less its first few, with each of the rest on the line that it had. */
async function* withoutFirst(count: number, bytes: ByteStream): AsyncGenerator<Uint8Array> {
  let [text, reached] = ['', 1];
  const onObject = (record: JsonObject, line: number): void => {
    if (count-- > 0) return;
    text += '\n'.repeat(line - reached) + JSON.stringify(record);
    reached = line;
  };
  const parser = recordParser({ onObject, onUnfinished: () => undefined }, true);
  for await (const chunk of bytes) {
    parser.push(chunk);
    yield utf8ToBytes(text);
    text = '';
  }
  parser.end();
}

interface End {
  head?: Uint8Array;
  records: number;
  /** How far the chain is anchored. */
  anchored: number;
}

function addTo(lists: Map<string, Part[]>, key: string, part: Part): void {
  if (!lists.get(key)?.push(part)) lists.set(key, [part]);
}

/** A file of a chain fails if it cannot be read: skipped, it could say anything beside a good copy. */
async function decideUnreadable(
  error: unknown,
  witnessing: Witnessing,
  subject: ChainSubject,
): Promise<Omit<PartsDecision, 'parts'>> {
  if (!(error instanceof AnchorlogError)) throw error;
  const reader = { read: () => Promise.reject(new RecordError('schema', error.message, 1)) };
  return { ...(await decideChain(witnessing, { ...subject, reader }, [])), unreadable: error };
}
