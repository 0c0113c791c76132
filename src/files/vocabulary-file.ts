import { z } from 'zod';
import { malformed, messageOf } from '../../proofs/errors.js';
import type { Vocabulary } from '../../proofs/profiles/profile.js';
import { readJsonFile } from './json-file.js';

const FORMAT = 'anchorlog/vocabulary/v1';
const EXAMPLE = '{"version": "1", "event_types": ["approval.resolved"]}';

const schema = z.object({
  format: z.literal(FORMAT, `this release reads "${FORMAT}"`).optional(),
  version: z.union([z.string().min(1), z.number()], 'expected text or a number').transform(String),
  event_types: z.array(z.string().min(1)).min(1),
});

export async function readVocabulary(path: string): Promise<Vocabulary> {
  const { version, event_types } = await readJsonFile(path, schema).catch((error: Error & { code?: string }) => {
    throw error.code === 'malformed' ? malformed(`${messageOf(error)}. A vocabulary looks like ${EXAMPLE}`) : error;
  });
  return { version, eventTypes: event_types };
}
