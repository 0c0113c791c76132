import { z } from 'zod';
import { seconds } from '../../files/schema.js';

const NAME_RULE = "expected a bucket's name alone, such as audit-log";
const PREFIX_RULE = 'expected folders of letters, digits, ".", "_" and "-", such as logs/audit';
const ENDPOINT_RULE = 'expected an http or https URL with no user, password or query';

function isEndpoint(text: string): boolean {
  if (!URL.canParse(text)) return false;
  const { protocol, username, password, search, hash } = new URL(text);
  return ['http:', 'https:'].includes(protocol) && !(username || password || search || hash);
}

export const bucketSchema = z.strictObject({
  name: z.string().regex(/^[A-Za-z0-9][\w.-]{1,254}$/, NAME_RULE),
  prefix: z
    .string()
    .max(512)
    .regex(/^(?:[\w-][\w.-]*(?:\/|$))*$/, PREFIX_RULE)
    .default(''),
  endpoint: z.string().refine(isEndpoint, ENDPOINT_RULE).optional(),
  region: z
    .string()
    .regex(/^[A-Za-z0-9][A-Za-z0-9-]{0,62}$/, 'expected a region, such as eu-west-1')
    .default('us-east-1'),
  path_style: z.boolean().default(false),
  credentials_file: z.string().min(1).optional(),
  min_interval_seconds: z.number().min(0).max(86_400).default(1),
  timeout_seconds: seconds.default(60),
  private: z.boolean().default(false),
});

export type BucketSettings = z.output<typeof bucketSchema>;
