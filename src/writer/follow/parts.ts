import { claimedPosition } from '../../../proofs/verdict/placing/first-record.js';
import { fetchStoredAnchor } from '../../client/stored-history.js';
import { Moved, signatureOf, type Assignment, type Plan, type RunContext, type TrailFiles } from './context.js';
import type { SeenFile } from './scanner.js';
import { useSeen } from './seen-file.js';

const NO_RECORD = 0;

/** Finds out which files of one chain are still to be anchored, from the positions that their records carry. */
export class Parts {
  readonly #context: RunContext;
  #positions = new Map<string, number>();

  constructor(context: RunContext) {
    this.#context = context;
  }

  /** Returns the file in which the anchors end, and all after it. */
  async plan(seen: TrailFiles): Promise<Plan> {
    const { chain } = seen.kind;
    const known = this.#positions;
    this.#positions = new Map();
    const byFirst = new Map<number, Assignment>();
    for (const file of seen.files) {
      const first = known.get(signatureOf(file)) ?? (await this.#positionOf(seen, file));
      this.#positions.set(signatureOf(file), first);
      // Of a file and its copy, the one that was changed last counts. One with no record is opened for its error.
      const position = first === NO_RECORD && file.isGiven && seen.files.length === 1 ? 1 : first;
      if (position !== NO_RECORD && !byFirst.has(position)) byFirst.set(position, { file, chain, first: position });
    }
    const sorted = [...byFirst.values()].sort((a, b) => a.first - b.first);
    // If the live file does not come last, it was cut or replaced. That shows when it is checked against the anchors.
    const live = sorted.findIndex(({ file }) => file.isLive && file.isGiven && this.#context.scanner.isOneFile);
    const parts = live < 0 ? sorted : sorted.slice(0, live + 1);
    for (let at = parts.length - 1; at >= 0; at--) {
      const { first } = parts[at]!;
      if (first === 1 || (await fetchStoredAnchor(this.#context.targets.connection, chain, first - 2)))
        return { open: parts.slice(at) };
    }
    if (parts.length === 0) return { open: [] };
    for (const file of this.#context.scanner.elsewhere(seen.family, false)) {
      if (!this.#context.scanner.isMember(seen.family, file)) continue;
      const first = await this.#positionOf(seen, file);
      if (first !== NO_RECORD && first < parts[0]!.first && this.#context.scanner.addFolderOf(seen.family, file))
        throw new Moved();
    }
    return { open: parts, lost: chain };
  }

  #positionOf({ kind }: TrailFiles, seen: SeenFile): Promise<number> {
    if (!kind.reader.hasPositions) return Promise.resolve(seen.isGiven ? 1 : NO_RECORD);
    return useSeen(seen, this.#context.options.encoding, (file) =>
      claimedPosition(kind.reader, file.wholeText(), NO_RECORD),
    );
  }
}
