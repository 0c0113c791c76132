import { setMaxListeners } from 'node:events';
import { AnchorlogError } from '../../proofs/errors.js';
import { Action, type Guard, type Scene } from './action.js';
import { capture, type Captured, type CaptureOptions } from './capture.js';
import { Diverged } from './errors.js';
import { approve, call } from './guard.js';
import { Lease } from './lease.js';
import { openRecording, type Opened } from './opening.js';
import { checked } from './options.js';
import { Tools } from './tools.js';
import type {
  ApprovalOptions,
  CallOptions,
  Coverage,
  GuardedTool,
  Reconciliation,
  RecorderOptions,
  RecorderStatus,
  Tool,
  ToolOptions,
} from './types.js';

/** Not public. For the MCP proxy, whose client can make up names without end. */
export const guardUnlisted = Symbol('guardUnlisted');

/** Records an agent's reasoning and actions in a chain file, and has each action witnessed before it takes effect. */
export class Recorder {
  readonly #opened: Opened;
  readonly #scene: Scene;
  readonly #tools = new Tools();
  readonly #closing = new AbortController();
  readonly #work = new Set<Promise<unknown>>();
  #closed: Promise<RecorderStatus> | undefined;

  /**
   * A log that is away does not keep it from opening.
   * @throws `locked`, `broken-chain`, `diverged`, `wrong-key` or a refusal.
   */
  static async open(options: RecorderOptions): Promise<Recorder> {
    return new Recorder(await openRecording(checked('recorder', options)));
  }

  private constructor(opened: Opened) {
    this.#opened = opened;
    this.#scene = { ...opened, closing: this.#closing.signal };
    setMaxListeners(0, this.#closing.signal);
    for (const { position, ...request } of opened.journal.matters.queued()) {
      const whenGuarded = (signal: AbortSignal): Promise<Guard> =>
        this.#tools.whenGuarded(request.event.action.tool!, signal);
      // Its caller is gone, so the chain alone hears how it ends.
      this.#track(() => new Action(this.#scene, request).resume(position, whenGuarded)).catch(() => undefined);
    }
  }

  /** Wraps a tool. Hand the agent what this gives, and never the tool itself. */
  guard<Parameters = void, Result = unknown>(
    options: ToolOptions<Parameters, Result>,
    tool: Tool<Parameters, Result>,
  ): GuardedTool<Parameters, Result> {
    const guard = this.#guardOf(options, tool);
    const guarded = this.#wrap<Parameters, Result>(guard);
    this.#tools.add(guard, guarded);
    return guarded;
  }

  /** Like `guard`, but the recorder keeps nothing of the tool: it is not in the coverage, and resumes no call. */
  [guardUnlisted]<Parameters, Result>(
    options: ToolOptions<Parameters, Result>,
    tool: Tool<Parameters, Result>,
  ): GuardedTool<Parameters, Result> {
    return this.#wrap(this.#guardOf(options, tool));
  }

  #guardOf(options: Guard['options'], tool: Guard['run']): Guard {
    const { consequence, onFailure } = checked('tool', options);
    if (typeof tool !== 'function') throw new AnchorlogError('bad-argument', 'a tool is a function');
    const ofClass = new Map(Object.entries(this.#scene.options.onFailure ?? {})).get(consequence);
    return { options: { ...options }, onFailure: { ...(onFailure ?? ofClass ?? { mode: 'fail-closed' }) }, run: tool };
  }

  #wrap<Parameters, Result>(guard: Guard): GuardedTool<Parameters, Result> {
    const guarded = (parameters: Parameters, how: CallOptions = {}): Promise<Result> =>
      this.#track(() => call(this.#scene, guard, parameters, how)) as Promise<Result>;
    guarded.approve = (parameters: Parameters, how: ApprovalOptions): Promise<string> =>
      this.#track(() => approve(this.#scene, guard, parameters, how));
    return Object.defineProperty(guarded, 'name', { value: guard.options.name });
  }

  /** Records a model's response, as its SDK gave it. It is on disk when this returns. */
  reasoning(response: unknown, options: CaptureOptions = {}): Promise<Captured> {
    return this.#track(async () => {
      if (this.#scene.options.profile !== 'nhe-1') {
        throw new AnchorlogError('bad-argument', 'reasoning is recorded in a chain of the profile nhe-1');
      }
      const { drafts, ...captured } = capture(this.#scene.options, response, options);
      await this.#scene.journal.write(...drafts);
      return captured;
    });
  }

  /** Compares the whole file with the log's anchors, and sends what is missing. @throws if no receipt comes. */
  reconcile(): Promise<Reconciliation> {
    return this.#track(async () => {
      const { journal, remote } = this.#opened;
      try {
        await journal.uplink.reconcile();
        await this.#catchUp();
        return { ...this.status(), sent: remote.sent, divergence: null };
      } catch (error) {
        if (!(error instanceof Diverged)) throw error;
        await journal.settled();
        return { ...this.status(), sent: remote.sent, divergence: error.divergence };
      }
    });
  }

  status(): RecorderStatus {
    const { journal, chain } = this.#opened;
    const queue = journal.matters.queued().map(({ event }) => {
      return { actionId: event.action_id!, tool: event.action.tool!, expiresAt: event.lease!.expires_at };
    });
    const obligations = Array.from(journal.matters.obligations, ([actionId, { event }]) => {
      const { owner, deadline } = event.obligation!;
      return { actionId, tool: event.action.tool!, owner, deadline, overdue: Date.now() > Date.parse(deadline) };
    });
    const { witnessed } = journal.uplink;
    return { records: chain.length, witnessed, failure: journal.failure ?? null, queue, obligations };
  }

  /** Which tools are guarded, and how. */
  coverage(): Coverage {
    const { chain, rules } = this.#opened.chain.name;
    return { format: 'anchorlog/coverage/v1', chain, profile: rules.name, tools: this.#tools.list() };
  }

  /**
   * For a test. Give it the very list, map or object of tools that the agent is given.
   * @throws `unguarded`, naming each one that this recorder does not guard.
   */
  assertGuarded(tools: object): void {
    this.#tools.assertGuarded(tools);
  }

  /** Waits for the tools that are running, and for a receipt if one can be had. Queued calls stay queued. */
  close(): Promise<RecorderStatus> {
    return (this.#closed ??= this.#close());
  }

  async #close(): Promise<RecorderStatus> {
    this.#closing.abort();
    await Promise.allSettled(this.#work);
    this.#opened.journal.noteOverdue();
    await this.#catchUp().catch(() => undefined);
    await this.#opened.release();
    return this.status();
  }

  /** Waits for a receipt of all that is written, and of the records that this closes. */
  async #catchUp(): Promise<void> {
    const { journal, chain, options } = this.#opened;
    const wait = new Lease(options.receiptTimeoutMs);
    try {
      for (let round = 0; round < 2; round++) {
        await journal.owe();
        await journal.settled();
        await journal.uplink.receiptFor(chain.length, wait.signal);
      }
    } catch (error) {
      if (!wait.signal.aborted) throw error;
      throw new AnchorlogError('no-receipt', `no witnessed receipt came in ${options.receiptTimeoutMs} ms`);
    } finally {
      wait.release();
    }
  }

  async #track<T>(start: () => Promise<T>): Promise<T> {
    if (this.#closing.signal.aborted) throw new AnchorlogError('closed', 'the recorder is closed');
    const work = start();
    this.#work.add(work);
    return work.finally(() => this.#work.delete(work));
  }
}
