import { constants } from 'node:fs';
import { open, readFile, stat, type FileHandle } from 'node:fs/promises';
import pLimit from 'p-limit';
import { z } from 'zod';
import { AnchorlogError } from '../../../proofs/errors.js';
import { randomHex } from '../digests.js';
import { isMissing, type RecorderPaths } from './folder.js';
import { isAnotherLiveProcess, thisProcess } from './process-identity.js';

const FORMAT = 'anchorlog/recorder-owner/v1';
/** The file is one sector, overwritten in place, which needs no free space unless the file system copies on write. */
const FILE_BYTES = 512;

const ownerStateSchema = z.object({
  format: z.literal(FORMAT),
  id: z.string(),
  pid: z.int(),
  boot: z.string().optional(),
  started: z.string().optional(),
  /** The chain file's inode. A copy of the files has another, so the original's writer does not lock the copy. */
  inode: z.string(),
  closed: z.boolean(),
  /** The error code with which the disk is refusing records, if it is. */
  unwritten: z.string().max(64).optional(),
});
type OwnerState = z.infer<typeof ownerStateSchema>;

function parseOwnerState(bytes: Buffer): OwnerState | undefined {
  try {
    return ownerStateSchema.parse(JSON.parse(bytes.toString().trim()));
  } catch {
    return undefined;
  }
}

/**
 * `owner.json`, which names the chain's writer and says how that writer ended. It is a second guard behind the kernel's
 * lock. A process silently loses that lock when it closes any descriptor of the locked file, as happens if it backs up
 * the folder.
 */
export class OwnerFile {
  /** How the previous writer ended. */
  readonly predecessor: Pick<OwnerState, 'closed' | 'unwritten'>;
  readonly #path: string;
  readonly #handle: FileHandle;
  readonly #previousBytes: Buffer;
  readonly #state: OwnerState;
  readonly #oneAtATime = pLimit(1);

  private constructor(path: string, handle: FileHandle, previousBytes: Buffer, inode: string) {
    this.#path = path;
    this.#handle = handle;
    this.#previousBytes = previousBytes;
    this.predecessor = parseOwnerState(previousBytes) ?? { closed: previousBytes.length === 0 };
    const { unwritten } = this.predecessor;
    this.#state = { format: FORMAT, id: randomHex(), ...thisProcess(), inode, closed: false, unwritten };
  }

  /**
   * Names this process as the writer. The caller must hold the kernel's lock.
   * @returns undefined if the previous writer is still alive and has not closed.
   */
  static async claim(paths: RecorderPaths): Promise<OwnerFile | undefined> {
    const handle = await open(paths.owner, constants.O_RDWR | constants.O_CREAT, 0o600);
    let claimed;
    try {
      const previousBytes = await handle.readFile();
      const inode = String((await stat(paths.chain, { bigint: true })).ino);
      const last = parseOwnerState(previousBytes);
      if (last && !last.closed && last.inode === inode && isAnotherLiveProcess(last)) return undefined;
      const owner = new OwnerFile(paths.owner, handle, previousBytes, inode);
      await owner.#write(owner.#serialise());
      claimed = owner;
      return owner;
    } finally {
      if (!claimed) await handle.close();
    }
  }

  /**
   * Checks that the file still names this writer. Call it before changing the chain or its folder.
   * @throws `file-changed`
   */
  async check(): Promise<void> {
    const bytes = await readFile(this.#path).catch((error: unknown) => {
      if (!isMissing(error)) throw error;
    });
    if (bytes?.includes(this.#state.id)) return;
    throw new AnchorlogError('file-changed', `${this.#path} was moved, or taken by another recorder`);
  }

  /** Notes for the next writer that the disk is refusing records, or, with undefined, that it no longer is. */
  async markUnwritten(reason: string | undefined): Promise<void> {
    if (reason === this.#state.unwritten) return;
    this.#state.unwritten = reason;
    await this.#replace(this.#serialise());
  }

  /** Notes the live file's inode after a roll. */
  async follow(chain: string): Promise<void> {
    const inode = String((await stat(chain, { bigint: true })).ino);
    if (inode === this.#state.inode) return;
    this.#state.inode = inode;
    await this.#replace(this.#serialise());
  }

  /**
   * Marks this writer as closed.
   * @param hasRecorded whether the chain now records how the previous writer ended. If not, the previous contents are
   * put back, so that the next writer records it.
   */
  async release(hasRecorded: boolean): Promise<void> {
    this.#state.closed = true;
    await this.#replace(hasRecorded ? this.#serialise() : this.#previousBytes);
    await this.#handle.close();
  }

  #serialise(): Buffer {
    return Buffer.from(`${JSON.stringify(this.#state).padEnd(FILE_BYTES - 1)}\n`);
  }

  /**
   * Overwrites the file, unless a later writer has claimed it. A failure is ignored: the file then goes on saying that
   * this writer did not close.
   */
  #replace(bytes: Buffer): Promise<void> {
    return this.#oneAtATime(async () => {
      const { buffer } = await this.#handle.read({ buffer: Buffer.alloc(FILE_BYTES), position: 0 });
      if (buffer.includes(this.#state.id)) await this.#write(bytes);
    }).catch(() => undefined);
  }

  async #write(bytes: Buffer): Promise<void> {
    await this.#handle.write(bytes, 0, bytes.length, 0);
    await this.#handle.truncate(bytes.length);
    await this.#handle.datasync();
  }
}
