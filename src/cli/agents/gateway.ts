import { setFlagsFromString } from 'node:v8';
import { wrongCall } from '../../../proofs/errors.js';
import { coverageOf, OBSERVED, readConfig } from '../../gateway/config.js';
import { Gateway } from '../../gateway/gateway.js';
import { expectationsOf, type RecorderSettings } from '../../gateway/settings.js';
import { tokenOf } from '../../gateway/socket.js';
import type { Party } from '../../recorder/types.js';
import { printJson, printStderr } from '../../terminal/output.js';
import { recorderOptions } from './recorder-options.js';

const MIN_TOKEN_LENGTH = 16;

interface GatewayFlags extends RecorderSettings {
  listen: { host: string; port: number };
  config?: string;
  onBehalfOf?: Party;
  coverage?: boolean;
}

/** Serves a chain's recorder on a loopback address, until a signal. */
export async function runGateway({ listen, onBehalfOf, ...flags }: GatewayFlags): Promise<void> {
  const config = await readConfig(flags.config);
  if (flags.coverage)
    return printJson({ ...coverageOf(config, flags.chain, flags.profile ?? 'aat-ref-1'), ...OBSERVED });
  if (!flags.file) throw wrongCall('the chain file is needed: give --file');
  const givenToken = process.env.ANCHORLOG_GATEWAY_TOKEN?.trim();
  if (givenToken && (givenToken.length < MIN_TOKEN_LENGTH || !/^[!-~]+$/.test(givenToken)))
    throw wrongCall(`ANCHORLOG_GATEWAY_TOKEN needs at least ${MIN_TOKEN_LENGTH} characters of ASCII, and no space`);

  // By default V8 lets the heap grow to four times what is in use, which a stream of spans soon fills.
  setFlagsFromString('--heap-growing-percent=50');
  const gateway = await Gateway.open({
    recorder: { ...(await recorderOptions(flags)), onBehalfOf },
    config,
    expectations: expectationsOf(flags),
    warn: (text) => printStderr(`anchorlog: ${text}`),
  });
  const stop = (): void => void gateway.stop();
  const signals = ['SIGINT', 'SIGTERM', 'SIGHUP'];
  for (const signal of signals) process.on(signal, stop);
  try {
    const token = givenToken || tokenOf(flags.file);
    const port = await gateway.listen(listen, token);
    const host = listen.host.includes(':') ? `[${listen.host}]` : listen.host;
    process.stdout.write(`export ANCHORLOG_GATEWAY_URL=http://${host}:${port}\n`);
    if (!givenToken) process.stdout.write(`export ANCHORLOG_GATEWAY_TOKEN=${token}\n`);
    await gateway.stopped;
  } finally {
    await gateway.stop(0);
    for (const signal of signals) process.off(signal, stop);
  }
}
