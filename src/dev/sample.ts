import { fileURLToPath } from 'node:url';

export const SAMPLE_CHAIN = 'ach_sample';
export const SAMPLE_FILE = fileURLToPath(new URL('../../../vectors/sample.jsonl', import.meta.url));
/** The same chain with one record changed, and every hash from there on recomputed. */
export const REBUILT_SAMPLE_FILE = fileURLToPath(new URL('../../../vectors/sample-rebuilt.jsonl', import.meta.url));
