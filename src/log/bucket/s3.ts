import type { Readable } from 'node:stream';
import type * as Sdk from '@aws-sdk/client-s3';
import type { Logger } from 'pino';
import getRawBody from 'raw-body';
import { AnchorlogError } from '../../../proofs/errors.js';
import { createProxyAgent } from '../../net/fetch.js';
import { BYTES, TEXT } from '../../service/http/app.js';
import type { Bucket, BucketCheckpoint } from './bucket.js';
import type { Credentials } from './credentials.js';
import type { BucketSettings } from './settings.js';

const MAX_CHECKPOINT_BYTES = 1024 * 1024;
const TILE_CACHING = 'max-age=31536000, immutable';
const CHECKPOINT_CACHING = 'max-age=1, must-revalidate';

interface Failure {
  name?: string;
  code?: unknown;
  $metadata?: { httpStatusCode?: number };
}

/**
 * Creates a client for the bucket, without making a request. With no `credentials`, the AWS SDK looks in its usual
 * places.
 */
export async function openS3(
  settings: BucketSettings,
  credentials: Credentials | undefined,
  logger: Logger,
): Promise<Bucket> {
  const sdk = await import('@aws-sdk/client-s3').catch((cause: Failure) => {
    if (cause.code !== 'ERR_MODULE_NOT_FOUND') throw cause as Error;
    const message = 'the "bucket" setting needs the package @aws-sdk/client-s3: install it beside anchorlog';
    throw new AnchorlogError('no-package', message, { cause });
  });
  const agent = await createProxyAgent();
  const client = new sdk.S3Client({
    ...(agent && { requestHandler: { httpAgent: agent, httpsAgent: agent } }),
    endpoint: settings.endpoint,
    region: settings.region,
    forcePathStyle: settings.path_style,
    credentials,
    // Set explicitly, because the environment could choose "auto", which queries the machine's metadata service.
    defaultsMode: 'standard',
    // `BucketCopy` does the retrying, with pauses that a shutdown can cut short.
    maxAttempts: 1,
    // Not every server accepts the newer checksums, and the request's signature covers the body anyway.
    requestChecksumCalculation: 'WHEN_REQUIRED',
    responseChecksumValidation: 'WHEN_REQUIRED',
  });
  return new S3Bucket(sdk, client, settings, logger);
}

class S3Bucket implements Bucket {
  readonly #sdk: typeof Sdk;
  readonly #client: Sdk.S3Client;
  readonly #settings: BucketSettings;
  readonly #logger: Logger;
  #supportsConditions = true;

  constructor(sdk: typeof Sdk, client: Sdk.S3Client, settings: BucketSettings, logger: Logger) {
    this.#sdk = sdk;
    this.#client = client;
    this.#settings = settings;
    this.#logger = logger;
  }

  readCheckpoint(signal: AbortSignal): Promise<BucketCheckpoint | undefined> {
    return this.#request('read checkpoint', signal, async (abortSignal) => {
      let answer: Sdk.GetObjectCommandOutput;
      try {
        answer = await this.#client.send(new this.#sdk.GetObjectCommand(this.#objectAddress('checkpoint')), {
          abortSignal,
        });
      } catch (error) {
        if ((error as Failure).name === 'NoSuchKey') return undefined;
        throw error;
      }
      const body = answer.Body as Readable;
      const bytes = await getRawBody(body, { limit: MAX_CHECKPOINT_BYTES }).finally(() => body.destroy());
      return { note: bytes.toString(), version: answer.ETag };
    });
  }

  putTile(path: string, body: Uint8Array, signal: AbortSignal): Promise<void> {
    return this.#request(`write ${path}`, signal, (requestSignal) =>
      this.#put(path, TILE_CACHING, { Body: body, ContentType: BYTES }, requestSignal),
    );
  }

  putCosigned(json: string, signal: AbortSignal): Promise<void> {
    return this.#request('write v1/cosigned', signal, (requestSignal) =>
      this.#put(
        'v1/cosigned',
        CHECKPOINT_CACHING,
        { Body: Buffer.from(json), ContentType: 'application/json' },
        requestSignal,
      ),
    );
  }

  putCheckpoint(note: string, expected: BucketCheckpoint | undefined, signal: AbortSignal): Promise<void> {
    const content = { Body: Buffer.from(note), ContentType: TEXT };
    const condition = expected ? { IfMatch: expected.version } : { IfNoneMatch: '*' };
    return this.#request('write checkpoint', signal, async (requestSignal) => {
      try {
        await this.#put(
          'checkpoint',
          CHECKPOINT_CACHING,
          { ...content, ...(this.#supportsConditions && condition) },
          requestSignal,
        );
      } catch (error) {
        if (this.#supportsConditions && (error as Failure).$metadata?.httpStatusCode === 501) {
          this.#supportsConditions = false;
          this.#logger.warn('the bucket takes no conditional writes, so a delayed write could set its checkpoint back');
        }
        throw error;
      }
    });
  }

  close(): void {
    this.#client.destroy();
  }

  #objectAddress(path: string): { Bucket: string; Key: string } {
    const { name, prefix } = this.#settings;
    return { Bucket: name, Key: prefix.replace(/[^/]$/, '$&/') + path };
  }

  async #put(
    path: string,
    caching: string,
    fields: Partial<Sdk.PutObjectCommandInput>,
    abortSignal: AbortSignal,
  ): Promise<void> {
    const CacheControl = `${this.#settings.private ? 'private' : 'public'}, ${caching}`;
    const command = new this.#sdk.PutObjectCommand({ ...fields, ...this.#objectAddress(path), CacheControl });
    await this.#client.send(command, { abortSignal });
  }

  /**
   * Runs a request with a timeout. On an abort it returns without waiting for the SDK, which ignores the signal at some
   * stages, such as while it searches for credentials.
   */
  async #request<T>(action: string, signal: AbortSignal, send: (requestSignal: AbortSignal) => Promise<T>): Promise<T> {
    signal.throwIfAborted();
    const limit = this.#settings.timeout_seconds;
    const abort = new AbortController();
    const end = (): void => abort.abort();
    const timer = setTimeout(end, limit * 1000);
    signal.addEventListener('abort', end);
    try {
      return await new Promise<T>((resolve, reject) => {
        abort.signal.addEventListener('abort', reject);
        send(abort.signal).then(resolve, reject);
      });
    } catch (error) {
      signal.throwIfAborted();
      const why = abort.signal.aborted ? `no answer in ${limit} s` : describeFailure(error as Failure);
      throw new AnchorlogError('bucket-failed', `cannot ${action}: ${why}`);
    } finally {
      clearTimeout(timer);
      signal.removeEventListener('abort', end);
    }
  }
}

/** Describes a failure by its codes only, since a server's message may quote the request's key ID or signature. */
function describeFailure({ name, code, $metadata }: Failure): string {
  const word = [code, name].find((text): text is string => typeof text === 'string' && /^\w{1,64}$/.test(text));
  return [$metadata?.httpStatusCode, word ?? 'an unknown error'].filter(Boolean).join(' ');
}
