import { StoreUnavailable } from '../src/store/store.js';
import { listLogHashes, logFileStamp, parseLogKey, readLogFile, type LogFile } from './folder.js';
import { FollowedLog, type WitnessContext } from './followed-log.js';

interface Entry {
  opening: Promise<FollowedLog>;
  log?: FollowedLog;
  stamp?: string;
}

/** The logs that the witness follows, by origin hash. */
export class LogRegistry {
  readonly #folder: string;
  readonly #context: WitnessContext;
  readonly #entries = new Map<string, Entry>();

  private constructor(folder: string, context: WitnessContext) {
    this.#folder = folder;
    this.#context = context;
  }

  /** Opens every log now, so that a bad file or a damaged store is found at the start. */
  static async open(folder: string, context: WitnessContext): Promise<LogRegistry> {
    const registry = new LogRegistry(folder, context);
    for (const hash of await listLogHashes(folder)) await registry.reload(hash);
    return registry;
  }

  get opened(): FollowedLog[] {
    return [...this.#entries.values()].flatMap(({ log }) => log ?? []);
  }

  async find(hash: string): Promise<FollowedLog | undefined> {
    return this.#entries.get(hash)?.log ?? this.reload(hash);
  }

  /** Reads the log's file again if it has changed, so that a log or a key that was added or removed counts at once. */
  async reload(hash: string): Promise<FollowedLog | undefined> {
    const known = this.#entries.get(hash);
    const stamp = logFileStamp(this.#folder, hash);
    if (known?.log && stamp !== undefined && stamp === known.stamp) return known.log;
    const file = await readLogFile(this.#folder, hash);
    if (!file) return undefined;
    const entry = this.#entries.get(hash) ?? this.#add(hash, file);
    const log = await entry.opening.catch((error: unknown) => {
      if (error instanceof StoreUnavailable) this.#entries.delete(hash);
      throw error;
    });
    log.keys = file.vkeys.map(parseLogKey);
    Object.assign(entry, { log, stamp });
    return log;
  }

  #add(hash: string, { origin, opaque }: LogFile): Entry {
    const entry = { opening: FollowedLog.open(origin, opaque, this.#context) };
    this.#entries.set(hash, entry);
    return entry;
  }
}
