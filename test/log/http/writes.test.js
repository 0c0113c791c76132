import { hash } from 'node:crypto';
import t from 'tap';
import { decodeAnchor, parsePolicy, verifyInclusionProof } from '../../../dist/proofs/index.js';
import { fullOnly } from '../../runner/modes.js';
import { anchor, api, headOf, isProblem, leavesOf, range, tagOf } from '../../support/log-harness.js';
import { hashLeaf } from '../../support/merkle.js';
import { makeToken, startStack } from '../../support/servers.js';

const stack = await startStack(t, { config: { publish_wait_seconds: 120 } });
const { token } = stack;
const policy = parsePolicy(stack.policy);
const log = api(stack.log, token);
const stored = () => log.metric('anchorlog_tree_size');
const after = (length) => ({ after: { length, head: headOf(length) } });

t.test('a receipt proves the last anchor under a cosigned checkpoint', async (t) => {
  const first = await log.anchors(anchor('a', 1, { after: null }));
  const { status, json } = await log.anchors([anchor('b', 1), anchor('a', 5, after(1))]);
  t.strictSame([first.json.indexes, status, json.indexes], [[0], 200, [1, 2]]);
  t.ok(json.proof.endsWith(json.checkpoint));

  const { index, leaf } = verifyInclusionProof(json.proof, policy);
  const { commitment, previous, length } = decodeAnchor(leaf);
  const committed = Buffer.from(tagOf('a') + '0000000000000005' + headOf(5), 'hex');
  t.strictSame([index, length], [2, 5]);
  t.equal(
    Buffer.compare(
      commitment,
      hash('sha256', Buffer.from([...Buffer.from('anchorlog/head/v1\n'), ...committed]), 'buffer'),
    ),
    0,
  );
  t.equal(Buffer.compare(previous, hashLeaf(verifyInclusionProof(first.json.proof, policy).leaf)), 0);
});

t.test('the same thing again keeps its index', async (t) => {
  const anchors = [anchor('again', 1, { after: null }), anchor('again', 2, after(1)), anchor('again', 1)];
  const size = await stored();
  for (const round of ['first', 'second']) {
    t.strictSame((await log.anchors(anchors)).json.indexes, [size, size + 1, size], `anchors, ${round} time`);
    t.strictSame((await log.entries(['x', 'y', 'x'])).json.indexes, [size + 2, size + 3, size + 2], 'entries');
    t.equal((await log.add('y')).text, String(size + 3));
  }
  t.equal(await stored(), size + 4);
});

t.test('a conflict refuses the whole request', async (t) => {
  await log.anchors([anchor('c', 2), anchor('c', 4)]);
  const size = await stored();
  for (const [name, code, ...items] of [
    ['another head at the latest length', 'head-conflict', anchor('c', 4, { head: headOf(0) })],
    ['another head at an earlier length', 'head-conflict', anchor('c', 2, { head: headOf(0) })],
    ['two heads in one request', 'head-conflict', anchor('c', 5), anchor('c', 5, { head: headOf(0) })],
    ['after an earlier anchor', 'head-conflict', anchor('c', 5, after(2))],
    ['after another head', 'head-conflict', anchor('c', 5, { after: { length: 4, head: headOf(0) } })],
    ['after none, on an anchored chain', 'head-conflict', anchor('c', 5, { after: null })],
    ['after one, on a new chain', 'head-conflict', anchor('new', 5, after(4))],
    ['a length that was skipped', 'stale-length', anchor('c', 3)],
    ['lengths that fall in one request', 'stale-length', anchor('c', 9), anchor('c', 8)],
    ['another profile', 'profile-conflict', anchor('c', 5, { profile: 'own' })],
    ['a repeat with another profile', 'profile-conflict', anchor('c', 4, { profile: 'own' })],
  ]) {
    isProblem(t, await log.anchors([anchor('innocent', 1), ...items]), 409, code, name);
  }
  t.equal(await stored(), size);
  const other = api(stack.log, await makeToken(stack.log, 'other'));
  t.equal((await other.anchors(anchor('c', 3))).status, 200, "another tenant's chain of that name is its own");
});

t.test('of many writers on one chain, one wins each step', async (t) => {
  let latest = null;
  for (const length of [1, 2, 3]) {
    const rivals = range(20, (writer) => anchor('raced', length, { head: headOf(writer), after: latest }));
    const statuses = (await Promise.all(rivals.map((rival) => log.anchors(rival)))).map(({ status }) => status);
    t.strictSame(statuses.toSorted(), [200, ...range(19, () => 409)]);
    latest = { length, head: headOf(statuses.indexOf(200)) };
  }
  t.equal(leavesOf(await log.get(`/v1/history/${tagOf('raced')}`)).length, 3);
});

t.test('the limits themselves are taken', fullOnly, async (t) => {
  // A tenant that is alone, since beside others a batch this large earns a pause.
  const alone = await startStack(t, { config: { publish_wait_seconds: 120 } });
  const [log, policy] = [api(alone.log, alone.token), parsePolicy(alone.policy)];
  const size = await log.metric('anchorlog_tree_size');
  const indexes = (first) => range(10_000, (position) => first + position).join();
  t.equal((await log.anchors(range(10_000, (n) => anchor('long', n + 1)))).json.indexes.join(), indexes(size));
  t.equal((await log.entries(range(10_000, (n) => `entry ${n}`))).json.indexes.join(), indexes(size + 10_000));

  const longest = Buffer.alloc(65_535, 7);
  const index = Number((await log.add(longest)).text);
  t.equal(verifyInclusionProof((await log.entries([longest])).json.proof, policy, longest).index, index);
  const widest = anchor('é'.repeat(128), 2 ** 53 - 1, { head: 'ab'.repeat(64) });
  t.equal(decodeAnchor(verifyInclusionProof((await log.anchors(widest)).json.proof, policy).leaf).length, 2 ** 53 - 1);
});

t.test('?wait=stored answers 202, and the writer can read its anchors back', async (t) => {
  const [size, chain] = [await stored(), 'a/b ü?%'];
  const { status, json } = await log.anchors([anchor(chain, 1), anchor(chain, 2)], '?wait=stored');
  t.strictSame([status, json], [202, { indexes: [size, size + 1], checkpoint: null, proof: null }]);
  const path = `/v1/anchors/${encodeURIComponent(chain)}`;
  const lengths = async (...args) => leavesOf(await log.get(...args)).map((leaf) => decodeAnchor(leaf).length);
  t.strictSame(await lengths(path, { token }), [1, 2]);
  t.strictSame(await lengths(`${path}?after=1`, { token }), [2]);
  t.strictSame(await lengths(path, { token: await makeToken(stack.log, 'other') }), []);
  isProblem(t, await log.get('/v1/anchors/%ff', { token }), 400, 'bad-request');
});

t.test('a bad body is a problem that names the cause, and changes nothing', async (t) => {
  const size = await stored();
  const one = (fields) => JSON.stringify(anchor('bad', 1, fields));
  const entries = (bytes) => JSON.stringify(['b2s=', bytes.toString('base64')]);
  const reserved = Buffer.from('\xffanchor\x02', 'latin1');
  const [bad, large] = [
    [400, 'bad-request'],
    [413, 'too-large'],
  ];
  for (const [path, body, [status, code], detail] of [
    ['/v1/anchors', '', bad, /not valid JSON/],
    ['/v1/anchors', '[]', bad, /at least one/],
    ['/v1/anchors', 'null', bad, /object/],
    ['/v1/anchors', one().replace('{', '{"length":1,'), bad, /"length" twice/],
    ['/v1/anchors', Buffer.from(one({ chain: '\xff' }), 'latin1'), bad, /UTF-8/],
    ['/v1/anchors', '['.repeat(100_000), bad, /nests deeper/],
    ['/v1/anchors', one({ chain: '\ud800' }), bad, /surrogate/],
    ...['', '..', 'a\n', 'é'.repeat(129)].map((chain) => ['/v1/anchors', one({ chain }), bad, /"chain"/]),
    ...[0, 1.5, '1', 2 ** 53].map((length) => ['/v1/anchors', one({ length }), bad, /"length"/]),
    ...['ab'.repeat(19), 'ab'.repeat(65), 'AB'.repeat(32)].map((head) => ['/v1/anchors', one({ head }), bad, /"head"/]),
    ['/v1/anchors', one({ profile: 'Lines' }), bad, /"profile"/],
    ['/v1/anchors', one({ tenant: 'other' }), bad, /tenant/],
    ['/v1/anchors', `[${one()},{}]`, bad, /item 1/],
    ['/v1/anchors?wait=never', one(), bad, /"wait"/],
    ['/v1/anchors', one({ chain: '_events' }), [422, 'reserved-chain'], /log's own/],
    ['/v1/anchors', `[${range(10_001, () => one())}]`, large, /10000/],
    ['/v1/anchors', Buffer.alloc(16 * 1024 * 1024 + 1, ' '), large, /16777216/],
    ...['[""]', '["YQ"]', '["YR=="]', '["-_-_"]', '[1]'].map((text) => ['/v1/entries', text, bad, /entry 0/]),
    ['/v1/entries', JSON.stringify(range(10_001, () => 'b2s=')), large, /10000/],
    ['/v1/entries', entries(Buffer.alloc(65_536)), large, /entry 1.*65535/],
    ['/v1/entries', entries(reserved), [422, 'reserved-entry'], /entry 1/],
    ['/add', '', bad, /empty/],
    ['/add', Buffer.alloc(65_536), large, /65535/],
    ['/add', reserved, [422, 'reserved-entry'], /anchor/],
  ]) {
    const answer = await log.get(path, { token, body });
    isProblem(t, answer, status, code, `${path}: ${detail.source}`);
    t.match(answer.json.detail, detail);
  }
  const undeclared = { token, body: new Blob([Buffer.alloc(65_536)]).stream(), duplex: 'half' };
  isProblem(t, await log.get('/add', undeclared), ...large, 'too large, with no Content-Length');
  isProblem(t, await log.get('/add', { token, body: 'x', headers: { 'Content-Encoding': 'gzip' } }), ...bad);
  t.equal(await stored(), size);
});

t.test('a body of tiny values is refused at the limit, before the rest is parsed', async (t) => {
  const any = await makeToken(stack.log, 'acme', ['anchor', 'publish', 'append']);
  // Each text breaks off, so a server that parsed it would answer 400.
  for (const [path, values] of [
    ['/v1/anchors', 100_000],
    ['/v1/entries', 100_000],
    ['/v1/chains/c/records', 500_000],
  ]) {
    for (const [body, limit] of [
      [`[${'{},'.repeat(10_001)}`, '10000 items'],
      [`[${`[${'{},'.repeat(500)}0],`.repeat(values / 1000)}`, `${values} values`],
      [`[0,[${'{},'.repeat(25_000)}`, '50000 values in one item'],
      [`{"a":[${'0,'.repeat(49_999)}`, '50000 values in one item'],
    ]) {
      const { status, json } = await log.get(path, { token: any, body });
      t.strictSame([status, json.detail], [413, `the body has more than ${limit}`], path);
    }
  }
  const most = range(10_000, (at) => anchor(`most ${at}`, 2, after(1)));
  isProblem(t, await log.anchors(most), 409, 'head-conflict', 'the longest list of anchors is within the limits');
});
