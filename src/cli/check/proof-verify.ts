import type { Command } from 'commander';
import { SIGN1_TAG } from '../../../proofs/cose/sign1.js';
import { parseUtf8, toBase64, toHex } from '../../../proofs/encoding.js';
import { AnchorlogError, wrongCall } from '../../../proofs/errors.js';
import { MAX_RECORD_PROOF_BYTES } from '../../../proofs/hosted/record-proof.js';
import { leafHash } from '../../../proofs/merkle/hash.js';
import { parseCheckpoint, type CheckpointNote } from '../../../proofs/tlog/checkpoint.js';
import { CONSISTENCY_HEADER, verifyConsistencyProof } from '../../../proofs/tlog/consistency-proof.js';
import { verifyInclusionProof } from '../../../proofs/tlog/inclusion-proof.js';
import type { Policy } from '../../../proofs/tlog/policy.js';
import { readCheckpointFile } from '../../files/checkpoint-file.js';
import { readSmallFile } from '../../files/files.js';
import { print, printAll, printJson } from '../../terminal/output.js';
import { EXIT } from '../../terminal/program.js';
import type { ClientFlags } from '../options.js';
import { requiredPolicy } from '../settings.js';
import { readPemKey, receiptReport } from './proof-cose.js';
import { recordReport } from './proof-record.js';
import { checkpointFacts, checkpointLines, treeFacts, type ProofReport } from './proof-report.js';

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
    const { valid, facts, lines, notes } = checkProof(bytes, trusted, { ...options, entry, older });
    if (options.json) printJson({ valid, ...facts, notes });
    else printAll(notes.length > 0 ? [...lines, '', ...notes] : lines);
    if (!valid) process.exitCode = EXIT.unconfirmed;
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
  const { entry, older, trustLog } = expected;
  if (bytes[0] === SIGN1_TAG) return receiptReport(bytes, trusted, expected);
  const text = parseUtf8(bytes, 'the proof, which is not tagged as a COSE receipt,');
  if (typeof trusted === 'string' || older || trustLog) {
    throw wrongCall('--key, --from and --trust-log go with a COSE receipt, and this file is not one');
  }
  if (text.trimStart().startsWith('{')) {
    if (entry) throw wrongCall('--entry does not go with a record proof');
    return recordReport(text, trusted, expected);
  }
  if (!text.startsWith(CONSISTENCY_HEADER)) return inclusionReport(text, trusted, entry);
  if (entry) throw wrongCall('--entry does not go with a consistency proof');
  return consistencyReport(text, trusted);
}

function inclusionReport(text: string, policy: Policy, entry: Uint8Array | undefined): ProofReport {
  const { index, leaf, checkpoint } = verifyInclusionProof(text, policy, entry);
  const hash = toHex(leafHash(leaf));
  return {
    valid: true,
    facts: {
      kind: 'inclusion',
      index,
      leaf_hash: hash,
      entry: entry ? 'given' : 'carried',
      checkpoint: checkpointFacts(checkpoint),
    },
    lines: [
      `valid: ${entry ? 'the entry' : 'the entry that the proof carries'} is leaf ${index} of the log`,
      `Leaf hash   ${hash}`,
      ...checkpointLines(checkpoint),
    ],
    notes: [
      'Inclusion is not completeness: a chain that was cut short has a valid proof too.',
      'To learn whether a chain is whole and unaltered, run "anchorlog verify".',
    ],
  };
}

function consistencyReport(text: string, policy: Policy): ProofReport {
  const { older, newer } = verifyConsistencyProof(text, policy);
  return {
    valid: true,
    facts: { kind: 'consistency', older: treeFacts(older), checkpoint: checkpointFacts(newer) },
    lines: [
      `valid: the log at size ${newer.size} holds, unchanged, all that it held at size ${older.size}`,
      `Old root    ${toBase64(older.root)}`,
      ...checkpointLines(newer),
    ],
    notes: [],
  };
}
