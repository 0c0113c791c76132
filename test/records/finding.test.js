import t from 'tap';
import { verifyRecordProof } from '../../dist/proofs/index.js';
import { RecordsClient } from '../../dist/src/client/index.js';
import { fullOnly } from '../runner/modes.js';
import { linkNhe } from '../support/chains.js';
import { tamperingProxy } from '../support/cli.js';
import { entry, event, member, openHost } from '../support/hosted.js';
import { isProblem, range } from '../support/log-harness.js';

const host = await openHost(t);
const { writer, policy } = host;
const clientAt = (url) => new RecordsClient({ url, token: writer.token, policy, retries: 0 });
const client = clientAt(host.url);
const all = async (items) => {
  const list = [];
  for await (const item of items) list.push(item);
  return list;
};

t.test('a query finds what a plain filter finds, in order, across pages', async (t) => {
  const time = (second) => new Date(Date.UTC(2026, 0, 1, 0, 0, second)).toISOString();
  const made = range(2400, (n) =>
    event({
      recorded_at: time((n * 7) % 2400),
      task_id: `t${n % 5}`,
      actor: { type: 'human', id: `u${n % 3}` },
      event_type: n % 2 ? 'task.started' : 'task.failed',
    }),
  );
  await client.append('q1', made.slice(0, 2300));
  await client.append('q2', made.slice(2300));
  const everything = made
    .map((record, n) => ({ record, chain: n < 2300 ? 'q1' : 'q2' }))
    .sort((a, b) => a.record.recorded_at.localeCompare(b.record.recorded_at));
  for (const query of [
    {},
    { task: 't1' },
    { actor: 'u2', event_type: 'task.failed' },
    { chain: 'q2' },
    { task: 't0', since: time(100), until: time(200) },
    { task: 'none' },
  ]) {
    const expected = everything.filter(({ chain, record: { task_id, actor, event_type, recorded_at } }) => {
      const { since = '', until = 'z', ...equal } = query;
      const facets = { chain, task: task_id, actor: actor.id, event_type };
      return (
        Object.entries(equal).every(([name, value]) => facets[name] === value) &&
        recorded_at >= since &&
        recorded_at < until
      );
    });
    const times = (found) => found.map(({ record }) => record.recorded_at).join();
    t.equal(times(await all(client.query(query))), times(expected), JSON.stringify(query));
  }
  t.ok((await all(client.query({ chain: '_events', event_type: 'records.queried' }))).length >= 6);
  for (const query of ['task_id=t1', 'limit=0', 'since=yesterday', 'cursor=AAAA', 'task=a&task=b']) {
    isProblem(t, await writer.ask(`/v1/records?${query}`), 400, 'bad-request', query);
  }
});

t.test('chains are listed across pages', fullOnly, async (t) => {
  const many = await member(host, { tenant: 'many' });
  const other = new RecordsClient({ url: host.url, token: many.token });
  for (let from = 0; from < 1000; from += 100)
    await Promise.all(range(100, (n) => many.append(`c${from + n}`, event())));
  t.equal(new Set((await all(other.chains())).map(({ chain }) => chain)).size, 1001);
  await t.rejects(
    all(new RecordsClient({ url: host.url, token: many.token, tenant: 'acme' }).chains()),
    /token is of the tenant/,
  );
});

t.test('a record proof holds, and no change to it does', async (t) => {
  const { records } = await client.append(
    's',
    range(3, (n) => entry({ content: `step ${n}`, model: 'm-1', token_count: 40 })),
    { profile: 'nhe-1' },
  );
  await client.append(
    'twin',
    range(3, () => entry()),
    { profile: 'nhe-1' },
  );
  const [first, middle, last] = await Promise.all(
    [1, 2, 3].map(async (position) => JSON.parse(await client.proof('s', position, { withNext: true }))),
  );
  const check = (proof) => verifyRecordProof(JSON.stringify(proof), policy);
  t.hasStrict(check(middle), { tenant: 'acme', chain: 's', position: 2, record: records[1], next: records[2] });
  t.same([check(first).position, check(last).next], [1, null]);
  t.equal(verifyRecordProof(`\ufeff${JSON.stringify(middle, null, 2).replaceAll('\n', '\r\n')}`, policy).position, 2);

  const forged = linkNhe(records.with(1, { ...records[1], model: 'm-2' }));
  const twin = JSON.parse(await client.proof('twin', 2, { withNext: true }));
  for (const [name, change] of Object.entries({
    'another model': { record: { ...middle.record, model: 'm-2' } },
    'and hashed anew': { record: forged[1] },
    'another tenant': { tenant: 'other' },
    'another chain': { chain: 'twin' },
    'another profile': { profile: 'aat-ref-1' },
    "another record's anchor": { proof: last.proof },
    'no anchor before': { previous: null },
    'another anchor before': { previous: last.previous },
    "another chain's before": { previous: twin.previous },
    'a forged next': { next: { ...middle.next, record: forged[2] } },
    "another chain's next": { next: twin.next },
    'an earlier record as next': { next: { record: first.record, proof: first.proof } },
    "another chain's next anchor": { next_anchor: twin.next_anchor },
    'its own anchor as the next': { next_anchor: first.next_anchor },
    'a next anchor that is no proof': { next_anchor: 7 },
    'no word of a next': { next: undefined },
    'a later format': { format: 'anchorlog/record-proof/v2' },
  })) {
    t.throws(() => check({ ...middle, ...change }), { name: 'AnchorlogError' }, name);
  }
  const otherLog = (await openHost(t)).policy;
  t.throws(() => verifyRecordProof(JSON.stringify(middle), otherLog), { code: 'bad-signature' });
  for (const position of [0, 4]) isProblem(t, await writer.proof('s', position), 404, 'not-found');
});

t.test('a record proof shows the next record only on request', async (t) => {
  await client.append('customers', [event({ task_id: 'mine' }), event({ task_id: 'of-someone-else' })]);
  const text = await client.proof('customers', 1);
  t.notMatch(text, 'of-someone-else');
  t.hasStrict(verifyRecordProof(text, policy), { position: 1, next: null, isFollowed: true });
  t.equal(verifyRecordProof(await client.proof('customers', 2), policy).isFollowed, false);
  t.match(await client.proof('customers', 1, { withNext: true }), 'of-someone-else');
  isProblem(t, await writer.proof('customers', 1, '?with_next=yes'), 400, 'bad-request');
});

t.test('the client believes no log that links, anchors or proves something else', async (t) => {
  const honest = (await writer.append('lie', event({ task_id: 'other' }))).json;
  const lying = async (change) =>
    clientAt(
      await tamperingProxy(t, host.url, async (path, forward) =>
        path.includes('/records') ? { json: await change(forward, path) } : forward(),
      ),
    );
  await t.rejects((await lying(() => honest)).append('lie', event()), /linked something else/);
  await t.rejects(
    (await lying(async (forward) => ({ ...honest, records: (await forward()).json.records }))).append('lie', event()),
    /proved something else/,
  );
  await t.rejects(
    (await lying(async (forward) => ({ ...(await forward()).json, records: [] }))).append('lie', event()),
    /each record/,
  );
  await t.rejects(
    (await lying(async (forward, path) => (await forward(path.replace('/2/', '/1/'))).json)).proof('s', 2),
    /another record/,
  );
  const pushy = await lying(async (forward, path) => (await forward(`${path.split('?')[0]}?with_next=true`)).json);
  t.hasStrict(verifyRecordProof(await pushy.proof('s', 1), policy), { next: null, isFollowed: true });
  await t.rejects(all((await lying(() => ({ records: [], next: 'same' }))).query()), /no page/);
});

t.test('the deepest record that is taken can be read by every way', async (t) => {
  const nested = (levels) => range(levels).reduce((inner) => [inner], 1);
  await client.append('deep', [event(), event({ task_id: 'deep', nested: nested(59) })]);
  t.equal(verifyRecordProof(await client.proof('deep', 1, { withNext: true }), policy).next.task_id, 'deep');
  t.equal((await all(client.query({ task: 'deep' }))).length, 1);
  await t.rejects(client.append('deep', event({ nested: nested(60) })), /nests deeper than 60/);
});
