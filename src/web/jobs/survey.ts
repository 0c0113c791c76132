import { toBase64 } from '../../../proofs/encoding.js';
import type { Peer } from './peers.js';
import { findLog, type Visit } from './server.js';
import { weigh, type Standing } from './standing.js';

export interface Survey {
  url: string;
  origin: string;
  size: number;
  root: string;
  /** The names on its signature lines. */
  signers: string[];
  standing: Standing;
  peers: Peer[];
}

export async function survey(visit: Visit): Promise<Survey> {
  const here = await findLog(visit);
  const { origin, size, root, signatures } = here.checkpoint;
  const signers = signatures.map(({ name }) => name);
  return { url: here.url, origin, size, root: toBase64(root), signers, ...(await weigh(here, visit)) };
}
