import { sha256Stream } from '#hash';
import { concatBytes } from '../encoding.js';
import { MAGIC_BYTES } from '../file-kind.js';
import { MAX_RECORD_BYTES } from '../json/splitter.js';
import type { PrivateLeaves } from '../private/leaves.js';
import type { ByteStream } from './profile.js';

const [LF, CR] = [0x0a, 0x0d];

/** A line without its LF or CRLF. */
export type Line = Uint8Array | LongLine;

export function withoutMark(bytes: Uint8Array): Uint8Array {
  return bytes[0] === 0xef && bytes[1] === 0xbb && bytes[2] === 0xbf ? bytes.subarray(3) : bytes;
}

/** A line that is too long to keep. It is hashed as it arrives, so it may be of any length. */
export class LongLine {
  readonly #plain = sha256Stream();
  readonly #private: ReturnType<PrivateLeaves['stream']> | undefined;
  #digest: Uint8Array | undefined;

  constructor(start: Uint8Array, leaves: PrivateLeaves | undefined) {
    this.#private = leaves?.stream();
    this.#plain.update(start);
    this.#private?.update(withoutMark(start));
  }

  add(bytes: Uint8Array): this {
    this.#plain.update(bytes);
    this.#private?.update(bytes);
    return this;
  }

  digest(): Uint8Array {
    return (this.#digest ??= this.#plain.digest());
  }

  leaf(): Uint8Array | undefined {
    return this.#private?.digest();
  }
}

function withoutCr(bytes: Uint8Array): Uint8Array {
  return bytes[bytes.length - 1] === CR ? bytes.subarray(0, -1) : bytes;
}

/** The part of a line that came in earlier chunks. */
class OpenLine {
  readonly #leaves: PrivateLeaves | undefined;
  #parts: Uint8Array[] = [];
  #bytes = 0;
  #long: LongLine | undefined;

  constructor(leaves: PrivateLeaves | undefined) {
    this.#leaves = leaves;
  }

  add(bytes: Uint8Array): void {
    if (bytes.length === 0) return;
    const isLong = this.#long !== undefined || this.#bytes + bytes.length > MAX_RECORD_BYTES + 1;
    if (isLong) {
      // The last byte is held back, since it may be a CR that an LF follows.
      const most = bytes.subarray(0, -1);
      this.#long =
        this.#long?.add(this.#join()).add(most) ?? new LongLine(concatBytes(this.#join(), most), this.#leaves);
      [this.#parts, this.#bytes] = [[], 0];
    }
    // Copy the bytes, because the stream may reuse the chunk's buffer.
    this.#parts.push(new Uint8Array(isLong ? bytes.subarray(-1) : bytes));
    this.#bytes += this.#parts.at(-1)!.length;
  }

  end(isClosed: boolean): Line {
    const rest = isClosed ? withoutCr(this.#join()) : this.#join();
    return this.#long?.add(rest) ?? rest;
  }

  #join(): Uint8Array {
    const all = new Uint8Array(this.#bytes);
    this.#parts.reduce((offset, part) => (all.set(part, offset), offset + part.length), 0);
    return all;
  }
}

/**
 * Calls `onLine` for each line of a file. `isClosed` is false for a last line that has no line end.
 * @returns the file's first bytes.
 */
export async function splitLines(
  file: ByteStream,
  leaves: PrivateLeaves | undefined,
  onLine: (text: Line, line: number, isClosed: boolean) => void,
): Promise<Uint8Array> {
  let start: Uint8Array = new Uint8Array();
  let open: OpenLine | undefined;
  let line = 0;
  for await (const chunk of file) {
    if (start.length < MAGIC_BYTES) start = concatBytes(start, chunk.subarray(0, MAGIC_BYTES));
    let from = 0;
    for (let end; (end = chunk.indexOf(LF, from)) >= 0; from = end + 1) {
      const bytes = chunk.subarray(from, end);
      open?.add(bytes);
      onLine(open?.end(true) ?? withoutCr(bytes), ++line, true);
      open = undefined;
    }
    if (from < chunk.length) (open ??= new OpenLine(leaves)).add(chunk.subarray(from));
  }
  const last = open?.end(false);
  // A file that holds only a byte order mark is an empty one.
  if (last && (last instanceof LongLine || withoutMark(last).length > 0)) onLine(last, line + 1, false);
  return start;
}
