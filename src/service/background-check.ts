import { rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { messageOf } from '../../proofs/errors.js';
import { readJsonFile, versionOne } from '../files/json-file.js';
import type { CheckStep, StoreWalk } from '../tree/check-stored.js';
import { damageReporter } from './damage.js';
import { addGauge, type Telemetry } from './telemetry.js';

const PROGRESS_FILE = 'check.json';
/** The check rests this many times as long as it works, and so takes 2% of the time. */
const REST_PER_WORK = 49;
/** A step that waited for the store must not stop the check for long. */
const LONGEST_REST_MS = 10_000;
const SAVE_EVERY_MS = 60_000;
/** A pass logs and counts only this many findings, since a lost index has one for every record. */
const MAX_FINDINGS = 100;

const progressSchema = z.object({ version: versionOne, part: z.string(), cursor: z.string() });
type Progress = z.infer<typeof progressSchema>;

export interface BackgroundCheckOptions extends Telemetry {
  folder: string;
  /** The parts of the store, by name. */
  parts(): Iterable<readonly [string, StoreWalk]>;
  /** The pause between passes. */
  pauseMs?: number;
}

/**
 * Reads the whole store slowly, again and again, to find damage that no request touches. It reports damage and does not
 * halt the server: whatever would serve or sign damaged data checks that data itself.
 */
export class BackgroundCheck {
  readonly #options: BackgroundCheckOptions;
  readonly #report: (what: string) => void;
  readonly #path: string;
  readonly #stop = new AbortController();
  #progress: Progress | undefined;
  #savedAt = performance.now();
  #endedAt = 0;
  #running: Promise<void> | undefined;

  constructor(options: BackgroundCheckOptions) {
    this.#options = options;
    this.#report = damageReporter(options, 'check');
    this.#path = join(options.folder, PROGRESS_FILE);
    const help = 'When the background check last reached the end of the store';
    addGauge(options.metrics, 'anchorlog_last_check_timestamp_seconds', help, () => this.#endedAt);
  }

  start(): void {
    this.#running = this.#run();
  }

  async stop(): Promise<void> {
    this.#stop.abort();
    await this.#running;
  }

  async #run(): Promise<void> {
    const { logger, pauseMs = 60_000 } = this.#options;
    const { signal } = this.#stop;
    // The file is only a hint, so the check starts over if it cannot be read.
    this.#progress = await readJsonFile(this.#path, progressSchema).catch(() => undefined);
    while (!signal.aborted) {
      await this.#pass().catch((error: unknown) => {
        if (!signal.aborted) logger.warn(`the background check is put off: ${messageOf(error)}`);
      });
      await sleep(pauseMs, undefined, { signal }).catch(() => undefined);
    }
  }

  async #pass(): Promise<void> {
    const parts = [...this.#options.parts()];
    const resumed = this.#progress;
    const first = Math.max(
      0,
      parts.findIndex(([part]) => part === resumed?.part),
    );
    let findings = 0;
    for (const [part, walk] of parts.slice(first)) {
      for await (const { cursor, damage } of this.#paced(walk(part === resumed?.part ? resumed.cursor : undefined))) {
        for (const what of damage) if (findings++ < MAX_FINDINGS) this.#report(`${what} (part: ${part}); run fsck`);
        this.#progress = { version: 1, part, cursor };
        if (performance.now() - this.#savedAt >= SAVE_EVERY_MS) await this.#save();
      }
    }
    this.#progress = undefined;
    this.#endedAt = Math.floor(Date.now() / 1000);
    await rm(this.#path, { force: true }).catch(() => undefined);
  }

  async *#paced(steps: AsyncIterable<CheckStep>): AsyncGenerator<CheckStep> {
    let start = performance.now();
    for await (const step of steps) {
      const restMs = Math.min(LONGEST_REST_MS, (performance.now() - start) * REST_PER_WORK);
      yield step;
      await sleep(restMs, undefined, { signal: this.#stop.signal });
      start = performance.now();
    }
  }

  async #save(): Promise<void> {
    this.#savedAt = performance.now();
    await writeFile(this.#path, JSON.stringify(this.#progress), { mode: 0o600 }).catch(() => undefined);
  }
}
