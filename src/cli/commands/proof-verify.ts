import type { Command } from 'commander';
import { SIGN1_TAG } from '../../../proofs/cose/sign1.js';
import { parseUtf8, toBase64, toHex } from '../../../proofs/encoding.js';
import { AnchorlogError } from '../../../proofs/errors.js';
import { MAX_RECORD_PROOF_BYTES } from '../../../proofs/hosted/record-proof.js';
import { leafHash } from '../../../proofs/merkle/hash.js';
import { parseCheckpoint } from '../../../proofs/tlog/checkpoint.js';
import { CONSISTENCY_HEADER, verifyConsistencyProof } from '../../../proofs/tlog/consistency-proof.js';
import { verifyInclusionProof } from '../../../proofs/tlog/inclusion-proof.js';
import type { Policy } from '../../../proofs/tlog/policy.js';
import type { CheckedCheckpoint } from '../../../proofs/tlog/trust.js';
import { EXIT, withExample } from '../../service/command.js';
import { readSmallFile } from '../../service/files.js';
import { print, printAll } from '../../service/terminal.js';
import { checkpointIn } from '../checkpoint-file.js';
import { flags, requiredPolicy, wrongCall, type ClientFlags } from '../options.js';
import { formatTime } from '../../../proofs/time.js';
import { recordProofLines } from './proof-record.js';
import { readPemKey, reportReceipt } from './proof-cose.js';

interface VerifyFlags extends ClientFlags {
  entry?: string;
  from?: string;
  key?: string;
  trustLog?: boolean;
  chain?: string;
}

/** Other logs have leaves longer than ours. */
const MAX_ENTRY_BYTES = 16 * 1024 * 1024;

export const VERIFY_EXAMPLE = 'anchorlog proof verify latest.tlog-proof --policy policy';

export function addProofVerifyCommand(proof: Command): void {
  withExample(proof.command('verify'), VERIFY_EXAMPLE, 'anchorlog proof verify receipt.cose --entry leaf --trust-log')
    .description(
      "check any log's tlog-proof or COSE receipt, a record proof or a consistency proof, offline; exits 0 if it holds and 1 if not",
    )
    .argument('<proof>', 'the proof file')
    .addOption(flags.policy())
    .addOption(flags.tenant('for a record proof: whose it must be'))
    .option('--chain <chain>', 'for a record proof: which chain it must be of')
    .option('--entry <file>', "the exact bytes that must be in the log (default: those on the proof's extra line)")
    .option('--from <file>', 'for a COSE receipt of consistency: the earlier checkpoint, or a proof that holds it')
    .option('--key <file>', "for a COSE receipt: the log's Ed25519 public key in PEM, in place of a policy")
    .option('--trust-log', 'for a COSE receipt, which no witness signs: accept the word of the log, and exit 0, not 3')
    .action(async (path: string, options: VerifyFlags, command: Command) => {
      const { key, from, trustLog } = options;
      if (key !== undefined && command.getOptionValueSource('policy') === 'cli') {
        throw wrongCall('give one of --key and --policy');
      }
      const trusted = key === undefined ? await requiredPolicy(options) : await readPemKey(key);
      const older = from === undefined ? undefined : parseCheckpoint(await checkpointIn(from));
      const entry = options.entry === undefined ? undefined : await readSmallFile(options.entry, MAX_ENTRY_BYTES);
      try {
        const bytes = await readSmallFile(path, MAX_RECORD_PROOF_BYTES);
        if (bytes[0] === SIGN1_TAG) return reportReceipt(bytes, trusted, { entry, older, trustLog });
        const text = parseUtf8(bytes, 'the proof, which is not tagged as a COSE receipt,');
        if (typeof trusted === 'string' || older || trustLog) {
          throw wrongCall('--key, --from and --trust-log go with a COSE receipt, and this file is not one');
        }
        if (text.trimStart().startsWith('{')) {
          if (entry) throw wrongCall('--entry does not go with a record proof');
          return printAll(recordProofLines(text, trusted, options, checkpointLines));
        }
        const isConsistency = text.startsWith(CONSISTENCY_HEADER);
        if (isConsistency && entry) throw wrongCall('--entry does not go with a consistency proof');
        print(...(isConsistency ? consistencyLines(text, trusted) : inclusionLines(text, trusted, entry)));
      } catch (error) {
        if (!(error instanceof AnchorlogError) || ['bad-argument', 'no-file', 'file-error'].includes(error.code))
          throw error;
        print(`invalid: ${error.message}`);
        process.exitCode = EXIT.failed;
      }
    });
}

function checkpointLines({ origin, size, root, cosigners }: CheckedCheckpoint): string[] {
  const names = cosigners.map(
    ({ witness, time }) => `${witness.name} ${time ? `at ${formatTime(time)}` : '(undated)'}`,
  );
  return [
    `Checkpoint  ${origin}, size ${size}, root ${toBase64(root)}`,
    `Cosigned by ${names.join(', ') || 'no witness'}`,
  ];
}

function inclusionLines(text: string, policy: Policy, entry: Uint8Array | undefined): string[] {
  const { index, leaf, checkpoint } = verifyInclusionProof(text, policy, entry);
  return [
    `valid: ${entry ? 'the entry' : 'the entry that the proof carries'} is leaf ${index} of the log`,
    `Leaf hash   ${toHex(leafHash(leaf))}`,
    ...checkpointLines(checkpoint),
    '',
    'Inclusion is not completeness: a chain that was cut short has a valid proof too.',
    'To learn whether a chain is whole and unaltered, run "anchorlog verify".',
  ];
}

function consistencyLines(text: string, policy: Policy): string[] {
  const { older, newer } = verifyConsistencyProof(text, policy);
  return [
    `valid: the log at size ${newer.size} holds, unchanged, all that it held at size ${older.size}`,
    `Old root    ${toBase64(older.root)}`,
    ...checkpointLines(newer),
  ];
}
