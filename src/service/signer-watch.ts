import { messageOf } from '../../proofs/errors.js';
import { checkSigning, type ServerKey } from '../files/key-file.js';
import { pause } from '../time/pause.js';
import { addGauge, type Telemetry } from './telemetry.js';

const PAUSE_MS = 2000;

export interface SignerWatch {
  /** @throws `signer-away` if the last trial failed. */
  requireSigning(): void;
  start(): void;
  stop(): Promise<void>;
}

/**
 * Tries the keys that are in ssh-agent again and again, so that even an idle server's readiness, metrics and output
 * show whether it can sign. This is also how a signer learns that an agent which hung is back.
 */
export async function watchSigner(signer: ServerKey, { logger, metrics }: Telemetry): Promise<SignerWatch> {
  const stopping = new AbortController();
  let failure: Error | undefined;
  addGauge(metrics, 'anchorlog_signer_away', '1 while ssh-agent does not sign', () => (failure ? 1 : 0));

  async function check(): Promise<void> {
    const before = failure;
    failure = await checkSigning(signer).then(
      () => undefined,
      (error: Error) => error,
    );
    if (failure?.message === before?.message) return;
    if (failure) logger.error(`cannot sign, and will keep trying: ${messageOf(failure)}`);
    else logger.info('ssh-agent signs again');
  }

  async function repeat(): Promise<void> {
    for (;;) {
      await pause(PAUSE_MS, stopping.signal);
      if (stopping.signal.aborted) return;
      await check();
    }
  }

  let running: Promise<void> | undefined;
  await check();
  return {
    requireSigning() {
      if (failure) throw failure;
    },
    start: () => void (running = repeat()),
    async stop() {
      stopping.abort();
      await running;
    },
  };
}
