// Each shortcut of the write path, held against the simple way.
import assert from 'node:assert/strict';
import { hash } from 'node:crypto';
import { request } from 'node:http';
import { once } from 'node:events';
import canonicalize from 'canonicalize';
import { decode } from 'cbor-x/index-no-eval';
import fc from 'fast-check';
import t from 'tap';
import { commitToHead, decodeAnchor } from '../../dist/proofs/anchor/leaf.js';
import { isProfileName } from '../../dist/proofs/anchor/names.js';
import { cborInteger, encodeCbor } from '../../dist/proofs/cbor.js';
import { uint64 } from '../../dist/proofs/encoding.js';
import * as portable from '../../dist/proofs/portable-hash.js';
import { aatRules } from '../../dist/proofs/profiles/aat.js';
import { encodeBundle } from '../../dist/proofs/tlog/entry-bundle.js';
import { encodeAnchor } from '../../dist/proofs/write/anchor.js';
import { sha256OfParts } from '../../dist/src/crypto/hash.js';
import { checkAndHash } from '../../dist/src/records/link/linking.js';
import { Vault } from '../../dist/src/records/storage/sealing.js';
import { Tenant } from '../../dist/src/records/tenant.js';
import { FACETS, blindTerm, termWriter } from '../../dist/src/records/storage/terms.js';
import { ByteReader } from '../../dist/src/files/byte-reader.js';
import { anchorSchema, isSoundAnchor } from '../../dist/src/log/http/bodies.js';
import { NewAnchor } from '../../dist/src/log/sequence/new-anchor.js';
import { checkedWrite } from '../../dist/src/store/checked.js';
import { sortRoughlyByKey, toByteString } from '../../dist/src/store/keys.js';
import { toLeaf } from '../../dist/src/tree/leaf.js';
import { Tree } from '../../dist/src/tree/tree.js';
import { sized } from '../runner/modes.js';
import { aatRecord, linkAat } from '../support/chains.js';
import { anchorLeaf, sha256 } from '../support/hand-made-log.js';
import { anchor, openLog, range } from '../support/log-harness.js';
import { makeLog } from '../support/servers.js';
import { append, newLayout, newStore } from '../support/trees.js';

const hex = (bytes) => Buffer.from(bytes).toString('hex');
const holds = (t, name, numRuns, ...property) =>
  t.doesNotThrow(() => fc.assert(fc.property(...property), { seed: 7, numRuns }), name);

t.test('an anchor is what cbor-x writes, and nothing else is one', async (t) => {
  const PREFIX = Buffer.from('\xffanchor\x01', 'latin1');
  const digest = fc.uint8Array({ minLength: 32, maxLength: 32 });
  const edges = [1, 23, 24, 255, 256, 65_535, 65_536, 2 ** 32 - 1, 2 ** 32, 2 ** 53 - 1];
  const anchors = fc.record({
    ...{ tag: digest, commitment: digest, previous: digest },
    profile: fc.integer({ min: 1, max: 32 }).map((length) => 'aat-ref.1'.repeat(4).slice(0, length)),
    length: fc.oneof(
      fc.constantFrom(...edges),
      fc.maxSafeNat().map((value) => value || 1),
    ),
  });
  const encode = ({ tag, profile, length, commitment, previous }) =>
    Buffer.concat([PREFIX, encodeCbor([tag, profile, cborInteger(length), commitment, previous])]);
  function decodeCbor(bytes) {
    try {
      return decode(bytes);
    } catch {
      return undefined;
    }
  }
  function simpleDecode(leaf) {
    const fields = decodeCbor(leaf.subarray(8));
    const [tag, profile, count, commitment, previous] = Array.isArray(fields) ? fields : [];
    const length = typeof count === 'bigint' ? Number(count) : count;
    const areHashes = [tag, commitment, previous].every((value) => value instanceof Uint8Array && value.length === 32);
    const isSound = areHashes && isProfileName(profile) && Number.isSafeInteger(length) && length > 0;
    return isSound && encode({ tag, profile, length, commitment, previous }).equals(leaf) ? hex(leaf) : 'malformed';
  }
  function fastDecode(leaf) {
    try {
      return hex(encode(decodeAnchor(leaf)));
    } catch (error) {
      return error.code;
    }
  }

  holds(t, 'written', 500, anchors, (one) => hex(encodeAnchor(one, Buffer.allocUnsafe)) === hex(encode(one)));
  const edit = fc.tuple(fc.nat(), fc.nat(2), fc.uint8Array({ maxLength: 2 }));
  holds(
    t,
    'read',
    sized(t, 'most random edits', { short: 2000, full: 20_000 }),
    anchors,
    edit,
    (one, [place, removed, added]) => {
      const bytes = encode(one);
      const at = 8 + (place % (bytes.length - 7));
      const leaf = Buffer.concat([bytes.subarray(0, at), added, bytes.subarray(at + removed)]);
      return fastDecode(leaf) === simpleDecode(leaf);
    },
  );
  const short = encode({ ...fc.sample(anchors, { seed: 1, numRuns: 1 })[0], profile: 'a', length: 5 });
  for (const long of ['1805', '190005', '1a00000005', '1b0000000000000005', '1b0020000000000000']) {
    t.equal(
      fastDecode(Buffer.concat([short.subarray(0, 45), Buffer.from(long, 'hex'), short.subarray(46)])),
      'malformed',
    );
  }
});

t.test('bytes', async (t) => {
  holds(
    t,
    'a hash of parts',
    300,
    fc.array(fc.uint8Array({ maxLength: 700, size: 'max' }), { maxLength: 4 }),
    (parts) =>
      [sha256OfParts, portable.sha256OfParts].every((of) => hex(of(...parts)) === hash('sha256', Buffer.concat(parts))),
  );
  holds(t, 'a number', 300, fc.maxSafeNat(), (value) => hex(uint64(value)) === hex(uint64(BigInt(value))));
  holds(t, 'a key of a map', 300, fc.uint8Array(), (bytes) => toByteString(bytes) === toByteString(Buffer.from(bytes)));
  holds(t, 'sorting loses nothing', 300, fc.array(fc.uint8Array({ minLength: 2, maxLength: 2 })), (keys) => {
    const sorted = sortRoughlyByKey(keys, (key) => `_${toByteString(key)}`, 1);
    return sorted.map(hex).join() === keys.map(hex).sort().join();
  });

  const leaves = [Buffer.of(), Buffer.alloc(300, 1), Buffer.of(2)];
  const bundle = encodeBundle(leaves);
  for (let arrived = 0; arrived <= bundle.length; arrived++) {
    const reader = new ByteReader(async () => ({ value: Buffer.concat([Buffer.of(9), bundle.subarray(0, arrived)]) }));
    await reader.take(1);
    const whole = [2, 304].filter((end) => end <= arrived).length;
    if (reader.takeLengthPrefixed(2).map(hex).join() !== leaves.slice(0, whole).map(hex).join())
      t.fail(`${arrived} bytes`);
  }

  const [one, other] = [new Vault(sha256('one')), new Vault(sha256('other'))];
  const first = hex(one.blind('a'));
  one.blind('a').fill(0);
  t.same([hex(one.blind('a')), hex(new Vault(sha256('one')).blind('a'))], [first, first]);
  t.not(hex(other.blind('a')), first, "a tenant never gets another's blinded word");
});

t.test("a record's terms depend neither on the records before it nor on another tenant's", async (t) => {
  const tenants = ['one', 'two'].map((name) => new Tenant(name, new Vault(sha256(name))));
  const word = fc.constantFrom('', 'a', 'b');
  const records = fc.array(fc.record({ task: word, actor: word, event_type: word }));
  holds(t, 'in a run of them', 200, fc.constantFrom('c', '_events'), records, (chain, run) => {
    const writers = tenants.map((tenant) => termWriter(tenant, chain));
    for (const [position, facets] of run.entries()) {
      for (const [slot, tenant] of tenants.entries()) {
        const id = { chainId: tenant.layout.chainId(chain), position };
        const terms = [undefined, ...FACETS].map((facet) =>
          blindTerm(tenant, chain === '_events', facet, facets[facet]),
        );
        assert.deepEqual(
          writers[slot]({ id, time: 1 }, facets).map(({ key }) => hex(key)),
          terms.map((term) => hex(tenant.layout.term(term, 1, id))),
        );
      }
    }
  });
});

t.test('a hosted record is stored in its canonical form, under the hash of the reference', async (t) => {
  holds(t, 'whether or not it came with its hash', 200, fc.jsonValue(), fc.boolean(), (attributes, hasHash) => {
    const { authority } = aatRecord(2);
    const [first, linked] = linkAat([
      aatRecord(1),
      aatRecord(2, { authority: { ...authority, attributes: { attributes } } }),
    ]);
    const { hash: head, ...unhashed } = linked;
    const stored = checkAndHash(aatRules, hasHash ? { ...linked } : unhashed, { position: 2, previous: first.hash });
    assert.deepEqual([stored.text, hex(stored.head)], [canonicalize(linked), head]);
  });
});

t.test('the log makes the anchor that a verifier would', async (t) => {
  const bytes = (minLength, maxLength = minLength) => fc.uint8Array({ minLength, maxLength });
  const length = fc.oneof(fc.integer({ min: 1, max: 300 }), fc.integer({ min: 1, max: 2 ** 53 - 1 }));
  const profile = fc.constantFrom('a', 'nhe-1', 'x'.repeat(32));
  holds(
    t,
    'of any head',
    300,
    bytes(32),
    profile,
    length,
    bytes(20, 64),
    bytes(32),
    (tag, profile, length, head, previous) => {
      const leaf = new NewAnchor(tag, { profile, length, head: hex(head) }).link(toByteString(previous));
      const commitment = commitToHead(tag, length, head);
      assert.equal(hex(leaf.bytes), hex(encodeAnchor({ tag, profile, length, commitment, previous })));
      assert.deepEqual({ ...leaf, anchor: { ...leaf.anchor } }, toLeaf(leaf.bytes));
    },
  );
});

t.test('a request for an anchor is sound exactly if its schema says so', async (t) => {
  const { head } = anchor('a', 1);
  const heads = [
    head,
    head.slice(1),
    head.toUpperCase(),
    'ab'.repeat(19),
    'ab'.repeat(20),
    'ab'.repeat(65),
    `${head}\n`,
  ];
  const values = [undefined, null, true, [], {}, '', '..', 'a', 0, 1, -1, 1.5, '1', 2 ** 53, ...heads, [head]];
  const afters = values.flatMap((value) =>
    ['length', 'head', 'other'].map((key) => ({ length: 1, head, [key]: value })),
  );
  const changes = ['chain', 'profile', 'length', 'head', 'after', 'other'].flatMap((key) =>
    [...values, ...afters].map((value) => ({ [key]: value })),
  );
  const items = changes.flatMap((change) =>
    [{}, { after: null }].map((rest) => ({ ...anchor('a', 2, rest), ...change })),
  );
  const parsed = JSON.parse(JSON.stringify([...values, ...items]));
  t.same(
    parsed.filter((item) => isSoundAnchor(item) !== anchorSchema.safeParse(item).success),
    [],
  );
  t.ok(parsed.filter(isSoundAnchor).length > 20);
});

t.test('a tree that remembers stores the same as one that is opened anew for each commit', async (t) => {
  const [stores, layout] = [[await newStore(t), await newStore(t)], newLayout()];
  for (const store of stores) await store.commit([checkedWrite(layout.salt(), Buffer.alloc(16))]);
  const kept = await Tree.open(stores[0], layout);
  const latest = new Map();
  for (let commit = 1; commit <= 12; commit++) {
    const leaves = range(90, (slot) => {
      const chain = (slot * commit) % 70;
      latest.set(chain, anchorLeaf(sha256(`chain ${chain}`), commit * 100 + slot, latest.get(chain)));
      return latest.get(chain);
    });
    await append(kept, leaves, commit);
    await append(await Tree.open(stores[1], layout), leaves, commit);
  }
  const all = { gte: Buffer.of(0), lt: Buffer.of(0xff), limit: Infinity };
  const dump = async (store) => (await store.scan(all)).map(({ key, value }) => `${hex(key)} ${hex(value)}`).join();
  t.ok((await dump(stores[0])) === (await dump(stores[1])));
  const cold = await Tree.open(stores[0], layout);
  t.equal(hex(await kept.fullBundle(2)), hex(await cold.fullBundle(2)));
  t.equal(hex((await kept.tile(0, 2)).hashes()), hex((await cold.tile(0, 2)).hashes()));
});

t.test('a write is answered without Express, with its headers, and also in absolute form', async (t) => {
  const log = await openLog(t, await makeLog(t));
  async function post(path, token, body) {
    const sent = request(log.url, { method: 'POST', path, headers: token && { Authorization: `Bearer ${token}` } });
    const [response] = await once(sent.end(body), 'response');
    const named = ['content-type', 'cache-control', 'access-control-allow-origin', 'x-content-type-options'];
    const headers = [...named, 'www-authenticate'].map((name) => response.headers[name]);
    const answer = [response.statusCode, headers, Buffer.concat(await response.toArray()).toString()];
    return { answer, isExpress: 'content-security-policy' in response.headers };
  }
  const cases = [
    ['/add', log.token, 'entry'],
    ['/add', log.token, 'x'.repeat(65_536)],
    ['/add', undefined, 'entry'],
    ['/add', log.operatorToken, 'entry'],
    ['/v1/entries?wait=stored', log.token, '["YQ=="]'],
    ['/v1/entries?wait=stored&wait=stored', log.token, '["YQ=="]'],
    ['/v1/anchors', log.token, JSON.stringify(anchor('a', 2))],
    ['/v1/anchors', log.token, JSON.stringify(anchor('a', 1))],
    ['/v1/anchors', log.token, '{'],
  ];
  const express = await post('/no-such-route');
  t.ok(express.isExpress);
  for (const [path, ...rest] of cases) {
    const [plain, absolute] = [await post(path, ...rest), await post(log.url + path, ...rest)];
    t.same([plain.isExpress, absolute.isExpress], [false, false]);
    t.same(plain.answer, absolute.answer, `${path}: ${plain.answer[0]}`);
    t.same(plain.answer[1].slice(1, 4), express.answer[1].slice(1, 4));
  }
  t.equal(await log.metric('anchorlog_request_duration_seconds_count{method="POST",route="/add",status="200"}'), 2);
  t.equal(await log.metric('anchorlog_refusals_total{reason="no-token"}'), 2);
});
