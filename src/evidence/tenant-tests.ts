import type { JsonObject } from '../../proofs/json/strict.js';
import { AAT } from '../../proofs/profiles/aat.js';
import { verifyChain } from '../client/verify.js';
import { sampleChain } from './sample-chain.js';
import { checkRequest, CONTENT, OUTSIDER, OWNER, send, type Reply, type TenantFixture } from './tenant-fixture.js';
import type { Facts, Test } from './test-runner.js';

// Tests that one tenant's token, even with every scope, can neither read nor change what another tenant has.

const OK = { status: 200 };

/**
 * Makes a test that the outsider gets a 404 where the owner gets `ownerText`. The 404 must be the same as for an
 * unknown chain, so that even its wording does not reveal that the chain exists.
 */
function notFoundTest(id: string, title: string, request: string, ownerText: string): Test<TenantFixture> {
  return {
    id,
    title,
    async run(checklist, { owner, outsider }) {
      const unknown = await send(outsider, request.replace(/chains\/\w+/, 'chains/nobodys'));
      const facts = ({ text }: Reply): Facts => ({
        data: text.includes(ownerText),
        as_if_unknown: text === unknown.text,
      });
      await checkRequest(checklist, 'control', owner, request, { ...OK, data: true }, { facts });
      await checkRequest(
        checklist,
        'attack',
        outsider,
        request,
        { status: 404, data: false, as_if_unknown: true },
        { facts },
      );
    },
  };
}

/** Makes a test that a listing has `ownerText` for the owner, but not for the outsider. */
function notListedTest(id: string, title: string, request: string, ownerText: string): Test<TenantFixture> {
  return {
    id,
    title,
    async run(checklist, { owner, outsider }) {
      const facts = ({ text }: Reply): Facts => ({ data: text.includes(ownerText) });
      await checkRequest(checklist, 'control', owner, request, { ...OK, data: true }, { facts });
      await checkRequest(checklist, 'attack', outsider, request, { ...OK, data: false }, { facts });
    },
  };
}

export const TENANT_TESTS: readonly Test<TenantFixture>[] = [
  notFoundTest('read-records', "Read another tenant's records", 'GET /v1/chains/payments/records', 'ticket/1'),
  notFoundTest(
    'read-proof',
    "Get a proof of another tenant's record",
    'GET /v1/chains/payments/records/1/proof',
    'ticket/1',
  ),
  notFoundTest('read-content', "Read another tenant's content", 'GET /v1/chains/thoughts/records/1/content', CONTENT),
  notListedTest('list-chains', "List another tenant's chains", 'GET /v1/chains', 'payments'),
  notListedTest('search', "Search another tenant's records", 'GET /v1/records?task=task_1', 'ticket/1'),
  {
    id: 'erase-content',
    title: "Erase another tenant's content",
    async run(checklist, { owner, outsider }) {
      const [entry, json] = ['/v1/chains/thoughts/records/2', { reason: 'a test' }];
      await checkRequest(checklist, 'attack', outsider, `POST ${entry}/redact`, { status: 404 }, { json });
      await checkRequest(checklist, 'control', owner, `GET ${entry}/content`, OK);
      const facts = ({ json }: Reply): Facts => ({ erased: (json.erased as unknown[] | undefined)?.length });
      await checkRequest(checklist, 'control', owner, `POST ${entry}/redact`, { erased: 1 }, { json, facts });
      await checkRequest(checklist, 'control', owner, `GET ${entry}/content`, { status: 410 });
    },
  },
  {
    id: 'copy-records',
    title: "Append another tenant's records as one's own",
    async run(checklist, { outsider, payments }) {
      const append = (chain: string): string => `POST /v1/chains/${chain}/records`;
      await checkRequest(checklist, 'control', outsider, append('sales'), OK, { json: sampleChain(OUTSIDER, 'sales') });
      const facts = ({ json }: Reply): Facts => ({ blames_the_tenant: String(json.detail).includes('"tenant"') });
      const refused = { status: 422, blames_the_tenant: true };
      await checkRequest(checklist, 'attack', outsider, append('payments'), refused, { json: payments, facts });
    },
  },
  {
    id: 'write-to-a-chain',
    title: "Append or anchor under the name of another tenant's chain",
    async run(checklist, { log, owner, outsider }) {
      const verify = async (chain: string): Promise<Facts> => {
        const { text } = await send(owner, `GET /v1/chains/${chain}/records`);
        return { ...(await verifyChain([Buffer.from(text)], { policy: log.policy, tenant: OWNER, chain })) };
      };
      const intact = (records: number): Facts => ({ verdict: 'verified', records });
      checklist.control("The owner's payments, before", intact(6), await verify('payments'));
      checklist.control("The owner's thoughts, before", intact(2), await verify('thoughts'));

      // The log accepts both requests, but they start chains of the outsider's own and leave the owner's unchanged.
      const anchor = { chain: 'payments', profile: AAT, length: 7, head: 'ab'.repeat(64) };
      await checkRequest(checklist, 'attack', outsider, 'POST /v1/anchors', OK, { json: anchor });
      const json = { request_id: 'req_3', capture_mode: 'action' };
      const facts = ({ json }: Reply): Facts => ({
        index: (json.records as JsonObject[] | undefined)?.[0]?.entry_index,
      });
      const append = 'POST /v1/chains/thoughts/records?profile=nhe-1';
      await checkRequest(checklist, 'attack', outsider, append, { ...OK, index: 0 }, { json, facts });
      checklist.attack("The owner's payments, after", intact(6), await verify('payments'));
      checklist.attack("The owner's thoughts, after", intact(2), await verify('thoughts'));
    },
  },
  {
    id: 'manage-tokens',
    title: "Make, list or revoke another tenant's tokens",
    async run(checklist, { log, owner, outsider }) {
      const json = { tenant: OWNER, scopes: ['read'] };
      await checkRequest(checklist, 'control', owner, 'POST /v1/tokens', OK, { json });
      await checkRequest(
        checklist,
        'attack',
        outsider,
        'POST /v1/tokens',
        { status: 403, code: 'other-tenant' },
        { json },
      );
      const { id } = await log.grant(OWNER, ['read']);
      const facts = ({ text }: Reply): Facts => ({ data: text.includes(id) });
      await checkRequest(checklist, 'control', owner, 'GET /v1/tokens', { ...OK, data: true }, { facts });
      await checkRequest(checklist, 'attack', outsider, 'GET /v1/tokens', { ...OK, data: false }, { facts });
      await checkRequest(checklist, 'attack', outsider, `DELETE /v1/tokens/${id}`, { status: 404 });
      await checkRequest(checklist, 'control', owner, `DELETE /v1/tokens/${id}`, { status: 204 });
    },
  },
  {
    id: 'change-retention',
    title: "Shorten another tenant's retention",
    async run(checklist, { owner, outsider }) {
      const json = { content_retention_seconds: 3600 };
      const facts = ({ json }: Reply): Facts => ({ retention: json.content_retention_seconds });
      await checkRequest(
        checklist,
        'control',
        outsider,
        'PATCH /v1/settings',
        { ...OK, retention: 3600 },
        { json, facts },
      );
      await checkRequest(checklist, 'attack', owner, 'GET /v1/settings', { ...OK, retention: null }, { facts });
    },
  },
];
