import { readdir, readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { AnchorlogError } from '../../proofs/errors.js';
import { asFileError, syncFolder, writePrivate } from './chain/folder.js';
import type { Owner } from './chain/owner.js';
import { saltedDigest } from './digests.js';
import { codeOf } from './errors.js';
import type { EventDraft } from './events.js';
import { keep, textOf, type Kept } from './sealing.js';

const FORMAT = 'anchorlog/queued-call/v1';
export const MAX_QUEUED_BYTES = 1024 * 1024;

/** The parameters of queued calls, which the chain has only as digests. That a call is queued is the chain's to say. */
export class QueueFiles {
  readonly #folder: string;
  readonly #owner: Owner;
  readonly #key: Uint8Array | undefined;

  constructor(folder: string, owner: Owner, key: Uint8Array | undefined) {
    this.#folder = folder;
    this.#owner = owner;
    this.#key = key;
  }

  async put({ event }: EventDraft, parameters: unknown): Promise<void> {
    const kept = keep(
      JSON.stringify({ parameters }),
      `${event.action_id}/${event.action.parameters_digest}`,
      this.#key,
    );
    await writePrivate(this.#path(event.action_id!), JSON.stringify({ format: FORMAT, ...kept })).catch((error) => {
      throw asFileError(error);
    });
  }

  /** @throws unless they are the very parameters that were recorded. */
  async get({ event, salts }: EventDraft): Promise<unknown> {
    const { format, ...kept } = JSON.parse(await readFile(this.#path(event.action_id!), 'utf8')) as { format: unknown };
    const digest = event.action.parameters_digest;
    const text = textOf(kept as Kept, `${event.action_id}/${digest}`, this.#key);
    const { parameters } = JSON.parse(text) as { parameters: unknown };
    if (format === FORMAT && saltedDigest(parameters, salts!.parameters!).digest === digest) return parameters;
    throw new AnchorlogError('content-mismatch', 'the queued parameters are not those that were recorded');
  }

  /** @throws `wrong-key` if a call that could still run would be lost for want of its key. */
  async checkKey(calls: readonly EventDraft[]): Promise<void> {
    for (const call of calls.filter(({ event }) => Date.parse(event.lease!.expires_at) > Date.now())) {
      await this.get(call).catch((error: unknown) => {
        if (codeOf(error) === 'wrong-key') throw error;
      });
    }
  }

  /** @returns whether it is gone for good. */
  async remove(actionId: string): Promise<boolean> {
    try {
      await this.#owner.check();
      await rm(this.#path(actionId), { force: true });
      // This also fails if the file was missing only because its folder is.
      await syncFolder(this.#folder);
      return true;
    } catch {
      return false;
    }
  }

  async keepOnly(actionIds: readonly string[]): Promise<void> {
    const kept = new Set(actionIds.map((id) => this.#path(id)));
    const paths = (await readdir(this.#folder)).map((name) => join(this.#folder, name));
    for (const path of paths) if (!kept.has(path)) await rm(path);
  }

  #path(actionId: string): string {
    return join(this.#folder, `${encodeURIComponent(actionId)}.json`);
  }
}
