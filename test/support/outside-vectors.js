import { readFileSync } from 'node:fs';
import { join } from 'node:path';

// Other people's vectors are not in this repository. ANCHORLOG_VECTORS names a folder that holds them.
export const VECTORS = process.env.ANCHORLOG_VECTORS;

/** Options for a test that needs them. */
export const needsVectors = { skip: !VECTORS && 'ANCHORLOG_VECTORS is not set' };

export const vectorFile = (path) => readFileSync(join(VECTORS, path));
export const vectorJson = (path) => JSON.parse(vectorFile(path));
