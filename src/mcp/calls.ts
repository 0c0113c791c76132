import { Call, type Owner } from './call.js';
import { RPC_ERROR, type ProxyError } from './json-rpc.js';

const MAX_CALLS_OF_ONE_CLIENT = 256;
const MAX_CALLS = 1024;
export const MAX_BYTES_IN_FLIGHT = 128 * 1024 * 1024;
/** How long a call that no request waits for is sure to keep its place. */
const IDLE_MS = 3600_000;
const TOO_MANY: ProxyError = {
  code: RPC_ERROR.internal,
  reason: 'too-many-calls',
  message:
    `${MAX_CALLS_OF_ONE_CLIENT} calls of this client, ${MAX_CALLS} of all, ` +
    `or ${MAX_BYTES_IN_FLIGHT / 2 ** 20} MiB of them, are in flight`,
};

/** A line or body that the server does not get until the recorder allows it. */
export interface Held {
  owner: Owner;
  /** The IDs of its recorded requests, as `idKey` gives them. */
  keys: readonly string[];
  /** The bytes that no new call accounts for. */
  bytes: number;
  /** Has no effect once the message has been forwarded. */
  withdrawal: AbortController;
  /** Resolves once it has been forwarded or refused. */
  decided: Promise<unknown>;
  /** Resolves once it, or its refusal, has also been taken by the other side. */
  delivered: Promise<unknown>;
}

/** All of a proxy's open calls and held messages, and the limits on them. A client can find only its own calls. */
export class Calls {
  readonly #open = new Set<Call>();
  readonly #held = new Set<Held>();
  #isAccepting = true;

  create(owner: Owner, subject?: string): Call {
    const call = new Call(owner, subject, (ended) => this.#open.delete(ended));
    this.#open.add(call);
    return call;
  }

  /** Finds the call that a retry continues. Of several alike, the older ones are more likely to have been left. */
  findPaused(owner: Owner, subject: string, requestState: string | undefined): Call | undefined {
    return this.#of(owner).findLast(
      (call) =>
        call.state === 'paused' && call.isOpen && call.subject === subject && call.requestState === requestState,
    );
  }

  /** Includes a call whose outcome is still being written, so that a second report of it waits for that too. */
  withTask(owner: Owner, taskId: unknown): Call[] {
    return typeof taskId === 'string' ? this.#of(owner).filter((call) => call.taskId === taskId) : [];
  }

  /**
   * Checks the limits, once a message's calls have been created. To make room, it ends calls that their clients seem to
   * have left, and adds the promises for that to `endings`.
   */
  findLack(owner: Owner, bytes: number, endings: Promise<void>[]): ProxyError | undefined {
    if (!this.#isAccepting) return { code: RPC_ERROR.internal, reason: 'cancelled', message: 'the session is ending' };
    const heldBytes = [...this.#held].reduce((sum, held) => sum + held.bytes, bytes);
    const kept = new Set([...this.#open].filter(({ isOpen }) => isOpen));
    let ownCalls = [...kept].filter((call) => call.owner === owner).length;
    let allBytes = [...kept].reduce((sum, call) => sum + call.bytes, heldBytes);
    const isFull = (): boolean => kept.size > MAX_CALLS || allBytes > MAX_BYTES_IN_FLIGHT;
    const dropped = [];
    for (const call of kept) {
      const helps = isFull() || (ownCalls > MAX_CALLS_OF_ONE_CLIENT && call.owner === owner);
      if (!helps || !isSpare(call, owner)) continue;
      dropped.push(call);
      kept.delete(call);
      ownCalls -= Number(call.owner === owner);
      allBytes -= call.bytes;
    }
    if (isFull() || ownCalls > MAX_CALLS_OF_ONE_CLIENT || this.#held.size >= MAX_CALLS) return TOO_MANY;
    endings.push(...dropped.map((call) => call.abandon('abandoned')));
    return undefined;
  }

  hold(held: Held): void {
    this.#held.add(held);
    void held.delivered.then(() => this.#held.delete(held));
  }

  /**
   * Withdraws an owner's held messages that have one of these request IDs, whichever relay holds them. Clients without
   * sessions may share an owner, so one may lose its call to another's cancellation. It is told so.
   */
  withdraw(owner: Owner, keys: ReadonlySet<string | undefined>): void {
    for (const held of this.#held) {
      if (held.owner === owner && held.keys.some((key) => keys.has(key))) held.withdrawal.abort();
    }
  }

  /** Resolves once every message that is now held has been forwarded or refused. */
  async waitUntilDecided(): Promise<void> {
    await Promise.all([...this.#held].map(({ decided }) => decided));
  }

  /** Withdraws the messages that are held, and refuses further ones. */
  stopAccepting(): void {
    this.#isAccepting = false;
    for (const { withdrawal } of this.#held) withdrawal.abort();
  }

  /** Ends the calls of one client, or of all, once the server can no longer answer them. */
  async abandon(reason: string, owner?: Owner): Promise<void> {
    const held = [...this.#held].filter((held) => !owner || held.owner === owner);
    for (const { withdrawal } of held) withdrawal.abort();
    await Promise.all(held.map(({ decided }) => decided));
    const calls = (owner ? this.#of(owner) : [...this.#open]).filter(({ state }) => state !== 'waiting');
    await Promise.all(calls.map((call) => call.abandon(reason)));
  }

  #of(owner: Owner): Call[] {
    return [...this.#open].filter((call) => call.owner === owner);
  }
}

function isSpare(call: Call, asker: Owner): boolean {
  if (call.state === 'waiting' || call.state === 'running') return false;
  if (performance.now() - call.lastSeen >= IDLE_MS) return true;
  return call.owner === asker && (call.state === 'paused' || call.hasCompleted || call.isGivenUp);
}
