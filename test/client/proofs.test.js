import t from 'tap';
import { Client, LogReader, mirrorUrl, parsePolicy } from '../../dist/src/client/index.js';
import { tamperingProxy } from '../support/cli.js';
import { hashLeaf } from '../support/merkle.js';
import { call, ORIGIN, startStack } from '../support/servers.js';

const stack = await startStack(t);
const options = { url: stack.log.url, token: stack.token, policy: parsePolicy(stack.policy), retries: 0 };
const head = (chain, fields) => ({ chain, profile: 'lines', length: 1, head: 'ab'.repeat(32), after: null, ...fields });
const through = async (tamper) => ({ ...options, url: await tamperingProxy(t, stack.log.url, tamper) });
const rewriting = (route, change) =>
  through(async (path, forward) => {
    const answer = await forward();
    return path.startsWith(route) ? { json: change(answer.json) } : answer;
  });
const withoutCosignature = (text) => text.replace(/^— w\.example\.org .*\n/m, '');

const client = new Client(options);
const first = await client.anchor(head('first'));
const heads = [head('a'), head('b'), head('c')];
const honest = await client.anchor(heads);

t.test('an honest receipt, a repeat and a conflict', async (t) => {
  t.hasStrict(honest, { published: true, indexes: [1, 2, 3] });
  t.same((await client.anchor(heads)).indexes, [1, 2, 3]);
  t.same(await client.anchor(heads[0], { wait: 'stored' }), {
    published: false,
    indexes: [1],
    checkpoint: null,
    proof: null,
  });
  await t.rejects(client.anchor(head('a', { head: 'cd'.repeat(32) })), { status: 409, code: 'head-conflict' });
  await t.rejects(client.anchor(head('a', { after: undefined })), { code: 'bad-argument' });
});

t.test('a 200 is not believed without a proof for each chain', async (t) => {
  const forgeries = [
    ['no proof', { proof: null }, 'bad-answer'],
    ['too few indexes', { indexes: [3] }, 'bad-answer'],
    ['rubbish for a proof', { proof: 'ok' }, 'malformed'],
    ['no cosignature', { proof: withoutCosignature(honest.proof) }, 'no-quorum'],
    ['a proof at another index', { proof: first.proof }, 'bad-proof'],
    ['a valid proof of another anchor', { indexes: [1, 2, 0], proof: first.proof }, 'bad-answer'],
    [
      'a proof with a forged index',
      { indexes: [1, 2, 2], proof: honest.proof.replace('index 3', 'index 2') },
      'bad-proof',
    ],
    ['the first chain left out', { indexes: [0, 2, 3] }, 'bad-answer'],
    ['the second chain left out', { indexes: [1, 1, 3] }, 'bad-answer'],
  ];
  for (const [name, forged, code] of forgeries) {
    const lied = new Client(await rewriting('/v1/anchors', (receipt) => ({ ...receipt, ...forged })));
    await t.rejects(lied.anchor(heads), { code }, name);
  }
});

t.test('a real receipt does not pass for anything that differs from what it proves', async (t) => {
  const replaying = await through((path, forward) => (path === '/v1/token' ? forward() : { json: first }));
  const lied = new Client(replaying);
  t.same(await lied.anchor(head('first')), first);
  for (const change of [{ head: 'cd'.repeat(32) }, { length: 2 }, { profile: 'other' }]) {
    await t.rejects(lied.anchor(head('first', change)), { code: 'bad-answer' });
  }
  await t.rejects(lied.addEntries([Buffer.from('entry')]), { code: 'bad-answer' });
});

t.test("a receipt's checkpoint is the one that was checked", async (t) => {
  const lied = new Client(await rewriting('/v1/anchors', (receipt) => ({ ...receipt, checkpoint: 'forged' })));
  t.equal((await lied.anchor(heads)).checkpoint, (await call(`${stack.log.url}/checkpoint`)).text);
});

t.test('the reader checks what it hands on', async (t) => {
  const mirror = new LogReader({ ...options, url: mirrorUrl(stack.witness.url, ORIGIN) });
  const hash = hashLeaf((await mirror.inclusionProof(2)).leaf);
  t.equal((await mirror.inclusionProof(hash)).index, 2);

  const otherIndex = new LogReader(await rewriting('/v1/inclusion', () => ({ index: 1 })));
  await t.rejects(otherIndex.inclusionProof(hash), { code: 'bad-answer' });
  const noPath = new LogReader(await rewriting('/v1/consistency', () => ({ path: [] })));
  await t.rejects(noPath.consistencyProof(first.checkpoint), { code: 'bad-proof' });
  const rolledBack = new LogReader(await through(() => ({ bytes: first.checkpoint })));
  await t.rejects(rolledBack.consistencyProof(honest.checkpoint), { code: 'behind' });
  const unwitnessed = new LogReader(await through(() => ({ bytes: withoutCosignature(honest.checkpoint) })));
  await t.rejects(unwitnessed.checkpoint(), { code: 'no-quorum' });
  await t.rejects(unwitnessed.checkpoint(), { code: 'no-quorum' }, 'a refused checkpoint is not remembered');
});
