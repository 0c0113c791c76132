// This folder keeps one caller from taking the log's thread, memory or disk from the others. Start with `FairShare`
// below, which decides who waits; request-scheduler.ts applies it to requests, batch-pauses.ts spaces out the largest
// batches, and quotas.ts limits what is stored. Nobody waits for a share of the thread unless another tenant is writing.

/** While another tenant is writing, a party's work takes at most one part in this many of the thread's time. */
const PARTS = 5;
/** The same for the short work of all the parties that are waiting, taken together. */
const JOINT_PARTS = 3;
/** Connections are queueing once one has been accepted in each of this many rounds of the event loop. */
const BACKLOG_ROUNDS = 3;
/** How far a party may run ahead of its share, so that a short burst is not slowed. */
const BURST_MS = 20;
/** The most that a party can owe for work that delayed nobody. */
const MAX_FREE_DEBT_MS = 100;
/**
 * A turn longer than this made other tenants wait, so a long pause follows it. Their late receipts are then under one in
 * a hundred, which a pause in proportion to the turn would not ensure.
 */
const LONG_TURN_MS = 15;
const LONG_PAUSE_MS = 1000;
/** A tenant counts as writing for this long after an answer, which covers the gap before its next request. */
const LINGER_MS = 50;
/** The thread's time for a small write and its receipt. A turn is not charged for those that are served during it. */
const SMALL_WRITE_MS = 1;
/** The most that one party's turns may hold at once. One turn always fits. */
export const MAX_TURN_BYTES = 4 * 1024 * 1024;
const POLL_MS = 5;

/** Both are in milliseconds. `busy` advances only while the thread is working. */
export interface ThreadClock {
  now(): number;
  busy(): number;
}

const threadClock: ThreadClock = {
  now: () => performance.now(),
  busy: () => performance.eventLoopUtilization().active,
};

export interface TurnRequest {
  /** The size of the work, as a guide to its memory. */
  bytes: number;
  /** The turn does not start while this is false. */
  isReady?(): boolean;
  /** How long it may wait. By default there is no limit. */
  maxWaitMs?: number;
}

/** Ends a turn, and charges its party. It must be called exactly once. */
export type EndTurn = () => void;

interface Account<Waiter> {
  party: string;
  /** The time until which the party has used up its share. */
  dueAt: number;
  queue: Waiter[];
}

type PacedAccount = Account<{ costMs: number; resolve(): void }>;
type TurnAccount = Account<TurnRequest & { deadline: number; resolve(end: EndTurn | undefined): void }> & {
  heldBytes: number;
};

/**
 * Shares the thread between parties, which are tenants and kinds of caller with no token. Small work is paced by an
 * estimate of its cost. Large work runs in turns, and is charged the time that the thread was busy. A party has one
 * account for each, so that a tenant's small writes do not wait for its own batches.
 */
export class FairShare {
  readonly #clock: ThreadClock;
  readonly #paced = new Map<string, PacedAccount>();
  readonly #turns = new Map<string, TurnAccount>();
  readonly #waitingPaced = new Set<PacedAccount>();
  readonly #waitingTurns = new Set<TurnAccount>();
  /** The tenants that are writing within their share, for whose sake the others wait. */
  readonly #writers = new Map<string, { open: number; until: number }>();
  #smallWrites = 0;
  #runningTurns = 0;
  /** Whether a turn is running alone, so that the thread's time can be charged to it. */
  #isExclusive = false;
  #accepting: { rounds: number; hasAccepted: boolean } | undefined;
  #isPolling = false;

  constructor(clock = threadClock) {
    this.#clock = clock;
  }

  /** Charges for small work. Returns a promise if that work must wait, and otherwise nothing, which is quicker. */
  pace(party: string, costMs: number): Promise<void> | undefined {
    const account = this.#pacedAccount(party);
    if (account.queue.length === 0 && !this.#mustPause(account)) return void this.#charge(account, costMs);
    this.#waitingPaced.add(account);
    this.#poll();
    return new Promise((resolve) => account.queue.push({ costMs, resolve }));
  }

  /**
   * Counts a tenant as writing until the function that this returns is called. Returns nothing for a tenant that is
   * past its share, since others need not make way for that one.
   */
  beginSmallWrite(tenant: string): (() => void) | undefined {
    if (this.#pacedAccount(tenant).dueAt > this.#clock.now() + BURST_MS / 2) return undefined;
    const writer = this.#writers.get(tenant) ?? { open: 0, until: 0 };
    this.#writers.set(tenant, writer);
    writer.open++;
    this.#smallWrites++;
    return () => {
      writer.open--;
      writer.until = this.#clock.now() + LINGER_MS;
    };
  }

  /**
   * Notes a new connection. Node accepts only one in each round of its event loop, so while more are queueing, every
   * party is held to its share. A writer that has yet to connect would otherwise wait through thousands of slow rounds.
   */
  noteConnection(): void {
    if (this.#accepting) return void (this.#accepting.hasAccepted = true);
    const accepting = { rounds: 0, hasAccepted: true };
    this.#accepting = accepting;
    const endRound = (): void => {
      if (!accepting.hasAccepted) return void (this.#accepting = undefined);
      accepting.rounds++;
      accepting.hasAccepted = false;
      setImmediate(endRound);
    };
    setImmediate(endRound);
  }

  /** Waits for a turn at large work. Resolves to undefined if that takes longer than `maxWaitMs`. */
  takeTurn(party: string, request: TurnRequest): Promise<EndTurn | undefined> {
    const account = this.#turns.get(party) ?? { party, dueAt: 0, queue: [], heldBytes: 0 };
    this.#turns.set(party, account);
    this.#waitingTurns.add(account);
    return new Promise((resolve) => {
      account.queue.push({ ...request, deadline: this.#clock.now() + (request.maxWaitMs ?? Infinity), resolve });
      this.#dispatch();
    });
  }

  #pacedAccount(party: string): PacedAccount {
    const account = this.#paced.get(party) ?? { party, dueAt: 0, queue: [] };
    this.#paced.set(party, account);
    return account;
  }

  #isAnotherWriting(party: string): boolean {
    for (const [tenant, { open, until }] of this.#writers) {
      if (open === 0 && until <= this.#clock.now()) this.#writers.delete(tenant);
      else if (tenant !== party) return true;
    }
    return false;
  }

  #isContested(party: string): boolean {
    return (this.#accepting?.rounds ?? 0) >= BACKLOG_ROUNDS || this.#isAnotherWriting(party);
  }

  #mustPause({ party, dueAt }: Account<unknown>): boolean {
    return dueAt > this.#clock.now() + BURST_MS && this.#isContested(party);
  }

  /** Charges for work that starts at `start`. The pause after it makes up the rest of the parts. */
  #charge(account: Account<unknown>, costMs: number, start = this.#clock.now()): void {
    const now = this.#clock.now();
    const waiting =
      account.queue.length > 0 && costMs <= LONG_TURN_MS ? this.#waitingPaced.size + this.#waitingTurns.size : 0;
    account.dueAt = Math.max(account.dueAt, start) + costMs * Math.max(PARTS, JOINT_PARTS * waiting);
    if (!this.#isAnotherWriting(account.party)) account.dueAt = Math.min(account.dueAt, now + MAX_FREE_DEBT_MS);
    else if (costMs > LONG_TURN_MS) account.dueAt = Math.max(account.dueAt, now + LONG_PAUSE_MS);
  }

  #dispatch(): void {
    for (const account of this.#waitingPaced) {
      while (account.queue.length > 0 && !this.#mustPause(account)) {
        const { costMs, resolve } = account.queue.shift()!;
        this.#charge(account, costMs);
        resolve();
      }
      if (account.queue.length === 0) this.#waitingPaced.delete(account);
    }

    // Whoever has used the least goes first. Once one must run alone, no later one may start ahead of it.
    let mayStart = !this.#isExclusive;
    for (const account of [...this.#waitingTurns].sort((a, b) => a.dueAt - b.dueAt)) {
      mayStart &&= this.#startTurns(account);
      const now = this.#clock.now();
      for (const { deadline, resolve } of account.queue) if (deadline <= now) resolve(undefined);
      account.queue = account.queue.filter(({ deadline }) => deadline > now);
      if (account.queue.length === 0) this.#waitingTurns.delete(account);
    }
    if (this.#waitingPaced.size + this.#waitingTurns.size > 0) this.#poll();
  }

  /** Starts those of the party's turns that may start. Returns false if one of them needs the thread to itself. */
  #startTurns(account: TurnAccount): boolean {
    const { party, queue } = account;
    while (queue[0] && !this.#mustPause(account) && (queue[0].isReady?.() ?? true)) {
      if (this.#isContested(party)) {
        if (this.#runningTurns === 0) this.#startTurn(account, true);
        return false;
      }
      if (account.heldBytes > 0 && account.heldBytes + queue[0].bytes > MAX_TURN_BYTES) break;
      this.#startTurn(account, false);
    }
    return true;
  }

  #startTurn(account: TurnAccount, isExclusive: boolean): void {
    const { bytes, resolve } = account.queue.shift()!;
    const [start, busyBefore, writesBefore] = [this.#clock.now(), this.#clock.busy(), this.#smallWrites];
    account.heldBytes += bytes;
    this.#runningTurns++;
    this.#isExclusive = isExclusive;
    resolve(() => {
      account.heldBytes -= bytes;
      this.#runningTurns--;
      this.#isExclusive = false;
      const costMs = this.#clock.busy() - busyBefore - (this.#smallWrites - writesBefore) * SMALL_WRITE_MS;
      // Turns that ran side by side each measured the same time, which must not be charged more than once.
      if (!isExclusive) account.dueAt = Math.min(account.dueAt, start);
      this.#charge(account, Math.max(0, costMs), start);
      this.#dispatch();
    });
  }

  #poll(): void {
    if (this.#isPolling) return;
    this.#isPolling = true;
    setTimeout(() => {
      this.#isPolling = false;
      this.#dispatch();
    }, POLL_MS).unref();
  }
}
