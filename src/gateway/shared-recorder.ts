import { once } from 'node:events';
import type { IncomingMessage } from 'node:http';
import { createInterface } from 'node:readline';
import { AnchorlogError, messageOf } from '../../proofs/errors.js';
import { canonicalJson } from '../../proofs/json/canonical.js';
import { GatewayClient } from './client.js';
import type { ActionRequest, OutcomeReport } from './messages.js';
import type { RecorderSettings } from './settings.js';

/** An action that the gateway has allowed. If this process dies first, it is recorded as interrupted. */
export interface RunningAction {
  id: string;
  /** False once it has ended, as it also does when the gateway stops or dies. */
  readonly isOpen: boolean;
  /** Resolves once the input is witnessed. @throws if it must not be used. The action stays open. */
  recordInput(input: unknown, signal?: AbortSignal): Promise<void>;
  /** Resolves once the outcome is recorded. It never rejects, because the tool has run. */
  end(outcome: OutcomeReport): Promise<void>;
}

/**
 * A long-lived process's use of its chain's gateway. Values may hold an `ExactNumber`, and must have an RFC 8785 form.
 */
export class SharedRecorder {
  readonly #client: GatewayClient;
  readonly #warn: (text: string) => void;
  /** Gives the function that ends the attachment. Undefined if the gateway has gone. */
  #attachment: Promise<() => Promise<void>> | undefined;

  private constructor(settings: RecorderSettings, warn: (text: string) => void) {
    this.#client = new GatewayClient(settings);
    this.#warn = warn;
  }

  /** Attaches to the gateway, which then stays until `close` and passes its warnings on. */
  static async open(settings: RecorderSettings, warn: (text: string) => void): Promise<SharedRecorder> {
    const recorder = new SharedRecorder(settings, warn);
    await recorder.#attach();
    return recorder;
  }

  /**
   * Resolves once the call may run.
   * @param signal withdraws a call that still waits.
   * @throws the refusal, with its code.
   */
  async begin(call: ActionRequest, signal?: AbortSignal): Promise<RunningAction> {
    const waiting = new AbortController();
    const withdraw = (): void => waiting.abort();
    signal?.addEventListener('abort', withdraw);
    try {
      await this.#attach();
      if (signal?.aborted) withdraw();
      const body = canonicalJson({ ...call, hold: true });
      const { response } = await this.#client.sendOrStart('/v1/actions', body, { signal: waiting.signal });
      const [line] = (await once(linesOf(response), 'line', { signal: closeOf(response) })) as [string];
      return this.#running((JSON.parse(line) as { action_id: string }).action_id, response);
    } catch (cause) {
      if (waiting.signal.aborted) throw new AnchorlogError('cancelled', 'the call was withdrawn');
      throw asRefusal(cause);
    } finally {
      signal?.removeEventListener('abort', withdraw);
    }
  }

  /** Waits for a receipt of all that is written and, if no other process needs the gateway, until it has stopped. */
  async close(): Promise<void> {
    const detach = await this.#attachment?.catch(() => undefined);
    await detach?.();
  }

  #running(id: string, held: IncomingMessage): RunningAction {
    const recordInput = async (input: unknown, signal?: AbortSignal): Promise<void> => {
      try {
        (await this.#client.send(`/v1/actions/${id}/input`, canonicalJson({ input }), { signal })).response.resume();
      } catch (cause) {
        if (signal?.aborted) throw new AnchorlogError('cancelled', 'the input was withdrawn');
        const { code, message } = asRefusal(cause);
        throw new AnchorlogError(code === 'bad-parameters' ? code : 'not-recorded', message, { cause });
      }
    };
    const end = async (outcome: OutcomeReport): Promise<void> => {
      try {
        // If the gateway has died, the one that this starts records the action as interrupted, and refuses the outcome.
        (await this.#client.sendOrStart(`/v1/actions/${id}/outcome`, canonicalJson(outcome))).response.resume();
      } catch (error) {
        this.#warn(`the call ${id} is recorded as interrupted: ${messageOf(error)}`);
        await this.#attach().catch(() => undefined);
      }
      held.destroy();
    };
    return {
      id,
      recordInput,
      end,
      get isOpen() {
        return !held.destroyed;
      },
    };
  }

  #attach(): Promise<() => Promise<void>> {
    const forget = (): void => void (this.#attachment = undefined);
    return (this.#attachment ??= this.#client.sendOrStart('/attach', '\n', { keepOpen: true }).then(
      ({ request, response }) => {
        linesOf(response).on('line', (line) => this.#warn(JSON.parse(line) as string));
        const closed = new Promise<void>((resolve) => response.on('close', resolve)).then(forget);
        return () => (request.end(), closed);
      },
      (error: Error) => (forget(), Promise.reject(error)),
    ));
  }
}

function linesOf(response: IncomingMessage): ReturnType<typeof createInterface> {
  return createInterface(response).on('error', () => undefined);
}

function closeOf(response: IncomingMessage): AbortSignal {
  const closed = new AbortController();
  response.on('close', () => closed.abort());
  return closed.signal;
}

function asRefusal(cause: unknown): AnchorlogError {
  if (cause instanceof AnchorlogError) return cause;
  return new AnchorlogError('not-recorded', `the chain's gateway does not answer: ${messageOf(cause)}`, { cause });
}
