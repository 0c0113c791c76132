import { AnchorlogError, quote } from '../../proofs/errors.js';
import { ActionRefused, type RefusalCode } from './errors.js';
import { follow, timeText, type AuditEvent, type EventDraft } from './events.js';
import type { Journal } from './journal.js';
import { Lease } from './lease.js';
import type { Remote } from './link/remote.js';
import { outcomeOfError, outcomeOfResult } from './outcomes.js';
import { MAX_QUEUED_BYTES, type QueueFiles } from './queue-files.js';
import { decide, endOfAuthority, type AnyToolOptions } from './requests.js';
import type { FailurePolicy, RecorderOptions, Tool } from './types.js';

export interface Guard {
  options: AnyToolOptions;
  onFailure: FailurePolicy;
  run: Tool<never, unknown>;
}

/** What all the calls of one recorder share. */
export interface Scene {
  options: RecorderOptions & { receiptTimeoutMs: number; maxQueued: number };
  journal: Journal;
  remote: Remote;
  queueFiles: QueueFiles;
  /** The IDs of the calls that hold a place in the queue. */
  queue: Set<string>;
  closing: AbortSignal;
}

type Decided = Awaited<ReturnType<typeof decide>>;

/** One call, from its recorded request to its recorded end. This is the only place where a tool is run. */
export class Action {
  readonly #scene: Scene;
  readonly #signal: AbortSignal | undefined;
  readonly #id: string;
  #request: EventDraft;
  /** From when the call was first queued. It holds for the retries too. */
  #lease: Lease | undefined;
  /** Whether a restart could run the call. */
  #isStored = false;

  constructor(scene: Scene, request: EventDraft, signal?: AbortSignal) {
    this.#scene = scene;
    this.#request = request;
    this.#signal = signal;
    this.#id = request.event.action_id!;
  }

  /** Records a request that was turned down at once. */
  async turnDown(code: RefusalCode, cause?: unknown, details?: object): Promise<never> {
    await this.#scene.journal.write(this.#request, this.#ending(code, details)).catch(() => undefined);
    throw this.#refusal(code, cause);
  }

  async perform(guard: Guard, parameters: unknown): Promise<unknown> {
    const position = await this.#scene.journal.write(this.#request).catch((error: unknown) => {
      throw this.#refusal('not-recorded', error);
    });
    // The file may be an older copy, in which a used approval looks fresh. Only the log can tell.
    const isInDoubt = guard.onFailure.mode === 'degraded' && this.#event.approval && !this.#scene.remote.hasCompared;
    const onFailure: FailurePolicy = isInDoubt ? { mode: 'fail-closed' } : guard.onFailure;
    const failure = await this.#awaitReceipt(position, onFailure);
    if (!failure) return this.#run(guard, parameters);
    // With no way back to the log's chain, a receipt can never come, and an obligation never be met.
    const policy = this.#scene.journal.uplink.divergence ? undefined : onFailure;
    if (policy?.mode === 'queue') return this.#enqueue(guard, parameters, policy.leaseMs);
    if (policy?.mode !== 'degraded') return this.#refuse('not-recorded', failure.error);
    await this.#degrade(policy);
    return this.#run(guard, parameters);
  }

  /** Goes on with a call that an earlier process queued, once its tool is guarded again. */
  resume(position: number, whenGuarded: (signal: AbortSignal) => Promise<Guard>): Promise<unknown> {
    this.#isStored = true;
    return this.#whileQueued(async (lease) => {
      const guard = await whenGuarded(lease.signal);
      return { guard, position, parameters: await this.#scene.queueFiles.get(this.#request) };
    });
  }

  get #event(): AuditEvent {
    return this.#request.event;
  }

  /** @returns why there is no receipt, if there is none. */
  async #awaitReceipt(position: number, { mode }: FailurePolicy): Promise<{ error: unknown } | undefined> {
    const { journal, options } = this.#scene;
    // A call that has another way forward does not wait for a log that is known to be away.
    if (mode !== 'fail-closed' && journal.outage && !journal.uplink.divergence) return { error: undefined };
    const wait = new Lease(options.receiptTimeoutMs, this.#signal);
    try {
      return void (await journal.uplink.receiptFor(position, wait.signal));
    } catch (error) {
      if (this.#signal?.aborted) return await this.#refuse('cancelled');
      if (!wait.signal.aborted) return { error };
      const late = new AnchorlogError('no-receipt', `no witnessed receipt came in ${options.receiptTimeoutMs} ms`);
      journal.noteOutage(late);
      return { error: late };
    } finally {
      wait.release();
    }
  }

  async #degrade({ owner, deadlineMs }: { owner: string; deadlineMs: number }): Promise<void> {
    const { journal } = this.#scene;
    const obligation = { owner, deadline: timeText(Date.now() + deadlineMs) };
    const event = follow(this.#event, 'recording.degraded', { state: 'accepted', reason: journal.outage?.reason });
    await this.#mustWrite({ ...event, obligation });
    const call = `the call ${this.#id} of ${quote(event.action.tool!)} goes on without a receipt`;
    journal.alert('recording.degraded', `${call}; ${quote(owner)} is to reconcile it by ${obligation.deadline}`);
  }

  async #enqueue(guard: Guard, parameters: unknown, leaseMs: number): Promise<unknown> {
    const { queue, queueFiles, options } = this.#scene;
    // A retry ends with its process: its caller is then given the last attempt's failure, and may act on it.
    const isDurable = guard.options.resume !== false && this.#event.outcome.attempt === 1;
    if (queue.size >= options.maxQueued) return this.#refuse('queue-full');
    if (this.#event.action.argument_bytes! > MAX_QUEUED_BYTES) {
      return this.#refuse('queue-full', new AnchorlogError('too-large', 'parameters over 1 MiB are not queued'));
    }
    const now = Date.now();
    const expiry = Math.min(now + leaseMs, this.#lease?.end ?? Infinity, endOfAuthority(this.#event));
    const event = follow(this.#event, 'action.queued', { state: 'accepted' });
    const lease = { queued_at: timeText(now), expires_at: timeText(expiry) };
    this.#request = { ...this.#request, event: { ...event, lease } };
    return this.#whileQueued(async () => {
      if (isDurable) await queueFiles.put(this.#request, parameters);
      this.#isStored = isDurable;
      return { guard, parameters, position: await this.#scene.journal.write({ event: this.#event }) };
    });
  }

  async #whileQueued(
    prepare: (lease: Lease) => Promise<{ guard: Guard; parameters: unknown; position: number }>,
  ): Promise<unknown> {
    const { options, queue, queueFiles, journal, closing } = this.#scene;
    const { queued_at, expires_at } = this.#event.lease!;
    const lease = Lease.between(Date.parse(queued_at), Date.parse(expires_at), this.#signal, closing);
    this.#lease ??= lease;
    let ready, decided;
    queue.add(this.#id);
    try {
      ready = await prepare(lease);
      await journal.uplink.receiptFor(ready.position, lease.signal, true);
      decided = await decide(options, this.#event, ready.parameters, lease.signal);
      if (decided.isWithdrawn) throw decided.error;
    } catch (error) {
      const isLeft = closing.aborted && this.#isStored && !lease.isOver && !this.#signal?.aborted;
      if (isLeft && journal.matters.actions.get(this.#id)?.event.lease) throw this.#stillQueued();
      if (!lease.signal.aborted) return await this.#refuse('not-recorded', error);
      return await this.#refuse(lease.isOver ? 'lease-expired' : 'cancelled');
    } finally {
      lease.release();
      queue.delete(this.#id);
    }

    await this.#obey(decided);
    // Once this is on disk no restart runs the call, so it runs at most once.
    await this.#mustWrite(follow(this.#event, 'action.started', { state: 'accepted' }));
    if (this.#isStored) await queueFiles.remove(this.#id);
    this.#isStored = false;
    return this.#run(ready.guard, ready.parameters);
  }

  /** Authority may have been withdrawn since. A new decision never extends what the first one gave. */
  async #obey({ authority, error, isWithdrawn }: Decided): Promise<void> {
    if (isWithdrawn) await this.#refuse('cancelled');
    const ends = [authority.expires_at, this.#event.authority.expires_at].filter((end) => end !== undefined);
    const expires_at = ends.sort((a, b) => Date.parse(a) - Date.parse(b))[0];
    this.#request = { ...this.#request, event: { ...this.#event, authority: { ...authority, expires_at } } };
    if (authority.decision === 'deny') await this.#refuse('denied', error);
    if (authority.decision !== 'allow' && !this.#event.approval) await this.#refuse('approval-required');
  }

  async #run(guard: Guard, parameters: unknown): Promise<unknown> {
    const { options, journal, closing } = this.#scene;
    const copy = structuredClone(parameters) as never;
    // Nothing is awaited between these checks and the call.
    if (this.#lease?.isOver) return this.#refuse('lease-expired');
    if (Date.now() >= endOfAuthority(this.#event)) return this.#refuse('authority-expired');
    if (this.#signal?.aborted) return this.#refuse('cancelled');
    let [result, outcome, threw]: [unknown?, EventDraft?, boolean?] = [];
    try {
      result = await guard.run(copy, { actionId: this.#id, signal: this.#signal });
      outcome = outcomeOfResult(this.#event, guard.options, result);
    } catch (error) {
      [result, outcome, threw] = [error, outcomeOfError(this.#event, error), true];
    }
    await journal.owe(outcome);

    const attempt = this.#event.outcome.attempt! + 1;
    // A failed attempt may have had its effect, and an approval is for one.
    const mayRetry = attempt - 1 <= (guard.options.retries ?? 0) && !this.#event.approval;
    if (outcome.event.outcome.state === 'failed' && mayRetry && !this.#signal?.aborted && !closing.aborted) {
      this.#request = {
        ...this.#request,
        event: follow(this.#event, 'action.retried', { state: 'requested', attempt }),
      };
      try {
        await this.#obey(await decide(options, this.#event, parameters, this.#signal, closing));
        return await this.perform(guard, parameters);
      } catch (error) {
        // The tool has run, so the caller gets what came of that. The chain has the refusal.
        if (!(error instanceof ActionRefused)) throw error;
      }
    }
    if (!threw) return result;
    if (!(result instanceof ActionRefused)) throw result;
    const message = `the tool ${quote(this.#event.action.tool!)} ran, and a call that it made was refused`;
    throw new AnchorlogError('inner-call-refused', message, { cause: result });
  }

  async #mustWrite(event: AuditEvent): Promise<void> {
    await this.#scene.journal.write({ event }).catch((error: unknown) => this.#refuse('not-recorded', error));
  }

  async #refuse(code: RefusalCode, cause?: unknown): Promise<never> {
    const isGone = !this.#isStored || (await this.#scene.queueFiles.remove(this.#id));
    const isWritten = await this.#scene.journal.owe(this.#ending(code));
    // Either keeps a restart from running the call.
    throw isWritten || isGone ? this.#refusal(code, cause) : this.#stillQueued();
  }

  #stillQueued(): AnchorlogError {
    const tool = quote(this.#event.action.tool!);
    return new AnchorlogError('still-queued', `the call of ${tool} stays queued, and may run after a restart`);
  }

  #ending(code: RefusalCode, details?: object): EventDraft {
    const type = code.endsWith('-expired') ? 'action.expired' : 'action.denied';
    return { event: follow(this.#event, type, { state: 'denied', reason: code, ...details }) };
  }

  #refusal(code: RefusalCode, cause: unknown): ActionRefused {
    return new ActionRefused(code, this.#event.action.tool!, cause);
  }
}
