import { chainTag } from '../../../proofs/anchor/names.js';
import { hexToBytes, toHex } from '../../../proofs/encoding.js';
import { AnchorlogError, quote } from '../../../proofs/errors.js';
import { checkLinkedRecord } from '../../../proofs/hosted/linked-record.js';
import { Problem } from '../../service/http/problem.js';
import type { Store, Write } from '../../store/store.js';
import type { Tree } from '../../tree/tree.js';
import { hostedProfile } from '../link/profiles.js';
import { prefixRange, tenantNames } from '../storage/layout.js';
import {
  contentIdOf,
  expiredCount,
  getContent,
  getRecord,
  parseRecord,
  type ChainRow,
  type StoredRecord,
} from '../storage/rows.js';
import { termWriter } from '../storage/terms.js';
import { commitsTo } from '../../tree/anchor-rows.js';
import type { Tenant, Tenants } from '../tenant.js';

/** A problem that `fsck` found in the hosted records. */
export interface HostedFault {
  what: string;
  /** The writes that repair it. Absent if it cannot be repaired. */
  repairWrites?: Write[];
  /** Set if nothing is damaged, but the chain has anchors whose records were lost in a restore or a recovery. */
  isLoss?: boolean;
}

/** Turns an error about a damaged row into the text of a fault. Other errors, a wrong master key too, are rethrown. */
export function describeDamage(error: unknown): string {
  if (error instanceof Problem || (error instanceof AnchorlogError && error.code !== 'bad-key'))
    return error.message.replace(/ in the log's store.*/, '');
  throw error;
}

/**
 * Decrypts every record and all content, and checks each record against its anchor and its index entries. With
 * `lossesOnly`, it reads no record, and only compares each chain's length with that of its latest anchor.
 */
export async function* findHostedFaults(
  tree: Tree,
  tenants: Tenants,
  { lossesOnly = false } = {},
): AsyncGenerator<HostedFault> {
  for await (const name of tenantNames(tree.store)) {
    try {
      const tenant = await tenants.find(name, tree.store);
      if (!tenant) continue;
      for await (const { key, value } of tree.store.entries(prefixRange(tenant.layout.chain()))) {
        const row = tenant.openJson<ChainRow>(key, value, 'a chain');
        const subject = `the chain ${quote(row.name)} of the tenant ${name}`;
        const anchored = (await tree.anchors.latest(chainTag(name, row.name), tree.size))?.anchor.length ?? 0;
        if (anchored > row.length)
          yield { what: `${subject} has lost its records ${row.length + 1} to ${anchored}`, isLoss: true };
        if (lossesOnly) continue;
        for await (const fault of findChainFaults(tree, tenant, row))
          yield { ...fault, what: `in ${subject}, ${fault.what}` };
      }
    } catch (error) {
      yield { what: `of the tenant ${name}, ${describeDamage(error)}` };
    }
  }
}

async function* findChainFaults(tree: Tree, tenant: Tenant, row: ChainRow): AsyncGenerator<HostedFault> {
  const profile = hostedProfile(row.profile);
  const [tag, chainId] = [chainTag(tenant.name, row.name), tenant.layout.chainId(row.name)];
  const termWrites = termWriter(tenant, row.name);
  if (expiredCount(row) === row.length) {
    // No record is left to check the head by, and the next one will link to it.
    const anchor = await tree.anchors.at(tag, row.length);
    if (!anchor || !commitsTo(anchor, tag, row.length, hexToBytes(row.head)))
      yield { what: 'the head is not what was anchored' };
  }
  for (let position = expiredCount(row) + 1; position <= row.length; position++) {
    try {
      const stored = await getRecord(tenant, tree.store, { chainId, position });
      const record = parseRecord(stored);
      const { head } = checkLinkedRecord(profile.rules, record, `record ${position}`);
      const anchor = await tree.anchors.at(tag, position);
      const isAnchored = anchor?.index === stored.index && commitsTo(anchor, tag, position, head);
      if (!isAnchored || (position === row.length && toHex(head) !== row.head))
        yield { what: `record ${position} is not what was anchored` };

      const terms = termWrites(stored, profile.facets(record));
      const found = await tree.store.getMany(terms.map(({ key }) => key));
      if (found.includes(undefined)) yield { what: `record ${position} is missing from an index`, repairWrites: terms };
      for (const field of stored.fields) yield* findContentFaults(tree.store, tenant, stored, head, field);
    } catch (error) {
      yield { what: describeDamage(error) };
    }
  }
}

/** Checks that one field's content can be decrypted, and that it is stored if and only if the age index lists it. */
export async function* findContentFaults(
  store: Store,
  tenant: Tenant,
  record: StoredRecord,
  head: Uint8Array,
  field: string,
): AsyncGenerator<HostedFault> {
  const id = contentIdOf(tenant, record, field);
  const [key, ageKey] = [tenant.layout.content(...id), tenant.layout.age(...id)];
  const subject = `the content of record ${record.id.position}`;
  const content = await getContent(tenant, store, record, head, field).catch((error: unknown) => describeDamage(error));
  const isInAgeIndex = (await store.get(ageKey)) !== undefined;
  if (typeof content === 'string' || (!content && isInAgeIndex)) {
    const mend = [key, ageKey].map((deletedKey) => ({ key: deletedKey, value: undefined }));
    yield {
      what: `${subject} is missing or damaged, and can only be erased`,
      repairWrites: [...mend, { key: tenant.layout.unpurged(...id), value: Buffer.of() }],
    };
  } else if (content && !isInAgeIndex) {
    yield {
      what: `${subject} is not listed by age, and would never expire`,
      repairWrites: [{ key: ageKey, value: Buffer.of() }],
    };
  }
}
