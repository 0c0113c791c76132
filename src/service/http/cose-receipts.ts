import type { Request, Response } from 'express';
import { COSE_TYPE, signReceipt, type CoseProof } from '../../../proofs/cose/receipt.js';
import { signersOf, type Signer } from '../../../proofs/write/note.js';
import type { Tree } from '../../tree/tree.js';
import { reply } from './app.js';
import { Problem } from './problem.js';
import { queryText } from './request.js';
import { unlessHalted, type LogView } from './view.js';

/** This includes the `cose-type` parameter, so that it matches an `Accept` header with or without that parameter. */
const COSE_OFFER = `${COSE_TYPE}; cose-type="cose-sign1"`;

/**
 * Returns the key to sign a COSE receipt with if the caller prefers one, and otherwise undefined. The route's usual
 * type wins a tie, as with a wildcard `Accept`.
 */
export function negotiateReceipt(
  request: Request,
  response: Response,
  { receiptSigner }: LogView,
  usualType: string,
): Signer | undefined {
  response.vary('Accept');
  if (request.accepts(usualType, COSE_OFFER) !== COSE_OFFER) return undefined;
  // A receipt holds only one signature, so during the overlap of a rotation the caller says which keys it knows.
  const known = queryText(request, 'keys')?.split(',') ?? [];
  if (receiptSigner) return signersOf(receiptSigner).findLast(({ key }) => known.includes(key.id)) ?? receiptSigner;
  if (request.accepts(usualType)) return undefined;
  throw new Problem(406, 'not-acceptable', 'only the log signs COSE receipts, and this is a mirror');
}

export async function replyWithReceipt(
  response: Response,
  tree: Tree,
  proof: CoseProof,
  signer: Signer,
): Promise<void> {
  const root = await tree.rootAt(proof.size);
  reply(response, COSE_TYPE, await unlessHalted(tree, () => signReceipt(proof, root, signer)));
}
