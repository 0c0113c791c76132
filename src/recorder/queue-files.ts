import { readdir, readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { AnchorlogError } from '../../proofs/errors.js';
import { asFileError, syncFolder, writePrivateFile } from './chain/folder.js';
import type { OwnerFile } from './chain/owner-file.js';
import { saltedDigest } from './digests.js';
import { errorCode } from './errors.js';
import type { PendingEvent } from './events.js';
import { fromStoredText, toStoredText, type StoredText } from './sealing.js';

const FORMAT = 'anchorlog/queued-call/v1';
export const MAX_QUEUED_BYTES = 1024 * 1024;

/**
 * Stores the parameters of queued calls, one file each, because the chain has only their digests. The chain alone says
 * whether a call is queued: a file with no queued call is never run.
 */
export class QueueFiles {
  readonly #folder: string;
  readonly #owner: OwnerFile;
  readonly #key: Uint8Array | undefined;

  constructor(folder: string, owner: OwnerFile, key: Uint8Array | undefined) {
    this.#folder = folder;
    this.#owner = owner;
    this.#key = key;
  }

  async put({ event }: PendingEvent, parameters: unknown): Promise<void> {
    const stored = toStoredText(
      JSON.stringify({ parameters }),
      `${event.action_id}/${event.action.parameters_digest}`,
      this.#key,
    );
    await writePrivateFile(this.#path(event.action_id!), JSON.stringify({ format: FORMAT, ...stored })).catch(
      (error) => {
        throw asFileError(error);
      },
    );
  }

  /** Reads a queued call's parameters. @throws unless they match the digest that was recorded. */
  async get({ event, salts }: PendingEvent): Promise<unknown> {
    const { format, ...stored } = JSON.parse(await readFile(this.#path(event.action_id!), 'utf8')) as {
      format: unknown;
    };
    const digest = event.action.parameters_digest;
    const text = fromStoredText(stored as StoredText, `${event.action_id}/${digest}`, this.#key);
    const { parameters } = JSON.parse(text) as { parameters: unknown };
    if (format === FORMAT && saltedDigest(parameters, salts!.parameters).digest === digest) return parameters;
    throw new AnchorlogError('content-mismatch', 'the queued parameters are not those that were recorded');
  }

  /**
   * Checks that the content key opens each call whose lease has not run out, so that none is lost.
   * @throws `wrong-key`
   */
  async checkKey(calls: readonly PendingEvent[]): Promise<void> {
    for (const call of calls.filter(({ event }) => Date.parse(event.lease!.expires_at) > Date.now())) {
      await this.get(call).catch((error: unknown) => {
        if (errorCode(error) === 'wrong-key') throw error;
      });
    }
  }

  /** Removes a call's file. @returns whether the removal is durable, so that no restart can find the file. */
  async remove(actionId: string): Promise<boolean> {
    try {
      await this.#owner.check();
      await rm(this.#path(actionId), { force: true });
      // The sync also fails if the whole folder is missing, in which case the file may only have been moved with it.
      await syncFolder(this.#folder);
      return true;
    } catch {
      return false;
    }
  }

  /** Removes the files of all calls but these. */
  async keepOnly(actionIds: readonly string[]): Promise<void> {
    const wanted = new Set(actionIds.map((id) => this.#path(id)));
    const paths = (await readdir(this.#folder)).map((name) => join(this.#folder, name));
    for (const path of paths) if (!wanted.has(path)) await rm(path);
  }

  #path(actionId: string): string {
    return join(this.#folder, `${encodeURIComponent(actionId)}.json`);
  }
}
