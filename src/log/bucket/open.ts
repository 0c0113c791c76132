import { resolve } from 'node:path';
import { AnchorlogError } from '../../../proofs/errors.js';
import { addGauge, type Telemetry } from '../../service/telemetry.js';
import type { LogConfig } from '../config.js';
import { BucketCopy, type BucketCopyOptions } from './copy.js';
import { readCredentials } from './credentials.js';
import { openS3 } from './s3.js';

/** Creates the copy to the bucket, without starting it. Returns undefined if the config has no bucket. */
export async function openBucketCopy(
  folder: string,
  { bucket: settings, read_token_sha256 }: LogConfig,
  { log, leads, logger, metrics }: Pick<BucketCopyOptions, 'log' | 'leads'> & Telemetry,
): Promise<BucketCopy | undefined> {
  if (!settings) return undefined;
  if (read_token_sha256 !== undefined && !settings.private) {
    const advice = 'close the bucket to the public, and say so with "private": true in "bucket"';
    throw new AnchorlogError('bad-argument', `the log's read token does not guard its bucket: ${advice}`);
  }
  const file = settings.credentials_file;
  const credentials = file === undefined ? undefined : await readCredentials(resolve(folder, file));
  const bucket = await openS3(settings, credentials, logger);
  const copy = new BucketCopy({ log, bucket, leads, minIntervalMs: settings.min_interval_seconds * 1000, logger });
  addGauge(
    metrics,
    'anchorlog_bucket_lag',
    "Published leaves that are not under the bucket's checkpoint",
    () => copy.lag,
  );
  addGauge(metrics, 'anchorlog_bucket_failing', '1 if the last attempt at the bucket failed', () =>
    Number(copy.isFailing),
  );
  return copy;
}
