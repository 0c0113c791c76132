// What is sent.
import { randomBytes } from 'node:crypto';
import { aatRecord } from '../support/chains.js';

export const ENTRY_BYTES = 100;

let [pool, used] = [Buffer.of(), 0];

function random(length) {
  if (used + length > pool.length) [pool, used] = [randomBytes(1 << 20), 0];
  return pool.subarray(used, (used += length));
}

/** Random, so that it is unique and does not compress. The first byte keeps it from starting like an anchor. */
export function entry() {
  return random(ENTRY_BYTES).fill(0x65, 0, 1);
}

export function entryBatch(count) {
  return JSON.stringify(Array.from({ length: count }, () => entry().toString('base64')));
}

/** Chains that grow by one record at a time. Each anchor names the one before it, as our client's do. */
export class Chains {
  #prefix;
  #lengths = [];
  #heads = [];

  constructor(prefix) {
    this.#prefix = prefix;
  }

  next(chain) {
    const [length = 0, before, head] = [this.#lengths[chain], this.#heads[chain], random(32).toString('hex')];
    [this.#lengths[chain], this.#heads[chain]] = [length + 1, head];
    const after = before ? `{"length":${length},"head":"${before}"}` : 'null';
    return `{"chain":"${this.name(chain)}","profile":"nhe-1","length":${length + 1},"head":"${head}","after":${after}}`;
  }

  /** The next anchor of each of `count` chains. */
  batch(first, count) {
    return `[${Array.from({ length: count }, (_, offset) => this.next(first + offset))}]`;
  }

  name(chain) {
    return `${this.#prefix}-${chain}`;
  }
}

/** About 1 kB once it is linked, nested, and with its keys in no order. */
export function auditRecord(sequence) {
  const digest = `sha256:${random(32).toString('hex')}`;
  const record = aatRecord(sequence, { task_id: `task_${sequence >> 3}` });
  return {
    ...record,
    action: { ...record.action, parameters_digest: digest, consequence: 'transfer' },
    authority: { ...record.authority, attributes: { region: 'eu-west', amount: sequence * 1.25, trusted: true } },
    outcome: { state: 'completed', receipt_ref: `receipt_${sequence}` },
    evidence_refs: [`evidence://receipt_${sequence}`, `ticket://${sequence % 977}`],
    release: { software: 'shop 4.2.1', model: 'model-large', adapter: 'bank-2' },
  };
}
