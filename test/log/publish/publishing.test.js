import t from 'tap';
import { verifyCheckpoint, verifyInclusionProof } from '../../../dist/proofs/index.js';
import { originHash } from '../../../dist/proofs/tlog/checkpoint.js';
import { addLog } from '../../../dist/witness/folder.js';
import { sized } from '../../runner/modes.js';
import { until } from '../../support/commands.js';
import { anchor, api, isProblem, leavesOf, openLog, range, tagOf } from '../../support/log-harness.js';
import { hashLeaf } from '../../support/merkle.js';
import { call, makeLog, mockServer, policyText, startWitness, whenReady } from '../../support/servers.js';

const [a, b, c] = await Promise.all(
  [{ name: 'a' }, { name: 'b' }, { name: 'c', mode: 'checkpoint' }].map((options) => startWitness(t, options)),
);
let logs = 0;

/** A new log that the three witnesses follow. `groups` takes the place of the policy's quorum line. */
async function witnessedLog(t, witnesses, { quorum, groups, config } = {}) {
  const origin = `example.com/${logs++}`;
  const made = await makeLog(t, { origin, config: { publish_wait_seconds: 60, ...config } });
  for (const { folder } of [a, b, c]) await addLog(folder, made.vkey, {});
  const policy = groups && policyText(made, witnesses, 'none').replace('quorum none', groups);
  const server = await openLog(t, made, { witnesses, quorum, policy });
  await whenReady(server);
  return { ...server, made, at: ({ url }) => api({ url: `${url}/${originHash(origin)}` }) };
}

/** A witness behind a relay. While `instead` is set, it gets the response and the witness gets nothing. */
async function relayed(t, witness) {
  const relay = { ...witness, uploads: [] };
  relay.url = await mockServer(t, async (request, response, body) => {
    if (relay.instead) return relay.instead(response);
    const { status, bytes } = await call(witness.url + request.url, { body });
    if (request.url === '/add-entries') relay.uploads.push(status);
    response.writeHead(status).end(bytes);
  });
  return relay;
}
const down = (response) => response.destroy();
const cosigners = (note, { policy }) => verifyCheckpoint(note, policy).cosigners.map(({ witness }) => witness.name);

const QUORUMS = [
  ['all', [a, b], { quorum: 'all' }],
  ['any', [a, b], { quorum: 'any' }],
  ['nested', [a, b, c], { groups: 'group mirrors any a b\ngroup both all mirrors c\nquorum both' }],
  ['none, with a witness listed', [a], { quorum: 'none' }],
  ['a mirror and a witness of checkpoints', [a, c], { quorum: 'all' }],
];
for (const [name, witnesses, options] of sized(t, 'the simpler quorums under load', {
  short: QUORUMS.slice(2, 4),
  full: QUORUMS,
})) {
  t.test(`under continuous load, the quorum: ${name}`, async (t) => {
    const server = await witnessedLog(t, witnesses, options);
    let [loading, sent] = [true, 0];
    const load = range(3, async () => {
      while (loading && sent < 20_000) await server.add(`load ${sent++}`);
    });
    for (const length of [1, 2, 3, 4]) {
      const { indexes, proof } = (await server.anchors(anchor('a', length))).json;
      t.equal(verifyInclusionProof(proof, server.policy).index, indexes[0]);
    }
    for (const witness of witnesses) await until(async () => (await server.at(witness).size()) > 4, 'a cosignature');
    t.ok(sent < 20_000, 'all of that happened while the load went on');
    loading = false;
    await Promise.all(load);
    for (const witness of witnesses) await until(async () => (await server.at(witness).size()) === sent + 4);
    await until(async () => (await server.size()) === sent + 4, 'the last checkpoint');
  });
}

t.test('while the witness is down, writes get 202 and no reader sees them', async (t) => {
  const relay = await relayed(t, a);
  const server = await witnessedLog(t, [relay], { config: { publish_wait_seconds: 0.1 } });
  await server.anchors(anchor('a', 1));
  await until(async () => (await server.size()) === 1);
  const views = ['/checkpoint', `/v1/history/${tagOf('a')}`, '/v1/inclusion?index=0', '/v1/consistency?from=1'];
  const read = () => Promise.all(views.map(async (path) => (await server.get(path)).bytes));
  const latest = async () => /^latest .*/m.exec((await server.get(`/v1/status/${tagOf('a')}`)).json.status)[0];
  const before = [await read(), await latest()];

  relay.instead = down;
  const { status, json } = await server.anchors(anchor('a', 2));
  t.strictSame([status, json], [202, { indexes: [1], checkpoint: null, proof: null }]);
  await server.entries(range(9000, String));
  t.strictSame([await read(), await latest()], before);
  const hidden = [
    ...['/tile/0/000', '/tile/0/000.p/2', '/tile/entries/000.p/2', '/v1/proof/1', '/v1/inclusion?index=0&size=2'],
    ...[`/v1/inclusion?hash=${hashLeaf(Buffer.from('0')).toString('hex')}`, '/v1/consistency?from=1&to=2'],
  ];
  for (const path of hidden) isProblem(t, await server.get(path), 404, 'not-found', path);
  t.equal(leavesOf(await server.get('/v1/anchors/a', { token: server.token })).length, 2, 'its writer does see it');

  Object.assign(relay, { instead: undefined, uploads: [] });
  await until(async () => (await server.size()) === 9002, 'the catch-up');
  t.ok(relay.uploads.includes(202), 'which took more than one upload');
  t.equal(await server.at(a).size(), 9002);
  t.equal(verifyInclusionProof((await server.anchors(anchor('a', 2))).json.proof, server.policy).index, 1);
});

t.test('a witness outside the quorum that never answers delays nobody', async (t) => {
  const relay = await relayed(t, b);
  const server = await witnessedLog(t, [a, relay], { quorum: 'a', config: { witness_timeout_seconds: 3600 } });
  relay.instead = () => {};
  for (const entry of range(3, String)) {
    t.strictSame(cosigners((await server.entries([entry])).json.checkpoint, server), ['a']);
  }
});

t.test('rubbish from a witness publishes nothing, and the log goes on when it ends', async (t) => {
  const relay = await relayed(t, c);
  const server = await witnessedLog(t, [relay], { config: { witness_timeout_seconds: 1 } });
  const earlier = (await server.entries(['first'])).json.checkpoint.split('\n').at(-2);
  for (const [name, answer] of [
    ['a web page', (response) => response.end('<html>')],
    ['an empty 200', (response) => response.end()],
    ['its cosignature of another checkpoint', (response) => response.end(`${earlier}\n`)],
    ['a megabyte', (response) => response.end(Buffer.alloc(2 ** 20))],
    ['409 for ever', (response) => response.writeHead(409).end('0\n')],
    ['a redirect', (response) => response.writeHead(307, { Location: `${c.url}/add-checkpoint` }).end()],
    ['silence', () => {}],
  ]) {
    const size = await server.size();
    relay.instead = answer;
    await server.add(name);
    await until(() => server.log.publisher.progress()[0].failing, name);
    t.equal(await server.size(), size, name);
    relay.instead = undefined;
    t.strictSame(cosigners((await server.entries([name])).json.checkpoint, server), ['c']);
  }
});

t.test('an idle log gets fresh cosignatures', async (t) => {
  const server = await witnessedLog(t, [a, c], { config: { heartbeat_seconds: 0.2 } });
  const first = verifyCheckpoint((await server.entries(['only'])).json.checkpoint, server.policy);
  const time = Math.max(...first.cosigners.map(({ time }) => time));
  const fresh = await until(async () => {
    const checkpoint = verifyCheckpoint((await server.get('/checkpoint')).text, server.policy);
    return checkpoint.cosigners.every((cosigner) => cosigner.time > time) && checkpoint;
  });
  t.strictSame([fresh.size, fresh.root, fresh.cosigners.length], [1, first.root, 2]);
});

t.test('no write is taken while the silent witnesses could meet the quorum', async (t) => {
  const relay = await relayed(t, b);
  const first = await witnessedLog(t, [a, relay], { quorum: 'any' });
  await first.add('before the restart');
  await first.close();
  relay.instead = down;
  const server = await openLog(t, first.made, { witnesses: [a, relay], quorum: 'any' });
  await until(() => {
    const [heard, silent] = server.log.publisher.progress();
    return heard.lag === 0 && silent.failing;
  });
  isProblem(t, await server.add('early'), 503, 'not-ready');
  isProblem(t, await server.get('/readyz'), 503, 'not-ready');
  relay.instead = undefined;
  await whenReady(server);
  t.equal((await server.add('in time')).text, '1');
});
