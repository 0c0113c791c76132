import { ANCHOR_PREFIX, viewAnchor, type Anchor } from '../../anchor/leaf.js';
import { TENANT_TAG_BYTES } from '../../anchor/names.js';
import { leafHash, RootBuilder } from '../../merkle/hash.js';
import { readLeaves } from '../../tlog/leaves.js';
import type { TileSource } from '../../tlog/tile-reader.js';
import { AnswerFault } from '../faults.js';
import { ScannedChain } from './chain.js';

/** These take about 800 MB. */
const MAX_SCANNED_ANCHORS = 2 ** 24;
const MAX_SCANNED_CHAINS = 2 ** 20;
/** Where an anchor's tag starts, after the start of its CBOR array and of its byte string. */
const TAG_OFFSET = ANCHOR_PREFIX.length + 3;

export interface Wanted {
  tenant: Uint8Array;
  /** Which of the tenant's chains to keep, by `keyOf`. By default all. */
  keys?: ReadonlySet<string>;
  /** The sizes of the checkpoints to read up to. */
  ends: ReadonlySet<number>;
  /** The sizes at which to note the root. */
  sizes: ReadonlySet<number>;
}

/** The result of reading the log's leaves from one source. It counts only as far as a root is a checkpoint's. */
export interface LeafScan {
  chains: Map<string, ScannedChain>;
  roots: Map<number, Uint8Array>;
  /** Why reading stopped early, if it did. */
  error?: unknown;
}

/** The chain's half of a tag, as a string that is quicker to make than hex. */
export function keyOf(bytes: Uint8Array, offset = 0): string {
  const codes: number[] = [];
  for (let at = offset + TENANT_TAG_BYTES; codes.length < 8; at += 2) codes.push(bytes[at]! * 256 + bytes[at + 1]!);
  return String.fromCharCode(...codes);
}

export async function scanLeaves(source: TileSource, { tenant, keys, ends, sizes }: Wanted): Promise<LeafScan> {
  const scan: LeafScan = { chains: new Map(), roots: new Map() };
  const tree = new RootBuilder();
  let [index, kept] = [0, 0];

  function keep(leaf: Uint8Array, hash: Uint8Array): void {
    for (let at = 0; at < TENANT_TAG_BYTES; at++) if (leaf[TAG_OFFSET + at] !== tenant[at]) return;
    const key = keyOf(leaf, TAG_OFFSET);
    const anchor = (keys?.has(key) ?? true) && wellFormedAnchor(leaf);
    if (!anchor) return;
    let chain = scan.chains.get(key);
    if (!chain) scan.chains.set(key, (chain = new ScannedChain(anchor, index)));
    chain.add(anchor, hash, index);
    if (++kept > MAX_SCANNED_ANCHORS || scan.chains.size > MAX_SCANNED_CHAINS) throw new AnswerFault('too-long');
  }

  if (sizes.has(0)) scan.roots.set(0, tree.root());
  try {
    for await (const leaves of readLeaves(source, [...ends])) {
      for (const leaf of leaves) {
        const hash = leafHash(leaf);
        tree.add(hash);
        keep(leaf, hash);
        if (sizes.has(++index)) scan.roots.set(index, tree.root());
      }
    }
  } catch (error) {
    scan.error = error;
  }
  return scan;
}

/** A malformed anchor belongs to no chain, since no client would have accepted a receipt for it. */
function wellFormedAnchor(leaf: Uint8Array): Anchor | undefined {
  try {
    return viewAnchor(leaf);
  } catch {
    return undefined;
  }
}
