import { sha256, sha256OfParts, sha256Stream } from '#hash';
import { concatBytes } from '../encoding.js';
import { describeFileStart, MAGIC_BYTES } from '../file-kind.js';
import type { ByteStream, Reader } from './profile.js';

export const LINES = 'lines';

const [LF, CR] = [0x0a, 0x0d];
const EMPTY_HEAD = sha256('anchorlog/lines/v1\n');

/** A line that continues past the end of its chunk. It is hashed as it arrives, so it may be of any length. */
class PartialLine {
  readonly #hash = sha256Stream();
  /** A CR is held back until it is known whether an LF follows. */
  #endsInCr = false;

  add(bytes: Uint8Array): void {
    if (bytes.length === 0) return;
    if (this.#endsInCr) this.#hash.update(Uint8Array.of(CR));
    this.#endsInCr = bytes.at(-1) === CR;
    this.#hash.update(withoutCr(bytes));
  }

  digest(isClosed: boolean): Uint8Array {
    if (this.#endsInCr && !isClosed) this.#hash.update(Uint8Array.of(CR));
    return this.#hash.digest();
  }
}

function withoutCr(bytes: Uint8Array): Uint8Array {
  return bytes.at(-1) === CR ? bytes.subarray(0, -1) : bytes;
}

/**
 * Hashes each line without its LF or CRLF. `isClosed` is false for a last line that has no line end.
 * @returns the file's first bytes.
 */
async function hashLines(
  file: ByteStream,
  onLine: (digest: Uint8Array, line: number, isClosed: boolean) => void,
): Promise<Uint8Array> {
  let start: Uint8Array = new Uint8Array();
  let open: PartialLine | undefined;
  let line = 0;
  for await (const chunk of file) {
    if (start.length < MAGIC_BYTES) start = concatBytes(start, chunk.subarray(0, MAGIC_BYTES));
    let from = 0;
    for (let end; (end = chunk.indexOf(LF, from)) >= 0; from = end + 1) {
      const bytes = chunk.subarray(from, end);
      open?.add(bytes);
      onLine(open?.digest(true) ?? sha256(withoutCr(bytes)), ++line, true);
      open = undefined;
    }
    if (from < chunk.length) (open ??= new PartialLine()).add(chunk.subarray(from));
  }
  if (open) onLine(open.digest(false), line + 1, false);
  return start;
}

/** The `lines` profile, for any text log. Each line is a record, and head = SHA-256(previous head ‖ SHA-256(line)). */
export const linesReader: Reader = {
  async read(files, context) {
    let head = EMPTY_HEAD;
    let record = 0;
    for (const file of files) {
      const first = record + 1;
      const start = await hashLines(file, (digest, line, isClosed) => {
        if (!isClosed && context.wholeRecordsOnly) return context.onUnfinished(line);
        record++;
        if (!isClosed) {
          const message = `Line ${line} has no line end, so it may be half written. It was counted as it is.`;
          context.onFinding({ code: 'unfinished-record', message, record, line });
        }
        context.onRecord((head = sha256OfParts(head, digest)), line);
      });
      // Lines are hashed as bytes, so saving the file in another encoding changes them. The verdict alone would not
      // explain that, so add a finding.
      const kind = describeFileStart(start);
      if (!kind) continue;
      const message = `The file ${kind}. Its bytes were taken as they are, so they match only if it was anchored so.`;
      context.onFinding({ code: 'not-plain-text', message, record: first, line: 1 });
    }
  },
};
