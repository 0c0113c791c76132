import { sha256, sha256OfParts } from '#hash';
import { describeFileStart } from '../file-kind.js';
import { LongLine, splitLines, withoutMark, type Line } from './line-splitter.js';
import type { Reader, ReadingContext } from './profile.js';

export const LINES = 'lines';

const EMPTY_HEAD = sha256('anchorlog/lines/v1\n');

/** The head of a plain chain: head = SHA-256(previous head ‖ SHA-256(line)). */
export function nextLinesHead(previous: Uint8Array | undefined, line: Line): Uint8Array {
  return sha256OfParts(previous ?? EMPTY_HEAD, line instanceof LongLine ? line.digest() : sha256(line));
}

/**
 * Computes plain heads. They count a byte order mark as part of its line, but an editor may have added one to a file
 * since it was anchored. So from a file's mark to the next anchor there are two heads, and that anchor chooses.
 */
class RunningHead {
  readonly #context: ReadingContext;
  #head: Uint8Array | undefined;
  #unmarked: Uint8Array | undefined;

  constructor(context: ReadingContext) {
    this.#context = context;
    this.#head = context.headBefore;
  }

  add(line: Line, isFirstOfFile: boolean): Uint8Array {
    const unmarked = isFirstOfFile && !(line instanceof LongLine) ? withoutMark(line) : line;
    if (this.#unmarked || unmarked !== line) this.#unmarked = nextLinesHead(this.#unmarked ?? this.#head, unmarked);
    this.#head = nextLinesHead(this.#head, line);
    if (!this.#unmarked) return this.#head;
    const anchored = [this.#head, this.#unmarked].find((head) => this.#context.isAnchoredHead?.(head));
    if (anchored) [this.#head, this.#unmarked] = [anchored, undefined];
    return this.#head;
  }
}

/** The `lines` profile, for any text log. Each line is a record. */
export const linesReader: Reader = {
  async read(files, context) {
    const { leaves, onContent } = context;
    const running = !leaves || context.needsRunningHead ? new RunningHead(context) : undefined;
    let record = context.recordsBefore ?? 0;
    for (const file of files) {
      const first = record + 1;
      const start = await splitLines(file, leaves, (text, line, isClosed) => {
        if (!isClosed && context.wholeRecordsOnly) return context.onUnfinished(line);
        record++;
        if (!isClosed) {
          const message = `Line ${line} has no line end, so it may be half written. It was counted as it is.`;
          context.onFinding({ code: 'unfinished-record', message, record, line });
        }
        let leaf: Uint8Array | undefined;
        if (text instanceof LongLine) leaf = text.leaf();
        else {
          const content = leaves ? withoutMark(text) : text;
          context.onText?.(text);
          onContent?.(content);
          leaf = leaves?.add(content);
        }
        context.onRecord(running?.add(text, line === 1) ?? leaf!, line);
      });
      // Lines are hashed as bytes, so saving the file in another encoding changes them. The verdict alone would not
      // explain that, so add a finding.
      const kind = describeFileStart(withoutMark(start));
      if (!kind) continue;
      const message = `The file ${kind}. Its bytes were taken as they are, so they match only if it was anchored so.`;
      context.onFinding({ code: 'not-plain-text', message, record: first, line: 1 });
    }
  },
};
