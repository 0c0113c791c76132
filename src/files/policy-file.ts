import { MAX_POLICY_BYTES, parsePolicy } from '../../proofs/tlog/policy-text.js';
import type { Policy } from '../../proofs/tlog/policy.js';
import { readSmallFile, withPathInErrors } from './files.js';

export async function readPolicyText(path: string): Promise<string> {
  return (await readSmallFile(path, MAX_POLICY_BYTES)).toString();
}

export async function readPolicy(path: string): Promise<Policy> {
  const text = await readPolicyText(path);
  return withPathInErrors(path, () => parsePolicy(text));
}
