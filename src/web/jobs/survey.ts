import { toBase64 } from '../../../proofs/encoding.js';
import type { Peer } from './peers.js';
import { findLog, type Visit } from './server.js';
import { weigh, type Standing } from './standing.js';

export interface Survey {
  url: string;
  origin: string;
  size: number;
  root: string;
  /** The names on the checkpoint's signature lines, whether or not the signatures are valid. */
  signers: string[];
  standing: Standing;
  peers: Peer[];
}

/** Fetches a server's checkpoint, and compares it with those of the policy's log and witnesses. */
export async function survey(query: Visit): Promise<Survey> {
  const fetched = await findLog(query);
  const { origin, size, root, signatures } = fetched.checkpoint;
  const signers = signatures.map(({ name }) => name);
  return { url: fetched.url, origin, size, root: toBase64(root), signers, ...(await weigh(fetched, query)) };
}
