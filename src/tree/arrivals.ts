import { TILE_WIDTH } from '../../proofs/tlog/tiles.js';

// A bundle's arrivals say what the indexes need to know of each leaf, and its bytes do not show: whether it was taken as
// an anchor and when, or as an entry that the tree already had. `Layout.arrivals` gives the format.

export const [ENTRY, REPEATED_ENTRY, ANCHOR] = [0, 1, 2];
export const ARRIVAL_BYTES = 7;
export const ARRIVALS_BYTES = TILE_WIDTH * ARRIVAL_BYTES;

export function writeArrival(arrivals: Buffer, slot: number, kind: number, time = 0): void {
  arrivals[slot * ARRIVAL_BYTES] = kind;
  arrivals.writeUIntBE(time, slot * ARRIVAL_BYTES + 1, ARRIVAL_BYTES - 1);
}

export function arrivalKind(arrivals: Buffer, slot: number): number | undefined {
  return arrivals[slot * ARRIVAL_BYTES];
}

export function arrivalTime(arrivals: Buffer, slot: number): number {
  return arrivals.readUIntBE(slot * ARRIVAL_BYTES + 1, ARRIVAL_BYTES - 1);
}
