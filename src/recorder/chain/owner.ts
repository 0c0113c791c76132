import { constants } from 'node:fs';
import { open, readFile, stat, type FileHandle } from 'node:fs/promises';
import pLimit from 'p-limit';
import { z } from 'zod';
import { AnchorlogError } from '../../../proofs/errors.js';
import { randomHex } from '../digests.js';
import { isMissing, type Paths } from './folder.js';
import { isAnotherLiveProcess, thisProcess } from './process-identity.js';

const FORMAT = 'anchorlog/recorder-owner/v1';
/** One sector, overwritten in place, so that it needs no room on a full disk. */
const BYTES = 512;

const markSchema = z.object({
  format: z.literal(FORMAT),
  id: z.string(),
  pid: z.int(),
  boot: z.string().optional(),
  started: z.string().optional(),
  /** The chain file's inode: a copy of the folder has no owner. */
  inode: z.string(),
  closed: z.boolean(),
  /** Why the disk refuses records, while it does. */
  unwritten: z.string().max(64).optional(),
});
type Mark = z.infer<typeof markSchema>;

function parseMark(bytes: Buffer): Mark | undefined {
  try {
    return markSchema.parse(JSON.parse(bytes.toString().trim()));
  } catch {
    return undefined;
  }
}

/**
 * The file that names the chain's writer, and says how it ended. It backs up the kernel's lock, which a process loses
 * unawares when it closes any descriptor of the locked file, as it does in a backup of the folder.
 */
export class Owner {
  /** How the last writer left. */
  readonly predecessor: Pick<Mark, 'closed' | 'unwritten'>;
  readonly #path: string;
  readonly #handle: FileHandle;
  readonly #found: Buffer;
  readonly #mark: Mark;
  readonly #oneAtATime = pLimit(1);

  private constructor(path: string, handle: FileHandle, found: Buffer, inode: string) {
    [this.#path, this.#handle, this.#found] = [path, handle, found];
    this.predecessor = parseMark(found) ?? { closed: found.length === 0 };
    const { unwritten } = this.predecessor;
    this.#mark = { format: FORMAT, id: randomHex(), ...thisProcess(), inode, closed: false, unwritten };
  }

  /** For the holder of the kernel's lock. Undefined while the last writer lives and has not closed. */
  static async claim(paths: Paths): Promise<Owner | undefined> {
    const handle = await open(paths.owner, constants.O_RDWR | constants.O_CREAT, 0o600);
    let claimed;
    try {
      const [found, inode] = [await handle.readFile(), String((await stat(paths.chain, { bigint: true })).ino)];
      const last = parseMark(found);
      if (last && !last.closed && last.inode === inode && isAnotherLiveProcess(last)) return undefined;
      const owner = new Owner(paths.owner, handle, found, inode);
      await owner.#write(owner.#bytes());
      return (claimed = owner);
    } finally {
      if (!claimed) await handle.close();
    }
  }

  /** Comes before each change to the chain or its folder. @throws `file-changed` */
  async check(): Promise<void> {
    const bytes = await readFile(this.#path).catch((error: unknown) => {
      if (!isMissing(error)) throw error;
    });
    if (bytes?.includes(this.#mark.id)) return;
    throw new AnchorlogError('file-changed', `${this.#path} was moved, or taken by another recorder`);
  }

  /** Tells the next writer that the disk refuses records, or no longer does. */
  async markUnwritten(reason: string | undefined): Promise<void> {
    if (reason === this.#mark.unwritten) return;
    this.#mark.unwritten = reason;
    await this.#replace(this.#bytes());
  }

  /** @param hasRecorded if not, what the last writer left is still to be recorded, and is put back. */
  async release(hasRecorded: boolean): Promise<void> {
    this.#mark.closed = true;
    await this.#replace(hasRecorded ? this.#bytes() : this.#found);
    await this.#handle.close();
  }

  #bytes(): Buffer {
    return Buffer.from(`${JSON.stringify(this.#mark).padEnd(BYTES - 1)}\n`);
  }

  /** Never over a successor's mark. If it fails, the file goes on saying that this writer did not close. */
  #replace(bytes: Buffer): Promise<void> {
    return this.#oneAtATime(async () => {
      const { buffer } = await this.#handle.read({ buffer: Buffer.alloc(BYTES), position: 0 });
      if (buffer.includes(this.#mark.id)) await this.#write(bytes);
    }).catch(() => undefined);
  }

  async #write(bytes: Buffer): Promise<void> {
    await this.#handle.write(bytes, 0, bytes.length, 0);
    await this.#handle.truncate(bytes.length);
    await this.#handle.datasync();
  }
}
