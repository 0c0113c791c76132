import { chainTag } from '../../../proofs/anchor/names.js';
import { AnchorlogError, messageOf, quote, wrongCall } from '../../../proofs/errors.js';
import { chooseOrigin, meetsQuorum, type Policy } from '../../../proofs/tlog/policy.js';
import { fetchConsistencyReceipt, fetchInclusionReceipt } from '../../client/proving/cose-receipts.js';
import { Endpoint } from '../../client/http.js';
import { proveRecord } from '../../client/proving/prove-record.js';
import { LogReader, type ReaderOptions } from '../../client/reader.js';
import { httpSources, mirrorUrl } from '../../client/sources.js';
import { isMissingStaticFile } from '../../client/static-log.js';
import { StatusClient, withReadableErrors } from '../../client/status-client.js';
import { TiledTree } from '../../client/proving/tiled-tree.js';
import { readCheckpointFile } from '../../files/checkpoint-file.js';
import { isSameFile, replaceFile } from '../../files/files.js';
import { print, printStderr } from '../../terminal/output.js';
import { recordsClient } from '../hosted/client.js';
import type { ClientFlags, ReadingFlags } from '../options.js';
import { readingSettings } from '../reading-settings.js';
import { logUrl, optionalPolicy, requiredTenant } from '../settings.js';
import { reportingRefusal } from '../write/refusal.js';
import { RECEIPT_CAVEAT } from './proof-cose.js';
import { withChain } from './verify.js';

interface GetFlags extends ClientFlags, ReadingFlags {
  index?: number;
  hash?: Uint8Array;
  chain?: string;
  record?: number;
  withNext?: boolean;
  from?: string;
  witness?: string;
  out?: string;
  cose?: boolean;
  entryOut?: string;
}

export function getProof(paths: string[], options: GetFlags): Promise<void> {
  return reportingRefusal(paths.join(', '), () => fetchAndSave(paths, options));
}

async function fetchAndSave(paths: string[], options: GetFlags): Promise<void> {
  const policy = await optionalPolicy(options);
  const { proof, leaf } = await fetchProof(paths, options, policy);
  if (!policy) printStderr("With no policy, the proof's signatures were not checked.");
  if (options.cose) printStderr(RECEIPT_CAVEAT);
  if (options.entryOut && leaf) await replaceFile(options.entryOut, Buffer.from(leaf));
  if (options.out) await replaceFile(options.out, Buffer.from(proof));
  // A proof is signed, so a file or a pipe must get its exact bytes. Only a terminal gets escaped text.
  else if (!process.stdout.isTTY) process.stdout.write(proof);
  else if (typeof proof === 'string') print(...proof.trimEnd().split('\n'));
  else throw wrongCall('a COSE receipt is binary: give --out, or redirect the output');
}

async function fetchProof(
  paths: string[],
  options: GetFlags,
  policy: Policy | undefined,
): Promise<{ proof: string | Uint8Array; leaf?: Uint8Array }> {
  const { index, hash, chain, from } = options;
  if ([index, hash, chain, from].filter((given) => given !== undefined).length !== 1) {
    throw wrongCall('give one of --index, --hash, --chain and --from');
  }
  if (options.withNext && options.record === undefined) throw wrongCall('--with-next goes with --record');
  if (paths.length > 0 && options.record === undefined) throw wrongCall('files go with --record');
  if (options.record !== undefined) {
    if (chain === undefined) throw wrongCall('--record goes with --chain');
    if (paths.length > 0)
      return { proof: await proveFromFiles(paths, { ...options, chain, record: options.record }, policy) };
    return { proof: `${await (await recordsClient(options)).client.proof(chain, options.record, options)}\n` };
  }
  const url = options.witness === undefined ? logUrl(options, policy) : witnessUrl(options, policy);
  const server = {
    url,
    policy: policy && policyForWitness(options.witness, policy),
    retries: 1,
    readTokens: options.readTokens,
  };
  const reader = new LogReader(server);
  if (from !== undefined) {
    const older = await readCheckpointFile(from);
    return { proof: await (options.cose ? fetchConsistencyReceipt(server, older) : reader.consistencyProof(older)) };
  }
  const wanted = index ?? hash ?? (await findLatestAnchor(options, policy, server));
  return options.cose ? fetchInclusionReceipt(server, wanted) : reader.inclusionProof(wanted);
}

async function proveFromFiles(
  paths: string[],
  options: GetFlags & { chain: string; record: number },
  policy: Policy | undefined,
): Promise<string> {
  const { chain, record, origin, readTokens, out } = options;
  if (!policy) throw wrongCall('a policy is needed: give --policy or set ANCHORLOG_POLICY');
  if (options.withNext) throw wrongCall('--with-next goes only with a hosted record');
  const overwritten = paths.find((path) => out && isSameFile(path, out));
  if (overwritten) throw wrongCall(`--out would overwrite ${overwritten}`);
  const subject = { policy, origin, tenant: requiredTenant(options), chain, record };
  const settings = {
    ...subject,
    log: options.log || undefined,
    readTokens,
    ...(await readingSettings(options, policy)),
  };
  return withChain(paths, options.encoding, (input) => proveRecord(input, settings));
}

/**
 * Returns the policy for checking a proof from one witness. A mirror's checkpoint has only its own cosignature, so that
 * witness alone becomes the quorum.
 */
function policyForWitness(witness: string | undefined, policy: Policy): Policy {
  if (witness === undefined || policy.quorum === 'none') return policy;
  if (
    !meetsQuorum(
      policy,
      policy.witnesses.filter(({ name }) => name === witness),
    )
  ) {
    printStderr(
      `Only ${witness} cosigns its proofs, so "proof verify" will not find this policy's quorum on this one.`,
    );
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

/**
 * Finds the chain's latest anchor. Returns its leaf hash from the server's status or, if the server has only static
 * tiles, its index from a search of the leaves.
 */
async function findLatestAnchor(
  options: GetFlags,
  policy: Policy | undefined,
  server: ReaderOptions,
): Promise<Uint8Array | number> {
  if (!policy || !options.tenant) throw wrongCall('--chain needs --policy and --tenant');
  const findSource = httpSources(policy, { log: options.log || undefined, readTokens: options.readTokens });
  const client = new StatusClient({ policy, origin: options.origin, findSource });
  const statusServer = client.checker.servers.find(({ witness }) => witness?.name === options.witness)!;
  const tag = chainTag(options.tenant, options.chain!);
  const latest = await client.askStatus(statusServer, tag).then(
    (answer) => answer.latest?.hash,
    async (cause: unknown) => {
      if (!isMissingStaticFile(cause)) {
        throw new AnchorlogError('no-answer', `${statusServer.name} gave no status: ${messageOf(cause)}`, { cause });
      }
      const note = await new LogReader(server).checkpoint();
      withReadableErrors(() => client.checker.checkCheckpoint(note));
      return new TiledTree(new Endpoint(server.url, server), note).latestAnchor(tag);
    },
  );
  if (latest === undefined)
    throw new AnchorlogError('not-anchored', `the chain ${quote(options.chain!)} has no anchor`);
  return latest;
}
