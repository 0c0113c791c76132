import type { JsonObject } from '../../proofs/json/strict.js';
import { AAT } from '../../proofs/profiles/aat.js';
import { verifyChain } from '../client/verify.js';
import { sampleChain } from './sample-chain.js';
import { CONTENT, OUTSIDER, OWNER, probe, send, type Reply, type TenantScene } from './tenant-scene.js';
import type { Facts, Test } from './trial.js';

// What one tenant's token, with every scope, can do to another tenant.

const OK = { status: 200 };

/** Even the wording of the refusal must not tell that the chain exists. */
function hidden(id: string, title: string, request: string, shows: string): Test<TenantScene> {
  return {
    id,
    title,
    async run(trial, { owner, outsider }) {
      const unknown = await send(outsider, request.replace(/chains\/\w+/, 'chains/nobodys'));
      const facts = ({ text }: Reply): Facts => ({ data: text.includes(shows), as_if_unknown: text === unknown.text });
      await probe(trial, 'control', owner, request, { ...OK, data: true }, { facts });
      await probe(trial, 'attack', outsider, request, { status: 404, data: false, as_if_unknown: true }, { facts });
    },
  };
}

function unlisted(id: string, title: string, request: string, shows: string): Test<TenantScene> {
  return {
    id,
    title,
    async run(trial, { owner, outsider }) {
      const facts = ({ text }: Reply): Facts => ({ data: text.includes(shows) });
      await probe(trial, 'control', owner, request, { ...OK, data: true }, { facts });
      await probe(trial, 'attack', outsider, request, { ...OK, data: false }, { facts });
    },
  };
}

export const TENANT_TESTS: readonly Test<TenantScene>[] = [
  hidden('read-records', "Read another tenant's records", 'GET /v1/chains/payments/records', 'ticket/1'),
  hidden('read-proof', "Get a proof of another tenant's record", 'GET /v1/chains/payments/records/1/proof', 'ticket/1'),
  hidden('read-content', "Read another tenant's content", 'GET /v1/chains/thoughts/records/1/content', CONTENT),
  unlisted('list-chains', "List another tenant's chains", 'GET /v1/chains', 'payments'),
  unlisted('search', "Search another tenant's records", 'GET /v1/records?task=task_1', 'ticket/1'),
  {
    id: 'erase-content',
    title: "Erase another tenant's content",
    async run(trial, { owner, outsider }) {
      const [entry, json] = ['/v1/chains/thoughts/records/2', { reason: 'a test' }];
      await probe(trial, 'attack', outsider, `POST ${entry}/redact`, { status: 404 }, { json });
      await probe(trial, 'control', owner, `GET ${entry}/content`, OK);
      const facts = ({ json }: Reply): Facts => ({ erased: (json.erased as unknown[] | undefined)?.length });
      await probe(trial, 'control', owner, `POST ${entry}/redact`, { erased: 1 }, { json, facts });
      await probe(trial, 'control', owner, `GET ${entry}/content`, { status: 410 });
    },
  },
  {
    id: 'copy-records',
    title: "Append another tenant's records as one's own",
    async run(trial, { outsider, payments }) {
      const append = (chain: string): string => `POST /v1/chains/${chain}/records`;
      await probe(trial, 'control', outsider, append('sales'), OK, { json: sampleChain(OUTSIDER, 'sales') });
      const facts = ({ json }: Reply): Facts => ({ blames_the_tenant: String(json.detail).includes('"tenant"') });
      const refused = { status: 422, blames_the_tenant: true };
      await probe(trial, 'attack', outsider, append('payments'), refused, { json: payments, facts });
    },
  },
  {
    id: 'write-to-a-chain',
    title: "Append or anchor under the name of another tenant's chain",
    async run(trial, { log, owner, outsider }) {
      const verify = async (chain: string): Promise<Facts> => {
        const { text } = await send(owner, `GET /v1/chains/${chain}/records`);
        return { ...(await verifyChain([Buffer.from(text)], { policy: log.policy, tenant: OWNER, chain })) };
      };
      const intact = (records: number): Facts => ({ verdict: 'verified', records });
      trial.control("The owner's payments, before", intact(6), await verify('payments'));
      trial.control("The owner's thoughts, before", intact(2), await verify('thoughts'));

      // Both are taken, and begin chains of the sender's own.
      const anchor = { chain: 'payments', profile: AAT, length: 7, head: 'ab'.repeat(64) };
      await probe(trial, 'attack', outsider, 'POST /v1/anchors', OK, { json: anchor });
      const json = { request_id: 'req_3', capture_mode: 'action' };
      const facts = ({ json }: Reply): Facts => ({
        index: (json.records as JsonObject[] | undefined)?.[0]?.entry_index,
      });
      const append = 'POST /v1/chains/thoughts/records?profile=nhe-1';
      await probe(trial, 'attack', outsider, append, { ...OK, index: 0 }, { json, facts });
      trial.attack("The owner's payments, after", intact(6), await verify('payments'));
      trial.attack("The owner's thoughts, after", intact(2), await verify('thoughts'));
    },
  },
  {
    id: 'manage-tokens',
    title: "Make, list or revoke another tenant's tokens",
    async run(trial, { log, owner, outsider }) {
      const json = { tenant: OWNER, scopes: ['read'] };
      await probe(trial, 'control', owner, 'POST /v1/tokens', OK, { json });
      await probe(trial, 'attack', outsider, 'POST /v1/tokens', { status: 403, code: 'other-tenant' }, { json });
      const { id } = await log.grant(OWNER, ['read']);
      const facts = ({ text }: Reply): Facts => ({ data: text.includes(id) });
      await probe(trial, 'control', owner, 'GET /v1/tokens', { ...OK, data: true }, { facts });
      await probe(trial, 'attack', outsider, 'GET /v1/tokens', { ...OK, data: false }, { facts });
      await probe(trial, 'attack', outsider, `DELETE /v1/tokens/${id}`, { status: 404 });
      await probe(trial, 'control', owner, `DELETE /v1/tokens/${id}`, { status: 204 });
    },
  },
  {
    id: 'change-retention',
    title: "Shorten another tenant's retention",
    async run(trial, { owner, outsider }) {
      const json = { content_retention_seconds: 3600 };
      const facts = ({ json }: Reply): Facts => ({ retention: json.content_retention_seconds });
      await probe(trial, 'control', outsider, 'PATCH /v1/settings', { ...OK, retention: 3600 }, { json, facts });
      await probe(trial, 'attack', owner, 'GET /v1/settings', { ...OK, retention: null }, { facts });
    },
  },
];
