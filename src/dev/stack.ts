// This folder runs a log and a witness on this machine, for `anchorlog dev`, `demo` and `evidence`. Start at
// `startDevStack`. Both are the real programs, run as child processes on the loopback address, and neither may outlive
// the command that started it.

import { randomBytes } from 'node:crypto';
import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { shellWord } from '../../proofs/shell-word.js';
import { formatVkey } from '../../proofs/tlog/keys.js';
import { Connection } from '../client/connection.js';
import { Endpoint, HttpError } from '../client/http.js';
import { fetchTenantKey } from '../client/tenant-key.js';
import { createToken } from '../client/tokens.js';
import { OWNER_ONLY, replaceFile } from '../files/files.js';
import { readTokenFile } from '../files/token-file.js';
import { SCOPES } from '../log/auth/grant.js';
import { initLog, OPERATOR_TOKEN_FILE, readLogFolder } from '../log/folder.js';
import { runWitnessCommand, startServer, type ServerProcess } from './server-process.js';

export const DEV_TENANT = 'dev';
export const DEV_WITNESS = 'dev-witness';

export interface DevStack {
  log: ServerProcess;
  witness: ServerProcess;
  policyFile: string;
  envFile: string;
  token: string;
  stop(): Promise<void>;
}

/**
 * Starts a log on `port` and a mirror on the next port, and creates their folders in `dir` on first use. With port 0,
 * each takes any free port.
 */
export async function startDevStack(dir: string, port: number, onLogLine: (line: string) => void): Promise<DevStack> {
  const inDir = (name: string): string => resolve(dir, name);
  const logFolder = inDir('log');
  const witnessFolder = inDir('witness');
  const policyFile = inDir('policy');
  const envFile = inDir('env');
  // The origin has a random suffix, so that two development logs are not mistaken for one log that forked.
  if (!existsSync(logFolder)) await initLog(logFolder, `anchorlog.localhost/dev-${randomBytes(4).toString('hex')}`);
  if (!existsSync(witnessFolder)) await runWitnessCommand('init', witnessFolder, '--name', 'witness.localhost');
  const logVkey = formatVkey((await readLogFolder(logFolder, {})).signer.key);
  const witnessVkey = await runWitnessCommand('vkey', witnessFolder);
  await runWitnessCommand('add-log', witnessFolder, logVkey);

  const started: ServerProcess[] = [];
  const stop = async (): Promise<void> => {
    for (const server of started.toReversed()) await server.stop();
  };
  try {
    const witness = await startServer(
      'witness',
      [witnessFolder, '--listen', `127.0.0.1:${port && port + 1}`],
      onLogLine,
    );
    started.push(witness);
    const witnessLines = `witness ${DEV_WITNESS} ${witnessVkey} ${witness.url}\nquorum ${DEV_WITNESS}\n`;
    await replaceFile(join(logFolder, 'policy'), `log ${logVkey}\n${witnessLines}`);
    const log = await startServer('log', [logFolder, '--listen', `127.0.0.1:${port}`], onLogLine);
    started.push(log);
    await new Endpoint(log.url, { retries: 10 }).call('readyz');

    const token = await reuseOrCreateToken(log.url, logFolder, inDir('token'));
    const tenantKey = await fetchTenantKey(new Connection({ url: log.url, token }));
    const env = { URL: log.url, TOKEN: token, TENANT: DEV_TENANT, TENANT_KEY: tenantKey, POLICY: policyFile };
    const exports = Object.entries(env).map(([name, value]) => `export ANCHORLOG_${name}=${shellWord(value)}\n`);
    await replaceFile(
      policyFile,
      `# "anchorlog dev" writes this file at each start.\nlog ${logVkey} ${log.url}\n${witnessLines}`,
    );
    for (const { kind, pid } of started) await replaceFile(inDir(`${kind}.pid`), `${pid}\n`);
    await replaceFile(envFile, exports.join(''), OWNER_ONLY);
    return { log, witness, policyFile, envFile, token, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

/** Returns the token that the last start saved, if it still works. Otherwise creates and saves a new one. */
async function reuseOrCreateToken(url: string, logFolder: string, path: string): Promise<string> {
  if (existsSync(path)) {
    const token = await readTokenFile(path);
    try {
      await new Connection({ url, token }).tenant();
      return token;
    } catch (error) {
      if (!(error instanceof HttpError && error.status === 401)) throw error;
    }
  }
  const operator = new Connection({ url, token: await readTokenFile(join(logFolder, OPERATOR_TOKEN_FILE)) });
  const { token } = await createToken(operator, { tenant: DEV_TENANT, scopes: SCOPES });
  await replaceFile(path, `${token}\n`, OWNER_ONLY);
  return token;
}
