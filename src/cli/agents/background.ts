// The process that `mcp` and `hook` start when their chain has no gateway. It gets their settings as a message, and
// answers once a gateway serves, or with the reason why none can.

import { once } from 'node:events';
import { connect } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../../../proofs/errors.js';
import { readConfig } from '../../gateway/config.js';
import { Gateway } from '../../gateway/gateway.js';
import { expectationsOf, type RecorderSettings } from '../../gateway/settings.js';
import { socketOf } from '../../gateway/socket.js';
import { errorCode } from '../../recorder/errors.js';
import { recorderOptions } from './recorder-options.js';

/** Another gateway that is starting or stopping may hold the lock while it waits for a log that does not answer. */
const LOCK_WAIT_MS = 8000;

async function isServed(file: string): Promise<boolean> {
  const socket = connect(socketOf(file));
  return once(socket, 'connect').then(
    () => (socket.destroy(), true),
    () => false,
  );
}

async function start(settings: RecorderSettings): Promise<void> {
  const options = {
    recorder: await recorderOptions(settings),
    config: await readConfig(undefined),
    expectations: expectationsOf(settings),
    isBackground: true,
    warn: () => undefined,
  };
  for (const deadline = performance.now() + LOCK_WAIT_MS; ; await sleep(50)) {
    try {
      const gateway = await Gateway.open(options);
      for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => void gateway.stop());
      return;
    } catch (error) {
      if (errorCode(error) !== 'locked' || performance.now() >= deadline) throw error;
      if (await isServed(settings.file)) return;
    }
  }
}

process.title = 'anchorlog gateway';
// The listener stays, so that this process lives until the caller has its answer and disconnects.
process.on('message', (settings: RecorderSettings) => {
  void start(settings)
    .then(
      () => ({}),
      (error: unknown) => ({ error: messageOf(error) }),
    )
    .then((answer) => process.send!(answer, undefined, undefined, () => undefined));
});
