import { jsonWrite, unsealed } from '../../store/checked.js';
import type { Store, Write } from '../../store/store.js';

const KEY = Buffer.from('setbacks');

/** A restore or a recovery. The store has the leaves from `from` up to `to`, and nothing that was written with them. */
export interface Setback {
  /** Unix seconds. */
  time: number;
  from: number;
  to: number;
}

/** The oldest first. Damage here loses a notice and nothing more, so it is not worth a halt. */
export async function readSetbacks(store: Pick<Store, 'get'>): Promise<Setback[]> {
  const sealed = await store.get(KEY);
  return JSON.parse((sealed && unsealed(KEY, sealed))?.toString() ?? '[]') as Setback[];
}

export async function setbackWrite(store: Store, setback: Setback): Promise<Write> {
  return jsonWrite(KEY, [...(await readSetbacks(store)), setback]);
}

export async function wasRecovered(store: Pick<Store, 'get'>, index: number): Promise<boolean> {
  return (await readSetbacks(store)).some(({ from, to }) => from <= index && index < to);
}
