import type { ByteStream } from '../../proofs/profiles/profile.js';
import { prefixUrl } from '../../proofs/url.js';
import type { Report } from '../../proofs/verdict/report.js';
import { judgeChain, type VerifyOptions } from '../../proofs/verdict/verify.js';
import { httpSources } from './sources.js';

export interface VerifyChainOptions extends VerifyOptions {
  /** The log's URL. By default the one in the policy; with neither, the log is silent. */
  log?: string;
  /** For each request. Default 10,000. */
  timeoutMs?: number;
}

/**
 * Asks the log and the policy's witnesses what was anchored, and holds the file against it.
 * @throws `bad-argument` for a wrong call, and `unreadable` for a file that cannot be read as records.
 */
export async function verifyChain(input: ByteStream, options: VerifyChainOptions): Promise<Report> {
  // The caller's own typing mistake must not pass for a log that is down.
  if (options.log !== undefined) prefixUrl(options.log);
  return judgeChain(input, options, httpSources(options.policy, options));
}
