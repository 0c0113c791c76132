import { verifyOffline } from '../../../dist/proofs/index.js';
import { jsonLines } from '../../support/chains.js';

/** The report on records, text or bytes, with nobody asked. */
export function read(content, options = {}) {
  return verifyOffline([Buffer.from(Array.isArray(content) ? jsonLines(content) : content)], options);
}

/** Several files as one chain, from their names and their records or text. */
export const filesOf = (contents) => ({
  files: Object.entries(contents).map(([name, content]) => ({
    name,
    bytes: [Buffer.from(Array.isArray(content) ? jsonLines(content) : content)],
  })),
});

export const sound = (records) => ({ verdict: 'unconfirmed', reason: 'no-policy', records });
export const badAt = (reason, record) => ({ verdict: 'failed', reason, records: record - 1, divergence: { record } });

/** Each finding as "code record". */
export const found = ({ findings }) => findings.map(({ code, record }) => `${code} ${record ?? 'more'}`);
