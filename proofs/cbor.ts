import { Encoder } from 'cbor-x/index-no-eval';

// cbor-x has no deterministic mode. With these options, and integers passed through `cborInteger`, it writes RFC 8949
// deterministic CBOR for arrays, text and bytes. It reads much else, so plain-cbor.ts does the reading.
const codec = new Encoder({ useRecords: false, mapsAsObjects: false, tagUint8Array: false, variableMapSize: true });

/** From 2^32 up cbor-x writes a number as a float; below that it writes a BigInt in nine bytes. */
export function cborInteger(value: number): number | bigint {
  return value < 2 ** 32 ? value : BigInt(value);
}

export function encodeCbor(value: unknown): Uint8Array {
  return codec.encode(value);
}
