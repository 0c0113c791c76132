import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { formatVkey } from '../../proofs/tlog/keys.js';
import type { Policy } from '../../proofs/tlog/policy.js';
import { Connection } from '../client/connection.js';
import { createToken } from '../client/tokens.js';
import { startDevStack } from '../dev/stack.js';
import { fileError } from '../files/files.js';
import { readPolicy } from '../files/policy-file.js';
import { readTokenFile } from '../files/token-file.js';
import { SCOPES, type Scope } from '../log/auth/grant.js';
import { OPERATOR_TOKEN_FILE } from '../log/folder.js';
import type { PackageFiles } from './folder.js';

export const POLICY_PATH = 'tests/policy';

/** A token of the scratch log, with its ID and the log's URL. */
export interface ScratchToken {
  id: string;
  url: string;
  token: string;
}

/** A log and a witness that exist for the tests alone. */
export interface ScratchLog {
  folder: string;
  url: string;
  policy: Policy;
  operatorToken: string;
  grant(tenant: string, scopes?: readonly Scope[], expiresAt?: Date): Promise<ScratchToken>;
  stop(): Promise<void>;
}

/** Runs `action` with a temporary folder that only its owner can enter, and then removes the folder. */
export async function withScratchFolder<T>(action: (folder: string) => Promise<T>): Promise<T> {
  const folder = await mkdtemp(join(tmpdir(), 'anchorlog-evidence-')).catch((cause: unknown) => {
    throw fileError('make a scratch folder in', tmpdir(), cause);
  });
  return action(folder).finally(() => rm(folder, { recursive: true, force: true }));
}

/**
 * Formats the policy without its URLs, because other programs may have those ports by the time that a buyer uses it.
 */
function offlinePolicy({ logs, witnesses, quorum }: Policy): string {
  return [
    '# The scratch log of these tests, and no other.',
    ...logs.map(({ key }) => `log ${formatVkey(key)}`),
    ...witnesses.map(({ name, key }) => `witness ${name} ${formatVkey(key)}`),
    `quorum ${quorum}\n`,
  ].join('\n');
}

export async function startScratchLog(folder: string, files: PackageFiles): Promise<ScratchLog> {
  const { log, policyFile, stop } = await startDevStack(folder, 0, () => undefined);
  try {
    const { url } = log;
    const policy = await readPolicy(policyFile);
    const operatorToken = await readTokenFile(join(folder, 'log', OPERATOR_TOKEN_FILE));
    const operator = new Connection({ url, token: operatorToken });
    const grant: ScratchLog['grant'] = async (tenant, scopes = SCOPES, expiresAt) => {
      const { id, token } = await createToken(operator, { tenant, scopes, expires_at: expiresAt?.toISOString() });
      return { id, url, token };
    };
    files.set(POLICY_PATH, offlinePolicy(policy));
    return { folder, url, policy, operatorToken, grant, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}
