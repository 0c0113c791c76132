// This folder is the recorder, which runs in an agent's process, writes each tool call to a chain file, and has it
// witnessed before the tool runs. Start with `Recorder` below, then follow a call through guard.ts, action.ts and
// journal.ts. Under every failure policy, no tool runs before its request is on disk, and a restart never runs a call a
// second time.

import { setMaxListeners } from 'node:events';
import { AnchorlogError } from '../../proofs/errors.js';
import { Action, type Guard, type RecorderContext } from './action.js';
import { captureResponse, type Captured, type CaptureOptions } from './capture.js';
import { Diverged } from './errors.js';
import { callGuardedTool, recordApproval } from './guard.js';
import { Lease } from './lease.js';
import { observedEvent, type Observation } from './observations.js';
import { openRecording, type OpenedRecording } from './opening.js';
import { validated } from './options.js';
import { ToolRegistry } from './tool-registry.js';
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
  VercelCallOptions,
  VercelRules,
} from './types.js';
import { guardVercelTools, type GuardHost } from './vercel.js';

/** The keys of internal methods for the gateway. */
export const guardUnlisted = Symbol('guardUnlisted');
export const observe = Symbol('observe');
export const flush = Symbol('flush');

/** Options of the recorder that one caller of the gateway sets for itself. */
export type CallerOptions = Pick<RecorderOptions, 'authorize' | 'receiptTimeoutMs'>;

/** Records an agent's reasoning and actions in a chain file, and has each action witnessed before it takes effect. */
export class Recorder {
  readonly #opened: OpenedRecording;
  readonly #context: RecorderContext;
  readonly #tools = new ToolRegistry();
  readonly #closing = new AbortController();
  readonly #inFlight = new Set<Promise<unknown>>();
  #closed: Promise<RecorderStatus> | undefined;

  /**
   * Locks and checks the chain file, compares it with the log, and repairs what a crash left. It opens even if the log
   * is down.
   * @throws `locked`, `broken-chain`, `diverged`, `wrong-key`, or the log's refusal of the token.
   */
  static async open(options: RecorderOptions): Promise<Recorder> {
    return new Recorder(await openRecording(validated('recorder', options)));
  }

  private constructor(opened: OpenedRecording) {
    this.#opened = opened;
    this.#context = { ...opened, closing: this.#closing.signal, streams: new Set() };
    setMaxListeners(0, this.#closing.signal);
    for (const { position, ...request } of opened.journal.pendingActions.queued()) {
      const whenGuarded = (signal: AbortSignal): Promise<Guard> =>
        this.#tools.whenGuarded(request.event.action.tool!, signal);
      // The caller ended with the earlier process, so the outcome goes only into the chain.
      this.#track(() => new Action(this.#context, request).resume(position, whenGuarded)).catch(() => undefined);
    }
  }

  /** Wraps a tool so that each call is recorded. Give the agent the returned function, never the tool itself. */
  guard<Parameters = void, Result = unknown>(
    options: ToolOptions<Parameters, Result>,
    tool: Tool<Parameters, Result>,
  ): GuardedTool<Parameters, Result> {
    const guard = this.#createGuard(options, tool);
    const guarded = this.#wrap<Parameters, Result>(guard);
    this.#tools.add(guard, guarded);
    return guarded;
  }

  /**
   * Guards a `tools` object of the Vercel AI SDK, and returns the one to give to the SDK. A tool with no `execute` runs
   * at the provider or the client, so it stays unguarded, and `assertGuarded` names it.
   */
  guardVercelTools<Tools extends object>(
    tools: Tools,
    rules: VercelRules<NoInfer<Tools>> = {},
    callOptions?: VercelCallOptions,
  ): Tools {
    const host: GuardHost = {
      create: (options, run) => this.#createGuard(options, run),
      register: (guard, wrapper, harmless) => this.#tools.add(guard, wrapper, harmless),
      call: (guard, parameters, options) => this.#wrap(guard)(parameters, options),
    };
    return guardVercelTools(host, tools, rules, callOptions);
  }

  /**
   * Like `guard`, for callers that can make up any number of tool names. It does not register the tool, which is then
   * not in the coverage and resumes no queued call.
   */
  [guardUnlisted]<Parameters, Result>(
    options: ToolOptions<Parameters, Result>,
    tool: Tool<Parameters, Result>,
    { authorize, receiptTimeoutMs = this.#context.options.receiptTimeoutMs }: CallerOptions,
  ): GuardedTool<Parameters, Result> {
    const context = { ...this.#context, options: { ...this.#context.options, authorize, receiptTimeoutMs } };
    return this.#wrap(this.#createGuard(options, tool), context);
  }

  /** Records calls that have already happened, all of them or none. They are on disk when this resolves. */
  [observe](observations: readonly Observation[]): Promise<number> {
    const { journal, options } = this.#context;
    return this.#track(() => journal.write(...observations.map((observation) => observedEvent(options, observation))));
  }

  /** Tries for a receipt of all that is written. */
  async [flush](): Promise<RecorderStatus> {
    await this.#track(() => this.#catchUp()).catch(() => undefined);
    return this.status();
  }

  #createGuard(options: Guard['options'], tool: Guard['run']): Guard {
    const { consequence, onFailure } = validated('tool', options);
    if (typeof tool !== 'function') throw new AnchorlogError('bad-argument', 'a tool is a function');
    const classPolicy = new Map(Object.entries(this.#context.options.onFailure ?? {})).get(consequence);
    return {
      options: { ...options },
      onFailure: { ...(onFailure ?? classPolicy ?? { mode: 'fail-closed' }) },
      run: tool,
    };
  }

  #wrap<Parameters, Result>(guard: Guard, context = this.#context): GuardedTool<Parameters, Result> {
    const guarded = (parameters: Parameters, options: CallOptions = {}): Promise<Result> =>
      this.#track(() => callGuardedTool(context, guard, parameters, options)) as Promise<Result>;
    guarded.approve = (parameters: Parameters, options: ApprovalOptions): Promise<string> =>
      this.#track(() => recordApproval(context, guard, parameters, options));
    return Object.defineProperty(guarded, 'name', { value: guard.options.name });
  }

  /** Records a model's response, as its SDK returned it. The records are on disk when this resolves. */
  reasoning(response: unknown, options: CaptureOptions = {}): Promise<Captured> {
    return this.#track(async () => {
      if (this.#context.options.profile !== 'nhe-1') {
        throw new AnchorlogError('bad-argument', 'reasoning is recorded in a chain of the profile nhe-1');
      }
      const { records, ...captured } = captureResponse(this.#context.options, response, options);
      await this.#context.journal.write(...records);
      return captured;
    });
  }

  /** Compares all records on disk with the log's anchors, and sends what is missing. @throws if no receipt comes. */
  reconcile(): Promise<Reconciliation> {
    return this.#track(async () => {
      const { journal, remote } = this.#opened;
      try {
        await journal.uplink.reconcile();
        await this.#catchUp();
        return { ...this.status(), sent: remote.sent, divergence: null };
      } catch (error) {
        if (!(error instanceof Diverged)) throw error;
        await journal.waitForWrites();
        return { ...this.status(), sent: remote.sent, divergence: error.divergence };
      }
    });
  }

  status(): RecorderStatus {
    const { journal, chain } = this.#opened;
    const queue = journal.pendingActions.queued().map(({ event }) => {
      return { actionId: event.action_id!, tool: event.action.tool!, expiresAt: event.lease!.expires_at };
    });
    const obligations = Array.from(journal.pendingActions.obligations, ([actionId, { event }]) => {
      const { owner, deadline } = event.obligation!;
      return { actionId, tool: event.action.tool!, owner, deadline, overdue: Date.now() > Date.parse(deadline) };
    });
    const { witnessed } = journal.uplink;
    return { records: chain.length, witnessed, failure: journal.failure ?? null, queue, obligations };
  }

  /** Lists the guarded tools, with their consequence classes and failure policies. */
  coverage(): Coverage {
    const { chain, rules } = this.#opened.chain.name;
    return { format: 'anchorlog/coverage/v1', chain, profile: rules.name, tools: this.#tools.list() };
  }

  /**
   * Checks, for use in a test, that every tool is guarded. Pass the same list, map or object that the agent is given.
   * @throws `unguarded`, naming each tool that this recorder does not guard.
   */
  assertGuarded(tools: object): void {
    this.#tools.assertGuarded(tools);
  }

  /**
   * Closes the recorder, after waiting for running tools and trying for a last receipt. Queued calls stay queued. A
   * tool's stream gets a second to end, and is then stopped and recorded as dropped.
   */
  close(): Promise<RecorderStatus> {
    return (this.#closed ??= this.#close());
  }

  async #close(): Promise<RecorderStatus> {
    this.#closing.abort();
    await Promise.allSettled(this.#inFlight);
    await Promise.all(this.#context.streams);
    this.#opened.journal.noteOverdue();
    await this.#catchUp().catch(() => undefined);
    await this.#opened.release();
    return this.status();
  }

  /**
   * Waits until everything written is witnessed. It takes two rounds, because the first receipt can close failures and
   * obligations, which writes further records.
   */
  async #catchUp(): Promise<void> {
    const { journal, chain, options } = this.#opened;
    const wait = new Lease(options.receiptTimeoutMs);
    try {
      for (let round = 0; round < 2; round++) {
        await journal.writeEventually();
        await journal.waitForWrites();
        await journal.uplink.receiptFor(chain.length, wait.signal);
      }
    } catch (error) {
      if (!wait.signal.aborted) throw error;
      throw new AnchorlogError('no-receipt', `no witnessed receipt came in ${options.receiptTimeoutMs} ms`);
    } finally {
      wait.release();
    }
  }

  /** Runs work that `close` must wait for. @throws `closed` */
  async #track<T>(start: () => Promise<T>): Promise<T> {
    if (this.#closing.signal.aborted) throw new AnchorlogError('closed', 'the recorder is closed');
    const work = start();
    this.#inFlight.add(work);
    return work.finally(() => this.#inFlight.delete(work));
  }
}
