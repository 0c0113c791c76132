import { hash } from 'node:crypto';
import t from 'tap';
import { verifyChain } from '../../dist/src/client/index.js';
import { aatChain, aatRecord, linkAat, linkNhe, nheChain } from '../support/chains.js';
import { entry, event, member, openHost } from '../support/hosted.js';
import { anchor, isProblem, range } from '../support/log-harness.js';
import { levelOnly } from '../support/postgres.js';

const host = await openHost(t);
const { writer, admin } = host;
const verify = async (chain) =>
  verifyChain([(await writer.read(chain)).bytes], {
    policy: host.policy,
    log: host.url,
    tenant: 'acme',
    chain,
    trustLog: true,
  });

t.test('the log links aat-ref-1 records, with the tenant and 128 random bits inside the hash', async (t) => {
  const { status, json } = await writer.append('a', [event(), event()]);
  t.equal(status, 200);
  t.same(json.records, linkAat(json.records), 'as the specification hashes them');
  t.match(json.records[1], {
    chain_id: 'a',
    sequence: 2,
    tenant: 'acme',
    schema_version: 'aat-ref-1',
    anchorlog_nonce: /^[0-9a-f]{32}$/,
  });
  t.not(json.records[0].anchorlog_nonce, json.records[1].anchorlog_nonce);
  t.same(json.indexes, [0, 1], 'each has an anchor of its own');
  t.equal((await writer.append('a', event())).json.records[0].previous_hash, json.records[1].hash);
  t.hasStrict(await verify('a'), { verdict: 'verified', records: 3 });
  t.same(await writer.records('a', '?from=2&to=2'), [json.records[1]]);
  t.hasStrict(await verify('_events'), { verdict: 'verified' }, 'the events hold their own export');
});

t.test('the log links nhe-1 entries, and salts what it hashes', async (t) => {
  const salt = '00112233445566778899aabbccddeeff';
  const { records } = (
    await writer.appendNhe('agent/β', [
      entry({ content: 'thïnk', model: 'm' }),
      entry({ content_base64: 'AP8=', content_salt: salt, content_mode: 'hash-only' }),
      entry({ content: 'dropped', content_mode: 'none' }),
      entry({ content_hash: 'ab'.repeat(32), byte_count: 7, content_salt: salt }),
      entry(),
    ])
  ).json;
  t.same(records, linkNhe(records));
  t.same(
    records.map(({ content_mode, byte_count }) => `${content_mode} ${byte_count}`),
    ['full 6', 'hash-only 2', 'none 7', 'hash-only 7', 'none 0'],
  );
  t.equal(records[1].content_hash, hash('sha256', Buffer.from(`${salt}00ff`, 'hex')));

  const { text, headers } = await writer.content('agent/β', 1);
  t.equal(text, 'thïnk');
  t.equal(
    records[0].content_hash,
    hash('sha256', Buffer.concat([Buffer.from(headers.get('Content-Salt'), 'hex'), Buffer.from(text)])),
  );
  t.not(records[0].content_hash, hash('sha256', text));
  for (const position of [2, 3, 4]) isProblem(t, await writer.content('agent/β', position), 404, 'no-content');
  t.equal((await writer.content('agent/β', 4)).headers.get('Content-Salt'), salt, 'a salt alone is kept');
  t.hasStrict(await verify('agent/β'), { verdict: 'verified', records: 5 });
});

t.test('what the writer linked is kept as it is', async (t) => {
  const [records, entries] = [aatChain(3), nheChain(3)];
  t.same((await writer.append('ach_1', records)).json.records, records);
  t.same(await writer.records('ach_1'), records);
  t.same((await writer.appendNhe(entries[0].subject_id, entries)).json.records, entries);
});

t.test('what comes back is exactly what was hashed', async (t) => {
  const odd = JSON.parse(
    '{"__proto__":{"x":1},"toJSON":"\\u0000","😀":1e21,"\\uffff":"\\u2028\\ud83d\\ude00\\r\\n","":[0.1,null],"10":1,"9":2}',
  );
  const recorded_at = '2026-09-20T14:06:31.123456789+02:00';
  const [linked] = (await writer.append('100% ödd/?#', event({ odd, recorded_at }))).json.records;
  const [read] = await writer.records('100% ödd/?#');
  t.same(Object.entries(read.odd).sort(), Object.entries(odd).sort());
  t.same([read.recorded_at, read.hash], [recorded_at, linked.hash]);
  t.hasStrict(await verify('100% ödd/?#'), { verdict: 'verified' });
});

t.test('a bad record is refused with its field named, and its batch with it', async (t) => {
  const before = await host.size();
  for (const [fields, named] of [
    [{ event_type: 'made.up' }, /"event_type" is "made.up", which vocabulary 1.0 lacks/],
    [{ event_type: 'token.revoked' }, /"event_type"/],
    [{ outcome: { state: 'success' } }, /"outcome.state"/],
    [{ actor: { type: 'agent' } }, /"actor.id"/],
    [{ task_id: null }, /"task_id"/],
    [{ tenant: 'other' }, /"tenant"/],
    [{ chain_id: 'other' }, /"chain_id"/],
    [{ schema_version: 'aat-ref-2' }, /"schema_version"/],
    [{ recorded_at: '2026-02-30T00:00:00Z' }, /"recorded_at"/],
    [{ hash: 'a'.repeat(128) }, /"hash" is not the hash/],
    [{ anchorlog_nonce: 'mine' }, /"anchorlog_nonce"/],
    [{ event_type: 'record.corrected', corrects: 2 }, /"corrects"/],
  ]) {
    t.match(await writer.append('bad', [event(), event(fields)]), {
      status: 422,
      json: { detail: new RegExp(`^item 1: .*${named.source}`) },
    });
  }
  for (const [fields, named] of [
    [{ capture_mode: 'dream' }, /"capture_mode"/],
    [{ extra: 1 }, /"extra"/],
    [{ content_mode: 'full' }, /neither "content"/],
    [{ content: 'secret', byte_count: 1 }, /^"byte_count" does not fit its content$/],
    [{ content: 'secret', content_hash: 'a'.repeat(64) }, /^"content_hash" does not fit its content$/],
    [{ content: 'secret', content_salt: '' }, /"content_salt"/],
    [{ content_hash: 'a'.repeat(64), byte_count: 1, content_salt: 'zz' }, /"content_salt"/],
    [{ content_base64: 'a' }, /"content_base64"/],
    [{ timestamp: '2026-01-01T00:00:00Z' }, /"timestamp"/],
  ]) {
    t.match(await writer.appendNhe('bad', entry(fields)), { status: 422, json: { detail: named } });
  }
  isProblem(t, await writer.append('bad', event({ long: 'x'.repeat(1024 * 1024) })), 413, 'too-large');
  isProblem(t, await writer.append('bad', []), 400, 'bad-request');
  isProblem(t, await writer.append('bad', event(), { query: '?profile=lines' }), 400, 'bad-request');
  isProblem(t, await writer.append('_events', event()), 422, 'reserved-chain');
  isProblem(
    t,
    await writer.append('bad', linkAat([aatRecord(1, { chain_id: 'bad' })], 'f'.repeat(128))),
    409,
    'head-conflict',
  );
  t.equal(await host.size(), before);
  isProblem(t, await writer.read('bad'), 404, 'not-found');
});

t.test('a tenant extends its vocabulary, which then has a new version', async (t) => {
  t.equal((await admin.settings({ event_types: ['made.up'] })).json.vocabulary.version, '1.1');
  t.match((await admin.settings({ event_types: [] })).json, {
    event_types: ['made.up'],
    vocabulary: { version: '1.1' },
  });
  t.equal(
    (
      await writer.append('own', [
        event({ event_type: 'made.up' }),
        event({ event_type: 'record.corrected', corrects: 1 }),
      ])
    ).status,
    200,
  );
  t.equal(
    (await (await member(host, { tenant: 'other' })).append('own', event({ event_type: 'made.up' }))).status,
    422,
  );
});

t.test('a chain is hosted or anchored from outside, in one profile', async (t) => {
  isProblem(t, await host.anchors(anchor('a', 9)), 409, 'hosted-chain');
  isProblem(t, await writer.appendNhe('a', entry()), 409, 'profile-conflict');
  const [first] = aatChain(1, { chain_id: 'outside' });
  await host.anchors({ chain: 'outside', profile: 'aat-ref-1', length: 1, head: first.hash });
  for (const record of [first, event()]) isProblem(t, await writer.append('outside', record), 409, 'hosted-chain');

  for (const chain of range(10, (round) => `race${round}`)) {
    const answers = await Promise.all([writer.append(chain, event()), host.anchors(anchor(chain, 2))]);
    t.same(answers.map(({ status }) => status).sort(), [200, 409]);
  }
});

t.test('a retry never appends twice', async (t) => {
  const batch = [event({ task_id: 'one' }), event({ task_id: 'two' })];
  const twins = await Promise.all(range(5, () => writer.append('retry', batch, { key: 'k' })));
  host.clock.ahead += 5000;
  for (const { json } of [...twins, await writer.append('retry', batch, { key: 'k' })]) {
    t.same([json.indexes, json.records], [twins[0].json.indexes, twins[0].json.records]);
  }
  isProblem(t, await writer.append('retry', batch.toReversed(), { key: 'k' }), 422, 'idempotency-conflict');
  isProblem(t, await writer.append('retry', batch[0], { key: 'k' }), 422, 'idempotency-conflict');

  const numbered = event({ sequence: 3, previous_hash: twins[0].json.records[1].hash });
  t.same((await writer.append('retry', numbered)).json.records, (await writer.append('retry', numbered)).json.records);
  isProblem(t, await writer.append('retry', { ...numbered, task_id: 'other' }), 409, 'head-conflict');
  isProblem(t, await writer.append('retry', { ...numbered, sequence: undefined }), 409, 'head-conflict');
  isProblem(t, await writer.append('retry', event({ sequence: 5 })), 409, 'head-conflict');
  t.equal((await writer.records('retry')).length, 3);

  const linked = aatChain(4, { chain_id: 'overlap' });
  const { indexes } = (await writer.append('overlap', linked.slice(0, 3))).json;
  t.same((await (await member(host)).append('overlap', linked.slice(1))).json.indexes.slice(0, 2), indexes.slice(1));
  t.same(await writer.records('overlap'), linked);

  const thought = entry({ content: 'first' });
  const { records } = (await writer.appendNhe('retry-nhe', thought, 'k')).json;
  isProblem(t, await writer.appendNhe('retry-nhe', entry({ content: 'other' }), 'k'), 422, 'idempotency-conflict');
  await writer.redact('retry-nhe', 1);
  t.same((await writer.appendNhe('retry-nhe', thought, 'k')).json.records, records);
  isProblem(t, await writer.content('retry-nhe', 1), 410, 'erased', 'and does not bring content back');
});

t.test('200 clients on one chain never fork it', async (t) => {
  const answers = await Promise.all(
    range(200, (client) =>
      writer.append(
        'busy',
        range(2, () => event({ task_id: `c${client}` })),
      ),
    ),
  );
  const told = answers.flatMap(({ json }) => json.records).sort((a, b) => a.sequence - b.sequence);
  t.equal(JSON.stringify(await writer.records('busy')), JSON.stringify(told));
  t.hasStrict(await verify('busy'), { verdict: 'verified', records: 400 });

  const rivals = await Promise.all(
    range(20, (client) => writer.append('rival', aatChain(1, { chain_id: 'rival', task_id: `c${client}` }))),
  );
  t.equal(rivals.filter(({ status }) => status === 200).length, 1, 'of writers that link, one wins');
});

t.test(
  'a failed commit leaves no record without its anchor, and no anchor without its record',
  levelOnly,
  async (t) => {
    const broken = await openHost(t);
    await broken.writer.append('c', event());
    broken.store.commit = () => Promise.reject(new Error('the disk is gone'));
    t.equal((await broken.writer.append('c', event())).status, 500);
    await broken.close();
    const again = await openHost(t, broken.made);
    t.match((await again.writer.append('c', event())).json.records, [{ sequence: 2 }]);
  },
);
