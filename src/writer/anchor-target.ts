import { basename } from 'node:path';
import type { History } from '../../proofs/anchor/history.js';
import { CHAIN_RULE, isChainName } from '../../proofs/anchor/names.js';
import { AnchorlogError, messageOf, quote, wrongCall } from '../../proofs/errors.js';
import { OtherTextError } from '../../proofs/json/records.js';
import { chainNameOfFile } from '../../proofs/profiles/identify.js';
import { LINES } from '../../proofs/profiles/lines.js';
import { chooseReader } from '../../proofs/profiles/registry.js';
import { findFailure } from '../../proofs/report/failure.js';
import { Comparison } from '../../proofs/verdict/comparison.js';
import type { Connection } from '../client/connection.js';
import { storedHistory } from '../client/stored-history.js';
import type { ChainFile } from './chain-file.js';
import { Refusal } from './refusal.js';

/** The chain that a file is anchored to, and what the log has of it. */
export interface Target {
  tenant: string;
  chain: string;
  tag: Uint8Array;
  history: History;
}

/** Undefined if only the file's first record can tell, and there is none yet. */
export async function findTarget(
  file: ChainFile,
  connection: Connection,
  { chain, profile }: { chain?: string; profile?: string },
): Promise<Target | undefined> {
  const lookUp = async (name: string): Promise<Target> => {
    return { tenant: await connection.tenant(), chain: name, ...(await storedHistory(connection, name)) };
  };
  if (chain !== undefined) return lookUp(chain);

  // `basename` knows the separators of this system.
  const fileName = chainNameOfFile(basename(file.path));
  const problem = nameProblem(fileName);
  if (profile === LINES) {
    if (problem)
      throw wrongCall(`the chain cannot be named ${quote(fileName)} after its file: ${problem}; give --chain`);
    return lookUp(fileName);
  }

  let named: string | undefined;
  let failure: AnchorlogError | undefined;
  try {
    named = await nameInFile(file, profile);
  } catch (error) {
    if (!(error instanceof AnchorlogError)) throw error;
    failure = error;
  }
  if (named !== undefined) return lookUp(named);
  const byName = profile === undefined && !problem ? await lookUp(fileName) : undefined;
  if (byName?.history.latest?.anchor.profile === LINES) return byName;
  if (failure) throw profile === undefined ? suggestingLines(failure) : failure;
  return undefined;
}

/** For an error from reading a file whose profile nobody named. */
export function suggestingLines(error: unknown, verb = 'anchor'): unknown {
  if (!(error instanceof OtherTextError)) return error;
  return new AnchorlogError(
    error.code,
    `${messageOf(error.cause)}. To ${verb} it line by line, give --profile ${LINES}`,
  );
}

function nameProblem(name: string): string | undefined {
  if (name.startsWith('_')) return 'names that start with "_" are the log\'s own';
  return isChainName(name) ? undefined : CHAIN_RULE;
}

async function nameInFile(file: ChainFile, profile: string | undefined): Promise<string | undefined> {
  const read = new Comparison({});
  async function* firstRecord(): AsyncGenerator<Uint8Array> {
    for await (const chunk of file.text(file.bytes(0, (await file.stat()).size))) {
      yield chunk;
      if (read.identity) return;
    }
  }
  await read.read(chooseReader(undefined, profile), firstRecord());
  if (read.identity?.chain !== undefined) return read.identity.chain;
  const failure = findFailure(read);
  if (failure) throw new Refusal(failure);
  if (read.records > 0) throw wrongCall(`${file.path} does not name its chain: give --chain`);
  return undefined;
}
