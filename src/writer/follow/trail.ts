import { parseGeneration } from '../../../proofs/anchor/series.js';
import { LINES } from '../../../proofs/profiles/lines.js';
import { isSeries } from '../../client/anchoring/anchor-chain.js';
import { AnchoringPass, describeUnfinished, isConflict, requireRecords } from '../../client/anchoring/pass.js';
import { FileRefusal } from '../../client/anchoring/refusal.js';
import type { ChainKind } from '../../client/anchoring/target.js';
import { Moved, signatureOf, type Assignment, type Plan, type RunContext, type TrailFiles } from './context.js';
import { Generations } from './generations.js';
import { isChange, OpenFile } from './open-file.js';
import { Parts } from './parts.js';
import { isPacked } from './scanner.js';
import { changedWithin, isCopyOfLive, isOpenForWriting, openSeen } from './seen-file.js';

/** How often to try after a conflict that no other writer's progress explains. */
const MAX_CONFLICTS = 3;
/** A rotated file's last line counts without its line end once the file has been left alone for this long. */
const CLOSED_AFTER_MS = 3000;
/** A rotated file is held open this long after its last change, so that late lines do not have it read again. */
const HELD_FOR_MS = 60_000;
/** Files are renamed one by one, so a follower looks for this long before it calls one lost. */
const LOST_AFTER_MS = 1000;
/** How long the live file's anchors wait after a copy of it last grew, and a file that was left for later waits. */
const COPY_WAIT_MS = 10_000;

/** An open file with its place in the trail. */
interface Held extends Required<Assignment> {
  open: OpenFile;
  /** Whether the latest anchor has yet to be seen published. */
  lacksReceipt: boolean;
  hasReported: boolean;
  fragments: number;
  conflicts: number;
  /** When a process was last seen to have the rotated file open for writing. */
  writerSeenAt?: number;
}

export interface Round {
  /** Whether the interval allows an anchor. */
  isDue: boolean;
  isEnding: boolean;
}

/** Anchors the files of one chain or series, through rotations. After a restart it starts from the log and the files. */
export class Trail {
  /** Whether something waits for time to pass, or for another scan, so that a run may not end yet. */
  isUnsettled = false;
  readonly #context: RunContext;
  readonly #kind: ChainKind;
  readonly #planner: Generations | Parts;
  #held: Held[] = [];
  /** Files that were cut, changed or removed while they were open, until a copy is found or they are given up. */
  #gone: { held: Held; error?: FileRefusal }[] = [];
  #lostSince: number | undefined;
  /** The files that were not open when they were last planned for. */
  #planned: string | undefined;
  #replanAt = Infinity;
  /** Lines that follow a copy are lost if the file is then truncated, so they are not anchored before this time. */
  #copyingUntil = 0;

  constructor(context: RunContext, kind: ChainKind) {
    this.#context = context;
    this.#kind = kind;
    this.#planner = isSeries(kind, context.options) ? new Generations(context, kind) : new Parts(context);
  }

  get isIdle(): boolean {
    return this.#held.length + this.#gone.length === 0;
  }

  /** Reads what is new, finds out what rotation did, and anchors what is due. */
  async step(seen: TrailFiles, round: Round): Promise<void> {
    this.isUnsettled = false;
    try {
      // Only lines that were read before this round's scan are due. That scan shows any copy that lacks them.
      const due = new Set(this.#held.filter(({ open }) => round.isDue && open.isPending));
      for (const held of [...this.#held])
        await this.#whileIntact(held, () => this.#advance(held, seen, due.has(held) && !round.isEnding));
      const isChanged = this.#unplanned(seen) !== this.#planned || performance.now() >= this.#replanAt;
      if (this.#gone.length > 0 || isChanged) await this.#replan(seen, round);
      for (const held of [...this.#held]) {
        const isCopying = held.file.isLive && performance.now() < this.#copyingUntil;
        const isDue = round.isDue && !isCopying && (due.has(held) || !held.open.isPending);
        await this.#whileIntact(held, () => this.#anchorIfDue(held, seen, { ...round, isDue }));
        if (due.has(held) && this.#held.includes(held))
          await this.#whileIntact(held, () => this.#advance(held, seen, false));
      }
    } catch (error) {
      if (!(error instanceof Moved)) throw error;
      this.isUnsettled = true;
    }
    this.isUnsettled ||= this.#gone.length > 0;
  }

  async close(): Promise<void> {
    for (const { open } of [...this.#held.splice(0), ...this.#gone.splice(0).map(({ held }) => held)])
      await open.close();
  }

  #unplanned({ files }: TrailFiles): string {
    const isHeld = (id: string): boolean => this.#held.some(({ file }) => file.id === id);
    return files.flatMap((file) => (isHeld(file.id) ? [] : signatureOf(file))).join();
  }

  async #whileIntact(held: Held, action: () => Promise<void>): Promise<void> {
    try {
      await action();
    } catch (error) {
      if (!isChange(error)) throw error;
      if (this.#context.options.stop) return this.#setAside(held, error);
      throw error;
    }
  }

  #setAside(held: Held, error?: FileRefusal): void {
    this.#held = this.#held.filter((one) => one !== held);
    this.#gone.push({ held, error });
  }

  async #advance(held: Held, { files }: TrailFiles, isAnchoringFirst: boolean): Promise<void> {
    if (held.open.unanswered) await this.#send(held, true);
    // What a writer adds to a file that was packed and removed is in no copy, so the packed one is read instead.
    if (held.open.file.stat().nlink === 0) return this.#setAside(held);
    held.file = files.find(({ id }) => id === held.file.id) ?? { ...held.file, isLive: false };
    if (held.open.tail.isTouched && !isAnchoringFirst) await this.#context.limit(() => this.#read(held));
  }

  async #read(held: Held): Promise<void> {
    await this.#readNew(held);
    held.open.pass.requireValid();
  }

  #readNew(held: Held): Promise<void> {
    const { open } = held;
    return open.readNew(async () => {
      await open.tail.syncAndCheck();
      await this.#report(held, await open.send(false));
    });
  }

  async #replan(seen: TrailFiles, round: Round): Promise<void> {
    const chains = new Map(this.#held.map(({ file, chain }) => [file.id, chain]));
    const wanted = this.#gone.map(({ held }) => held.chain);
    const live = seen.files.find(({ isLive }) => isLive);
    this.#copyingUntil = 0;
    for (const file of seen.files.filter((one) => chains.has(live?.id ?? '') && changedWithin(one, COPY_WAIT_MS)))
      if (!chains.has(file.id) && (await isCopyOfLive(file, live)))
        this.#copyingUntil = performance.now() + COPY_WAIT_MS;
    const plan: Plan = await this.#context.limit(() => this.#planner.plan(seen, chains, wanted));
    this.#refuseRewrite(plan);
    if (plan.lost !== undefined && !(await this.#giveUp(plan, round))) return;
    this.#lostSince = undefined;
    for (const { held } of this.#gone.splice(0)) await held.open.close();

    for (const [at, assignment] of plan.open.entries()) {
      const held =
        this.#held.find(({ file }) => file.id === assignment.file.id) ?? (await this.#open(assignment, seen));
      if (!held) continue;
      // The next part can be anchored only once this one is, and the next generation only once this one has a number.
      const isFollowed = this.#planner instanceof Parts && at < plan.open.length - 1;
      await this.#whileIntact(held, () =>
        isFollowed ? this.#finish(held, true) : this.#anchorIfDue(held, seen, { ...round, isDue: true }),
      );
      if (this.#gone.length > 0) return;
    }
    if (this.#planner instanceof Parts && plan.open.length > 0)
      for (const held of this.#held.filter(({ first }) => first < plan.open[0]!.first)) await this.#release(held);
    this.#planned = this.#unplanned(seen);
    this.#replanAt = plan.isPartial ? performance.now() + COPY_WAIT_MS : Infinity;
  }

  /** Records that carry their position have one chain, so a file that is changed in place cannot be followed. */
  #refuseRewrite({ open }: Plan): void {
    for (const { held, error } of this.#planner instanceof Parts ? this.#gone : []) {
      if (!error || !open.some(({ file, first }) => file.id === held.file.id && first === held.first)) continue;
      if (held.open.file.stat().size === 0) throw new Moved();
      const isArray = this.#kind.profile !== LINES && held.open.tail.startsWithBracket;
      const advice = ' A JSON array grows by rewriting its closing bracket, so --follow needs JSON Lines.';
      throw new FileRefusal({ reason: error.code, detail: error.message + (isArray ? advice : '') });
    }
  }

  /** Deals with a chain whose records are in no file. Returns whether the plan is to be carried out now. */
  async #giveUp(plan: Plan, { isEnding }: Round): Promise<boolean> {
    const { stop, newGeneration, onLoss } = this.#context.options;
    if (stop && performance.now() - (this.#lostSince ??= performance.now()) < LOST_AFTER_MS) {
      this.isUnsettled = true;
      return false;
    }
    // The copy may be where we cannot see it. If there is none, these anchors show how much was lost.
    for (const { held, error } of this.#gone.filter((one) => one.held.chain === plan.lost)) {
      if (!error) await this.#read(held);
      if (held.open.isPending) await this.#report(held, await held.open.send(true));
    }
    if (this.#planner instanceof Parts) return true;
    const [next] = plan.open.filter(({ chain }) => chain === undefined).slice(-1);
    if (!stop && !newGeneration && isEnding) {
      // Checking the file against the generation that it should continue gives the exact reason for the refusal.
      plan.open = [{ ...next!, chain: plan.lost }];
      return true;
    }
    const what = this.#gone.find(({ held }) => held.chain === plan.lost)?.error?.message ?? '';
    const detail = `${what} No file holds all of ${plan.lost}. Unless it has expired or is kept elsewhere, an audit will fail.`;
    onLoss(plan.lost!, detail.trimStart());
    return true;
  }

  /** Opens and reads a file. Returns undefined if it has no whole record yet. */
  #open(
    { file: seen, chain: known, first }: Assignment,
    { files }: Pick<TrailFiles, 'files'>,
    conflicts = 0,
  ): Promise<Held | undefined> {
    const { options, targets, sender, limit } = this.#context;
    return limit(async () => {
      const planner = this.#planner;
      const chain = known ?? (planner as Generations).nameOf((planner as Generations).count + 1);
      const file = await openSeen(seen, options.encoding);
      try {
        const target = await targets.open(this.#kind, chain, first);
        const open = new OpenFile(file, new AnchoringPass(target, options, sender));
        const held = {
          file: seen,
          chain,
          first,
          open,
          lacksReceipt: true,
          hasReported: false,
          fragments: 0,
          conflicts,
        };
        await this.#readNew(held);
        if (isPacked(seen.path) || (!seen.isLive && this.#isClosed(held)) || (!options.stop && seen.isLive))
          await open.end(!seen.isLive);
        else open.pass.requireValid();
        open.pass.releaseHistory();
        if (open.pass.comparison.records >= first) return this.#held[this.#held.push(held) - 1];
        if (!options.stop && files.length === 1 && seen.isLive) requireRecords(open.pass, seen.path);
        // Its only line may yet count, once the file has been left alone.
        if (!seen.isLive && !open.hasEnded && this.#quietMs(held) < CLOSED_AFTER_MS) throw new Moved();
      } catch (error) {
        await file.close();
        throw (isChange(error) || isConflict(error)) && options.stop ? new Moved() : error;
      }
      await file.close();
      return undefined;
    });
  }

  async #anchorIfDue(held: Held, { files }: TrailFiles, { isDue, isEnding }: Round): Promise<void> {
    const { open, file } = held;
    const quietMs = file.isLive ? 0 : this.#quietMs(held);
    const awaitsLine = !file.isLive && open.hasOpenLine && this.#kind.profile === LINES;
    // A file that has left the folder can be read only through our handle, so it is kept until the next one leaves.
    const isReplaced =
      files.some(({ id }) => id === file.id) ||
      this.#held.some((one) => !one.file.isLive && this.#held.indexOf(one) > this.#held.indexOf(held));
    if (open.hasEnded || (awaitsLine && this.#isClosed(held))) return this.#finish(held, true);
    const isWaiting = awaitsLine && quietMs < CLOSED_AFTER_MS;
    if (isEnding ? !isWaiting : isReplaced && !awaitsLine && quietMs >= HELD_FOR_MS) return this.#finish(held, false);
    this.isUnsettled ||= isWaiting;
    if (isDue && (open.isPending || held.lacksReceipt)) await this.#send(held, open.isPending);
    else if (open.pass.heads.pendingCount > 0) await this.#send(held, false);
  }

  /** Anchors all of a file that will be read no further, and closes it. */
  async #finish(held: Held, isClosed: boolean): Promise<void> {
    const { options } = this.#context;
    await held.open.end(isClosed);
    if (held.open.isPending || !held.hasReported) await this.#send(held, true);
    const { unfinishedLine } = held.open.pass.comparison;
    const where = this.#context.scanner.isOneFile && held.file.isGiven ? '' : ` in ${held.file.path}`;
    if (unfinishedLine !== undefined)
      options.onNotice(
        `Left out, as it may be half written${where}: ${describeUnfinished(this.#kind.profile, unfinishedLine)}.`,
      );
    await this.#release(held);
  }

  async #release(held: Held): Promise<void> {
    this.#held = this.#held.filter((one) => one !== held);
    await held.open.close();
  }

  async #send(held: Held, withLast: boolean): Promise<void> {
    const { open } = held;
    const { sender, limit } = this.#context;
    // Anchoring a record that a power cut could still take back would make the chain look truncated for good.
    if (!open.unanswered) await sender.expectAfter(limit(() => open.tail.syncAndCheck()));
    try {
      await this.#report(held, await open.send(withLast));
      held.conflicts = 0;
    } catch (error) {
      if (!isConflict(error)) throw error;
      await this.#reopen(held, new FileRefusal({ reason: error.code, detail: error.message }));
    }
  }

  /** Another process may follow the same file. After a conflict, the file is checked against that one's anchors. */
  async #reopen(held: Held, conflict: FileRefusal): Promise<void> {
    // The next reading starts from scratch, so it could not notice a change to records that are not anchored yet.
    await held.open.tail.checkAll();
    const { hasEnded, pass } = held.open;
    await this.#release(held);
    if (conflict.code === 'hosted-chain' || held.conflicts + 1 === MAX_CONFLICTS) throw conflict;
    const again = (await this.#open(held, { files: [] }, held.conflicts + 1))!;
    if (again.open.pass.heads.anchoredLength > pass.heads.anchoredLength) again.conflicts = 0;
    if (hasEnded) await this.#finish(again, false);
    else await this.#send(again, again.open.isPending);
  }

  async #report(held: Held, anchored: Awaited<ReturnType<OpenFile['send']>>): Promise<void> {
    const { options } = this.#context;
    const { published } = anchored.receipt;
    const { series, number = 1 } = parseGeneration(held.chain);
    if (this.#planner instanceof Generations && series === this.#kind.chain && number > this.#planner.count) {
      this.#planner.count = number;
      if (number > 1) options.onNotice(`${held.file.path} starts the generation ${held.chain}.`);
    }
    const { fragments } = held.open.pass.comparison;
    for (const { line } of fragments.slice(held.fragments))
      options.onNotice(`Left out the half-written text at line ${line} of ${held.file.path}, and went on after it.`);
    if (anchored.isLinkUnchecked && !held.hasReported)
      options.onNotice(
        `Only the position of ${held.file.path} was checked, and not its link to record ${held.first - 1}.`,
      );
    held.fragments = fragments.length;
    held.lacksReceipt = !published && options.wait !== 'stored';
    if (published || anchored.added > 0 || !held.hasReported) await options.onReceipt(anchored, held.file);
    held.hasReported = true;
  }

  /** Whether a rotated file is finished. A writer that buffers may hold back the rest of a line for any time. */
  #isClosed(held: Held): boolean {
    const sinceWriter = performance.now() - (held.writerSeenAt ?? -Infinity);
    if (Math.min(this.#quietMs(held), sinceWriter) < CLOSED_AFTER_MS) return false;
    if (!held.open.hasOpenLine || !isOpenForWriting(held.file.id)) return true;
    held.writerSeenAt = performance.now();
    return false;
  }

  /** For how long a file has been neither written nor renamed. */
  #quietMs({ open }: Pick<Held, 'open'>): number {
    // The file system's clock may not be ours, so a change that we saw counts from when we saw it.
    const age = Date.now() - open.file.stat().ctimeMs;
    return Math.max(age, performance.now() - open.readAt);
  }
}
