// The schemas of the hosted routes' bodies, for the OpenAPI document only. `proofs/` checks records without zod, so
// `test/service/openapi/bodies.test.js` compares these schemas with what the code accepts.

import { z } from 'zod';
import { HASH_BYTES } from '../../../proofs/encoding.js';
import { SALT_BYTES } from '../../../proofs/hosted/content.js';
import { RECORD_PROOF_FORMAT, type RecordProof } from '../../../proofs/hosted/record-proof.js';
import { AAT } from '../../../proofs/profiles/aat.js';
import { nheRules } from '../../../proofs/profiles/nhe.js';
import { chainName, profileName, tenantName } from '../../log/http/fields.js';
import { withFieldDescriptions } from '../../service/openapi/operation.js';
import { base64, count, hex, time, tlogProof } from '../../service/openapi/values.js';
import { recordSchema } from '../link/aat.js';
import { changeSchema, protectedField } from '../settings.js';

export const profile = z.enum([AAT, nheRules.name]).meta({ id: 'HostedProfile' });
export const position = z.int().positive();

// A record's time is hashed as text, so it is not marked as a `date-time`. A generated client would parse one and
// write it back in another form, which would change the record's hash.
const aatTime = z.string().describe('An RFC 3339 time from 1970 on.');
const nheTime = z.string().regex(/^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}\.[0-9]{9}Z$/);

const aatLinks = z.object({
  chain_id: chainName,
  sequence: position,
  recorded_at: aatTime,
  schema_version: z.literal(AAT),
  previous_hash: hex(64),
  hash: hex(64),
});

const aatEvent = withFieldDescriptions(recordSchema, { event_type: "One of the tenant's vocabulary." });

const aatRecord = aatEvent.extend(aatLinks.shape).meta({
  id: 'AatRecord',
  description: 'A linked `aat-ref-1` record. The log adds `tenant` and `anchorlog_nonce` to one that it hashes.',
});

const newAatRecord = aatEvent.extend(aatLinks.partial().shape).meta({
  id: 'NewAatRecord',
  description: 'For `aat-ref-1`. Further fields are free, and hashed. `record.corrected` needs `corrects`, a sequence.',
});

const nheFields = z.strictObject({
  entry_index: count,
  request_id: z.string(),
  timestamp: nheTime,
  subject_id: chainName,
  provider: z.string().nullable(),
  model: z.string().nullable(),
  content_hash: hex(32),
  token_count: count.nullable(),
  byte_count: count,
  tokenizer_id: z.string().nullable(),
  capture_mode: z.enum(['reasoning', 'action']),
  content_mode: z.enum(['full', 'hash-only', 'none']),
  prev_hash: hex(32),
  entry_hash: hex(32),
});

const nheEntry = nheFields.meta({ id: 'NheEntry', description: 'A linked `nhe-1` entry. It holds no content.' });

const newNheEntry = nheFields
  .partial()
  .required({ request_id: true, capture_mode: true })
  .extend({
    content: z.string().nullish().describe('As text. Not with `content_base64`.'),
    content_base64: base64.nullish(),
    content_salt: z
      .string()
      .regex(new RegExp(`^([0-9a-f]{${2 * SALT_BYTES}})?$`))
      .nullish()
      .describe('By default a random one, or none if `content_hash` is given.'),
  })
  .meta({
    id: 'NewNheEntry',
    description: 'For `nhe-1`. The content is kept beside the entry, and gives its `content_hash` and `byte_count`.',
  });

export const newRecord = z.union([newAatRecord, newNheEntry]).meta({ id: 'NewRecord' });
export const linkedRecord = z.union([aatRecord, nheEntry]).meta({ id: 'LinkedRecord' });

export const recordProof = z
  .strictObject({
    format: z.literal(RECORD_PROOF_FORMAT),
    tenant: tenantName,
    chain: chainName,
    profile,
    record: linkedRecord,
    proof: tlogProof,
    previous: base64.nullable().describe("The anchor before the record's; null for a chain's first."),
    next_anchor: tlogProof.nullable().describe("The proof of the next record's anchor; null for a chain's last."),
    next: z
      .strictObject({ record: linkedRecord, proof: tlogProof })
      .nullable()
      .describe('With `with_next`, the record after it, if there is one that the token may see.'),
  })
  .meta({ id: 'RecordProof' }) satisfies z.ZodType<RecordProof>;

const next = z.string().nullable().describe('The `cursor` of the next page, or null at the end.');

const hostedChain = z
  .strictObject({
    chain: chainName,
    profile,
    length: count.describe('How many of its records are published, expired ones included.'),
    lost: count.describe('How many more were anchored, and lost with an earlier store.'),
    first_record: position.optional().describe('Once records have expired: the position after the last of them.'),
    expired_before: time.optional().describe('With `first_record`: they were all published before this time.'),
  })
  .meta({ id: 'HostedChain' });
export const chainPage = z.strictObject({ chains: z.array(hostedChain), next }).meta({ id: 'ChainPage' });

const namedChain = z
  .strictObject({
    tag: hex(HASH_BYTES),
    name: chainName.nullable().describe("Null if the log does not know it. It is stored at the chain's next anchor."),
    profile: profileName,
    length: position.describe('That of its latest published anchor.'),
  })
  .meta({ id: 'NamedChain' });
export const namePage = z
  .strictObject({
    chains: z.array(namedChain),
    next: count.nullable().describe('The `cursor` of the next page; null at the end.'),
  })
  .meta({ id: 'NamedChainPage' });

const foundRecord = z.strictObject({ chain: chainName, position, record: linkedRecord }).meta({ id: 'FoundRecord' });
export const recordPage = z.strictObject({ records: z.array(foundRecord), next }).meta({ id: 'RecordPage' });

export const redaction = z
  .strictObject({
    erased: z.array(z.string()).describe('The fields that this request erased.'),
    purged: z.boolean().describe("Whether they are gone from the store's files too."),
    event: position.nullable().describe('Where `_events` records it; null if nothing was left to erase.'),
    witnessed: z
      .literal(false)
      .optional()
      .describe('Present until the quorum has that event. A restore could undo it.'),
  })
  .meta({ id: 'Redaction' });

export const settingsChange = withFieldDescriptions(changeSchema, {
  event_types: 'Added to the vocabulary. None is ever taken out.',
  protected_fields: 'The whole list: the fields of `aat-ref-1` records that are kept apart, and can be erased.',
  content_retention_seconds: 'For the content of `nhe-1` entries. Null keeps it for good.',
  record_retention_seconds:
    'For whole records, from when they were published, but not `_events`. Null keeps them for good.',
}).meta({ id: 'SettingsChange' });

const retention = protectedField.shape.retention_seconds.unwrap();
const protectedFields = z.array(protectedField.extend({ retention_seconds: retention }).meta({ id: 'ProtectedField' }));

export const settings = z
  .strictObject({
    event_types: z.array(z.string()).describe('Those that the tenant added.'),
    protected_fields: protectedFields,
    content_retention_seconds: retention,
    record_retention_seconds: retention,
    former_fields: protectedFields.describe('No longer protected. What was lifted out of them keeps its retention.'),
    vocabulary: z
      .strictObject({
        format: z.literal('anchorlog/vocabulary/v1'),
        version: z.string(),
        event_types: z.array(z.string()),
      })
      .describe('All event types, as a file for `anchorlog verify --vocabulary`.'),
  })
  .meta({ id: 'Settings' });
