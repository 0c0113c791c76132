import { chainTag, tenantTag } from '../anchor/names.js';
import { checkAuthorshipOptions, judgeSigned, type AuthorshipOptions } from '../authorship/check.js';
import { KEYS_CHAIN } from '../authorship/key-history.js';
import { toHex } from '../encoding.js';
import { AnchorlogError } from '../errors.js';
import type { Policy } from '../tlog/policy.js';
import type { ChainInput } from './comparison.js';
import { convene, type HearingOptions } from './hearing.js';
import { checkRules, judge, type ChainOptions, type Onlooker } from './judge.js';
import type { Panel } from './panel.js';
import type { SourceFinder } from './parties.js';
import type { Report } from './report.js';
import { takeRoll, testimonyOfAbsence } from './roll.js';
import { takeTestimony, type Testimony } from './testimony.js';

const SCAN_MAX_AGE = 3600;

export interface VerifyOptions extends ChainOptions, HearingOptions, AuthorshipOptions {
  /** Without one, only the file's own hashes are checked, and the verdict is never `verified`. */
  policy?: Policy;
  /** For a witness that gives no status, read the log's leaves under its latest checkpoint. Default false. */
  scan?: boolean;
}

/**
 * Reaches the verdict on one chain with no I/O: from `options.bundle`, or else from the file alone.
 * @throws `bad-argument` for a wrong call, and `unreadable` for a file that cannot be read as records.
 */
export function verifyOffline(input: ChainInput, options: VerifyOptions): Promise<Report> {
  return judgeChain(input, options, () => undefined);
}

/** The parties are asked before `input` is first read, because the file may be growing. */
export async function judgeChain(
  input: ChainInput,
  options: VerifyOptions & Onlooker,
  findSource: SourceFinder,
): Promise<Report> {
  checkOptions(options);
  const { policy, tenant, chain, scan, maxAge = scan ? SCAN_MAX_AGE : undefined } = options;
  const panel = policy && convene(policy, tenant!, options, findSource);
  const testimony = panel && (await hearChain(panel, tenant!, chain!, scan));
  if (options.signedHead === undefined) return judge(input, testimony, { ...options, maxAge });
  // As of an earlier time, a key history could be cut before a revocation.
  const keys = panel && (await hearChain(panel.withoutAsOf(), tenant!, options.keysChain ?? KEYS_CHAIN, scan));
  return judgeSigned(input, { chain: testimony, keys }, { ...options, maxAge });
}

export async function hearChain(panel: Panel, tenant: string, chain: string, scan?: boolean): Promise<Testimony> {
  const tag = chainTag(tenant, chain);
  const testimony = await takeTestimony(panel, tag, { scan });
  if (!panel.recorded || testimony.answers.all.length > 0) return testimony;
  // A bundle of a whole tenant has no status of a chain that was never anchored, but its rosters say as much.
  const roll = await takeRoll(panel, tenantTag(tenant));
  return roll.complete && !roll.tags.includes(toHex(tag)) ? testimonyOfAbsence(roll, tag) : testimony;
}

function checkOptions(options: VerifyOptions): void {
  const { policy, tenant, chain, bundle, scan, asOf } = options;
  const refuse = (message: string): never => {
    throw new AnchorlogError('bad-argument', message);
  };
  checkRules(options);
  checkAuthorshipOptions(options);
  if (policy && (tenant === undefined || chain === undefined)) {
    const reason = 'a file that could name itself could be swapped for another chain';
    refuse(`with a policy, the tenant and the chain must be given: ${reason}`);
  }
  if (!policy && bundle) refuse('a bundle never supplies the policy: give one that you got from someone you trust');
  if (!policy && scan) refuse('a scan needs a policy');
  if (scan && bundle) refuse("a scan reads the log's leaves, which a bundle does not hold");
  if (scan && asOf !== undefined) refuse('a scan cannot be as of an earlier time: leaves hold no time');
}
