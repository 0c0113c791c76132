// This folder anchors files, once or as they grow, and follows them through rotation. Start at `anchorFiles` below.
// scanner.ts lists the files, and a `Trail` works on those of one chain or series, as generations.ts or parts.ts plans.
// Nothing is saved: all that a run knows can be worked out again from the log and the files.

import pLimit from 'p-limit';
import { AnchorlogError, wrongCall } from '../../../proofs/errors.js';
import { AnchorSender } from '../../client/anchoring/sender.js';
import { Targets } from '../../client/anchoring/target.js';
import { Connection } from '../../client/connection.js';
import { HttpError, isOutage } from '../../client/http.js';
import { pause } from '../../time/pause.js';
import { ChainFile } from '../chain-file.js';
import { retryDuringOutage } from '../outage.js';
import { ChainFinder } from './chain-finder.js';
import type { FollowOptions, RunContext, TrailFiles } from './context.js';
import { isFolder, isGlob, Scanner, type Family } from './scanner.js';
import { Trail, type Round } from './trail.js';

/** How often to look at the files. Polling works on every file system, and change notifications do not. */
const POLL_MS = 100;
/** Many files are listed less often, so that listing takes at most one part in this many of the time. */
const SCAN_PARTS = 30;
const FILES_AT_ONCE = 8;
/** A run that is ending waits no longer than this for a folder to stop changing. */
const MAX_ENDING_MS = 15_000;

export interface AnchorFilesOptions extends FollowOptions {
  /** A folder to which files are rotated, if it is neither theirs, nor below or beside it. */
  rotatedTo?: string;
  /** Files that hold no records, even if they lie among those that do. */
  ignored: readonly string[];
}

/**
 * Anchors the files that the paths, folders and globs stand for, and with `stop` goes on until that is aborted.
 * @throws `FileRefusal` if the one file that was named is invalid or contradicts its anchors.
 */
export async function anchorFiles(paths: readonly string[], options: AnchorFilesOptions): Promise<void> {
  const { stop } = options;
  for (const path of paths.filter((one) => !isFolder(one) && !isGlob(one))) {
    await ChainFile.use(path, () => Promise.resolve(), options.encoding).catch((error: unknown) => {
      if (!(stop && error instanceof AnchorlogError && error.code === 'no-file')) throw error;
    });
  }
  const connection = new Connection(stop ? { ...options, retries: 0 } : options);
  const run = new Run({
    options,
    scanner: new Scanner(paths, options.ignored, options.rotatedTo),
    targets: new Targets(connection, options),
    sender: new AnchorSender(connection, options),
    limit: pLimit(FILES_AT_ONCE),
    startedAt: Date.now(),
  });
  await run.untilEnd(paths.join(', ')).finally(() => run.close());
}

class Run {
  readonly #context: RunContext;
  readonly #finder: ChainFinder;
  readonly #trails = new Map<string, { trail: Trail; seen: TrailFiles }>();
  /** The trails that were refused, each with the IDs of its files. One is tried again after a rotation. */
  readonly #refused = new Map<string, string>();
  #families: Family[] = [];
  #nextScanAt = 0;
  #scanMs = 0;
  #hasStarted = false;

  constructor(context: RunContext) {
    this.#context = context;
    this.#finder = new ChainFinder(context, (path, error) => this.#refuse(path, error));
  }

  async untilEnd(what: string): Promise<void> {
    const { stop, interval, onNotice } = this.#context.options;
    let [nextAnchorAt, endBy] = [0, Infinity];
    for (let isFirst = true; ; isFirst = false) {
      // Check this before reading, so that everything that was written before the stop is still read.
      const round = { isEnding: stop?.aborted ?? true, isDue: performance.now() >= nextAnchorAt };
      const startedAt = performance.now();
      const isSettled = await (stop ? retryDuringOutage(stop, () => this.#round(round)) : this.#round(round));
      if (round.isDue) nextAnchorAt = startedAt + interval * 1000;
      if (isFirst && stop && !this.#hasStarted) onNotice(`Waiting for the first record of ${what}.`);
      if (round.isEnding && isSettled) break;
      if (round.isEnding && performance.now() > (endBy = Math.min(endBy, performance.now() + MAX_ENDING_MS)))
        throw new AnchorlogError('file-error', `the files of ${what} keep being replaced, so some may not be anchored`);
      await pause(POLL_MS, round.isEnding || !stop ? new AbortController().signal : stop);
    }
    if (!stop && !this.#hasStarted) throw wrongCall(`${what} has no whole record, so there is nothing to anchor`);
  }

  async close(): Promise<void> {
    for (const { trail } of this.#trails.values()) await trail.close();
  }

  /** Returns whether all is done that can be done with the files as they are. */
  async #round(round: Round): Promise<boolean> {
    const isUnsettled = (): boolean => [...this.#trails.values()].some(({ trail }) => trail.isUnsettled);
    const wantsScan = round.isEnding || (round.isDue && this.#scanMs < POLL_MS);
    if (wantsScan || performance.now() >= this.#nextScanAt) this.#scan();
    const found = await this.#finder.find(this.#families);
    for (const [chain, entry] of this.#trails) {
      if (!found.has(chain) && entry.trail.isIdle) this.#trails.delete(chain);
      else entry.seen = { ...entry.seen, files: [] };
    }
    for (const [chain, seen] of found) {
      if (this.#refused.get(chain) === idsOf(seen)) continue;
      this.#refused.delete(chain);
      this.#trails.set(chain, { trail: this.#trails.get(chain)?.trail ?? new Trail(this.#context, seen.kind), seen });
      this.#hasStarted = true;
    }
    const steps = Array.from(this.#trails, async ([chain, { trail, seen }]) => {
      await trail.step(seen, round).catch(async (error: unknown) => {
        this.#refuse(seen.files[0]?.path ?? chain, error);
        this.#trails.delete(chain);
        this.#refused.set(chain, idsOf(seen));
        await trail.close();
      });
    });
    // Every step ends before an outage is waited out, so that none is running when the round is repeated.
    for (const step of await Promise.allSettled(steps)) if (step.status === 'rejected') throw step.reason;
    if (isUnsettled()) this.#nextScanAt = Math.min(this.#nextScanAt, performance.now() + POLL_MS);
    return !isUnsettled() && !this.#finder.isUnsettled;
  }

  #scan(): void {
    const startedAt = performance.now();
    this.#families = this.#context.scanner.scan(!this.#context.options.stop);
    this.#scanMs = performance.now() - startedAt;
    this.#nextScanAt = startedAt + SCAN_PARTS * this.#scanMs;
  }

  /** Reports that a file cannot be anchored. @throws the error if it is the only file, or no other could be either. */
  #refuse(path: string, error: unknown): void {
    const isOfAll = isOutage(error) || (error instanceof HttpError && error.status === 401);
    if (isOfAll || this.#context.scanner.isOneFile || !(error instanceof AnchorlogError)) throw error;
    this.#hasStarted = true;
    this.#context.options.onRefusal(path, error);
  }
}

function idsOf({ files }: TrailFiles): string {
  return files.map(({ id }) => id).join();
}
