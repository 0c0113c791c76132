import { parsePemKey, verifyCoseReceipt, type ReceiptClaim } from '../../../proofs/cose/verify.js';
import { toBase64, toHex } from '../../../proofs/encoding.js';
import { wrongCall } from '../../../proofs/errors.js';
import { leafHash } from '../../../proofs/merkle/hash.js';
import { treeFacts, type ProofReport, type Row } from '../../../proofs/report/proof.js';
import type { CheckpointNote } from '../../../proofs/tlog/checkpoint.js';
import type { Policy } from '../../../proofs/tlog/policy.js';
import { checkLogSignature } from '../../../proofs/tlog/trust.js';
import { readSmallFile, withPathInErrors } from '../../files/files.js';

const MAX_KEY_FILE_BYTES = 4096;

export const RECEIPT_CAVEAT =
  "A COSE receipt bears the log's signature and no cosignature. That signature covers the root, not the size or an index.";

const NO_WITNESS =
  "The policy asks for witnesses. Get a proof without --cose, or give --trust-log if you accept the log's own word.";

export async function readPemKey(path: string): Promise<string> {
  const pem = (await readSmallFile(path, MAX_KEY_FILE_BYTES)).toString();
  withPathInErrors(path, () => parsePemKey(pem));
  return pem;
}

/**
 * Verifies a COSE receipt. It has no cosignatures, so if the policy asks for witnesses the report is not `valid`
 * without `trustLog`.
 * @param trusted a policy, or the log's public key in PEM.
 * @throws if the receipt does not verify.
 */
export function receiptReport(
  receipt: Uint8Array,
  trusted: Policy | string,
  { entry, older, trustLog }: { entry?: Uint8Array; older?: CheckpointNote; trustLog?: boolean },
): ProofReport {
  const claim: ReceiptClaim | undefined = entry ? { entry } : older && { older };
  if (!claim || (entry && older)) {
    throw wrongCall('a COSE receipt needs one of --entry, for inclusion, and --from, for consistency');
  }
  const policy = typeof trusted === 'string' ? undefined : trusted;
  if (older && policy) checkLogSignature(older, policy);
  const { origin, root, unsigned } = verifyCoseReceipt(receipt, trusted, { ...claim, trustLog: true });

  const isAccepted = trustLog || !policy || policy.quorum === 'none';
  const statement = older
    ? `the log holds, unchanged, all that it held at size ${older.size}`
    : 'the entry is in the log';
  const rows: Row[] = [
    older ? ['Old root', toBase64(older.root)] : ['Leaf hash', toHex(leafHash(entry!))],
    ['Root', `${toBase64(root)}, signed by ${origin ?? 'the given key'}`],
    ['Not signed', `size ${unsigned.size}${older ? '' : `, index ${unsigned.index}`}`],
  ];
  const notes = [RECEIPT_CAVEAT];
  if (entry) notes.push('Inclusion is not completeness: a chain that was cut short has a valid receipt too.');
  if (!isAccepted) notes.push(NO_WITNESS);
  const facts = {
    ...(!isAccepted && { reason: 'no-quorum', detail: NO_WITNESS }),
    kind: older ? 'cose-consistency' : 'cose-inclusion',
    ...(older ? { older: treeFacts(older) } : { leaf_hash: toHex(leafHash(entry!)) }),
    origin: origin ?? null,
    root: toBase64(root),
    unsigned,
  };
  return { valid: isAccepted, facts, statement: `on the log's word alone, ${statement}`, rows, notes };
}
