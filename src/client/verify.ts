import type { ReadTokens } from '../../proofs/read-tokens.js';
import type { ChainInput } from '../../proofs/verdict/comparison.js';
import type { Report } from '../../proofs/verdict/report.js';
import { judgeChain, type VerifyOptions } from '../../proofs/verdict/verify.js';
import { httpSources } from './sources.js';

export interface VerifyChainOptions extends VerifyOptions {
  /** The log's URL. By default the one in the policy; with neither, the log is silent. */
  log?: string;
  /** For each request. Default 10,000. */
  timeoutMs?: number;
  /** For servers that are not public: the token for each, by its URL. No other server gets it. */
  readTokens?: ReadTokens;
}

/**
 * Asks the log and the policy's witnesses what was anchored, and holds the file against it.
 * @throws `bad-argument` for a wrong call, and `unreadable` for a file that cannot be read as records.
 */
export async function verifyChain(input: ChainInput, options: VerifyChainOptions): Promise<Report> {
  return judgeChain(input, options, httpSources(options.policy, options));
}
