import { basename } from 'node:path';
import type { History } from '../../proofs/anchor/history.js';
import { CHAIN_RULE, isChainName } from '../../proofs/anchor/names.js';
import { AnchorlogError, messageOf, quote, wrongCall } from '../../proofs/errors.js';
import { NotJsonProfileError } from '../../proofs/json/records.js';
import { chainNameOfFile } from '../../proofs/profiles/identify.js';
import { LINES } from '../../proofs/profiles/lines.js';
import { chooseReader } from '../../proofs/profiles/registry.js';
import { findFailure } from '../../proofs/report/failure.js';
import { Comparison } from '../../proofs/verdict/comparison.js';
import type { Connection } from '../client/connection.js';
import { fetchStoredHistory } from '../client/stored-history.js';
import type { ChainFile } from './chain-file.js';
import { FileRefusal } from './refusal.js';

/** The chain that a file is anchored to, with the anchors that the log already has for it. */
export interface AnchorTarget {
  tenant: string;
  chain: string;
  tag: Uint8Array;
  history: History;
}

/**
 * Works out which chain a file belongs to, and fetches that chain's anchors. The name comes from `chain`, or else from
 * the first record, or for the `lines` profile from the file's name. Returns undefined if the first record is needed
 * and the file has none yet.
 */
export async function findTarget(
  file: ChainFile,
  connection: Connection,
  { chain, profile }: { chain?: string; profile?: string },
): Promise<AnchorTarget | undefined> {
  const lookUp = async (name: string): Promise<AnchorTarget> => {
    return { tenant: await connection.tenant(), chain: name, ...(await fetchStoredHistory(connection, name)) };
  };
  if (chain !== undefined) return lookUp(chain);

  // Apply `basename` first, because it knows this system's path separators.
  const fileName = chainNameOfFile(basename(file.path));
  const problem = nameProblem(fileName);
  if (profile === LINES) {
    if (problem)
      throw wrongCall(`the chain cannot be named ${quote(fileName)} after its file: ${problem}; give --chain`);
    return lookUp(fileName);
  }

  let nameInRecord: string | undefined;
  let failure: AnchorlogError | undefined;
  try {
    nameInRecord = await readChainName(file, profile);
  } catch (error) {
    if (!(error instanceof AnchorlogError)) throw error;
    failure = error;
  }
  if (nameInRecord !== undefined) return lookUp(nameInRecord);
  // No record names a chain. If the file's name is already anchored as `lines`, the user need not give the profile
  // again.
  const byFileName = profile === undefined && !problem ? await lookUp(fileName) : undefined;
  if (byFileName?.history.latest?.anchor.profile === LINES) return byFileName;
  if (failure) throw profile === undefined ? withLinesAdvice(failure) : failure;
  return undefined;
}

/**
 * If the error says that the file is text of no known profile, adds the advice to give `--profile lines`. Use it only
 * if no profile was named.
 */
export function withLinesAdvice(error: unknown, verb = 'anchor'): unknown {
  if (!(error instanceof NotJsonProfileError)) return error;
  return new AnchorlogError(
    error.code,
    `${messageOf(error.cause)}. To ${verb} it line by line, give --profile ${LINES}`,
  );
}

function nameProblem(name: string): string | undefined {
  if (name.startsWith('_')) return 'names that start with "_" are the log\'s own';
  return isChainName(name) ? undefined : CHAIN_RULE;
}

/** Returns the chain that the file's first record names, or undefined if there is no whole record yet. */
async function readChainName(file: ChainFile, profile: string | undefined): Promise<string | undefined> {
  const comparison = new Comparison({});
  async function* firstRecord(): AsyncGenerator<Uint8Array> {
    for await (const chunk of file.text(file.bytes(0, (await file.stat()).size))) {
      yield chunk;
      if (comparison.identity) return;
    }
  }
  await comparison.read(chooseReader(undefined, profile), firstRecord());
  if (comparison.identity?.chain !== undefined) return comparison.identity.chain;
  const failure = findFailure(comparison);
  if (failure) throw new FileRefusal(failure);
  if (comparison.records > 0) throw wrongCall(`${file.path} does not name its chain: give --chain`);
  return undefined;
}
