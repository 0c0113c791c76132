import assert from 'node:assert/strict';
import { AnchorlogError } from '../../dist/proofs/index.js';
import { READERS } from './readers.js';

/** The fields of `actual` that `expected` has. */
export const pick = (actual, expected) => Object.fromEntries(Object.keys(expected).map((key) => [key, actual[key]]));

/** Throws unless our verifier makes of the case what it states. */
export async function checkCase(kind, { name, input, valid, output = {}, cause = /./ }) {
  let result;
  try {
    result = await READERS[kind](input);
  } catch (error) {
    if (!(error instanceof AnchorlogError)) throw error;
    result = { refusal: error.message };
  }
  try {
    if (valid) assert.equal(result.refusal, undefined);
    else assert.match(result.refusal ?? assert.fail('it was accepted'), cause);
    assert.deepEqual(pick(result, output), output);
  } catch (error) {
    throw new Error(`the verifier disagrees with the ${kind} case "${name}": ${error.message}`, { cause: error });
  }
}
