// The `bucket` part of the log's `config.json`. Each description here becomes a row of docs/reference/config.md.

import { z } from 'zod';
import { seconds } from '../../files/schema.js';
import { filePath } from '../../service/config.js';

const NAME_RULE = "expected a bucket's name alone, such as audit-log";
const PREFIX_RULE = 'expected folders of letters, digits, ".", "_" and "-", such as logs/audit';
const ENDPOINT_RULE = 'expected an http or https URL with no user, password or query';

function isEndpoint(text: string): boolean {
  if (!URL.canParse(text)) return false;
  const { protocol, username, password, search, hash } = new URL(text);
  return ['http:', 'https:'].includes(protocol) && !(username || password || search || hash);
}

export const bucketSchema = z.strictObject({
  name: z
    .string()
    .regex(/^[A-Za-z0-9][\w.-]{1,254}$/, NAME_RULE)
    .describe("The bucket's name."),
  prefix: z
    .string()
    .max(512)
    .regex(/^(?:[\w-][\w.-]*(?:\/|$))*$/, PREFIX_RULE)
    .default('')
    .describe('A folder in the bucket, such as `logs/audit`. Each log needs its own.'),
  endpoint: z.string().refine(isEndpoint, ENDPOINT_RULE).optional().describe('The URL of an S3 server other than AWS.'),
  region: z
    .string()
    .regex(/^[A-Za-z0-9][A-Za-z0-9-]{0,62}$/, 'expected a region, such as eu-west-1')
    .default('us-east-1')
    .describe("The bucket's region."),
  path_style: z.boolean().default(false).describe("Puts the bucket's name in the path instead of the host name."),
  credentials_file: filePath
    .optional()
    .describe(
      'A JSON file of mode 600 with `version` (1), `access_key_id`, `secret_access_key` and any `session_token`. ' +
        'Without it, the AWS SDK looks in its usual places.',
    ),
  min_interval_seconds: z
    .number()
    .min(0)
    .max(86_400)
    .default(1)
    .describe('The least time between two checkpoints in the bucket.'),
  timeout_seconds: seconds.default(60).describe('The time limit of each request to the bucket.'),
  private: z
    .boolean()
    .default(false)
    .describe(
      'Says that you have closed the bucket to the public, which the log does not check. ' +
        'A log with a read token refuses to start without it.',
    ),
});

export type BucketSettings = z.output<typeof bucketSchema>;
