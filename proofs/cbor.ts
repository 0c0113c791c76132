import { Encoder } from 'cbor-x/index-no-eval';

export { parsePlainCbor } from './plain-cbor.js';

// cbor-x has no deterministic mode. With these options, and integers passed through `cborInteger`, it writes RFC 8949
// deterministic CBOR for arrays, text and bytes. It reads much else, so a reader encodes again and compares.
const codec = new Encoder({ useRecords: false, mapsAsObjects: false, tagUint8Array: false, variableMapSize: true });

/** From 2^32 up cbor-x writes a number as a float; below that it writes a BigInt in nine bytes. */
export function cborInteger(value: number): number | bigint {
  return value < 2 ** 32 ? value : BigInt(value);
}

export function encodeCbor(value: unknown): Uint8Array {
  return codec.encode(value);
}

/** Undefined if the bytes are not one CBOR item. */
export function decodeCbor(bytes: Uint8Array): unknown {
  try {
    // A view of its own, because cbor-x adds a property to what it is given.
    return codec.decode(bytes.subarray());
  } catch {
    return undefined;
  }
}
