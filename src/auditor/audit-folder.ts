// This folder has an auditor's work on Node: listing a folder to audit, saving an export, and running worker threads.
// Start at `auditFolder` below. It decides nothing itself. `proofs/verdict/` decides, and must be told of every file,
// even one that cannot be read.

import { auditWith, type AuditOptions } from '../../proofs/audit.js';
import { wrongCall } from '../../proofs/errors.js';
import type { AuditReport } from '../../proofs/report/report.js';
import type { Policy } from '../../proofs/tlog/policy.js';
import type { InternalVerifyOptions } from '../../proofs/options.js';
import { httpCollector, type NetworkOptions } from '../client/verify.js';
import { checkWithNode } from '../crypto/ed25519.js';
import { listFolder } from './list-folder.js';

export type AuditFolderOptions = Omit<AuditOptions, keyof InternalVerifyOptions> &
  NetworkOptions & {
    /** The encoding of the files that are not UTF-8, as one of `TextDecoder`'s labels. */
    encoding?: string;
  };

/**
 * Verifies every chain in a folder and its subfolders, and checks that none of the tenant's chains is missing. `path`
 * may also be a zip, tar or tar.gz archive.
 * @throws `bad-argument` for a wrong call, `unreadable` for an archive that is refused, and `no-file` or
 * `file-error` if the folder cannot be listed.
 */
export function auditFolder(path: string, options: AuditFolderOptions): Promise<AuditReport> {
  return auditFolderWith({}, path, options);
}

export async function auditFolderWith(
  internal: InternalVerifyOptions,
  path: string,
  options: AuditFolderOptions,
): Promise<AuditReport> {
  if (!(options.policy as Policy | undefined)?.logs)
    throw wrongCall('an audit needs a policy, as parsePolicy gives it');
  const onNode = { ...options, signatureCheck: checkWithNode };
  return auditWith(httpCollector(onNode), await listFolder(path, options.encoding), { ...onNode, ...internal });
}
