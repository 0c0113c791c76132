import t from 'tap';
import { decodeBundle, encodeBundle } from '../../../dist/proofs/tlog/entry-bundle.js';
import { formatTilePath, isTileInTree, parseTilePath } from '../../../dist/proofs/tlog/tiles.js';

t.test('a tile has one path', async (t) => {
  for (const [path, level, index, width] of [
    ['tile/0/000', 0, 0, 256],
    ['tile/1/999.p/255', 1, 999, 255],
    ['tile/63/x001/000', 63, 1000, 256],
    ['tile/entries/x001/x234/067.p/1', 'entries', 1234067, 1],
    ['tile/0/x009/x007/x199/x254/x740/991', 0, 2 ** 53 - 1, 256],
  ]) {
    t.equal(formatTilePath({ level, index, width }), path);
    t.strictSame(parseTilePath(path), { level, index, width });
  }
  const bad = '0/0 0/0000 00/000 64/000 -1/000 0/x000/001 0/001/002 0/x001 0/000/ 0/000\n 0/../000 data/000';
  const badWidths = ['0', '01', '256', '257', ''].map((width) => `0/000.p/${width}`);
  for (const path of [...bad.split(' '), ...badWidths, '0/x009/x007/x199/x254/x740/992']) {
    t.equal(parseTilePath(`tile/${path}`), undefined, JSON.stringify(path));
  }
});

t.test('which tiles a tree of 280 has', async (t) => {
  const has = (path) => isTileInTree(parseTilePath(`tile/${path}`), 280);
  t.same(
    ['0/000', '0/001.p/24', 'entries/001.p/24', '1/000.p/1'].filter((path) => !has(path)),
    [],
  );
  t.same(['0/001', '0/001.p/25', 'entries/001', '1/000.p/2', '2/000.p/1', '63/000.p/1'].filter(has), []);
});

t.test('bundles', async (t) => {
  const leaves = [0, 1, 256, 65_535].map((length) => new Uint8Array(length).fill(7));
  const bundle = encodeBundle(leaves);
  t.same([...bundle.subarray(0, 8)], [0, 0, 0, 1, 7, 1, 0, 7]);
  t.same(
    [...decodeBundle(bundle)].map((leaf, index) => Buffer.compare(leaf, leaves[index])),
    [0, 0, 0, 0],
  );
  t.throws(() => encodeBundle([new Uint8Array(65_536)]), { code: 'malformed' });
  for (const end of [1, 3, 4, 6, bundle.length - 1]) {
    t.throws(() => [...decodeBundle(bundle.subarray(0, end))], { code: 'malformed' }, `cut at ${end}`);
  }
});
