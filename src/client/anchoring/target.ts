import type { History } from '../../../proofs/anchor/history.js';
import { CHAIN_RULE, isChainName } from '../../../proofs/anchor/names.js';
import { AnchorlogError, messageOf, quote, wrongCall } from '../../../proofs/errors.js';
import { NotJsonProfileError } from '../../../proofs/json/records.js';
import { parseReadingOptions, type ReadingOptions } from '../../../proofs/options.js';
import { keyIdOf, parseScheme, parseTenantKey } from '../../../proofs/private/scheme.js';
import { chainNameOfFile } from '../../../proofs/profiles/identify.js';
import { LINES } from '../../../proofs/profiles/lines.js';
import type { ByteStream, Reader } from '../../../proofs/profiles/profile.js';
import { chooseReader, isDescribed, isSpecified, UnknownProfileError } from '../../../proofs/profiles/registry.js';
import { findFailure } from '../../../proofs/report/failure.js';
import { describeLacking } from '../../../proofs/report/lacking.js';
import { Comparison } from '../../../proofs/verdict/comparison.js';
import type { Connection } from '../connection.js';
import { HttpError } from '../http.js';
import { fetchStoredHistory } from '../stored-history.js';
import { fetchTenantKey } from '../tenant-key.js';
import { FileRefusal } from './refusal.js';

export interface TargetOptions extends ReadingOptions {
  /** Default: the name in the first record, or else the file's. */
  chain?: string;
  /** Default: the profile of the chain's anchors, or else the description's, or else that of the first record. */
  profile?: string;
  /** Makes a new `aat-ref-1` or `nhe-1` chain private, as all other new chains are. */
  private?: boolean;
}

interface StoredChain {
  tenant: string;
  chain: string;
  tag: Uint8Array;
  history: History;
}

/** The chain that a file is anchored to, with the anchors that the log already has for it. */
export interface AnchorTarget extends StoredChain {
  profile: string;
  reader: Reader;
  /** The tenant key, if the chain is private. */
  key?: Uint8Array;
  isNamedAfterFile: boolean;
}

export interface RecordSource {
  /** The file's own name, without its folder. Absent for a stream. */
  name?: string;
  /** Reads the records from their start. It is called at most once, and only the first is taken. */
  start(): ByteStream;
}

/**
 * Works out which chain a file belongs to and how it is read, and fetches that chain's anchors. Returns undefined if the
 * first record is needed and the file has none yet.
 * @throws `FileRefusal` if the chain is anchored otherwise than the options say.
 */
export async function findTarget(
  source: RecordSource,
  connection: Connection,
  options: TargetOptions,
): Promise<AnchorTarget | undefined> {
  const { descriptions, tenantKey } = parseReadingOptions(options);
  if (descriptions.length > 1) throw wrongCall('a chain has one format description');
  if (descriptions[0] && options.profile !== undefined)
    throw wrongCall('give either a profile or a format description');
  const asked = options.profile ?? descriptions[0]?.name;
  const found = await findChain(source, connection, options.chain, asked, chooseReader(undefined, asked, descriptions));
  if (!found) return undefined;

  const anchoredAs = found.history.latest?.anchor.profile;
  const { profile, keyId } = parseScheme(anchoredAs ?? found.profile!);
  if (anchoredAs && ((asked ?? profile) !== profile || (options.private && !keyId))) {
    const as = isDescribed(profile) ? `with the format description ${profile}` : `as ${quote(profile)}`;
    const detail = `The chain is anchored ${as}${options.private && !keyId ? ', and is not private' : ''}, and that cannot change.`;
    throw new FileRefusal({ reason: 'profile-conflict', detail });
  }
  const refuseAsLacking = (reason: 'no-key' | 'no-format'): never => {
    throw new AnchorlogError(reason, describeLacking({ reason, cause: 'other-key' }, anchoredAs!).join(' '));
  };
  let reader: Reader;
  try {
    reader = chooseReader(anchoredAs, profile, descriptions);
  } catch (error) {
    if (error instanceof UnknownProfileError && keyId) refuseAsLacking('no-format');
    throw error;
  }
  if (anchoredAs ? !keyId : isSpecified(profile) && !options.private) return { ...found, profile, reader };

  // A new chain always takes the log's key. A stray one in the environment would make a chain that nobody can check.
  const given = keyId && (await tenantKey());
  const key = given && keyIdOf(given) === keyId ? given : parseTenantKey(await fetchTenantKey(connection));
  if (keyId && keyIdOf(key) !== keyId) refuseAsLacking('no-key');
  return { ...found, profile, reader, key };
}

/** Names the chain. `profile` is set if it has no anchors. */
async function findChain(
  source: RecordSource,
  connection: Connection,
  given: string | undefined,
  asked: string | undefined,
  reader: Reader,
): Promise<(StoredChain & { profile?: string; isNamedAfterFile: boolean }) | undefined> {
  const lookUp = async (chain: string): Promise<StoredChain> => ({
    tenant: await connection.tenant(),
    chain,
    ...(await fetchStoredHistory(connection, chain)),
  });
  const named = given === undefined ? undefined : await lookUp(given);
  if (named && (asked ?? named.history.latest)) return { ...named, profile: asked, isNamedAfterFile: false };

  let first: Comparison['identity'];
  let failure: AnchorlogError | undefined;
  try {
    first = asked === LINES || asked === 'json' ? { profile: asked } : await readIdentity(source, reader);
  } catch (error) {
    if (!(error instanceof AnchorlogError)) throw error;
    failure = asked === undefined ? withProfileAdvice(error) : error;
  }
  const own = named ?? (first?.chain === undefined ? undefined : await lookUp(first.chain));
  if (own && first && (named ?? asked ?? own.history.latest))
    return { ...own, profile: first.profile, isNamedAfterFile: false };

  // If the file's name is anchored already, the user need not give the profile again.
  const fileName = named || source.name === undefined ? undefined : chainNameOfFile(source.name);
  const problem = fileName === undefined ? undefined : nameProblem(fileName);
  const isRequired = first !== undefined && !own;
  const byFile =
    fileName === undefined || problem
      ? undefined
      : await lookUp(fileName).catch((error: unknown) => {
          if (isRequired || !(error instanceof HttpError && error.status === 403)) throw error;
        });
  const anchored = byFile?.history.latest && parseScheme(byFile.history.latest.anchor.profile);
  const isAnchoredSo = asked === undefined && anchored && !isSpecified(anchored.profile) && (!own || anchored.keyId);
  if (byFile && (isRequired || isAnchoredSo)) return { ...byFile, profile: first?.profile, isNamedAfterFile: true };
  if (failure) throw failure;
  if (!first) return undefined;
  if (own) return { ...own, profile: first.profile, isNamedAfterFile: false };
  if (problem)
    throw wrongCall(`the chain cannot be named ${quote(fileName!)} after its file: ${problem}; give --chain`);
  throw wrongCall('the records do not name their chain: give --chain');
}

/** If the error says that the file is text of no known profile, says which to give. Use it only if none was named. */
export function withProfileAdvice<Failure>(error: Failure, verb = 'anchor'): Failure | AnchorlogError {
  if (!(error instanceof NotJsonProfileError)) return error;
  const cause = messageOf(error.cause);
  const advice = cause.includes('the file is JSON')
    ? 'give --profile json, or a --format that describes it, so that its own links are checked too'
    : `line by line, give --profile ${LINES}`;
  return new AnchorlogError(error.code, `${cause}. To ${verb} it${advice.startsWith('give') ? ',' : ''} ${advice}`, {
    cause: error,
  });
}

function nameProblem(name: string): string | undefined {
  if (name.startsWith('_')) return 'names that start with "_" are the log\'s own';
  return isChainName(name) ? undefined : CHAIN_RULE;
}

/** Returns the profile and the chain that the first record names, or undefined if there is no whole record yet. */
async function readIdentity(source: RecordSource, reader: Reader): Promise<Comparison['identity']> {
  const comparison = new Comparison({});
  async function* firstRecord(): AsyncGenerator<Uint8Array> {
    for await (const chunk of source.start()) {
      yield chunk;
      if (comparison.identity) return;
    }
  }
  // A wrapper that is left before its end looks broken, which does not matter once the first record has been seen.
  await comparison.read(reader, firstRecord()).catch((error: unknown) => {
    if (!comparison.identity) throw error;
  });
  const { identity } = comparison;
  const failure = findFailure(comparison);
  if (failure && (!identity || (isSpecified(identity.profile) && identity.chain === undefined)))
    throw new FileRefusal(failure);
  return (
    identity && {
      ...identity,
      chain: isChainName(identity.chain) || isSpecified(identity.profile) ? identity.chain : undefined,
    }
  );
}
