import { jsonWrite, stripChecksum } from '../../store/checked.js';
import type { Store, Write } from '../../store/store.js';

export const RECOVERY_HISTORY_KEY = Buffer.from('setbacks');

/**
 * One restore or recovery. The leaves from `from` up to `to` came from a mirror, so the store lacks whatever else was
 * committed with them. For a restore, that range is empty.
 */
export interface RecoveryEvent {
  /** Unix seconds. */
  time: number;
  from: number;
  to: number;
}

/**
 * Returns the store's restores and recoveries, oldest first. A damaged history reads as empty: only a notice is lost,
 * which is not worth a halt.
 */
export async function readRecoveryHistory(store: Pick<Store, 'get'>): Promise<RecoveryEvent[]> {
  const stored = await store.get(RECOVERY_HISTORY_KEY);
  return JSON.parse((stored && stripChecksum(RECOVERY_HISTORY_KEY, stored))?.toString() ?? '[]') as RecoveryEvent[];
}

export async function recoveryHistoryWrite(store: Store, event: RecoveryEvent): Promise<Write> {
  return jsonWrite(RECOVERY_HISTORY_KEY, [...(await readRecoveryHistory(store)), event]);
}

/** Whether the leaf at this index was recovered from a mirror. */
export async function wasRecovered(store: Pick<Store, 'get'>, index: number): Promise<boolean> {
  return (await readRecoveryHistory(store)).some(({ from, to }) => from <= index && index < to);
}
