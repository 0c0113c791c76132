import { hash } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { SCOPES } from '../../../dist/src/log/auth/grant.js';
import { StoreError } from '../../../dist/src/store/store.js';
import { ALL_SCOPES, entry, event, member, openHost } from '../../support/hosted.js';
import { anchor, headOf, range, tagOf } from '../../support/log-harness.js';
import { makeLog, policyText, startStack } from '../../support/servers.js';
import { Contract } from './contract.js';

const tenants = { slow: { rate_limit: { items: 2, per_seconds: 3600 } } };
const { log, witness } = await startStack(t, { config: { tenants } });
const contract = await Contract.of(log);
const { token } = await member(log, { scopes: [...ALL_SCOPES, 'publish', 'admin'] });
const [tag, tenant] = [tagOf('orders'), tagOf('orders').slice(0, 32)];
const ask = contract.client(log, { token, tag, tenant });
const base64 = (text) => Buffer.from(text, 'latin1').toString('base64');
const COSE = 'application/cose';

/** A sound request for each operation, once the first tests have made what they name. */
const SOUND = {
  addAnchors: { json: anchor('orders', 1) },
  getStoredAnchors: { chain: 'orders' },
  addEntries: { json: [base64('one')] },
  addEntry: { body: 'one' },
  appendRecords: { chain: 'a/b é', json: event() },
  exportRecords: { chain: 'a/b é' },
  getRecordProof: { chain: 'a/b é', position: 1 },
  getContent: { chain: 'model', position: 1 },
  redactContent: { chain: 'model', position: 4, json: { reason: 'asked' } },
  changeSettings: { json: {} },
  getTile: { level: 0, index: '000' },
  getPartialTile: { level: 0, index: '000', width: 1 },
  getProof: { index: 0 },
  getInclusion: { index: 0 },
  getConsistency: { from: 1 },
  getStatus: { tag },
  getStatuses: { tags: tag },
  getHistory: { tag },
  getTimeline: { tag },
  getRoster: { tenant },
  getRosterTags: { tenant },
  createToken: { json: { tenant: 'acme', scopes: ['read'] } },
  revokeToken: { id: (await member(log)).id },
  confirmToken: { id: (await member(log)).id },
};

t.test('anchors and entries', async (t) => {
  const after = { length: 1, head: headOf(1) };
  await ask(t, 'addAnchors', 200, { json: anchor('orders', 1, { after: null }) });
  await ask(t, 'addAnchors', 202, { json: [anchor('orders', 3, { after })], wait: 'stored' });
  await ask(t, 'addAnchors', '409 head-conflict', { json: anchor('orders', 4, { after }) });
  await ask(t, 'addAnchors', '409 stale-length', { json: anchor('orders', 2) });
  await ask(t, 'addAnchors', '409 profile-conflict', { json: anchor('orders', 4, { profile: 'other' }) });
  await ask(t, 'addAnchors', '422 reserved-chain', { json: anchor('_events', 1) });
  await ask(t, 'addAnchors', '400 bad-request', { body: '{' });
  await ask(t, 'getStoredAnchors', 200, { chain: 'orders', after: 1 });

  await ask(t, 'addEntries', 202, { json: [base64('one')], wait: 'stored' });
  await ask(t, 'addEntries', 200, { json: range(300, (index) => base64(`entry ${index}`)) });
  await ask(t, 'addEntries', '422 reserved-entry', { json: [base64('\xffanchor\x01')] });
  await ask(t, 'addEntries', '413 too-large', { json: range(10_001, () => 'AAAA') });
  await ask(t, 'addEntry', 200, { body: 'raw' });
  await ask(t, 'addEntry', '413 too-large', { body: Buffer.alloc(65_536) });
});

t.test('the tree, statuses and rosters', async (t) => {
  await ask(t, 'getCheckpoint', 200);
  t.ok((await ask(t, 'getCosigned', 200)).json.checkpoints.length > 0);
  for (const level of [0, 'entries']) {
    await ask(t, 'getTile', 200, { level, index: '000' });
    await ask(t, 'getTile', '404 not-found', { level, index: '001' });
    await ask(t, 'getPartialTile', 200, { level, index: '001', width: 3 });
    await ask(t, 'getPartialTile', '404 not-found', { level, index: '001', width: 255 });
  }
  for (const accept of [undefined, COSE]) {
    const answers = [
      await ask(t, 'getProof', 200, { index: 0, accept, keys: '00000000' }),
      await ask(t, 'getConsistency', 200, { from: 1, to: 7, accept }),
    ];
    for (const { headers } of answers) t.equal(headers.get('Content-Type') === COSE, accept === COSE);
  }
  await ask(t, 'getProof', '404 not-found', { index: 10_000 });
  await ask(t, 'getConsistency', '400 bad-request', { from: 0, accept: COSE });
  const { leaf_hash } = (await ask(t, 'getInclusion', 200, { index: 2, size: 5 })).json;
  await ask(t, 'getInclusion', 200, { hash: Buffer.from(leaf_hash, 'base64').toString('hex') });
  await ask(t, 'getInclusion', '400 bad-request');

  const question = { nonce: 'ab'.repeat(8), as_of: 2 ** 32 };
  t.type((await ask(t, 'getStatus', 200, question)).json.proof, 'string');
  t.equal((await ask(t, 'getStatus', 200, { tag: tagOf('none') })).json.proof, null);
  for (const after of [0, 3]) await ask(t, 'getTimeline', 200, { after, nonce: question.nonce });
  await ask(t, 'getStatuses', 200, { tags: `${tag},${tagOf('none')}`, nonce: question.nonce });
  await ask(t, 'getRoster', 200, question);
  for (const id of ['getHistory', 'getRosterTags']) await ask(t, id, 200, { after: 0 });
  for (const id of ['getPage', 'getHealth', 'getReadiness', 'getMetrics', 'getDescription']) await ask(t, id, 200);
});

t.test('hosted chains', async (t) => {
  const fields = (...paths) => ({ json: { protected_fields: paths.map((path) => ({ path })) } });
  await ask(t, 'changeSettings', 200, fields('old'));
  await ask(t, 'changeSettings', 200, fields('action.parameters'));
  await ask(t, 'changeSettings', 200, {
    json: { event_types: ['own.type'], content_retention_seconds: 86_400, record_retention_seconds: 86_400 },
  });
  await ask(t, 'changeSettings', '422 invalid-settings', fields('a', 'a.b'));
  await ask(t, 'getSettings', 200);

  const chain = 'a/b é';
  const keyed = { chain, 'Idempotency-Key': 'first' };
  const secret = event({ action: { verb: 'pay', parameters: { sum: 1 } } });
  await ask(t, 'appendRecords', 202, { ...keyed, json: secret, wait: 'stored' });
  await ask(t, 'appendRecords', 200, { chain, json: [event(), event({ more: 1 })], purpose: 'work' });
  await ask(t, 'appendRecords', '422 idempotency-conflict', { ...keyed, json: event() });
  await ask(t, 'appendRecords', '422 invalid-record', { chain, json: {} });
  await ask(t, 'appendRecords', '409 head-conflict', { chain, json: event({ sequence: 9 }) });
  await ask(t, 'appendRecords', '409 hosted-chain', { chain: 'orders', json: event() });
  await ask(t, 'appendRecords', '409 profile-conflict', { chain, profile: 'nhe-1', json: entry() });
  await ask(t, 'appendRecords', '422 reserved-chain', { chain: '_events', json: event() });
  await ask(t, 'addAnchors', '409 hosted-chain', { json: anchor(chain, 9) });
  const entries = [{ content: 'a' }, { content: 'b', content_mode: 'hash-only' }, {}, { content_base64: 'AA==' }];
  await ask(t, 'appendRecords', 200, { chain: 'model', profile: 'nhe-1', json: entries.map(entry) });

  const at = (position, more) => ({ chain: 'model', position, ...more });
  t.ok((await ask(t, 'getContent', 200, at(1))).headers.has('Content-Salt'));
  t.ok((await ask(t, 'getContent', '404 no-content', at(2))).headers.has('Content-Salt'));
  await ask(t, 'getContent', 200, { chain, position: 1, field: 'action.parameters' });
  const json = { reason: 'asked' };
  await ask(t, 'redactContent', '404 no-content', at(3, { json }));
  await ask(t, 'redactContent', 200, at(4, { json }));
  t.equal((await ask(t, 'redactContent', 200, at(4, { json }))).json.event, null);
  await ask(t, 'getContent', '410 erased', at(4));

  for (const name of [chain, 'model', '_events']) {
    t.not((await ask(t, 'exportRecords', 200, { chain: name, from: 1, to: 50 })).text, '');
    for (const position of [1, 3])
      await ask(t, 'getRecordProof', 200, { chain: name, position, with_next: String(position === 1) });
  }
  for (const id of ['exportRecords', 'getRecordProof', 'getContent', 'redactContent'])
    await ask(t, id, '404 not-found', { ...SOUND[id], chain: 'none' });

  t.equal((await ask(t, 'listChains', 200)).json.chains.length, 3);
  t.equal((await ask(t, 'listChainNames', 200, { cursor: 1 })).json.chains.length, 3);
  const { next } = (await ask(t, 'findRecords', 200, { limit: 1 })).json;
  t.equal((await ask(t, 'findRecords', 200, { cursor: next })).json.records.length, 6);
  const filters = { chain, task: 'task_1', actor: 'usr_1', event_type: 'approval.resolved' };
  const window = { since: '2020-01-01T00:00:00+01:00', until: '2999-01-01T00:00:00Z' };
  t.equal((await ask(t, 'findRecords', 200, { ...filters, ...window })).json.records.length, 3);
});

t.test('tokens', async (t) => {
  const wanted = (more) => ({ json: { tenant: 'acme', scopes: ['read'], ...more } });
  const [early, late] = ['2020-01-01T00:00:00Z', '2999-01-01T01:00:00+01:00'];
  const limits = { expires_at: late, chains: ['model'], records_from: early, records_until: late, purpose: 'audit' };
  const made = (await ask(t, 'createToken', 200, wanted(limits))).json;
  await ask(t, 'createToken', '403 other-tenant', wanted({ tenant: 'other' }));
  await ask(t, 'createToken', '422 expired', wanted({ expires_at: early }));
  await ask(t, 'createToken', '422 bad-limits', wanted({ scopes: ['admin'], purpose: 'audit' }));
  await ask(t, 'createToken', '413 too-large', wanted({ purpose: 'x'.repeat(70_000) }));
  for (const token of [made.token, log.operatorToken]) await ask(t, 'getOwnToken', 200, { token });
  await ask(t, 'listChains', '403 outside-limits', { token: made.token });
  await ask(t, 'listChains', 200, { token: made.token, purpose: 'audit' });
  await ask(t, 'confirmToken', 204, { id: made.id });
  await ask(t, 'confirmToken', '404 not-found', { id: '0'.repeat(16) });
  await ask(t, 'revokeToken', 204, { id: made.id });
  await ask(t, 'revokeToken', '404 not-found', { id: '0'.repeat(16) });
  await ask(t, 'listTokens', 200, { token: log.operatorToken });
});

t.test('each operation takes the tokens that it says, and no others', async (t) => {
  const callers = [{ token: log.operatorToken, scheme: 'operatorToken' }];
  for (const scope of SCOPES)
    callers.push({ ...(await member(log, { scopes: [scope] })), scheme: 'tenantToken', scope });

  for (const { operationId: id, security } of contract.operations) {
    const success = ['revokeToken', 'confirmToken'].includes(id) ? 204 : 200;
    const withToken = (token) => ({ ...SOUND[id], token });
    await ask(t, id, security.length > 0 ? '401 no-token' : success, withToken(undefined));
    if (security.length === 0) continue;
    await ask(t, id, '401 bad-token', withToken('unknown'));
    for (const { token, scheme, scope } of callers) {
      const isAllowed = security.some((way) => way[scheme]?.every((needed) => needed === scope));
      await ask(t, id, isAllowed ? success : '403 missing-scope', withToken(token));
    }
  }
});

t.test('a parameter that is not as described is refused', async (t) => {
  for (const { operationId: id, parameters } of contract.operations) {
    for (const { name, ...field } of parameters) {
      const { minimum, exclusiveMinimum = minimum - 1, maximum } = field.schema;
      const values = field.schema.type === 'integer' ? [exclusiveMinimum, maximum + 1] : ['é'.repeat(257)];
      if (field.required && field.in === 'query') values.push(undefined);
      for (const value of values.filter((one) => contract.fieldFaults(name, field, one).length > 0)) {
        const answer = await contract.send(log.url, id, { token, ...SOUND[id], [name]: value });
        const statuses = field.in === 'path' ? [400, 404] : [400];
        t.strictSame(
          [statuses.includes(answer.status), contract.answerFaults(id, answer)],
          [true, []],
          `${id} ${name}`,
        );
        contract.seen.add(`${id} ${answer.status}`);
      }
    }
  }
});

t.test('a tenant past its rate is refused reads of records too', async (t) => {
  const { token } = await member(log, { tenant: 'slow', scopes: [...ALL_SCOPES, 'publish', 'admin'] });
  await ask(t, 'appendRecords', 200, { token, chain: 'model', profile: 'nhe-1', json: entry({ content: 'a' }) });
  await ask(t, 'addEntry', 200, { token, body: 'the last' });
  const limited = contract.operations.filter(({ responses }) =>
    JSON.stringify(responses[429] ?? {}).includes('rate-limited'),
  );
  t.equal(limited.length, 10);
  for (const { operationId: id, path } of limited)
    await ask(t, id, '429 rate-limited', { ...SOUND[id], token, ...(path.includes('{chain}') && { chain: 'model' }) });
});

t.test('the check fails on an answer that differs', async (t) => {
  const real = await ask(t, 'getInclusion', 200, { index: 0 });
  const refusal = await ask(t, 'getOwnToken', '401 no-token', { token: undefined });
  const withJson = (answer, changes) => ({ ...answer, text: JSON.stringify({ ...answer.json, ...changes }) });
  const withHeader = (answer, name, value) => {
    const headers = new Headers(answer.headers);
    headers[value ? 'set' : 'delete'](name, value);
    return { ...answer, headers };
  };
  for (const [id, answer, fault] of [
    ['getInclusion', withJson(real, { more: 1 }), /additional properties/],
    ['getInclusion', withJson(real, { leaf_hash: undefined, leafHash: real.json.leaf_hash }), /'leaf_hash'/],
    ['getInclusion', withJson(real, { size: '1' }), /size must be integer/],
    ['getInclusion', withJson(real, { root: headOf(1) }), /root must match pattern/],
    ['getInclusion', { ...real, status: 201 }, /status 201 is not described/],
    ['getInclusion', withHeader(real, 'Content-Type', 'text/plain'), /text\/plain is not described/],
    ['getInclusion', withHeader(real, 'Retry-After', '1'), /Retry-After is not described/],
    ['getOwnToken', withJson(refusal, { code: 'missing-scope' }), /code must be equal to one of/],
    ['getOwnToken', withHeader(refusal, 'WWW-Authenticate'), /WWW-Authenticate is missing/],
  ]) {
    t.match(contract.answerFaults(id, answer), [fault]);
  }
  t.match(contract.requestFaults('getConsistency', { since: 1 }), [/since is not described/, /from is missing/]);
  const objects = Object.entries(contract.document.components.schemas).filter(([, one]) => one.type === 'object');
  const open = objects.filter(([, one]) => one.additionalProperties !== false).map(([name]) => name);
  t.strictSame(open.sort(), ['AatRecord', 'NewAatRecord'], 'only the records whose further fields are free are open');
});

t.test('a private log that has not heard from its witness', async (t) => {
  await witness.stop();
  const other = await makeLog(t, { config: { read_token_sha256: hash('sha256', 'reader') } });
  writeFileSync(join(other.folder, 'policy'), policyText(other, [witness]));
  const own = await Contract.of(await other.start());
  const ask = own.client(other, { token: (await member(other, { scopes: ['anchor'] })).token });
  await ask(t, 'getReadiness', '503 not-ready');
  await ask(t, 'addAnchors', '503 not-ready', SOUND.addAnchors);

  const reads = own.operations.filter(({ security }) => security.some((way) => way.readToken));
  t.equal(reads.length, 14);
  for (const { operationId: id } of reads) {
    await ask(t, id, '401 no-token', { ...SOUND[id], token: undefined });
    await ask(t, id, '403 missing-scope', { ...SOUND[id], token: other.operatorToken });
    for (const as of [{}, { token: 'reader' }])
      await ask(t, id, id === 'getMetrics' ? 200 : '404 no-checkpoint', { ...SOUND[id], ...as });
  }
  for (const met of own.seen) contract.seen.add(met);
});

t.test('a log whose store fails', async (t) => {
  const host = await openHost(t);
  const ask = contract.client(host, { token: host.writer.token });
  await host.writer.appendNhe('model', entry({ content: 'a' }));
  host.housekeeping.purge = () => Promise.reject(new Error('the disk is full'));
  await ask(t, 'redactContent', 202, { ...SOUND.redactContent, position: 1 });

  host.store.halt(new StoreError('stale', 'it is an old copy'));
  for (const id of [
    'getReadiness',
    'addAnchors',
    'appendRecords',
    'getContent',
    'getStatus',
    'getStatuses',
    'getTimeline',
  ])
    await ask(t, id, '503 halted', SOUND[id]);
});

t.test('every operation was seen to succeed and to refuse', async (t) => {
  t.strictSame(contract.unmet(), []);
});
