import type { Description, JsonFormat } from './format.js';
import { valueAt } from './paths.js';
import { describedFormat } from './reader.js';

const RECEIPT_CHAIN = ['credentialSubject', 'chain'];

const AGENT_RECEIPTS: Description = {
  chain: [...RECEIPT_CHAIN, 'chain_id'],
  sequence: [...RECEIPT_CHAIN, 'sequence'],
  time: ['issuanceDate'],
  link: [...RECEIPT_CHAIN, 'previous_receipt_hash'],
  genesis: null,
  omit: [['proof']],
  omit_nulls: true,
  digest_prefix: 'sha256:',
};

/** draft-sharif-agent-audit-trail-06 */
const IETF_AAT: Description = {
  chain: ['session_id'],
  time: ['timestamp'],
  id: ['record_id'],
  parent: ['parent_record_id'],
  link: ['prev_hash'],
  genesis: null,
  omit: [['batch']],
};

function builtIn(name: string, description: Description, recognises: JsonFormat['recognises']): JsonFormat {
  return { ...describedFormat({ profile: name }, description), recognises };
}

export const BUILT_IN_FORMATS: readonly JsonFormat[] = [
  builtIn('json', {}, () => false),
  builtIn('agent-receipts', AGENT_RECEIPTS, (first) => valueAt(first, RECEIPT_CHAIN) !== undefined),
  builtIn('ietf-aat', IETF_AAT, (first) => ['record_id', 'parent_record_id', 'prev_hash'].every((key) => key in first)),
];
