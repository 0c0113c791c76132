import { Encoder } from 'cbor-x/index-no-eval';

// cbor-x has no deterministic mode. With these options, and with integers passed through `cborInteger`, it writes RFC
// 8949 deterministic CBOR for arrays, text and bytes. Its decoder accepts too much, so plain-cbor.ts does the reading.
const codec = new Encoder({ useRecords: false, mapsAsObjects: false, tagUint8Array: false, variableMapSize: true });

/**
 * Picks the type for which cbor-x writes the shortest integer. It writes a number of 2^32 or more as a float, and a
 * smaller BigInt in nine bytes.
 */
export function cborInteger(value: number): number | bigint {
  return value < 2 ** 32 ? value : BigInt(value);
}

export function encodeCbor(value: unknown): Uint8Array {
  return codec.encode(value);
}
