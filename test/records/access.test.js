import t from 'tap';
import { aatChain } from '../support/chains.js';
import { ALL_SCOPES, entry, event, member, openHost } from '../support/hosted.js';
import { anchor, isProblem, range } from '../support/log-harness.js';
import { call } from '../support/servers.js';

const host = await openHost(t);
const { writer, admin, events } = host;
const day = (number) => `2026-01-0${number}T00:00:00.000000000Z`;
await writer.appendNhe(
  's',
  range(3, (slot) => entry({ content: 'the reasoning', timestamp: day(slot + 1) })),
);
await writer.append('a', event());

const ROUTES = {
  read: [(who) => who.read('s'), (who) => who.ask('/v1/records?chain=s')],
  proof: [(who) => who.proof('s', 1)],
  content: [(who) => who.content('s', 1)],
  redact: [(who) => who.redact('s', 3)],
  append: [(who) => who.appendNhe('s', entry())],
  admin: [(who) => who.settings({})],
};
const revoke = ({ id }) => call(`${host.url}/v1/tokens/${id}`, { method: 'DELETE', token: admin.token });

t.test('no scope implies another', async (t) => {
  for (const [scope, routes] of Object.entries(ROUTES)) {
    const lacking = await member(host, { scopes: [...ALL_SCOPES, 'admin'].filter((other) => other !== scope) });
    for (const route of routes) isProblem(t, await route(lacking), 403, 'missing-scope', scope);
  }
  for (const path of ['/v1/chains', '/v1/records', '/v1/settings', '/v1/chains/s/records']) {
    isProblem(t, await call(host.url + path), 401, 'no-token');
    isProblem(t, await call(host.url + path, { token: host.operatorToken }), 403, 'missing-scope');
  }
});

t.test("another tenant's chain is like one that nobody has", async (t) => {
  for (const tenant of ['acm', 'acme.b']) {
    const stranger = await member(host, { tenant });
    for (const isHosting of [false, true]) {
      if (isHosting) await stranger.append('own', event());
      for (const ask of ['read', 'proof', 'content', 'redact']) {
        const [theirs, nobodys] = await Promise.all(
          ['s', 'none'].map((chain) => stranger[ask](chain, ask === 'read' ? '' : 1)),
        );
        t.same([theirs.status, theirs.text], [404, nobodys.text], ask);
      }
      t.same((await stranger.ask('/v1/records?task=req_1')).json.records, []);
      t.same(
        (await stranger.ask('/v1/chains')).json.chains.map(({ chain }) => chain).sort(),
        isHosting ? ['_events', 'own'] : [],
      );
    }
    t.match((await stranger.appendNhe('s', entry())).json.records, [{ entry_index: 0 }], 'it gets a chain of its own');
  }
  t.equal((await writer.content('s', 1)).status, 200);
});

t.test('a record that is copied to another tenant is refused', async (t) => {
  const thief = await member(host, { tenant: 'thief' });
  t.match(await thief.append('a', await writer.records('a')), { status: 422, json: { detail: /"tenant"/ } });
  t.equal((await thief.append('t', aatChain(1, { chain_id: 't', tenant: 'thief' }))).status, 200);
});

t.test('a token is limited to chains, for anchoring too', async (t) => {
  const limited = await member(host, { chains: ['a', 'free'] });
  for (const route of Object.values(ROUTES).flat().slice(0, -1))
    isProblem(t, await route(limited), 403, 'outside-limits');
  isProblem(t, await limited.read('_events'), 403, 'outside-limits');
  isProblem(
    t,
    await limited.ask('/v1/anchors', { json: [anchor('free', 1), anchor('other', 1)] }),
    403,
    'outside-limits',
  );
  isProblem(t, await limited.ask('/v1/anchors/other'), 403, 'outside-limits');
  t.equal((await limited.ask('/v1/anchors', { json: anchor('free', 1) })).status, 200);
  t.same((await limited.ask('/v1/chains')).json.chains, [{ chain: 'a', profile: 'aat-ref-1', length: 1, lost: 0 }]);
  t.same(
    (await limited.ask('/v1/records')).json.records.map(({ chain }) => chain),
    ['a'],
  );
  const wide = { tenant: 'acme', scopes: ['admin'], chains: ['a'] };
  isProblem(t, await admin.ask('/v1/tokens', { json: wide }), 422, 'bad-limits');
});

t.test('a token is limited to a window of record times', async (t) => {
  const scopes = ['read', 'proof', 'content', 'redact'];
  const limited = await member(host, { scopes, records_from: day(2), records_until: day(3) });
  t.same(
    (await limited.records('s')).map(({ entry_index }) => entry_index),
    [1],
  );
  t.same(
    (await limited.ask('/v1/records?since=2020-01-01T00:00:00Z')).json.records.map(({ position }) => position),
    [2],
  );
  for (const ask of ['proof', 'content', 'redact']) {
    for (const position of [1, 3]) isProblem(t, await limited[ask]('s', position), 403, 'outside-limits');
  }
  t.equal(
    (await limited.proof('s', 2, '?with_next=true')).json.next,
    null,
    'a proof does not show a neighbour outside it',
  );
  const { next } = (await writer.ask('/v1/records?limit=1')).json;
  t.same((await limited.ask(`/v1/records?cursor=${next}`)).json.records.length, 1, "nor does another's cursor");
});

t.test('a token is limited to a purpose, which the events record', async (t) => {
  const limited = await member(host, { purpose: 'SOC 2 review' });
  isProblem(t, await limited.content('s', 1), 403, 'outside-limits');
  isProblem(t, await limited.content('s', 1, '?purpose=marketing'), 403, 'outside-limits');
  t.equal((await limited.content('s', 1, '?purpose=SOC%202%20review')).status, 200);
  t.match((await events('content.read')).at(-1), {
    actor: { id: limited.id },
    authority: { purpose: 'SOC 2 review' },
    details: { position: 1 },
  });
});

t.test('expired access and a revoked reviewer are refused, and on record', async (t) => {
  const reviewer = await member(host, { scopes: ['read'] });
  t.equal((await reviewer.read('s')).status, 200);
  await revoke(reviewer);
  await revoke(reviewer);
  isProblem(t, await reviewer.read('s'), 401, 'bad-token');
  const about = (await writer.records('_events')).filter((record) => JSON.stringify(record).includes(reviewer.id));
  t.same(
    about.map(({ event_type }) => event_type),
    ['token.granted', 'records.exported', 'token.revoked', 'access.denied'],
  );
  t.match(about[2].actor, { id: admin.id });

  const brief = await member(host, { expires_at: new Date(Date.now() + 3_600_000).toISOString() });
  const { now } = Date;
  Date.now = () => now() + 3_601_000;
  const late = await brief.content('s', 1).finally(() => (Date.now = now));
  t.match(late, { status: 401, json: { detail: /expired/ } });
  t.match((await events('access.denied')).at(-1), { actor: { id: brief.id }, outcome: { state: 'denied' } });
});

t.test('the events begin with the first record, and hold what came before it', async (t) => {
  const late = await member(host, { tenant: 'late', scopes: [...ALL_SCOPES, 'admin'] });
  const before = await host.size();
  await late.settings({ content_retention_seconds: 5 });
  await (await member(host, { tenant: 'late', scopes: ['proof'] })).read('x');
  t.equal(await host.size(), before);
  await late.append('x', event());
  const types = (await late.records('_events')).map(({ event_type }) => event_type);
  t.same(types, ['hosting.started', 'token.granted', 'settings.changed', 'token.granted', 'records.exported']);
  t.notMatch((await writer.read('_events')).text, /the reasoning|req_1|task_1/, "events hold no record's data");
});

t.test('denials cannot flood the events, and are all counted', async (t) => {
  const owner = await member(host, { tenant: 'flooded' });
  await owner.append('x', event());
  const [loud, quiet] = await Promise.all(range(2, () => member(host, { tenant: 'flooded', scopes: ['proof'] })));
  await Promise.all(range(100, () => loud.read('x')));
  await quiet.content('x', 1);
  host.clock.ahead += 3_600_000;
  await host.housekeeping.round();
  const denied = (await owner.records('_events')).filter(({ event_type }) => event_type === 'access.denied');
  t.same(
    denied.map(({ actor }) => actor.id),
    [...range(5, () => loud.id), quiet.id, 'log'],
  );
  t.hasStrict(denied.at(-1).details, { count: 95, by_token: { [loud.id]: 95 } });
});

t.test('a retry is no way to test a guess at content', async (t) => {
  const [record] = await writer.records('s');
  const guesser = await member(host, { scopes: ['append', 'proof'] });
  for (const base of [
    { ...record, entry_hash: undefined, content_hash: undefined },
    { ...record, content_hash: undefined },
    record,
  ]) {
    const [right, wrong] = await Promise.all(
      ['the reasoning', 'the seasoning'].map((content) => guesser.appendNhe('s', { ...base, content })),
    );
    t.equal(right.status, wrong.status);
  }
  await writer.appendNhe('keyed', entry({ content: 'approve' }), 'req_1');
  for (const content of ['approve', 'decline']) {
    isProblem(t, await guesser.appendNhe('keyed', entry({ content }), 'req_1'), 422, 'idempotency-conflict');
  }
  await guesser.proof('keyed', 1);
  t.match((await events('proof.read')).at(-1), { actor: { id: guesser.id }, details: { position: 1 } });
});

t.test('while nothing can be put on record, nothing is given out, and a token can still be revoked', async (t) => {
  const reviewer = await member(host);
  host.log.beginStop();
  for (const route of [...ROUTES.read, ...ROUTES.content]) isProblem(t, await route(writer), 503, 'stopping');
  t.equal((await revoke(reviewer)).status, 204);
  isProblem(t, await reviewer.proof('s', 1), 401, 'bad-token');
  await host.close();
  const again = await openHost(t, host.made);
  t.equal((await again.events('token.revoked')).at(-1).action.resource, reviewer.id);
});

t.test("a limited token gets the tenant's key only to anchor", async (t) => {
  const host = await openHost(t);
  const keyFor = async (scopes, limits) => (await member(host, { scopes, ...limits })).ask('/v1/tenant-key');
  const time = '2030-01-01T00:00:00Z';
  for (const limits of [{ chains: ['a'] }, { records_from: time }, { records_until: time }]) {
    isProblem(t, await keyFor(['read'], limits), 403, 'outside-limits');
    t.equal((await keyFor(['read', 'anchor'], limits)).status, 200);
  }
  t.equal((await keyFor(['read'])).status, 200);
});

t.test('a token for a file anchors its later generations, and reads no other hosted chain', async (t) => {
  const host = await openHost(t);
  const limited = await member(host, { chains: ['app.log', 'db.log#2'] });
  const anchorAs = (chain) =>
    limited.ask('/v1/anchors', { json: { chain, profile: 'lines', length: 1, head: '0'.repeat(64) } });
  const storedOf = (chain) => limited.ask(`/v1/anchors/${encodeURIComponent(chain)}`);
  const allowed = ['app.log', 'app.log#2', 'app.log#3', 'db.log#2'];
  for (const chain of allowed)
    t.strictSame([(await anchorAs(chain)).status, (await storedOf(chain)).status], [200, 200], chain);
  for (const chain of ['app.log#1', 'app.log#02', 'app.log#2#2', 'app.log2', 'db.log', 'db.log#3', 'db.log#2#2'])
    t.strictSame([(await anchorAs(chain)).status, (await storedOf(chain)).status], [403, 403], chain);
  t.strictSame(
    (await limited.ask('/v1/chain-names')).json.chains.map(({ name }) => name),
    allowed,
  );
  await host.writer.append('app.log#9', event());
  isProblem(t, await limited.read('app.log#9'), 403, 'outside-limits');
});
