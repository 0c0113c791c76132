import { hash } from 'node:crypto';
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { gunzip } from 'node:zlib';
import pLimit from 'p-limit';
import { canonicalJson } from '../../../proofs/json/canonical.js';
import type { Observation } from '../../recorder/observations.js';
import { observe, type Recorder } from '../../recorder/recorder.js';
import type { RecorderOptions } from '../../recorder/types.js';
import { badRequest, Problem } from '../../service/http/problem.js';
import { MAX_BODY_BYTES } from '../bodies.js';
import type { ToolsConfig } from '../config.js';
import { describeLogRecord, describeSpan, type Source } from './conventions.js';
import type { Encoding, Rejections, Signal } from './encodings.js';
import { readGroups, readLogRecord, readResource, readSpan } from './items.js';
import { tooLarge } from './limits.js';

/** A guarded call waits for the writes before its own, and for each stretch of work here. So both are kept short. */
const SLICE_RECORDS = 128;
const MAX_UNWRITTEN = 512;
const SLICE_MS = 10;
/** After a stretch that could not be cut this short, other work gets as long. */
const LONG_MS = 50;
/** A hosted chain's receipt comes only once the log has every earlier record, so spans must not get far ahead of it. */
const MAX_UNWITNESSED = 1000;
const LOG_WAIT_MS = 3000;

export interface IntakeOptions {
  config: ToolsConfig;
  recorder: RecorderOptions;
}

export interface Export {
  signal: Signal;
  encoding: Encoding;
  body: Buffer;
  isGzipped: boolean;
}

/** Turns exports into records. It decodes one at a time, which bounds memory, and lets small ones share a write. */
export class Intake {
  readonly #recorder: Recorder;
  readonly #config: ToolsConfig;
  readonly #oneAtATime = pLimit(1);
  /** The writes that are under way, with the number of records of each. None rejects. */
  readonly #writes = new Map<Promise<void>, number>();
  #unwritten = 0;
  #workingSince = 0;
  readonly #isHosted: boolean;
  /** How many records were witnessed when a wait for the log last ran out. */
  #stalledAt: number | undefined;

  constructor(recorder: Recorder, { config, recorder: { log } }: IntakeOptions) {
    this.#recorder = recorder;
    this.#config = config;
    this.#isHosted = log.hosted === true;
  }

  /**
   * Resolves once the export's records are on disk.
   * @throws a problem, with nothing recorded, or the recorder's error. A retry then adds only what is missing.
   */
  async record(given: Export): Promise<Rejections> {
    const rejections = { rejected: 0, message: '' };
    const writes: Promise<void>[] = [];
    const errors: unknown[] = [];
    await this.#oneAtATime(async () => {
      const body = given.isGzipped ? await unzip(given.body) : given.body;
      this.#workingSince = performance.now();
      try {
        let slice: Observation[] = [];
        for (const observation of this.#read({ ...given, body }, rejections)) {
          if (observation) slice.push(observation);
          if (slice.length < SLICE_RECORDS && performance.now() - this.#workingSince < SLICE_MS) continue;
          writes.push(this.#write(slice, errors));
          slice = [];
          await this.#makeWay();
          if (errors.length > 0) return;
        }
        writes.push(this.#write(slice, errors));
      } finally {
        await this.#makeWay();
      }
    });
    await Promise.all(writes);
    if (errors.length > 0) throw errors[0];
    return rejections;
  }

  /** Yields once for each item: its observation, or undefined if it is passed over or rejected. */
  *#read({ signal, encoding, body }: Export, rejections: Rejections): Generator<Observation | undefined> {
    const twins = new Map<string, number>();
    const unlessRejected = <T>(count: number, read: () => T): T | undefined => {
      try {
        return read();
      } catch (error) {
        if (!(error instanceof Problem)) throw error;
        rejections.rejected += count;
        rejections.message ||= `not recorded, the first for this reason: ${error.message}`;
        return undefined;
      }
    };
    for (const { resource: encodedResource, items } of readGroups(encoding.decodeRequest(body, signal), signal)) {
      const resource = unlessRejected(items.length, () => readResource(encodedResource));
      if (!resource) continue;
      const source = { resource, config: this.#config, key: keyOf(resource) };
      for (const item of items)
        yield unlessRejected(1, () => describeItem(encoding.decodeItem(item, signal), signal, source, twins));
    }
  }

  #write(slice: readonly Observation[], errors: unknown[]): Promise<void> {
    if (slice.length === 0) return Promise.resolve();
    const writing = this.#recorder[observe](slice);
    const write = writing
      .catch((error: unknown) => errors.push(error))
      .then(() => {
        this.#unwritten -= this.#writes.get(write)!;
        this.#writes.delete(write);
      });
    this.#unwritten += slice.length;
    this.#writes.set(write, slice.length);
    return write;
  }

  async #makeWay(): Promise<void> {
    const worked = performance.now() - this.#workingSince;
    await (worked > LONG_MS ? sleep(worked) : nextTurn());
    while (this.#unwritten >= MAX_UNWRITTEN) await Promise.race(this.#writes.keys());
    if (this.#isHosted) await this.#keepPaceWithLog();
    this.#workingSince = performance.now();
  }

  /** A log that is down or does not answer is not waited for, since spans need only the disk. */
  async #keepPaceWithLog(): Promise<void> {
    for (const deadline = performance.now() + LOG_WAIT_MS; ; await sleep(SLICE_MS)) {
      const { records, witnessed, failure } = this.#recorder.status();
      if (performance.now() > deadline) this.#stalledAt = witnessed;
      if (failure || records - witnessed <= MAX_UNWITNESSED || witnessed === this.#stalledAt) return;
    }
  }
}

/**
 * An item's key covers all that was read of it, since IDs alone can repeat: a log record has none of its own, and a
 * seeded generator gives two spans the same.
 * @param twins how often the request has had each log record so far.
 */
function describeItem(
  decoded: unknown,
  signal: Signal,
  source: Source & { key: string },
  twins: Map<string, number>,
): Observation | undefined {
  if (signal.items === 'spans') {
    const span = readSpan(decoded);
    const observation = describeSpan(span, source);
    return observation && Object.assign(observation, { key: keyOf([source.key, span]) });
  }
  const record = readLogRecord(decoded);
  const observation = describeLogRecord(record, source);
  if (!observation) return undefined;
  // A program can log the same thing twice within one tick of its clock.
  const key = keyOf([source.key, record]);
  twins.set(key, (twins.get(key) ?? 0) + 1);
  return Object.assign(observation, { key: keyOf([key, twins.get(key)]) });
}

function keyOf(value: unknown): string {
  return hash('sha256', canonicalJson(value)).slice(0, 32);
}

async function unzip(body: Buffer): Promise<Buffer> {
  try {
    return await promisify(gunzip)(body, { maxOutputLength: MAX_BODY_BYTES, chunkSize: 256 * 1024 });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ERR_BUFFER_TOO_LARGE') throw badRequest('the body is not gzip');
    throw tooLarge(`${MAX_BODY_BYTES} bytes once it is unpacked`);
  }
}
