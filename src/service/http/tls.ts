import { createPrivateKey, X509Certificate } from 'node:crypto';
import { resolve } from 'node:path';
import { createSecureContext } from 'node:tls';
import { AnchorlogError, messageOf } from '../../../proofs/errors.js';
import { readSmallFile } from '../../files/files.js';
import type { ServerConfig } from '../config.js';

const MAX_PEM_BYTES = 1024 * 1024;

export interface TlsIdentity {
  pem: { cert: Buffer; key: Buffer };
  expires: Date;
}

/**
 * Reads and checks the TLS certificate and key, whose paths are relative to the server's folder.
 * @throws an error that names the file at fault.
 */
export async function readTlsIdentity(folder: string, tls: NonNullable<ServerConfig['tls']>): Promise<TlsIdentity> {
  const [certPath, keyPath] = [resolve(folder, tls.cert_file), resolve(folder, tls.key_file)];
  const pem = { cert: await readSmallFile(certPath, MAX_PEM_BYTES), key: await readSmallFile(keyPath, MAX_PEM_BYTES) };
  const certificate = parseOrExplain(`${certPath} is not a PEM certificate`, () => new X509Certificate(pem.cert));
  // The empty passphrase keeps OpenSSL from prompting for one on the terminal.
  const key = parseOrExplain(`${keyPath} is not a PEM private key without a passphrase`, () =>
    createPrivateKey({ key: pem.key, passphrase: '' }),
  );
  if (!certificate.checkPrivateKey(key)) {
    throw new AnchorlogError('bad-config', `${keyPath} is not the key of the first certificate in ${certPath}`);
  }
  parseOrExplain(`${certPath} cannot be used for TLS`, () => createSecureContext(pem));
  return { pem, expires: new Date(certificate.validTo) };
}

function parseOrExplain<T>(problem: string, parse: () => T): T {
  try {
    return parse();
  } catch (cause) {
    const why = (cause as { reason?: string }).reason ?? messageOf(cause);
    throw new AnchorlogError('bad-config', `${problem} (${why})`, { cause });
  }
}
