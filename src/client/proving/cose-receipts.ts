import { COSE_TYPE, parseReceipt } from '../../../proofs/cose/receipt.js';
import { computeReceiptRoots, verifyCoseReceipt, type ReceiptClaim } from '../../../proofs/cose/verify.js';
import { parseCheckpoint } from '../../../proofs/tlog/checkpoint.js';
import { checkLogSignature } from '../../../proofs/tlog/trust.js';
import { Endpoint, type RequestOptions } from '../http.js';
import { LogReader, type ReaderOptions } from '../reader.js';

/**
 * Fetches and checks a COSE inclusion receipt. A receipt does not carry its leaf, so the tlog-proof is fetched for it.
 */
export async function fetchInclusionReceipt(
  options: ReaderOptions,
  wanted: number | Uint8Array,
): Promise<{ proof: Uint8Array; leaf: Uint8Array }> {
  const { index, leaf } = await new LogReader(options).inclusionProof(wanted);
  return { proof: await fetchChecked(options, `v1/proof/${index}`, {}, { entry: leaf }), leaf };
}

/** Fetches and checks a COSE receipt that the log's tree extends an older checkpoint. */
export function fetchConsistencyReceipt(options: ReaderOptions, olderNote: string): Promise<Uint8Array> {
  const older = parseCheckpoint(olderNote);
  if (options.policy) checkLogSignature(older, options.policy);
  return fetchChecked(options, 'v1/consistency', { from: older.size }, { older });
}

async function fetchChecked(
  options: ReaderOptions,
  route: string,
  query: RequestOptions['query'],
  claim: ReceiptClaim,
): Promise<Uint8Array> {
  const keys = options.policy?.logs.map(({ key }) => key.id).join();
  const { body } = await new Endpoint(options.url, options).call(route, {
    query: { ...query, keys },
    accept: COSE_TYPE,
  });
  if (options.policy) verifyCoseReceipt(body, options.policy, { ...claim, trustLog: true });
  else computeReceiptRoots(parseReceipt(body), claim);
  return body;
}
