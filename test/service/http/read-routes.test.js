import t from 'tap';
import { decodeAnchor, verifyCheckpoint, verifyInclusionProof } from '../../../dist/proofs/index.js';
import { checkSignatures, parseNote } from '../../../dist/proofs/tlog/note.js';
import { anchor, api, isProblem, leavesOf, openLog, range, tagOf } from '../../support/log-harness.js';
import { consistencyPath, hashLeaf, inclusionPath, treeHash } from '../../support/merkle.js';
import { makeLog, startStack } from '../../support/servers.js';

const stack = await startStack(t, { witnesses: [] });
const log = api(stack.log, stack.token);
const entries = range(280, (index) => Buffer.from(`entry ${index}`));
const hashes = entries.map(hashLeaf);
const base64 = (bytes) => Buffer.from(bytes).toString('base64');
const tag = tagOf('a');
await log.entries(entries);

t.test('tiles of a tree of 280 leaves', async (t) => {
  t.strictSame((await log.get('/tile/0/000')).bytes, Buffer.concat(hashes.slice(0, 256)));
  t.strictSame((await log.get('/tile/0/001.p/24')).bytes, Buffer.concat(hashes.slice(256)));
  t.strictSame((await log.get('/tile/1/000.p/1')).bytes, treeHash(hashes.slice(0, 256)));
  for (const encoding of ['gzip', 'identity']) {
    const bundle = await log.get('/tile/entries/001.p/24', { headers: { 'Accept-Encoding': encoding } });
    t.strictSame(leavesOf(bundle), entries.slice(256));
    t.equal(bundle.headers.get('Content-Encoding') ?? 'identity', encoding);
    t.equal(bundle.headers.get('Vary'), 'Accept-Encoding');
  }
});

t.test('any origin may read, and only tiles may be cached', async (t) => {
  for (const path of [
    ...['/tile/0/000', '/tile/entries/000', '/checkpoint', '/v1/proof/0', '/v1/inclusion?index=0'],
    ...['/v1/consistency?from=1', `/v1/status/${tag}`, `/v1/history/${tag}`, `/v1/timeline/${tag}`],
    ...[`/v1/statuses?tags=${tag}`, '/healthz', '/readyz'],
  ]) {
    const { status, headers } = await log.get(path, { headers: { Origin: 'https://example.net' } });
    const names = ['Access-Control-Allow-Origin', 'Cross-Origin-Resource-Policy', 'Cache-Control'];
    const caching = path.startsWith('/tile') ? 'public, max-age=31536000, immutable' : 'no-store';
    t.strictSame([status, ...names.map((name) => headers.get(name))], [200, '*', 'cross-origin', caching], path);
  }
});

t.test('what is beyond the tree, or spelled another way, is a 404 that nobody may cache', async (t) => {
  for (const path of [
    ...['/tile/0/001', '/tile/entries/001', '/tile/0/001.p/25', '/tile/1/000', '/tile/63/000.p/1', '/v1/proof/280'],
    ...['/v1/inclusion?index=5&size=5', '/v1/inclusion?index=0&size=281', `/v1/inclusion?hash=${tag}`],
    ...[`/v1/inclusion?hash=${hashes[5].toString('hex')}&size=5`, '/v1/consistency?from=281'],
    ...['/Checkpoint', '/checkpoint/', '//checkpoint', '/tile/0/0', '/tile/00/000', '/tile/0/x000/000'],
    ...['/tile/0/000/', '/tile/0/%3000', '/tile/0/000.p/256', '/tile/0/000.p/0', '/tile/0/001.p/024'],
    ...['/v1/proof/%30', `/v1/status/%30${'0'.repeat(63)}`, `/v1/history/%30${'0'.repeat(63)}`],
    `/v1/timeline/%30${'0'.repeat(63)}`,
  ]) {
    isProblem(t, await log.get(path), 404, 'not-found', path);
  }
});

t.test('a bad question is a 400', async (t) => {
  for (const path of [
    ...['/v1/proof/01', '/v1/proof/-1', '/v1/proof/9007199254740993', '/v1/inclusion', '/v1/inclusion?hash=ab'],
    ...[`/v1/inclusion?index=0&hash=${tag}`, '/v1/inclusion?index=0&index=1', '/v1/consistency'],
    ...['/v1/consistency?from=2&to=1', `/v1/status/${tag.toUpperCase()}`, `/v1/status/${tag}?nonce=abc`],
    ...[`/v1/status/${tag}?nonce=${tag}%0A`, `/v1/status/${tag}?as_of=1.5`, `/v1/history/${tag}?after=x`],
    ...['/v1/timeline/ab', `/v1/timeline/${tag}?after=-1`, `/v1/timeline/${tag}?nonce=abc`],
  ]) {
    isProblem(t, await log.get(path), 400, 'bad-request', path);
  }
});

t.test('proofs are those of RFC 9162', async (t) => {
  for (const [index, size] of [
    [0, 1],
    [3, 7],
    [255, 256],
    [256, 257],
    [128, 280],
    [279, 280],
  ]) {
    const tree = hashes.slice(0, size);
    const path = inclusionPath(index, tree).map(base64);
    const wanted = { index, size, leaf_hash: base64(tree[index]), path, root: base64(treeHash(tree)) };
    t.strictSame((await log.get(`/v1/inclusion?index=${index}&size=${size}`)).json, wanted);
    t.strictSame((await log.get(`/v1/inclusion?hash=${tree[index].toString('hex')}&size=${size}`)).json, wanted);
    for (const from of [index, size]) {
      const { json } = await log.get(`/v1/consistency?from=${from}&to=${size}`);
      t.strictSame(json, { from, to: size, path: consistencyPath(from, tree).map(base64) });
    }
  }
});

t.test('metrics give the sizes, the pool and latency', async (t) => {
  t.equal(await log.metric('anchorlog_tree_size'), 280);
  t.equal(await log.metric('anchorlog_published_size'), 280);
  t.equal(await log.metric('anchorlog_pool_depth'), 0);
  const series = 'anchorlog_request_duration_seconds_count{method="POST",route="/v1/entries",status="200"}';
  t.equal(await log.metric(series), 1);
});

t.test('a history comes in pages, and ends with an empty one', async (t) => {
  const lengths = range(1500, (index) => 2 * index + 1);
  await log.anchors(lengths.map((length) => anchor('a', length)));
  const pages = [];
  do {
    const page = await log.get(`/v1/history/${tag}?after=${pages.at(-1)?.at(-1) ?? 0}`);
    pages.push(leavesOf(page).map((leaf) => decodeAnchor(leaf).length));
  } while (pages.at(-1).length > 0 && pages.length < 10);
  t.ok(pages.length > 2);
  t.equal(pages.flat().join(), lengths.join());
});

t.test('a proof fetched while the tree grows is of one checkpoint', async (t) => {
  const server = await openLog(t, await makeLog(t));
  await server.anchors(anchor('a', 1));
  const writing = (async () => {
    for (const step of range(25)) await server.anchors(range(37, (index) => anchor('a', 2 + 37 * step + index)));
  })();
  for (const step of range(25)) {
    const [proof, { json }] = await Promise.all([server.get('/v1/proof/0'), server.get(`/v1/status/${tag}`)]);
    const { size } = verifyCheckpoint(json.checkpoint, server.policy);
    const indexes = [proof.text, json.proof].map((text) => verifyInclusionProof(text, server.policy).index);
    t.strictSame([...indexes, Number(json.status.split('\n')[2])], [0, size - 1, size], `read ${step}`);
  }
  await writing;
});

t.test('a status gives the latest anchor as of any time, also after the clock went back', async (t) => {
  let now = 0;
  const server = await openLog(t, await makeLog(t), { clock: () => now });
  const latest = {};
  for (const [position, time] of [100, 300, 200, 400].entries()) {
    now = time;
    const { proof } = (await server.anchors(anchor('a', position + 1))).json;
    latest[time] = base64(hashLeaf(verifyInclusionProof(proof, server.policy).leaf));
  }
  now = 500;
  const nonce = '0123456789abcdef';
  for (const [asOf, last] of [
    ['now', 400],
    [400, 400],
    [399, 200],
    [199, 100],
    [99, 0],
    [0, 0],
  ]) {
    const { json } = await server.get(`/v1/status/${tag}?nonce=${nonce}${asOf === 'now' ? '' : `&as_of=${asOf}`}`);
    const note = parseNote(json.status, 'the status');
    t.strictSame(note.text.split('\n'), [
      ...['anchorlog/status/v1', ...json.checkpoint.split('\n', 3), `tag ${tag}`, `latest ${latest[last] ?? 'none'}`],
      ...[`first ${last && 100}`, `last ${last}`, `asof ${asOf}`, 'time 500', `nonce ${nonce}`, ''],
    ]);
    t.equal(checkSignatures(note, [server.policy.logs[0].key]).size, 1);
    t.equal(json.proof && base64(hashLeaf(verifyInclusionProof(json.proof, server.policy).leaf)), latest[last] ?? null);
  }
});
