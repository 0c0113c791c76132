import type { Command } from 'commander';
import { SIGN1_TAG } from '../../../proofs/cose/sign1.js';
import { parseUtf8 } from '../../../proofs/encoding.js';
import { AnchorlogError, wrongCall } from '../../../proofs/errors.js';
import { MAX_RECORD_PROOF_BYTES } from '../../../proofs/hosted/record-proof.js';
import { textProofReport } from '../../../proofs/report/any-proof.js';
import type { ProofReport, Row } from '../../../proofs/report/proof.js';
import { parseCheckpoint, type CheckpointNote } from '../../../proofs/tlog/checkpoint.js';
import type { Policy } from '../../../proofs/tlog/policy.js';
import { readCheckpointFile } from '../../files/checkpoint-file.js';
import { readSmallFile } from '../../files/files.js';
import { print, printAll, printJson } from '../../terminal/output.js';
import { EXIT } from '../../terminal/program.js';
import { tableLines } from '../../terminal/table.js';
import type { ClientFlags } from '../options.js';
import { requiredPolicy } from '../settings.js';
import { readPemKey, receiptReport } from './proof-cose.js';

interface VerifyFlags extends ClientFlags {
  entry?: string;
  from?: string;
  key?: string;
  trustLog?: boolean;
  chain?: string;
  json?: boolean;
}

/** What the flags say the proof should show, with the files that they name already read. */
interface Expected extends Pick<VerifyFlags, 'tenant' | 'chain' | 'trustLog'> {
  entry?: Uint8Array;
  older?: CheckpointNote;
}

/** The limit on `--entry` is generous, because other logs have longer leaves than ours. */
const MAX_ENTRY_BYTES = 16 * 1024 * 1024;

export async function verifyProof(path: string, options: VerifyFlags, command: Command): Promise<void> {
  const { key, from } = options;
  if (key !== undefined && command.getOptionValueSource('policy') === 'cli') {
    throw wrongCall('give one of --key and --policy');
  }
  if (key !== undefined && options.origin !== undefined) throw wrongCall('--origin goes with a policy, not with --key');
  const trusted = key === undefined ? await requiredPolicy(options) : await readPemKey(key);
  const older = from === undefined ? undefined : parseCheckpoint(await readCheckpointFile(from));
  const entry = options.entry === undefined ? undefined : await readSmallFile(options.entry, MAX_ENTRY_BYTES);
  try {
    const bytes = await readSmallFile(path, MAX_RECORD_PROOF_BYTES);
    const report = checkProof(bytes, trusted, { ...options, entry, older });
    if (options.json) printJson({ valid: report.valid, ...report.facts, notes: report.notes });
    else printAll(proofLines(report));
    if (!report.valid) process.exitCode = EXIT.unconfirmed;
  } catch (error) {
    if (!(error instanceof AnchorlogError) || ['bad-argument', 'no-file', 'file-error'].includes(error.code))
      throw error;
    if (options.json) printJson({ valid: false, reason: error.code, detail: error.message });
    else print(`invalid: ${error.message}`);
    process.exitCode = EXIT.failed;
  }
}

/** Recognises the kind of proof by its first bytes, and verifies it. @throws if it does not verify. */
function checkProof(bytes: Uint8Array, trusted: Policy | string, expected: Expected): ProofReport {
  const { older, trustLog } = expected;
  if (bytes[0] === SIGN1_TAG) return receiptReport(bytes, trusted, expected);
  const text = parseUtf8(bytes, 'the proof, which is not tagged as a COSE receipt,');
  if (typeof trusted === 'string' || older || trustLog) {
    throw wrongCall('--key, --from and --trust-log go with a COSE receipt, and this file is not one');
  }
  return textProofReport(text, trusted, expected);
}

function proofLines({ valid, statement, rows, records = [], notes }: ProofReport): string[] {
  const indented = (content: string | Row[]): string[] =>
    (typeof content === 'string' ? [content] : tableLines(content)).map((line) => `  ${line}`);
  return [
    `${valid ? 'valid' : 'unconfirmed'}: ${statement}`,
    ...rows.map(([label, value]) => label.padEnd(12) + value),
    ...records.flatMap(({ title, content }) => ['', title, ...indented(content)]),
    ...(notes.length > 0 ? ['', ...notes] : []),
  ];
}
