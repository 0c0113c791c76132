// This folder follows a tool's result when that is a stream or a generator, whose work goes on after the tool has
// returned. Start with `OpenStream` below; wrappers.ts fits it to each kind of stream. A call is `completed` only once
// its stream has reached its end, and nothing here holds more than a bounded part of the stream.

import { AnchorlogError } from '../../../proofs/errors.js';
import { ListDigest, type Digested } from '../digests.js';
import { OutcomeUnknown } from '../errors.js';

/** How long a stream may go on once the recorder is closing. Nothing tells a slow reader from one that has left. */
const CLOSING_GRACE_MS = 1000;

export interface StreamEnd {
  /** Absent if the stream reached its end. */
  failure?: { error: unknown };
  /** How many items the reader got, and their digest. Both are absent if the items could not be seen. */
  items?: number;
  digested?: Digested;
}

export interface StreamHooks {
  closing: AbortSignal;
  /** Whether the items' text is wanted along with their digest. */
  keepsText: boolean;
  toJson: (item: unknown) => unknown;
  /** Why a generator may no longer start, if that is so. */
  startProblem: () => string | undefined;
  /** The error that the reader gets for one that the stream threw. */
  errorForReader: (error: unknown) => unknown;
  record: (end: StreamEnd) => Promise<unknown>;
}

/** A call whose stream has not ended. It records the call's outcome once, however the stream ends. */
export class OpenStream {
  /** Resolves once the outcome is recorded. */
  readonly recorded: Promise<unknown>;
  /** Set if the recorder stopped the stream. A reader that goes on gets this error, and not a false end. */
  stoppedWith: Error | undefined;
  /** Tells the source to clean up. */
  cancel: () => unknown = () => undefined;
  /** Cleared for a stream whose items do not pass through here. */
  digest: ListDigest | undefined;
  readonly hooks: StreamHooks;
  #settle: ((recording: Promise<unknown>) => void) | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor(hooks: StreamHooks) {
    this.hooks = hooks;
    this.digest = new ListDigest(hooks.toJson, hooks.keepsText);
    this.recorded = new Promise((resolve) => (this.#settle = resolve));
    if (hooks.closing.aborted) this.#onClosing();
    else hooks.closing.addEventListener('abort', this.#onClosing);
  }

  /** Only the first end counts. */
  end(failure?: StreamEnd['failure']): Promise<unknown> {
    clearTimeout(this.#timer);
    this.hooks.closing.removeEventListener('abort', this.#onClosing);
    this.#settle?.(this.hooks.record({ failure, items: this.digest?.length, digested: this.digest?.finish() }));
    this.#settle = this.digest = undefined;
    return this.recorded;
  }

  /** Ends a stream that its reader left before the end. */
  drop(): Promise<unknown> {
    return this.end({ error: new OutcomeUnknown('dropped') });
  }

  /** Ends the stream without its reader. The source's clean-up is not awaited, because it may never finish. */
  stop(reason: string): void {
    if (!this.#settle) return;
    this.stoppedWith = new AnchorlogError(reason, `the recorder stopped the tool's stream (${reason})`);
    void this.end({ error: new OutcomeUnknown(reason) });
    void (async () => await this.cancel())().catch(() => undefined);
  }

  readonly #onClosing = (): void => {
    this.#timer = setTimeout(() => this.stop('dropped'), CLOSING_GRACE_MS);
  };
}
