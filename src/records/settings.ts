import { z } from 'zod';
import { quote } from '../../proofs/errors.js';
import { parseWith } from '../files/schema.js';
import { Problem } from '../service/http/problem.js';

/**
 * The field under which an `nhe-1` entry's content is stored. It cannot clash with a protected field, whose path is
 * never empty.
 */
export const NHE_CONTENT_FIELD = '';

/** Version 1 of the vocabulary. Never take a type out, because existing chains will always be checked against it. */
const DEFAULT_EVENT_TYPES = [
  ...['started', 'completed', 'failed', 'cancelled'].map((step) => `task.${step}`),
  ...['proposed', 'requested', 'accepted', 'denied', 'failed', 'retried', 'completed', 'verified', 'expired'].map(
    (step) => `action.${step}`,
  ),
  ...[
    'action.queued',
    'action.started',
    'action.continued',
    'action.observed',
    'policy.evaluated',
    'approval.requested',
    'approval.resolved',
    'delegation.granted',
    'delegation.revoked',
  ],
  ...['release.changed', 'record.corrected', 'recording.failed', 'recording.degraded', 'recording.reconciled'],
];

/** The types of the events that the log itself writes into a tenant's `_events`. */
export const LOG_EVENT_TYPES = [
  'hosting.started',
  'settings.changed',
  'token.granted',
  'token.revoked',
  'records.exported',
  'records.queried',
  'proof.read',
  'content.read',
  'content.redacted',
  'content.expired',
  'records.expired',
  'access.denied',
  'store.restored',
] as const;

/** The fields that a tenant cannot protect, because the log must be able to read, check or index them. */
const NEVER_PROTECTED = new Set([
  ...[
    'chain_id',
    'sequence',
    'recorded_at',
    'event_type',
    'schema_version',
    'previous_hash',
    'hash',
    'tenant',
    'anchorlog_nonce',
  ],
  ...['opening', 'corrects', 'task_id', 'actor', 'actor.type', 'actor.id', 'action', 'action.verb', 'authority'],
  ...['outcome', 'outcome.state'],
]);

/** A retention period in seconds. Null means that the content or the record is kept for good. */
const retention = z
  .int()
  .min(1)
  .max(100 * 366 * 86_400)
  .nullable();

export const protectedField = z.strictObject({
  path: z
    .string()
    .max(200)
    .regex(/^[^.\p{Cc}]+(\.[^.\p{Cc}]+)*$/u, 'expected keys with "." between them, such as action.parameters')
    .refine((path) => !NEVER_PROTECTED.has(path), 'the log must be able to read this field')
    .meta({ not: { enum: [...NEVER_PROTECTED] } }),
  retention_seconds: retention.default(null),
});

export const changeSchema = z.strictObject({
  event_types: z
    .array(z.string().regex(/^[\w.:/-]{1,100}$/, 'expected 1 to 100 of A-Z, a-z, 0-9, "_", ".", ":", "/" and "-"'))
    .max(1000)
    .optional(),
  protected_fields: z.array(protectedField).max(32).optional(),
  content_retention_seconds: retention.optional(),
  record_retention_seconds: retention.optional(),
});

type ProtectedField = z.output<typeof protectedField>;
export type SettingsChange = z.output<typeof changeSchema>;

export interface Settings extends Required<SettingsChange> {
  /** How many times the tenant has extended the vocabulary. */
  vocabulary_revision: number;
  /** Fields that are no longer protected. The content that was stored for them keeps its retention. */
  former_fields: ProtectedField[];
}

export const DEFAULT_SETTINGS: Settings = {
  event_types: [],
  protected_fields: [],
  content_retention_seconds: null,
  record_retention_seconds: null,
  vocabulary_revision: 0,
  former_fields: [],
};

export function parseSettingsChange(body: unknown): SettingsChange {
  return parseWith(changeSchema, body, 'the body');
}

/**
 * Returns the settings with a change applied. Event types can only be added, so that no stored record falls out of its
 * vocabulary.
 * @throws a 422 problem.
 */
export function changeSettings(old: Settings, change: SettingsChange): Settings {
  const refuse = (detail: string): never => {
    throw new Problem(422, 'invalid-settings', detail);
  };
  const { protected_fields = old.protected_fields, content_retention_seconds = old.content_retention_seconds } = change;
  const { record_retention_seconds = old.record_retention_seconds } = change;
  for (const one of protected_fields) {
    const outer = protected_fields.find((other) => other !== one && `${one.path}.`.startsWith(`${other.path}.`));
    if (outer) refuse(`"protected_fields" has ${quote(one.path)}, which ${quote(outer.path)} already covers`);
  }
  const added = [...new Set(change.event_types)].filter((type) => !isEventType(old, type));
  const event_types = [...old.event_types, ...added];
  const former_fields = [...old.former_fields, ...old.protected_fields].filter(
    ({ path }) => !protected_fields.some((kept) => kept.path === path),
  );
  if (event_types.length > 1000) refuse('a tenant may add at most 1000 event types');
  if (former_fields.length > 1000) refuse('a tenant may have had at most 1000 protected fields');
  const vocabulary_revision = old.vocabulary_revision + Math.min(1, added.length);
  return {
    event_types,
    protected_fields,
    content_retention_seconds,
    record_retention_seconds,
    vocabulary_revision,
    former_fields,
  };
}

export function isEventType({ event_types }: Settings, type: unknown): boolean {
  return DEFAULT_EVENT_TYPES.includes(type as string) || event_types.includes(type as string);
}

export function vocabularyVersion({ vocabulary_revision }: Settings): string {
  return `1.${vocabulary_revision}`;
}

/** Returns the retention in seconds of each field that has one. */
export function retentionByField(settings: Settings): Map<string, number> {
  const content = { path: NHE_CONTENT_FIELD, retention_seconds: settings.content_retention_seconds };
  const fields = [content, ...settings.protected_fields, ...settings.former_fields];
  return new Map(
    fields.flatMap(({ path, retention_seconds }) => (retention_seconds === null ? [] : [[path, retention_seconds]])),
  );
}

/**
 * Returns the settings as the API shows them. `vocabulary` can be saved as a file for `verify --vocabulary`, so it
 * includes the log's own event types too.
 */
export function describeSettings(
  settings: Settings,
): Omit<Settings, 'vocabulary_revision'> & { vocabulary: { version: string } } {
  const { event_types, protected_fields, content_retention_seconds, record_retention_seconds, former_fields } =
    settings;
  const all = [...new Set([...DEFAULT_EVENT_TYPES, ...LOG_EVENT_TYPES, ...event_types])];
  const vocabulary = { format: 'anchorlog/vocabulary/v1', version: vocabularyVersion(settings), event_types: all };
  return {
    event_types,
    protected_fields,
    content_retention_seconds,
    record_retention_seconds,
    former_fields,
    vocabulary,
  };
}
