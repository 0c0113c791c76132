import t from 'tap';
import { verifyInclusionProof } from '../../../dist/proofs/index.js';
import { StoreError } from '../../../dist/src/store/store.js';
import { until } from '../../support/commands.js';
import { anchor, api, headOf, holdCommits, isProblem, openLog, range, tagOf } from '../../support/log-harness.js';
import { makeLog, makeToken } from '../../support/servers.js';

const pooled = ({ log }, items) => until(() => log.sequencer.pool.items === items, `a pool of ${items}`);

t.test('requests that wait share one commit, and a bad one fails alone', async (t) => {
  const server = await openLog(t, await makeLog(t));
  const release = holdCommits(server.store);
  const signing = t.capture(server.signer, 'sign', server.signer.sign);
  const answers = [];
  let items = 0;
  for (const request of [
    [anchor('first', 1)],
    [anchor('a', 1)],
    [anchor('b', 1), anchor('a', 1, { head: headOf(0) })],
    [anchor('a', 1), anchor('b', 1, { head: headOf(0), after: null })],
  ]) {
    answers.push(server.anchors(request));
    await pooled(server, (items += request.length));
  }
  t.equal(await server.size(), 0, 'nothing shows before its commit');
  release();
  const outcomes = (await Promise.all(answers)).map(({ json }) => json.code ?? json.indexes);
  t.strictSame(outcomes, [[0], [1], 'head-conflict', [1, 2]]);
  t.equal(signing.calls.length, 2);
});

for (const [limit, config, entries] of [
  ['items', { pool_items: 10_000 }, range(10_000, String)],
  ['bytes', { pool_bytes: 16 * 1024 * 1024 }, range(130, (fill) => Buffer.alloc(65_535, fill))],
]) {
  t.test(`a pool that is full of ${limit} answers 503 until it drains`, async (t) => {
    const server = await openLog(t, await makeLog(t, { config }));
    const other = api(server, await makeToken(server, 'other'));
    const release = holdCommits(server.store);
    const taken = server.entries(entries);
    await pooled(server, entries.length);
    const refused = await other.entries(entries);
    release();
    isProblem(t, refused, 503, 'pool-full');
    t.equal(refused.headers.get('Retry-After'), '1');
    t.equal((await taken).status, 200);
    t.equal((await server.entries(entries)).status, 200);
  });
}

for (const isStored of [false, true]) {
  t.test(`a commit that fails and is ${isStored ? 'stored all the same' : 'lost'}`, async (t) => {
    const made = await makeLog(t);
    const server = await openLog(t, made);
    const acknowledged = range(300, String);
    const { checkpoint } = (await server.entries(acknowledged)).json;

    const { store } = server;
    const commit = store.commit.bind(store);
    store.commit = async (...args) => {
      store.commit = commit;
      if (isStored) await commit(...args);
      store.halt(new StoreError('write-failed', 'no space left on device'));
      throw store.halted.reason;
    };
    isProblem(t, await server.add('in doubt'), 503, 'halted');

    const signing = t.capture(server.signer, 'sign', server.signer.sign);
    isProblem(t, await server.add('later'), 503, 'halted', 'a new entry');
    isProblem(t, await server.add('0'), 503, 'halted', 'a repeat');
    isProblem(t, await server.get(`/v1/status/${tagOf('a')}`), 503, 'halted', 'a status');
    isProblem(t, await server.get('/readyz'), 503, 'halted', 'readiness');
    t.equal(signing.calls.length, 0);
    t.equal((await server.get('/checkpoint')).text, checkpoint);
    t.equal(await server.metric('anchorlog_halted'), 1);
    await server.close();

    const reopened = await openLog(t, made);
    t.equal(await reopened.size(), isStored ? 301 : 300);
    const { indexes, proof } = (await reopened.entries(['later', ...acknowledged])).json;
    t.strictSame(indexes, [isStored ? 301 : 300, ...range(300)]);
    t.equal(verifyInclusionProof(proof, reopened.policy, Buffer.from('299')).index, 299);
  });
}
