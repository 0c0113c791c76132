import type { EvidenceCollector } from '../../proofs/options.js';
import type { ReadTokens } from '../../proofs/read-tokens.js';
import type { Report } from '../../proofs/report/report.js';
import type { Policy } from '../../proofs/tlog/policy.js';
import { verifyWith, type ChainInput, type VerifyOptions } from '../../proofs/verify.js';
import { httpSources } from './sources.js';
import { StatusClient, type StatusClientOptions } from './status-client.js';

export interface NetworkOptions {
  /** The log's URL. By default the one in the policy; with neither, the log is silent. */
  log?: string;
  /** The time-out for each answer. Default 10,000. */
  timeoutMs?: number;
  /** The token for each server that is not public, by its URL. A token is sent to no other server. */
  readTokens?: ReadTokens;
}

export type VerifyChainOptions = VerifyOptions & NetworkOptions;

/** Makes an `EvidenceCollector` that asks the log and the policy's witnesses over HTTP. @throws `bad-argument` */
export function httpCollector(
  options: NetworkOptions & Pick<StatusClientOptions, 'scan' | 'signatureCheck'> & { policy?: Policy; maxAge?: number },
): EvidenceCollector {
  const { scan, signatureCheck } = options;
  const findSource = httpSources(options.policy, options);
  const acceptsLogsCopy = options.maxAge !== undefined;
  return ({ policy, origin }) =>
    new StatusClient({ policy, origin, findSource, scan, acceptsLogsCopy, signatureCheck });
}

/**
 * Asks the log and the policy's witnesses what was anchored, and checks the file against their answers.
 * @throws `bad-argument` for a wrong call, and `unreadable` for a file that cannot be read as records.
 */
export async function verifyChain(input: ChainInput, options: VerifyChainOptions): Promise<Report> {
  return verifyWith(httpCollector(options), input, options);
}
