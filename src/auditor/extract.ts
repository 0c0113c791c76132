import { closeSync, existsSync, fsyncSync, mkdirSync, openSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { nameBeforeRotation } from '../../proofs/anchor/series.js';
import {
  findStart,
  inOrderOfContent,
  reopened,
  takeDescription,
  type ChainInput,
  type NamedFile,
} from '../../proofs/chain-input.js';
import { AnchorlogError, wrongCall } from '../../proofs/errors.js';
import { checkOptions, createQuestion, parseReadingOptions } from '../../proofs/options.js';
import { chainNameOfFile } from '../../proofs/profiles/identify.js';
import { LINES } from '../../proofs/profiles/lines.js';
import type { Reader } from '../../proofs/profiles/profile.js';
import { findFailure } from '../../proofs/report/failure.js';
import type { Policy } from '../../proofs/tlog/policy.js';
import { readChainState } from '../../proofs/verdict/chain-state.js';
import { Comparison, type ChainStart } from '../../proofs/verdict/comparison.js';
import { Enough } from '../../proofs/verdict/placing/first-record.js';
import { formatPosition, positionPath } from '../../proofs/verdict/placing/position-file.js';
import { findReader, planReading, type ChainSubject } from '../../proofs/verdict/reading.js';
import { queryNamed, type NamedChain } from '../../proofs/verdict/series.js';
import { createContext, type DecisionContext } from '../../proofs/verdict/context.js';
import { anchoredProfile } from '../../proofs/verdict/statuses.js';
import { givesDates } from '../../proofs/verdict/timelines.js';
import { FileRefusal } from '../client/anchoring/refusal.js';
import { httpSources } from '../client/sources.js';
import { StatusClient } from '../client/status-client.js';
import { verifyChain, type VerifyChainOptions } from '../client/verify.js';
import { fileError } from '../files/files.js';

const [CR, BUFFER_BYTES] = [0x0d, 256 * 1024];

export type ExtractOptions = VerifyChainOptions & { policy: Policy; tenant: string; chain: string; out: string };

/**
 * Copies the records of a period into files of their own, cut at anchors, so that they verify with that period. It
 * decides nothing: the caller must verify what it wrote. Returns the paths of the files.
 */
export async function extractPeriod(files: NamedFile[], options: ExtractOptions): Promise<string[]> {
  const { policy, tenant, chain, out } = options;
  checkOptions(options);
  if (!reopened({ files })) throw wrongCall('the records are read more than once, so they cannot come from a pipe');
  const client = new StatusClient({
    policy,
    origin: options.origin,
    findSource: httpSources(policy, options),
    acceptsLogsCopy: options.maxAge !== undefined,
  });
  const extraction = new Extraction(client, createContext(createQuestion(policy, options), client), options);
  try {
    mkdirSync(out, { recursive: true });
    const named = await queryNamed(extraction.context, tenant, chain);
    if (named.poll.answers.length === 0)
      throw new AnchorlogError('no-answer', 'nobody answered, so the period cannot be found');
    if ((named.series?.generations.size ?? 1) === 1) await extraction.add(named, files);
    else {
      // Only a verdict finds out which file holds which generation.
      const { generations = [], reason, detail } = await verifyChain(reopened({ files })!, options);
      if (reason === 'no-key' || reason === 'no-format') throw new AnchorlogError(reason, detail);
      for (const { chain: name, files: paths } of generations) {
        const own = files.filter((file) => paths.some((path) => [path, positionPath(path)].includes(file.name)));
        await extraction.add(await queryNamed(extraction.context, tenant, name === chain ? `${chain}#1` : name!), own);
      }
    }
    return extraction.finish();
  } catch (error) {
    extraction.discard();
    throw error instanceof AnchorlogError ? error : fileError('write', out, error);
  } finally {
    client.close();
  }
}

class Extraction {
  readonly context: DecisionContext;
  readonly #client: StatusClient;
  readonly #options: ExtractOptions;
  /** Each file is written under another name until all are whole. */
  readonly #paths: string[] = [];

  constructor(client: StatusClient, context: DecisionContext, options: ExtractOptions) {
    this.#client = client;
    this.context = context;
    this.#options = options;
  }

  async add({ chain, tag, poll }: NamedChain, files: NamedFile[]): Promise<void> {
    const { since, asOf, firstRecord } = this.#options;
    const anchoredAs = anchoredProfile(poll.answers);
    if (!anchoredAs)
      throw new AnchorlogError('not-anchored', `${chain} was never anchored, so it has no period to cut out`);
    const given = parseReadingOptions(this.#options);
    const { descriptions, ...described } = await takeDescription({ files }, anchoredAs, given.descriptions);
    const { reader } = await findReader(anchoredAs, { ...given, descriptions });
    if (!reader) throw new AnchorlogError('no-format', `${chain} is of a format that was not given; add --format`);
    const located = await findStart(described.input, reader, chain);
    const start = firstRecord === undefined || located.file ? located.start : { first: firstRecord };
    const input = await this.#inOrder(located.input, { tag, poll }, { ...given, descriptions, start }, reader);

    // Each mirror must agree that what is left out is outside the period.
    const dating = poll.answers.filter(({ server }) => givesDates(this.context.question, server));
    const lengthsAt = (time: number, isEnd = false): Promise<number[]> =>
      Promise.all(
        dating.map(async ({ server, signed, scanned }) => {
          if (signed) return this.#client.lengthAt([server], tag, time);
          // A scan's dates have gaps, so the copy takes in all that may lie within the period.
          const isBefore = ([length, had]: [number, number]): boolean =>
            had <= time || (isEnd && scanned!.lackedAt(length) < time);
          let longest = 0;
          for (const date of scanned?.dates() ?? [])
            if (isBefore(date)) [longest] = date;
            else break;
          return longest;
        }),
      );
    const before = since ? (await lengthsAt(since - 1)).filter((length) => length > 0) : [];
    const from = Math.max(start.first, before.length > 0 ? Math.min(...before) + 1 : 1);
    const to = Math.max(0, ...(await lengthsAt(asOf ?? Number.MAX_SAFE_INTEGER, true)));
    if (from > to) return;

    const names = ('files' in input ? [...input.files] : []).map(({ name }) => chainNameOfFile(name));
    const path = this.#claim(names.length === 1 ? names[0]! : nameBeforeRotation(names[0]!));
    const head = await copyRecords(input, reader, { start, from, to }, `${path}.partial`);
    if (from === 1 || reader.hasPositions) return;
    const position = formatPosition({ chain, first: from, head: anchoredAs === LINES ? head : undefined });
    writeFileSync(`${this.#claim(positionPath(chainNameOfFile(path)))}.partial`, position, { flush: true });
  }

  finish(): string[] {
    for (const path of this.#paths) renameSync(`${path}.partial`, path);
    return this.#paths;
  }

  discard(): void {
    for (const path of this.#paths) rmSync(`${path}.partial`, { force: true });
  }

  async #inOrder(
    input: ChainInput,
    { tag, poll }: Pick<NamedChain, 'tag' | 'poll'>,
    subject: ChainSubject,
    reader: Reader,
  ): Promise<ChainInput> {
    if (reader.hasPositions || !('files' in input) || [...input.files].length === 1) return reopened(input)!;
    const state = await readChainState(this.context, tag, poll, { first: subject.start!.first, last: Infinity });
    return (await inOrderOfContent(input, state, await planReading(state, subject)))?.input ?? reopened(input)!;
  }

  #claim(name: string): string {
    const path = join(this.#options.out, name);
    if (existsSync(path) || this.#paths.includes(path))
      throw wrongCall(`${path} exists, and an extract never overwrites`);
    this.#paths.push(path);
    return path;
  }
}

/** Writes the records from `from` to `to` as they are, one on each line. Returns the plain head before the first. */
async function copyRecords(
  input: ChainInput,
  reader: Reader,
  { start, from, to }: { start: ChainStart; from: number; to: number },
  path: string,
): Promise<Uint8Array | undefined> {
  const descriptor = openSync(path, 'w');
  let [head, copied, buffered] = [start.head, from - 1, 0];
  const pieces: Uint8Array[] = [];
  const flush = (): void => {
    writeFileSync(descriptor, Buffer.concat(pieces.splice(0)));
    buffered = 0;
  };
  const file: Comparison = new Comparison({
    start,
    skipsFragments: true,
    onText(text) {
      if (file.records + 1 < from) return;
      // A line end would swallow a CR that belongs to the line.
      pieces.push(Buffer.from(text), Buffer.from(text.at(-1) === CR ? '\r\n' : '\n'));
      copied++;
      if ((buffered += text.length) > BUFFER_BYTES) flush();
    },
    onRecord(next, position) {
      if (position < from) head = next;
      else if (copied < position)
        throw wrongCall(`record ${position} is over 1 MiB or in a wrapper's array, so it cannot be cut out`);
      if (position === to) throw new Enough();
    },
  });
  try {
    await file.read(reader, input as { files: Iterable<NamedFile> }).catch((error: unknown) => {
      if (!(error instanceof Enough)) throw error;
    });
    const failure = findFailure(file, to);
    if (failure) throw new FileRefusal(failure);
    flush();
    fsyncSync(descriptor);
    return head;
  } finally {
    closeSync(descriptor);
  }
}
