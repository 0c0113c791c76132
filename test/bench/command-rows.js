// The rows on start-up, and on the two shortcuts that reading JSON takes beside the plain way.
import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { canonicalJson } from '../../dist/proofs/json/canonical.js';
import { readInOnePass } from '../../dist/proofs/json/one-pass.js';
import { parseCheckedLine } from '../../dist/proofs/json/records.js';
import { parseByToken, parseStrictJson } from '../../dist/proofs/json/strict.js';
import { ANCHORLOG, ROOT } from '../support/commands.js';
import { median, warmInTurns } from './table.js';
import { auditRecord } from './work.js';

function milliseconds(work) {
  const start = performance.now();
  work();
  return performance.now() - start;
}

export async function* commands({ rounds, scaled }) {
  const startUp =
    (...args) =>
    () => {
      const once = () => milliseconds(() => spawnSync(process.execPath, args, { env: {} }));
      return median(Array.from({ length: scaled(15) }, once));
    };
  const [baseline, version, help, verify] = await warmInTurns(rounds, [
    startUp('-e', ''),
    startUp(ANCHORLOG, '--version'),
    startUp(ANCHORLOG, 'verify', '--help'),
    startUp(ANCHORLOG, 'verify', join(ROOT, 'vectors/sample.jsonl')),
  ]);
  yield { work: '`--version`, against bare Node', ours: version, baseline, unit: ' ms', atMost: 3 };
  yield { work: '`verify --help`, against bare Node', ours: help, baseline, unit: ' ms', atMost: 3 };
  yield { work: '`verify` of a short file with no policy, against bare Node', ours: verify, baseline, unit: ' ms' };
}

export async function* json({ rounds, scaled }) {
  const text = JSON.stringify(auditRecord(1));
  const [bytes, count] = [Buffer.from(text), scaled(50_000)];
  const each = (work) => () => (1000 * milliseconds(() => Array.from({ length: count }, () => void work()))) / count;
  const [plain, byToken, onePass, twoSteps] = await warmInTurns(rounds, [
    each(() => parseStrictJson(text, 'it')),
    each(() => parseByToken(text, 'it')),
    each(() => readInOnePass(bytes, []) && parseCheckedLine(bytes)),
    each(() => Buffer.from(canonicalJson(parseStrictJson(bytes.toString(), 'it')))),
  ]);
  yield { work: 'Parsing a record strictly, against `jsonc-parser`', ours: plain, baseline: byToken, unit: ' µs' };
  yield {
    work: 'Reading it in one pass, against parsing and writing it',
    ours: onePass,
    baseline: twoSteps,
    unit: ' µs',
  };
}
