import { decodeAnchor, leafHash } from '../../dist/proofs/index.js';
import { Tree } from '../../dist/src/tree/tree.js';

/** Opens a tree as a start does, and holds its indexes against its leaves. Describes the first difference. */
export async function findIndexFault(view, layout, leaves) {
  const tree = await Tree.open(view, layout);
  const chains = new Map();
  for (const [index, leaf] of leaves.entries()) {
    // The log takes no leaf twice, so a second one means that its index had lost the first.
    if ((await tree.indexOf(leafHash(leaf), tree.size)) !== index) return `leaf ${index} is not found by its hash`;
    const tag = decodeAnchor(leaf)?.tag.join();
    if (tag) chains.set(tag, (chains.get(tag) ?? []).concat(index));
  }
  for (const [tag, indexes] of chains) {
    const rows = await tree.anchors.history(Uint8Array.from(tag.split(',')), 0, tree.size, tree.size);
    if (rows.map(({ index }) => index).join() !== indexes.join()) return `the chain at leaf ${indexes[0]} differs`;
  }
}
