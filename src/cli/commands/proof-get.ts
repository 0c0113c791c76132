import { InvalidArgumentError, Option, type Command } from 'commander';
import { chainTag } from '../../../proofs/anchor/names.js';
import { hexToBytes, parseUtf8 } from '../../../proofs/encoding.js';
import { AnchorlogError, quote } from '../../../proofs/errors.js';
import { parseCheckpoint } from '../../../proofs/tlog/checkpoint.js';
import { CONSISTENCY_HEADER } from '../../../proofs/tlog/consistency-proof.js';
import { INCLUSION_HEADER } from '../../../proofs/tlog/inclusion-proof.js';
import { MAX_NOTE_LENGTH } from '../../../proofs/tlog/note.js';
import { chooseOrigin, meetsQuorum, type Policy } from '../../../proofs/tlog/policy.js';
import { splitProofText } from '../../../proofs/tlog/proof-text.js';
import { gatherAnswers, partiesOf } from '../../../proofs/verdict/answers.js';
import { newNonce } from '../../../proofs/verdict/testimony.js';
import { LogReader } from '../../client/reader.js';
import { httpSources, mirrorUrl } from '../../client/sources.js';
import { withExample } from '../../service/command.js';
import { inFile, readSmallFile, replaceFile } from '../../service/files.js';
import { print, remark } from '../../service/terminal.js';
import { flags, logUrl, optionalPolicy, wholeNumber, wrongCall, type ClientFlags } from '../options.js';

interface GetFlags extends ClientFlags {
  index?: number;
  hash?: Uint8Array;
  chain?: string;
  from?: string;
  witness?: string;
  out?: string;
}

export const GET_EXAMPLE = 'anchorlog proof get --chain ach_1 --witness w1 --out latest.tlog-proof';

export function addProofGetCommand(proof: Command): void {
  withExample(proof.command('get'), GET_EXAMPLE, 'anchorlog proof get --from latest.tlog-proof --witness w1')
    .description('fetch and check an inclusion or a consistency proof, from the log or a mirror')
    .addOption(new Option('--index <index>', 'prove the leaf at this index').argParser(wholeNumber(0)))
    .addOption(new Option('--hash <hex>', 'prove the leaf with this leaf hash').argParser(parseLeafHash))
    .option('--chain <chain>', "prove this chain's latest anchor")
    .option('--from <file>', 'prove that the log still extends the checkpoint in this earlier proof or checkpoint')
    .option('--witness <name>', 'ask this mirror of the policy, not the log')
    .option('--out <file>', 'save the proof there (default: print it)')
    .addOption(flags.log())
    .addOption(flags.tenant('whose chain it is'))
    .addOption(flags.policy())
    .addOption(flags.origin())
    .action(async (options: GetFlags) => {
      const policy = await optionalPolicy(options);
      const text = await fetchProof(options, policy);
      if (!policy) remark("With no policy, the proof's signatures were not checked.");
      if (options.out) await replaceFile(options.out, text);
      // A proof is signed text, which a file or a pipe must get exactly.
      else if (process.stdout.isTTY) print(...text.trimEnd().split('\n'));
      else process.stdout.write(text);
    });
}

function parseLeafHash(text: string): Uint8Array {
  if (!/^[0-9a-f]{64}$/i.test(text)) throw new InvalidArgumentError('Expected 64 hex digits.');
  return hexToBytes(text);
}

async function fetchProof(options: GetFlags, policy: Policy | undefined): Promise<string> {
  const { index, hash, chain, from } = options;
  if ([index, hash, chain, from].filter((given) => given !== undefined).length !== 1) {
    throw wrongCall('give one of --index, --hash, --chain and --from');
  }
  const url = options.witness === undefined ? logUrl(options, policy) : witnessUrl(options, policy);
  const reader = new LogReader({ url, policy: policy && asSeenBy(options.witness, policy), retries: 1 });
  if (from !== undefined) return reader.consistencyProof(await checkpointIn(from));
  return (await reader.inclusionProof(index ?? hash ?? (await latestAnchorHash(options, policy)))).proof;
}

/** A mirror's checkpoint bears its own cosignature alone, whatever the quorum. */
function asSeenBy(witness: string | undefined, policy: Policy): Policy {
  if (witness === undefined || policy.quorum === 'none') return policy;
  if (
    !meetsQuorum(
      policy,
      policy.witnesses.filter(({ name }) => name === witness),
    )
  ) {
    remark(`Only ${witness} cosigns its proofs, so "proof verify" will not find this policy's quorum on this one.`);
  }
  return { ...policy, quorum: witness };
}

function witnessUrl({ witness, origin }: GetFlags, policy: Policy | undefined): string {
  if (!policy) throw wrongCall('--witness names a witness of the policy: give --policy');
  const url = policy.witnesses.find(({ name }) => name === witness)?.url;
  if (url) return mirrorUrl(url, chooseOrigin(policy, origin));
  const names = policy.witnesses.filter((other) => other.url).map(({ name }) => name);
  throw wrongCall(
    `the policy has no URL for a witness ${quote(witness!)}; it has one for: ${names.join(', ') || 'none'}`,
  );
}

async function checkpointIn(path: string): Promise<string> {
  const bytes = await readSmallFile(path, MAX_NOTE_LENGTH);
  return inFile(path, () => {
    const text = parseUtf8(bytes, 'the file');
    const isProof = [INCLUSION_HEADER, CONSISTENCY_HEADER].some((header) => text.startsWith(header));
    const note = isProof ? splitProofText(text, 'the proof').checkpoint : text;
    parseCheckpoint(note);
    return note;
  });
}

async function latestAnchorHash(options: GetFlags, policy: Policy | undefined): Promise<Uint8Array> {
  if (!policy || !options.tenant) throw wrongCall('--chain needs --policy and --tenant');
  const origin = chooseOrigin(policy, options.origin);
  const parties = partiesOf(policy, origin, httpSources(policy, { log: options.log || undefined }));
  const asked = parties.filter(({ witness }) => witness?.name === options.witness);
  const tag = chainTag(options.tenant, options.chain!);
  const { all, silent } = await gatherAnswers(asked, { policy, origin, tag, nonce: newNonce() });
  if (silent[0]) throw new AnchorlogError('no-answer', `${silent[0].party.name} gave no status: ${silent[0].cause}`);
  if (!all[0]?.latest) throw new AnchorlogError('not-anchored', `the chain ${quote(options.chain!)} has no anchor`);
  return all[0].latest.hash;
}
