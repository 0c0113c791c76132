import { createRequire } from 'node:module';
import type * as Noble from '@noble/post-quantum/ml-dsa.js';

// What `#ml-dsa` resolves to on Node. It is proofs/portable-ml-dsa.ts, except that the library is loaded on first use:
// most policies have no such key, and every command would pay for it at start. It uses `require` and not `import()`, so
// that the checks stay synchronous.

let noble: typeof Noble | undefined;

export function verifyMlDsa44(signature: Uint8Array, message: Uint8Array, publicKey: Uint8Array): boolean {
  noble ??= createRequire(import.meta.url)('@noble/post-quantum/ml-dsa.js') as typeof Noble;
  return noble.ml_dsa44.verify(signature, message, publicKey);
}
