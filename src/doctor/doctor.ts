// This folder checks a log's deployment, and says what to do. Start at `examine` below. It only reads a snapshot of the
// store, so it works whether or not the log runs.

import { messageOf } from '../../proofs/errors.js';
import type { ReadTokens } from '../../proofs/read-tokens.js';
import { formatVkey } from '../../proofs/tlog/keys.js';
import type { Policy } from '../../proofs/tlog/policy.js';
import { policyWarnings } from '../client/policy-warnings.js';
import { logUrlIn } from '../client/sources.js';
import { checkSigning, type ServerKey } from '../files/key-file.js';
import { readPolicy } from '../files/policy-file.js';
import { logFilePath, POLICY_FILE, readLogFolder } from '../log/folder.js';
import { minIntervals } from '../log/publish/witness-throttle.js';
import { failed, ok, warning, type Check } from './check.js';
import { checkBackups, checkCertificate, checkDisk } from './files.js';
import { checkServers } from './servers.js';
import { checkStore } from './store.js';

export interface DoctorOptions {
  policy?: string;
  backups?: string;
  readTokens?: ReadTokens;
}

/** @throws if the log's key or config cannot be read, since nothing else can then be checked. */
export async function examine(folder: string, options: DoctorOptions): Promise<Check[]> {
  const { signer, config } = await readLogFolder(folder);
  const checks = [await checkKey(signer), ...(await checkStore(folder, signer, config))];
  try {
    const policy = await readPolicy(options.policy ?? logFilePath(folder, POLICY_FILE));
    minIntervals(config, policy);
    checks.push(...(await checkPolicy(policy, signer)), ...(await checkServers(signer, policy, config, options)));
  } catch (error) {
    checks.push(failed('policy', messageOf(error), 'Mend it, or the log will not start.'));
  }
  if (config.tls) checks.push(await checkCertificate(folder, config.tls));
  const vkeys = [formatVkey(signer.key), ...signer.replaces];
  return [...checks, await checkDisk(folder, config), await checkBackups(options.backups, vkeys)];
}

async function checkKey(signer: ServerKey): Promise<Check> {
  const { key, next, sshKey } = signer;
  const working = next
    ? warning('key', 'a rotation has not ended', 'Run "anchorlog rotate-key --finish" once everyone has the new key.')
    : ok('key', `${key.name}+${key.id}${sshKey ? ', in ssh-agent' : ''}`);
  const advice = "Start or unlock the log's ssh-agent, add the key, and set SSH_AUTH_SOCK here as the log has it.";
  return checkSigning(signer).then(
    () => working,
    (error: unknown) => failed('key', messageOf(error), advice),
  );
}

async function checkPolicy(policy: Policy, { key }: ServerKey): Promise<Check[]> {
  const vkey = formatVkey(key);
  if (!policy.logs.some((log) => formatVkey(log.key) === vkey))
    return [failed('policy', 'it does not list this log', `Add the line "log ${vkey}".`)];
  const advice = 'Add a witness with "anchorlog join", or change the quorum with "anchorlog policy quorum".';
  const checks = (await policyWarnings(policy, true)).map((text) => warning('policy', text, advice));
  if (logUrlIn(policy, key.name) === undefined)
    checks.push(
      warning('policy', 'it has no URL for the log', 'Put one after the key, so that auditors can use this file.'),
    );
  return checks.length > 0 ? checks : [ok('policy', 'auditors can use it as it is')];
}
