import { wrongCall } from '../../proofs/errors.js';
import { AAT } from '../../proofs/profiles/aat.js';
import { LINES } from '../../proofs/profiles/lines.js';
import { isSpecified } from '../../proofs/profiles/registry.js';
import { Connection } from '../client/connection.js';
import { printStderr } from '../terminal/output.js';
import { pause } from '../time/pause.js';
import { findTarget, type AnchorTarget } from '../client/anchoring/target.js';
import { MAX_CONFLICT_ATTEMPTS, sourceOf } from './anchoring.js';
import {
  AnchoringPass,
  HEADS_PER_REQUEST,
  isConflict,
  type AnchorResult,
  type AnchorOptions,
} from '../client/anchoring/pass.js';
import type { ChainFile } from './chain-file.js';
import { retryDuringOutage } from './outage.js';
import { FileRefusal } from '../client/anchoring/refusal.js';
import { Tail } from './tail.js';

/** How often to look at the file. Polling works on every file system, and change notifications do not. */
const POLL_MS = 100;

export interface FollowOptions extends AnchorOptions {
  /** The least time between two anchors, in seconds. It does not delay the anchors that `every` asks for. */
  interval: number;
  /** When this is aborted, the follower anchors what is pending and ends. */
  stop: AbortSignal;
  onReceipt(anchored: AnchorResult): Promise<void>;
  onUnfinished(profile: string, line: number): void;
}

/**
 * Anchors a file as it grows. Reading pauses while a request is under way, so no queue builds up in memory. It saves no
 * state of its own: after a restart it goes on from the log's anchors. At a conflict it checks the whole file against
 * the anchors again, so two followers can share a file.
 */
export class Follower {
  readonly #file: ChainFile;
  readonly #options: FollowOptions;
  /** When `interval` allows the next anchor, on the clock of `performance.now()`. */
  #nextAnchorAt = 0;
  /** Whether the latest anchor has yet to be seen published. */
  #lacksReceipt = true;
  #hasReported = false;
  #isRotated = false;
  /** How many records the file had when it was rotated or the stop came. These must be anchored before the end. */
  #finalLength: number | undefined;

  constructor(file: ChainFile, options: FollowOptions) {
    if (file.isCompressed)
      throw wrongCall(`${file.path} is compressed, so it cannot be followed; anchor it without --follow`);
    this.#file = file;
    this.#options = { ...options, retries: 0 };
  }

  /**
   * Follows the file until `stop` is aborted. After a conflict with another writer, it reads the file again from its
   * start.
   * @throws `FileRefusal` if the file is invalid, is changed other than by appending, or is rotated.
   */
  async run(): Promise<void> {
    let attemptsWithoutProgress = 0;
    let anchoredBefore = -1;
    let profile: string | undefined;
    for (;;) {
      const target = await this.#awaitTarget();
      if (!target) break;
      const anchoring = new AnchoringPass(target, this.#options);
      const { anchoredLength: anchored } = anchoring.heads;
      attemptsWithoutProgress = anchored > anchoredBefore ? 1 : attemptsWithoutProgress + 1;
      anchoredBefore = anchored;
      try {
        await this.#follow(anchoring);
        profile = anchoring.profile;
        break;
      } catch (error) {
        if (!isConflict(error)) throw error;
        // A conflict is worth a retry if another follower caused it, and then the chain has grown. Give up if it has
        // not.
        const shouldGiveUp = attemptsWithoutProgress === MAX_CONFLICT_ATTEMPTS || error.code === 'hosted-chain';
        if (shouldGiveUp) throw new FileRefusal({ reason: error.code, detail: error.message });
      }
    }
    if (!this.#isRotated) return;
    const advice = !isSpecified(profile ?? AAT)
      ? 'Follow the new file under a new --chain.'
      : 'If the new file goes on with the same chain, join the files into one, the oldest first, and anchor that. ' +
        'It can be followed by itself only if the writer starts a new chain in it.';
    const detail =
      `${this.#file.path} was rotated: it is gone, or is another file now. The old file's whole records are ` +
      `anchored. ${advice}`;
    throw new FileRefusal({ reason: 'rotated', detail });
  }

  async #isEnding(): Promise<boolean> {
    this.#isRotated ||= !(await this.#file.isAt(this.#file.path));
    return this.#isRotated || this.#options.stop.aborted;
  }

  /** Waits until the file's chain is known. Returns undefined if a stop or a rotation comes before the first record. */
  async #awaitTarget(): Promise<AnchorTarget | undefined> {
    const { stop } = this.#options;
    const connection = new Connection(this.#options);
    for (let sizeTried: number | undefined; ; await pause(POLL_MS, stop)) {
      const isEnding = await this.#isEnding();
      const { size } = await this.#file.stat();
      const target =
        size === sizeTried
          ? undefined
          : await retryDuringOutage(stop, () => findTarget(sourceOf(this.#file), connection, this.#options));
      if (target || isEnding) return target;
      if (sizeTried === undefined) printStderr(`Waiting for the first record of ${this.#file.path}.`);
      sizeTried = size;
    }
  }

  async #follow(anchoring: AnchoringPass): Promise<void> {
    const tail = new Tail(this.#file);
    this.#lacksReceipt = true;
    try {
      await anchoring.read(this.#file.text(this.#readAndAnchor(tail, anchoring))).catch(async (error: unknown) => {
        // The next pass starts from scratch, so it could not notice a change to records that are not anchored yet.
        // Check for one now.
        if (isConflict(error)) await tail.checkAll();
        throw error;
      });
    } catch (error) {
      const wasModified = error instanceof FileRefusal && ['rewritten', 'shrunk'].includes(error.code);
      if (!wasModified || anchoring.profile === LINES || !tail.startsWithBracket) throw error;
      const advice = 'A JSON array grows by rewriting its closing bracket, so --follow needs JSON Lines.';
      throw new FileRefusal({ reason: error.code, detail: `${error.message} ${advice}` });
    }
    const { unfinishedLine } = anchoring.comparison;
    if (unfinishedLine !== undefined) this.#options.onUnfinished(anchoring.profile, unfinishedLine);
  }

  /**
   * Yields the file's bytes as they are written, and anchors in between. That is safe because the profile's reader has
   * processed each chunk by the time that it asks for the next.
   */
  async *#readAndAnchor(tail: Tail, anchoring: AnchoringPass): AsyncGenerator<Uint8Array> {
    const { heads, comparison } = anchoring;
    const { stop, interval } = this.#options;
    for (; ; await pause(POLL_MS, stop)) {
      // Check this before reading, so that everything that was written before the stop or the rotation is still read.
      const isEnding = await this.#isEnding();
      let hasGrown = false;
      for await (const chunk of tail.newBytes()) {
        yield chunk;
        hasGrown = true;
        if (heads.pendingCount >= HEADS_PER_REQUEST) await this.#send(tail, anchoring, false);
      }
      // An empty chunk makes the reader examine an unfinished record, which may be broken in a way that more bytes
      // cannot fix.
      if (hasGrown) yield new Uint8Array();
      anchoring.requireValid();

      if (isEnding) this.#finalLength ??= comparison.records;
      const isPending = (this.#finalLength ?? comparison.records) > heads.anchoredLength;
      const wantsReceipt = this.#lacksReceipt && heads.anchoredLength > 0 && !isEnding;
      if ((isPending || wantsReceipt) && (isEnding || performance.now() >= this.#nextAnchorAt)) {
        const startedAt = performance.now();
        await this.#send(tail, anchoring, isPending);
        this.#nextAnchorAt = startedAt + interval * 1000;
      } else if (heads.pendingCount > 0 && !isEnding) await this.#send(tail, anchoring, false);
      if (isEnding) return;
    }
  }

  async #send(tail: Tail, anchoring: AnchoringPass, withLast: boolean): Promise<void> {
    const anchored = await retryDuringOutage(this.#options.stop, async () => {
      await tail.syncAndCheck();
      return anchoring.send(withLast);
    });
    const { published } = anchored.receipt;
    this.#lacksReceipt = !published && this.#options.wait !== 'stored';
    if (published || anchored.added > 0 || !this.#hasReported) await this.#options.onReceipt(anchored);
    this.#hasReported = true;
  }
}
