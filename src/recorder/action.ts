import { AnchorlogError, quote } from '../../proofs/errors.js';
import { copyAsJson, saltedDigest } from './digests.js';
import { ActionRefused, type RefusalCode } from './errors.js';
import { nextEvent, toRfc3339, type AuditEvent, type PendingEvent } from './events.js';
import type { Journal } from './journal.js';
import { Lease } from './lease.js';
import type { RemoteChain } from './link/remote-chain.js';
import { outcomeOfError, outcomeOfResult, outcomeOfStream } from './outcomes.js';
import { MAX_QUEUED_BYTES, type QueueFiles } from './queue-files.js';
import { askPolicy, authorityExpiry, copyParameters, type AnyToolOptions } from './requests.js';
import { OpenStream } from './streams/open-stream.js';
import { isStream, wrapStream } from './streams/wrappers.js';
import type { FailurePolicy, RecorderOptions, Tool } from './types.js';

/** A guarded tool: its options, the failure policy that applies to it, and the function to run. */
export interface Guard {
  options: AnyToolOptions;
  onFailure: FailurePolicy;
  run: Tool<never, unknown>;
  /** Gives the JSON form of a result, for a framework whose results need not be plain JSON. */
  toJson?: (result: unknown) => unknown;
}

/** The state that all the calls of one recorder share. */
export interface RecorderContext {
  options: RecorderOptions & { receiptTimeoutMs: number; maxQueued: number };
  journal: Journal;
  remote: RemoteChain;
  queueFiles: QueueFiles;
  /** The IDs of the calls that hold a place in the queue. */
  queue: Set<string>;
  closing: AbortSignal;
  /** For each stream that a tool returned and that has not ended, the recording of its outcome. */
  streams: Set<Promise<unknown>>;
}

type PolicyResult = Awaited<ReturnType<typeof askPolicy>>;

/**
 * One tool call, from its recorded request to its recorded outcome. It waits for the receipt, applies the failure
 * policy if none comes, and retries. This is the only place where a tool is run.
 */
export class Action {
  readonly #context: RecorderContext;
  readonly #signal: AbortSignal | undefined;
  readonly #id: string;
  #request: PendingEvent;
  /** The lease from when the call was first queued. It also limits the retries. */
  #lease: Lease | undefined;
  /** Whether the call's parameters are in the queue folder, so that a restart could run it. */
  #isStored = false;
  /** The request of the attempt that is running, which alone may record input. */
  #running: AuditEvent | undefined;

  constructor(context: RecorderContext, request: PendingEvent, signal?: AbortSignal) {
    this.#context = context;
    this.#request = request;
    this.#signal = signal;
    this.#id = request.event.action_id!;
  }

  /**
   * Records a request together with its immediate refusal.
   * @throws `ActionRefused`, even if the disk refuses the records.
   */
  async recordRefusal(code: RefusalCode, cause?: unknown, details?: object): Promise<never> {
    await this.#context.journal.write(this.#request, this.#refusalEvent(code, details)).catch(() => undefined);
    throw this.#refusalError(code, cause);
  }

  /** Records the request, waits for its receipt and runs the tool. With no receipt, the failure policy decides. */
  async perform(guard: Guard, parameters: unknown): Promise<unknown> {
    const position = await this.#context.journal.write(this.#request).catch((error: unknown) => {
      throw this.#refusalError('not-recorded', error);
    });
    // The file may be an older copy, in which a used approval looks unused. So until the file has been compared with
    // the log, a call with an approval fails closed instead of degrading.
    const mayReuseApproval =
      guard.onFailure.mode === 'degraded' && this.#event.approval && !this.#context.remote.hasCompared;
    const onFailure: FailurePolicy = mayReuseApproval ? { mode: 'fail-closed' } : guard.onFailure;
    const failure = await this.#awaitReceipt(position, onFailure);
    if (!failure) return this.#run(guard, parameters);
    // Once the file contradicts the log, no receipt can come and no obligation can be met, so every policy refuses.
    const policy = this.#context.journal.uplink.divergence ? undefined : onFailure;
    if (policy?.mode === 'queue') return this.#enqueue(guard, parameters, policy.leaseMs);
    if (policy?.mode !== 'degraded') return this.#refuse('not-recorded', failure.error);
    await this.#recordDegraded(policy, (event) => this.#writeOrRefuse(event));
    return this.#run(guard, parameters);
  }

  /** Resumes a call that an earlier process queued, once its tool is guarded again. */
  resume(position: number, whenGuarded: (signal: AbortSignal) => Promise<Guard>): Promise<unknown> {
    this.#isStored = true;
    return this.#waitInQueue(async (lease) => {
      const guard = await whenGuarded(lease.signal);
      return { guard, position, parameters: await this.#context.queueFiles.get(this.#request) };
    });
  }

  get #event(): AuditEvent {
    return this.#request.event;
  }

  /** Waits for a witnessed receipt that covers the record at `position`. @returns the failure if none came. */
  async #awaitReceipt(position: number, { mode }: FailurePolicy): Promise<{ error: unknown } | undefined> {
    const { journal, options } = this.#context;
    // A call that may be queued or degraded does not wait for a log that is known to be down.
    if (mode !== 'fail-closed' && journal.outage && !journal.uplink.divergence) return { error: undefined };
    const wait = new Lease(options.receiptTimeoutMs, this.#signal);
    try {
      return void (await journal.uplink.receiptFor(position, wait.signal));
    } catch (error) {
      if (this.#signal?.aborted) return await this.#refuse('cancelled');
      if (!wait.signal.aborted) return { error };
      const timeout = new AnchorlogError('no-receipt', `no witnessed receipt came in ${options.receiptTimeoutMs} ms`);
      journal.noteOutage(timeout);
      return { error: timeout };
    } finally {
      wait.release();
    }
  }

  /** Records that the call will run without a receipt, and who must reconcile it by when. */
  async #recordDegraded(
    { owner, deadlineMs }: { owner: string; deadlineMs: number },
    write: (event: AuditEvent) => Promise<unknown>,
  ): Promise<void> {
    const { journal } = this.#context;
    const obligation = { owner, deadline: toRfc3339(Date.now() + deadlineMs) };
    const event = nextEvent(this.#event, 'recording.degraded', { state: 'accepted', reason: journal.outage?.reason });
    await write({ ...event, obligation });
    const call = `the call ${this.#id} of ${quote(event.action.tool!)} goes on without a receipt`;
    journal.alert('recording.degraded', `${call}; ${quote(owner)} is to reconcile it by ${obligation.deadline}`);
  }

  async #enqueue(guard: Guard, parameters: unknown, leaseMs: number): Promise<unknown> {
    const { queue, queueFiles, options } = this.#context;
    // A retry is not stored for a restart. When the process closes, its caller is given the last attempt's failure, and
    // may act on it.
    const isDurable = guard.options.resume !== false && this.#event.outcome.attempt === 1;
    if (queue.size >= options.maxQueued) return this.#refuse('queue-full');
    if (this.#event.action.argument_bytes! > MAX_QUEUED_BYTES) {
      return this.#refuse('queue-full', new AnchorlogError('too-large', 'parameters over 1 MiB are not queued'));
    }
    const now = Date.now();
    const expiry = Math.min(now + leaseMs, this.#lease?.end ?? Infinity, authorityExpiry(this.#event));
    const event = nextEvent(this.#event, 'action.queued', { state: 'accepted' });
    const lease = { queued_at: toRfc3339(now), expires_at: toRfc3339(expiry) };
    this.#request = { ...this.#request, event: { ...event, lease } };
    return this.#waitInQueue(async () => {
      if (isDurable) await queueFiles.put(this.#request, parameters);
      this.#isStored = isDurable;
      return { guard, parameters, position: await this.#context.journal.write({ event: this.#event }) };
    });
  }

  /**
   * Holds a place in the queue until the call is witnessed or its lease runs out, then asks the policy again and runs
   * the tool.
   * @param prepare stores a new call, or loads one that an earlier process stored.
   */
  async #waitInQueue(
    prepare: (lease: Lease) => Promise<{ guard: Guard; parameters: unknown; position: number }>,
  ): Promise<unknown> {
    const { options, queue, queueFiles, journal, closing } = this.#context;
    const { queued_at, expires_at } = this.#event.lease!;
    const lease = Lease.between(Date.parse(queued_at), Date.parse(expires_at), this.#signal, closing);
    this.#lease ??= lease;
    let prepared, policyResult;
    queue.add(this.#id);
    try {
      prepared = await prepare(lease);
      await journal.uplink.receiptFor(prepared.position, lease.signal, true);
      policyResult = await askPolicy(options, this.#event, prepared.parameters, lease.signal);
      if (policyResult.isWithdrawn) throw policyResult.error;
    } catch (error) {
      const staysQueued = closing.aborted && this.#isStored && !lease.isOver && !this.#signal?.aborted;
      if (staysQueued && journal.pendingActions.actions.get(this.#id)?.event.lease) throw this.#stillQueuedError();
      if (!lease.signal.aborted) return await this.#refuse('not-recorded', error);
      return await this.#refuse(lease.isOver ? 'lease-expired' : 'cancelled');
    } finally {
      lease.release();
      queue.delete(this.#id);
    }

    await this.#applyDecision(policyResult);
    // Once `action.started` is on disk no restart resumes the call, so it runs at most once.
    await this.#writeOrRefuse(nextEvent(this.#event, 'action.started', { state: 'accepted' }));
    if (this.#isStored) await queueFiles.remove(this.#id);
    this.#isStored = false;
    return this.#run(prepared.guard, prepared.parameters);
  }

  /**
   * Applies a new decision of the policy, which may have withdrawn its authority since the call was requested. The
   * earlier of the two expiry times holds, so a new decision never extends the first.
   */
  async #applyDecision({ authority, error, isWithdrawn }: PolicyResult): Promise<void> {
    if (isWithdrawn) await this.#refuse('cancelled');
    const expiries = [authority.expires_at, this.#event.authority.expires_at].filter((end) => end !== undefined);
    const expires_at = expiries.sort((a, b) => Date.parse(a) - Date.parse(b))[0];
    this.#request = { ...this.#request, event: { ...this.#event, authority: { ...authority, expires_at } } };
    if (authority.decision === 'deny') await this.#refuse('denied', error);
    if (authority.decision !== 'allow' && !this.#event.approval) await this.#refuse('approval-required');
  }

  /** Runs the tool, records the outcome, and retries a failure if the tool's options allow it. */
  async #run(guard: Guard, parameters: unknown): Promise<unknown> {
    const { options, closing } = this.#context;
    const copy = copyParameters(parameters) as never;
    // Nothing is awaited between these checks and the tool's start, so their results cannot go stale.
    const problem = this.#startProblem();
    if (problem) return this.#refuse(problem);
    const request = (this.#running = this.#event);
    let result: unknown;
    let outcome: PendingEvent;
    let threw = false;
    try {
      const recordInput = (input: unknown): Promise<void> => this.#recordInput(guard, request, input);
      result = await guard.run(copy, { actionId: this.#id, signal: this.#signal, recordInput });
      if (isStream(result)) return this.#follow(guard, result);
      outcome = outcomeOfResult(this.#event, guard.options, result, guard.toJson);
    } catch (error) {
      result = error;
      outcome = outcomeOfError(this.#event, error);
      threw = true;
    }
    await this.#recordOutcome(outcome);

    const attempt = this.#event.outcome.attempt! + 1;
    // A call with an approval is never retried: the failed attempt may have had its effect, and the approval covers
    // only one. Nor is a call whose effect is unknown, since it may have succeeded.
    const mayRetry =
      attempt - 1 <= (guard.options.retries ?? 0) &&
      !this.#event.approval &&
      outcome.event.outcome.effect !== 'unknown';
    if (outcome.event.outcome.state === 'failed' && mayRetry && !this.#signal?.aborted && !closing.aborted) {
      this.#request = {
        ...this.#request,
        event: nextEvent(this.#event, 'action.retried', { state: 'requested', attempt }),
      };
      try {
        await this.#applyDecision(await askPolicy(options, this.#event, parameters, this.#signal, closing));
        return await this.perform(guard, parameters);
      } catch (error) {
        // The retry was refused, but the tool has run, so the caller gets the last attempt's result or error. The
        // refusal is in the chain.
        if (!(error instanceof ActionRefused)) throw error;
      }
    }
    if (threw) throw this.#errorForCaller(result);
    return result;
  }

  #startProblem(): RefusalCode | undefined {
    if (this.#lease?.isOver) return 'lease-expired';
    if (Date.now() >= authorityExpiry(this.#event)) return 'authority-expired';
    return this.#signal?.aborted ? 'cancelled' : undefined;
  }

  #recordOutcome(outcome: PendingEvent): Promise<unknown> {
    this.#running = undefined;
    return this.#context.journal.writeEventually(outcome);
  }

  /** Leaves the call open until its stream ends. A stream is never retried, since its reader has had a part of it. */
  #follow({ options: tool, toJson = (item) => item }: Guard, source: object): unknown {
    const { options, closing, streams } = this.#context;
    const stream = new OpenStream({
      closing,
      toJson,
      keepsText: options.keepContent !== undefined,
      startProblem: () => this.#startProblem(),
      errorForReader: (error) => this.#errorForCaller(error),
      record: (end) => this.#recordOutcome(outcomeOfStream(this.#event, tool, source, end)),
    });
    streams.add(stream.recorded);
    void stream.recorded.then(() => streams.delete(stream.recorded));
    return wrapStream(source, stream);
  }

  /** `ActionRefused` would tell the caller that this tool never ran, so an inner call's refusal is wrapped. */
  #errorForCaller(error: unknown): unknown {
    if (!(error instanceof ActionRefused)) return error;
    const message = `the tool ${quote(this.#event.action.tool!)} ran, and a call that it made was refused`;
    return new AnchorlogError('inner-call-refused', message, { cause: error });
  }

  /** Records input to a running call under the call's failure policy. A refusal leaves the call open. */
  async #recordInput({ onFailure }: Guard, request: AuditEvent, input: unknown): Promise<void> {
    const { journal, options, closing } = this.#context;
    const { digest, salt, text } = saltedDigest(copyAsJson(input));
    if (this.#running !== request) throw new AnchorlogError('closed', 'the call has ended');
    // Closing waits for a running tool, whose input so still gets the usual time for its receipt, but no lease.
    const mayWait = onFailure.mode === 'queue' && !closing.aborted;
    const wait = mayWait
      ? new Lease(onFailure.leaseMs, this.#signal, closing)
      : new Lease(options.receiptTimeoutMs, this.#signal);
    try {
      const event = nextEvent(this.#event, 'action.continued', { state: 'accepted', input_digest: digest });
      const position = await journal.write({ event, salts: { input: salt }, texts: { input: text } });
      await journal.uplink.receiptFor(position, wait.signal, mayWait).catch(async (error: unknown) => {
        if (onFailure.mode !== 'degraded' || journal.uplink.divergence) throw error;
        if (this.#running !== request || this.#signal?.aborted) throw error;
        await this.#recordDegraded(onFailure, (event) => journal.write({ event }));
      });
    } catch (cause) {
      throw new AnchorlogError('not-recorded', 'the input could not be recorded', { cause });
    } finally {
      wait.release();
    }
  }

  async #writeOrRefuse(event: AuditEvent): Promise<void> {
    await this.#context.journal.write({ event }).catch((error: unknown) => this.#refuse('not-recorded', error));
  }

  /** Ends the call without running it. @throws `ActionRefused`, or `still-queued` if a restart might still run it. */
  async #refuse(code: RefusalCode, cause?: unknown): Promise<never> {
    const isRemoved = !this.#isStored || (await this.#context.queueFiles.remove(this.#id));
    const isWritten = await this.#context.journal.writeEventually(this.#refusalEvent(code));
    // Either the recorded refusal or the removal of the queue file keeps a restart from running the call.
    throw isWritten || isRemoved ? this.#refusalError(code, cause) : this.#stillQueuedError();
  }

  #stillQueuedError(): AnchorlogError {
    const tool = quote(this.#event.action.tool!);
    return new AnchorlogError('still-queued', `the call of ${tool} stays queued, and may run after a restart`);
  }

  #refusalEvent(code: RefusalCode, details?: object): PendingEvent {
    const type = code.endsWith('-expired') ? 'action.expired' : 'action.denied';
    return { event: nextEvent(this.#event, type, { state: 'denied', reason: code, ...details }) };
  }

  #refusalError(code: RefusalCode, cause: unknown): ActionRefused {
    return new ActionRefused(code, this.#event.action.tool!, cause);
  }
}
