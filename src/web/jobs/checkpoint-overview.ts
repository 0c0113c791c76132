import { toBase64 } from '../../../proofs/encoding.js';
import { checkAgainstPolicy, type CheckpointTrust } from './checkpoint-trust.js';
import type { Peer } from './peers.js';
import { findLog, type ServerQuery } from './server.js';

export interface CheckpointOverview {
  url: string;
  origin: string;
  size: number;
  root: string;
  /** The names on the checkpoint's signature lines, whether or not the signatures are valid. */
  signers: string[];
  trust: CheckpointTrust;
  peers: Peer[];
}

/** Fetches a server's checkpoint, and compares it with those of the policy's log and witnesses. */
export async function fetchOverview(query: ServerQuery): Promise<CheckpointOverview> {
  const fetched = await findLog(query);
  const { origin, size, root, signatures } = fetched.checkpoint;
  const signers = signatures.map(({ name }) => name);
  return {
    url: fetched.url,
    origin,
    size,
    root: toBase64(root),
    signers,
    ...(await checkAgainstPolicy(fetched, query)),
  };
}
