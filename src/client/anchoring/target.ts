import type { History } from '../../../proofs/anchor/history.js';
import { CHAIN_RULE, isChainName } from '../../../proofs/anchor/names.js';
import { generationName, parseGeneration } from '../../../proofs/anchor/series.js';
import { AnchorlogError, messageOf, quote, wrongCall } from '../../../proofs/errors.js';
import { NotJsonProfileError } from '../../../proofs/json/records.js';
import { parseReadingOptions, type ReadingOptions } from '../../../proofs/options.js';
import { keyFinder, keyIdOf, parseScheme, parseTenantKey } from '../../../proofs/private/scheme.js';
import { LINES } from '../../../proofs/profiles/lines.js';
import type { ByteStream, Reader } from '../../../proofs/profiles/profile.js';
import { chooseReader, isDescribed, isSpecified, UnknownProfileError } from '../../../proofs/profiles/registry.js';
import { findFailure } from '../../../proofs/report/failure.js';
import { describeLacking } from '../../../proofs/report/lacking.js';
import { Comparison } from '../../../proofs/verdict/comparison.js';
import type { Connection } from '../connection.js';
import { HttpError } from '../http.js';
import { fetchStoredAnchor, fetchStoredHistory } from '../stored-history.js';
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
  chain: string;
  /** The `profile` of the chain's anchors, if it has any. */
  anchoredAs?: string;
}

/** The chain that a file belongs to, and how it is read. */
export interface ChainKind extends StoredChain {
  profile: string;
  reader: Reader;
  isNamedAfterFile: boolean;
  /** Whether the records name the chain, so that another file of the same name may be of another. */
  isNamedByRecords: boolean;
}

/** A chain to anchor to, with the anchors that the log already has for it. */
export interface AnchorTarget extends ChainKind {
  tenant: string;
  tag: Uint8Array;
  history: History;
  /** The position of the file's first record. */
  first: number;
  /** The tenant key, if the chain is private. */
  key?: Uint8Array;
}

export interface RecordSource {
  /** The name that the chain gets if the records give it none. Absent for a stream. */
  name?: string;
  /** Reads the records from their start. It is called at most once, and only the first is taken. */
  start(): ByteStream;
}

/** Finds the chain of a file that starts with its first record. Undefined if that record is needed, and not there yet. */
export async function findTarget(
  source: RecordSource,
  connection: Connection,
  options: TargetOptions,
): Promise<AnchorTarget | undefined> {
  const kind = await identifyChain(source, connection, options);
  return kind && new Targets(connection, options).open(kind, kind.chain);
}

/**
 * Works out which chain a file belongs to and how it is read. Returns undefined if the first record is needed and the
 * file has none yet.
 * @throws `FileRefusal` if the chain is anchored otherwise than the options say.
 */
export async function identifyChain(
  source: RecordSource,
  connection: Connection,
  options: TargetOptions,
): Promise<ChainKind | undefined> {
  const { descriptions } = parseReadingOptions(options);
  if (descriptions.length > 1) throw wrongCall('a chain has one format description');
  if (descriptions[0] && options.profile !== undefined)
    throw wrongCall('give either a profile or a format description');
  const asked = options.profile ?? descriptions[0]?.name;
  const found = await findChain(source, connection, options.chain, asked, chooseReader(undefined, asked, descriptions));
  if (!found) return undefined;

  const { anchoredAs, isNamedAfterFile } = found;
  const { profile, keyId } = parseScheme(anchoredAs ?? found.profile!);
  if (anchoredAs && ((asked ?? profile) !== profile || (options.private && !keyId))) {
    const as = isDescribed(profile) ? `with the format description ${profile}` : `as ${quote(profile)}`;
    const detail = `The chain is anchored ${as}${options.private && !keyId ? ', and is not private' : ''}, and that cannot change.`;
    throw new FileRefusal({ reason: 'profile-conflict', detail });
  }
  try {
    const reader = chooseReader(anchoredAs, profile, descriptions);
    return { ...found, profile, reader, isNamedByRecords: !isNamedAfterFile && options.chain === undefined };
  } catch (error) {
    throw error instanceof UnknownProfileError && keyId ? lacking('no-format', anchoredAs!) : error;
  }
}

function lacking(reason: 'no-key' | 'no-format', anchoredAs: string): AnchorlogError {
  return new AnchorlogError(reason, describeLacking({ reason, cause: 'other-key' }, anchoredAs).join(' '));
}

/** Fetches what it takes to anchor to a chain. It asks for the tenant key only once. */
export class Targets {
  readonly connection: Connection;
  readonly #options: TargetOptions;
  #logsKey: Uint8Array | undefined;

  constructor(connection: Connection, options: TargetOptions) {
    this.connection = connection;
    this.#options = options;
  }

  /** @param chain that of `kind`, or one of its generations. @param first the position of the file's first record. */
  async open(kind: ChainKind, chain: string, first = 1): Promise<AnchorTarget> {
    const { tag, history } = await fetchStoredHistory(this.connection, chain, Math.max(0, first - 2));
    const anchoredAs = history.latest?.anchor.profile;
    const isPlain = anchoredAs ? !parseScheme(anchoredAs).keyId : isSpecified(kind.profile) && !this.#options.private;
    const key = isPlain ? undefined : await this.keyFor(anchoredAs);
    return { ...kind, tenant: await this.connection.tenant(), chain, anchoredAs, tag, history, first, key };
  }

  async keyFor(anchoredAs: string | undefined): Promise<Uint8Array> {
    const { keyId } = parseScheme(anchoredAs ?? '');
    // A new chain always takes the log's key. A stray one in the environment would make a chain that nobody can check.
    const given = keyId && (await keyFinder(this.#options.tenantKey)());
    if (given && keyIdOf(given) === keyId) return given;
    const key = (this.#logsKey ??= parseTenantKey(await fetchTenantKey(this.connection)));
    if (keyId && keyIdOf(key) !== keyId) throw lacking('no-key', anchoredAs!);
    return key;
  }

  /** How many generations a series has in the log. There is no gap, so the search doubles its step and then halves it. */
  async countGenerations(series: string, known = 0): Promise<number> {
    const exists = async (number: number): Promise<boolean> => {
      const name = generationName(series, number);
      return isChainName(name) && (await fetchStoredAnchor(this.connection, name)) !== undefined;
    };
    let [count, step] = [known, 1];
    for (; await exists(count + step); step *= 2) count += step;
    while ((step /= 2) >= 1) if (await exists(count + step)) count += step;
    return count;
  }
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
    chain,
    anchoredAs: (await fetchStoredAnchor(connection, chain))?.profile,
  });
  let named = given === undefined ? undefined : await lookUp(given);
  // "app.log#1" means the chain "app.log", unless there is none.
  if (named && !named.anchoredAs && parseGeneration(named.chain).number === 1) {
    const series = await lookUp(parseGeneration(named.chain).series);
    if (series.anchoredAs) named = series;
  }
  if (named && (asked ?? named.anchoredAs)) return { ...named, profile: asked, isNamedAfterFile: false };

  let first: Comparison['identity'];
  let failure: AnchorlogError | undefined;
  try {
    first = asked === LINES || asked === 'json' ? { profile: asked } : await readIdentity(source, reader);
  } catch (error) {
    if (!(error instanceof AnchorlogError)) throw error;
    failure = asked === undefined ? withProfileAdvice(error) : error;
  }
  const own = named ?? (first?.chain === undefined ? undefined : await lookUp(first.chain));
  if (own && first && (named ?? asked ?? own.anchoredAs))
    return { ...own, profile: first.profile, isNamedAfterFile: false };

  // If the file's name is anchored already, the user need not give the profile again.
  const fileName = named || source.name === undefined ? undefined : source.name;
  const problem = fileName === undefined ? undefined : nameProblem(fileName);
  const isRequired = first !== undefined && !own;
  const byFile =
    fileName === undefined || problem
      ? undefined
      : await lookUp(fileName).catch((error: unknown) => {
          if (isRequired || !(error instanceof HttpError && error.status === 403)) throw error;
        });
  const anchored = byFile?.anchoredAs !== undefined && parseScheme(byFile.anchoredAs);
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
