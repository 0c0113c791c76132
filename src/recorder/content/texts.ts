import { canonicalJson } from '../../../proofs/json/canonical.js';
import { copyAsJson, keepable } from '../digests.js';
import type { PendingEvent } from '../events.js';

/** Adds the texts of the values that an observed call's event has digests of. */
export function withTexts(record: PendingEvent, values: { parameters?: unknown; result?: unknown }): PendingEvent {
  const textOf = (name: 'parameters' | 'result'): string | undefined =>
    record.salts?.[name] && keepable(canonicalJson(copyAsJson(values[name])));
  return { ...record, texts: { parameters: textOf('parameters'), result: textOf('result') } };
}
