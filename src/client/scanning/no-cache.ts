import type { LeafCache } from '../../../proofs/tlog/tile-reader.js';

/** What `#leaf-cache` is outside Node. A browser's own cache keeps full tiles. */
export const openLeafCache: (log: string) => LeafCache | undefined = () => undefined;
