import { toBase64 } from '../../../proofs/encoding.js';
import { Endpoint } from '../../client/http.js';
import { parseWitnessProgress, type WitnessProgress } from '../../client/witness-progress.js';
import { checkAgainstPolicy, type CheckpointTrust } from './checkpoint-trust.js';
import type { Peer } from './peers.js';
import { findLog, httpOptions, ownUrlOfLog, type ServerQuery } from './server.js';

/** More than a policy may list. */
const MAX_WITNESSES = 256;

export interface CheckpointOverview {
  url: string;
  origin: string;
  size: number;
  root: string;
  /** The names on the checkpoint's signature lines, whether or not the signatures are valid. */
  signers: string[];
  trust: CheckpointTrust;
  peers: Peer[];
  /** Only the log knows of the leaves that wait for a quorum. Empty if it does not say. */
  progress: WitnessProgress[];
}

/** Fetches a server's checkpoint, and compares it with those of the policy's log and witnesses. */
export async function fetchOverview(query: ServerQuery): Promise<CheckpointOverview> {
  const fetched = await findLog(query);
  const { origin, size, root, signatures } = fetched.checkpoint;
  const signers = signatures.map(({ name }) => name);
  const [checked, progress] = await Promise.all([
    checkAgainstPolicy(fetched, query),
    askProgress(ownUrlOfLog(query, fetched.url), query),
  ]);
  return { url: fetched.url, origin, size, root: toBase64(root), signers, ...checked, progress };
}

async function askProgress(log: string | undefined, query: ServerQuery): Promise<WitnessProgress[]> {
  if (log === undefined) return [];
  const metrics = await new Endpoint(log, httpOptions(query)).text('metrics').catch(() => '');
  return parseWitnessProgress(metrics).slice(0, MAX_WITNESSES);
}
