import { wrongCall } from '../../proofs/errors.js';
import { LINES } from '../../proofs/profiles/lines.js';
import { Connection } from '../client/connection.js';
import { remark } from '../terminal/output.js';
import { pause } from '../time/pause.js';
import { findTarget, type Target } from './anchor-target.js';
import { Anchoring, ATTEMPTS, HEADS_PER_REQUEST, isConflict, type Anchored, type AnchorOptions } from './anchoring.js';
import type { ChainFile } from './chain-file.js';
import { despiteOutage } from './outage.js';
import { Refusal } from './refusal.js';
import { Tail } from './tail.js';

/** Polling works on every file system, which notices of changes do not. */
const POLL_MS = 100;

export interface FollowOptions extends AnchorOptions {
  /** The least time between two anchors that no count asked for, in seconds. */
  interval: number;
  /** Asks it to anchor what is pending, and end. */
  stop: AbortSignal;
  onReceipt(anchored: Anchored): Promise<void>;
  onUnfinished(profile: string | undefined, line: number): void;
}

/**
 * Anchors a file as it grows. Reading waits while a request does, so the file is the only queue, and the log's anchors
 * are the only state.
 */
export class Follower {
  readonly #file: ChainFile;
  readonly #options: FollowOptions;
  #dueAt = 0;
  /** Whether the latest anchor has yet to be seen published. */
  #lacksReceipt = true;
  #hasReported = false;
  #isRotated = false;
  /** How many records the file had when the end came. */
  #owed: number | undefined;

  constructor(file: ChainFile, options: FollowOptions) {
    if (file.isPacked)
      throw wrongCall(`${file.path} is compressed, so it cannot be followed; anchor it without --follow`);
    this.#file = file;
    this.#options = { ...options, retries: 0 };
  }

  /** @throws `Refusal` */
  async run(): Promise<void> {
    let [fruitless, anchoredBefore] = [0, -1];
    let profile: string | undefined;
    for (let target; (target = await this.#awaitTarget());) {
      const anchoring = new Anchoring(target, this.#options);
      const { anchored } = anchoring.heads;
      [fruitless, anchoredBefore] = [anchored > anchoredBefore ? 1 : fruitless + 1, anchored];
      try {
        await this.#follow(anchoring);
        profile = anchoring.profile;
        break;
      } catch (error) {
        if (!isConflict(error)) throw error;
        // Another follower explains a conflict only if the chain has moved on.
        const isHopeless = fruitless === ATTEMPTS || error.code === 'hosted-chain';
        if (isHopeless) throw new Refusal({ reason: error.code, detail: error.message });
      }
    }
    if (!this.#isRotated) return;
    const advice =
      profile === LINES
        ? 'Follow the new file under a new --chain.'
        : 'If the new file goes on with the same chain, join the files into one, the oldest first, and anchor that. ' +
          'It can be followed by itself only if the writer starts a new chain in it.';
    const detail =
      `${this.#file.path} was rotated: it is gone, or is another file now. The old file's whole records are ` +
      `anchored. ${advice}`;
    throw new Refusal({ reason: 'rotated', detail });
  }

  async #isEnding(): Promise<boolean> {
    this.#isRotated ||= !(await this.#file.isAt(this.#file.path));
    return this.#isRotated || this.#options.stop.aborted;
  }

  /** Undefined if the end comes before the record that names the chain. */
  async #awaitTarget(): Promise<Target | undefined> {
    const { stop } = this.#options;
    const connection = new Connection(this.#options);
    for (let triedAt: number | undefined; ; await pause(POLL_MS, stop)) {
      const isEnding = await this.#isEnding();
      const { size } = await this.#file.stat();
      const target =
        size === triedAt
          ? undefined
          : await despiteOutage(stop, () => findTarget(this.#file, connection, this.#options));
      if (target || isEnding) return target;
      if (triedAt === undefined) remark(`Waiting for the first record of ${this.#file.path}.`);
      triedAt = size;
    }
  }

  async #follow(anchoring: Anchoring): Promise<void> {
    const tail = new Tail(this.#file);
    this.#lacksReceipt = true;
    try {
      await anchoring.read(this.#file.text(this.#growth(tail, anchoring))).catch(async (error: unknown) => {
        // The next reading starts afresh, and would not notice a change in records that are not anchored yet.
        if (isConflict(error)) await tail.checkAll();
        throw error;
      });
    } catch (error) {
      const isChange = error instanceof Refusal && ['rewritten', 'shrunk'].includes(error.code);
      if (!isChange || anchoring.profile === LINES || !tail.startsWithBracket) throw error;
      const advice = 'A JSON array grows by rewriting its closing bracket, so --follow needs JSON Lines.';
      throw new Refusal({ reason: error.code, detail: `${error.message} ${advice}` });
    }
    const { unfinishedLine } = anchoring.comparison;
    if (unfinishedLine !== undefined) this.#options.onUnfinished(anchoring.profile, unfinishedLine);
  }

  /** The profile has read each chunk by the time that it asks for the next, so anchoring happens in between. */
  async *#growth(tail: Tail, anchoring: Anchoring): AsyncGenerator<Uint8Array> {
    const { heads, comparison } = anchoring;
    const { stop, interval } = this.#options;
    for (; ; await pause(POLL_MS, stop)) {
      // Asked first, so that all that was written before the end is still read.
      const isEnding = await this.#isEnding();
      let hasGrown = false;
      for await (const chunk of tail.newBytes()) {
        yield chunk;
        hasGrown = true;
        if (heads.multiples >= HEADS_PER_REQUEST) await this.#send(tail, anchoring, false);
      }
      // Has the profile look at a record that is still open, which may be torn for good.
      if (hasGrown) yield new Uint8Array();
      anchoring.requireSound();

      if (isEnding) this.#owed ??= comparison.records;
      const isPending = (this.#owed ?? comparison.records) > heads.anchored;
      const wantsReceipt = this.#lacksReceipt && heads.anchored > 0 && !isEnding;
      if ((isPending || wantsReceipt) && (isEnding || performance.now() >= this.#dueAt)) {
        const startedAt = performance.now();
        await this.#send(tail, anchoring, isPending);
        this.#dueAt = startedAt + interval * 1000;
      } else if (heads.multiples > 0 && !isEnding) await this.#send(tail, anchoring, false);
      if (isEnding) return;
    }
  }

  async #send(tail: Tail, anchoring: Anchoring, withLast: boolean): Promise<void> {
    const anchored = await despiteOutage(this.#options.stop, async () => {
      await tail.secure();
      return anchoring.send(withLast);
    });
    const { published } = anchored.receipt;
    this.#lacksReceipt = !published && this.#options.wait !== 'stored';
    if (published || anchored.added > 0 || !this.#hasReported) await this.#options.onReceipt(anchored);
    this.#hasReported = true;
  }
}
